/** Rule 12: no only copy is destroyed, and a good node is kept until its pods run elsewhere. Its floor is in `capacity.ts`. */
export function evictionRules({ world, rollouts, commands, pods, excuses, on }, breach) {
  const { policy, clock } = world;
  const keepsVolumes = () => policy.drain.localVolumes !== 'evict';
  const isForced = (machine) => policy.drain.onTimeout === 'force' && excuses.drainMayHaveTimedOut(machine);

  on('landing', (call) => {
    const pod = (call.verb === 'evict' || call.verb === 'deletePod') && world.cluster.pods.get(call.subjects[0]);
    if (!pod || pod.goneBy !== undefined) return;
    if (pod.volume?.node && keepsVolumes()) breach(12, `the pod ${pod.name} was taken from its local volume`);
    const { doNotDisrupt } = pod.workload;
    const isProtected = doNotDisrupt === true || clock.now() - pod.createdAt < doNotDisrupt;
    if (call.verb === 'evict' && isProtected) breach(2, `the pod ${pod.name} was evicted, though it asks not to be`);
  });

  /** A successor has a Node, so no removal could make room for it, and no pod of its workload has got Ready since. */
  function isStranded({ pod: { workload, volume }, at, readAt }) {
    // These may fail anywhere, or can run nowhere else.
    if (workload.ailment || workload.templates.length > 1 || volume?.node) return false;
    const successors = [...workload.pods].filter(({ createdAt, goneBy }) => createdAt >= at && goneBy === undefined);
    const isBeingReplaced = workload.kind === 'operator' && workload.pods.size < workload.replicas;
    return (
      workload.gotReadyAt < readAt && successors.every(({ node }) => node) && (successors.length > 0 || isBeingReplaced)
    );
  }

  on('leaving', (machine, why, call) => {
    if (!call || world.isSupervised || (why !== 'deleted' && why !== 'scaled-in')) return;
    const isUnforeseen = why === 'scaled-in' && (excuses.resizedUnseen(call) || excuses.abortLetsScaleInThrough(call));
    const [volume] = pods.localVolumesOn(machine);
    const isBlind = excuses.isWithoutCluster(rollouts.current()?.since, 'abort', 'rollback');
    if (volume && keepsVolumes() && !isUnforeseen && !isBlind && !excuses.arrivedUnseen(machine, call))
      breach(12, `${machine.id} was removed with the only copy of ${volume.claim}`);

    // An abort or a rollback removes a good node only where the pool has more than its owner wants.
    const { from, since, goingBack } = rollouts.current() ?? {};
    if (goingBack || commands.since(since, 'abort').length > 0) return;
    const isGood = !machine.defect && !machine.mishap && machine.image.name === from;
    if (why !== 'deleted' || !isGood || isForced(machine) || excuses.changedUnseen(machine, call)) return;
    const stranded = pods.evictedFrom(machine).find(isStranded);
    if (stranded && !excuses.podsWereAccepted(stranded.at) && !excuses.placedUnseen(stranded.pod.workload, call))
      breach(12, `${machine.id} was removed before the successor of ${stranded.pod.name} ran`);
  });
}
