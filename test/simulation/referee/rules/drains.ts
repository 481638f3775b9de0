/** Rules 2 and 9: no machine goes undrained, no budget is broken, and only our own machines' Nodes are deleted. */
export function drainRules({ world, rollouts, commands, machines, owner, excuses, on }, breach) {
  const { cluster, policy } = world;

  function onPodDeleted(pod, call) {
    const { machine } = pod.node;
    if (policy.drain.onTimeout === 'force' && excuses.drainMayHaveTimedOut(machine)) return;
    const rollout = rollouts.current();
    if (commands.since(rollout?.since, 'force').some(({ nodes }) => nodes.includes(machine.id))) return;
    const hasFailed =
      !machines.isFirst(machine) && (!machines.isSound(machine) || excuses.changedUnseen(machine, call));
    const isStranded = rollout?.goingBack && (machine.image.name !== rollout.from || hasFailed);
    if (isStranded && (!pod.ready || excuses.podReadyUnseen(pod, call))) return;
    breach(2, `the pod ${pod.name} on ${machine.id} was deleted past its budget`);
  }

  function onNodeDeleted({ name, machine }) {
    if (!machines.historyOf(machine).removedByUs && !excuses.vanishedAsWeRemovedIt(machine))
      breach(9, `the Node ${name} was deleted, though we did not remove its machine`);
  }

  on('landing', (call) => {
    const pod = call.verb === 'deletePod' && cluster.pods.get(call.subjects[0]);
    // No budget covers a pod that has not started.
    if (pod && pod.goneBy === undefined && pod.startedAt !== undefined) onPodDeleted(pod, call);
    const node = call.verb === 'deleteNode' && cluster.nodes.get(call.subjects[0]);
    if (node) onNodeDeleted(node);
  });

  function onScaledIn(machine, call) {
    const isGuarded = world.traits.protection === 'available';
    if (!call) {
      if (isGuarded && owner.resizing()?.hadSurge && machines.isFirst(machine))
        breach(4, `a reset of the size cost ${machine.id}, undrained`);
      return;
    }
    if (excuses.resizedUnseen(call)) return;
    if (!isGuarded && machines.all().some((other) => excuses.arrivedUnseen(other, call))) return;
    if (excuses.abortLetsScaleInThrough(call)) return;
    breach(8, `our ${call.verb} cost ${machine.id}, undrained`);
  }

  on('leaving', (machine, why, call) => {
    const pods = machines.podsOn(machine).length;
    if (world.isSupervised || machine.reclaimed || pods === 0 || (call && excuses.arrivedUnseen(machine, call))) return;
    const rollout = rollouts.current();
    const isForced = rollout && excuses.isWithoutCluster(rollout.since, 'abort', 'rollback');
    if (why === 'deleted' && !isForced) breach(2, `${machine.id} was removed with ${pods} pods on it`);
    if (why === 'scaled-in') onScaledIn(machine, call);
  });
}
