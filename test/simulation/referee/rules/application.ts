/** The check `application`: hooks have their say, and no smoke test outlives its rollout. */
export function applicationRules({ world, rollouts, commands, machines, pods, hooks, on }, breach) {
  const { cluster } = world;
  const seenFailing = new Set();
  on('hookCalled', (call) => {
    const machine = machines.byId(call.message.node.id);
    if (machine && !machines.isFirst(machine) && !(machine.booted && pods.hasReadyDaemons(machine)))
      seenFailing.add(machine);
    if (machine && !machines.isFirst(machine) && pods.hasOnlyUnpulledPods(machine)) seenFailing.add(machine);
  });

  on('probed', (machine, { kind }) => kind !== 'ok' && seenFailing.add(machine));

  const isForced = () => commands.since(rollouts.current()?.since, 'abort', 'rollback').some(({ force }) => force);

  /** A node that is down is asked, and is not waited for past a "no" or a time-out. */
  function checkHandOver(machine, what) {
    if (hooks.areDone('beforeDrain', machine) || isForced()) return;
    const { defectAt, mishapAt } = machines.historyOf(machine);
    const mayBeDown = !machines.isSound(machine) || seenFailing.has(machine) || (defectAt ?? mishapAt) !== undefined;
    if (mayBeDown && hooks.wereCalled('beforeDrain', machine)) return;
    breach('application', `${what} before the beforeDrain hook of ${machine.id} was done`);
  }

  on('landing', ({ verb, subjects }) => {
    const pod = (verb === 'evict' || verb === 'deletePod') && cluster.pods.get(subjects[0]);
    if (pod?.node && pod.startedAt !== undefined) checkHandOver(pod.node.machine, `${pod.name} was moved`);
  });
  on('leaving', (machine) => machines.historyOf(machine).removedByUs && checkHandOver(machine, 'it was removed'));

  on('ended', (rollout) => {
    if (world.group.deleted || commands.since(rollout.since, 'release').length > 0) return;
    const untold = machines.all().find((machine) => {
      const { removedByUs, leftAt } = machines.historyOf(machine);
      return removedByUs && leftAt >= rollout.since && !hooks.wereCalled('afterRemove', machine);
    });
    if (untold && !rollouts.recordLostSince(rollout.since))
      breach('application', `no afterRemove hook was called for ${untold.id}`);
    if (cluster?.smokeRuns.size > 0 && !isForced()) breach('application', 'a smoke test was left behind');
  });
}
