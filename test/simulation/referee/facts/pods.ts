const GPU = 'nvidia.com/gpu';
const POD_DEFECTS = ['crashes-pods', 'breaks-daemon', 'no-sandbox', 'no-pull'];
const DAEMON_NOT_STARTED = 'a DaemonSet pod has not started';
const UNFITNESSES = ['startup-taint', 'cordoned', 'no-gpu', 'out-of-balancer'];

/** What became of the pods: which were evicted from where, which an image harmed, and which nodes could take them. */
export function watchPods({ world, machines, on }) {
  const { cluster, group, clock } = world;
  const evicted = new Map();
  const movedInOutage = new Set();
  const workloads = () => [...(cluster?.workloads.values() ?? [])];
  const podsOn = (machine) => [...(machines.nodeOf(machine)?.pods ?? [])].filter(({ goneBy }) => goneBy === undefined);

  const [untriable, unpulled] = [new Set(), new Set()];
  /** When each machine last passed a probe. A step that probed it could read its pods, and remembers them once it writes. */
  const [passedAt, unrecorded] = [new Map(), new Map()];
  on('probed', (machine, { kind }) => kind === 'ok' && unrecorded.set(machine, clock.now()));
  on('recorded', () => {
    for (const [machine, at] of unrecorded)
      if (machines.historyOf(machine).leftAt === undefined) passedAt.set(machine, at);
    unrecorded.clear();
  });
  /** It is starting, after its pull was held up. */
  const startsLate = (pod) => pod.waiting && pod.startsAt - (pod.workload.startMs ?? 1000) > pod.placedAt;
  const isInPool = ({ node }) => !node || group.machines.has(node.machine.id);
  const isOn = ({ node }, name) => node.machine.image.name === name;
  /** The templates that have been broken, wherever they ran. One that a person has cured is still no evidence. */
  const ailed = new Set();
  on('recorded', () => {
    for (const { templates } of workloads())
      for (const template of templates) if (template.ailment) ailed.add(template);
    // These are the pods that no drain of ours can try on an old node.
    for (const { pods } of world.isSupervised ? workloads() : (cluster?.daemons ?? [])) {
      for (const pod of pods) {
        if (pod.node) untriable.add(pod);
        if ((pod.waiting === 'ImagePullBackOff' || startsLate(pod)) && !pod.template.ailment) unpulled.add(pod);
      }
    }
  });

  // A DaemonSet that could be pulled on no node was broken before the rollout.
  on('began', () => {
    for (const { pods } of cluster?.daemons ?? []) {
      if ([...pods].some(isInPool) && [...pods].filter(isInPool).every(({ waiting }) => waiting === 'ImagePullBackOff'))
        for (const { template } of pods) ailed.add(template);
    }
  });

  /** The DaemonSets that half or more of the pool's nodes could not pull when this rollout began. */
  let halfUnpulled = [];
  on('began', () => {
    halfUnpulled = [...(cluster?.daemons ?? [])].filter(({ pods }) => {
      const own = [...pods].filter(isInPool);
      const failing = own.filter(({ waiting }) => waiting === 'ImagePullBackOff');
      return failing.length > 0 && 2 * failing.length >= own.length;
    });
  });

  on('landing', (call) => {
    const pod = call.verb === 'evict' ? cluster.pods.get(call.subjects[0]) : undefined;
    if (pod?.node && pod.goneBy === undefined) Object.assign(call, { pod, wasReady: pod.ready });
    if (pod?.waiting && (cluster.registryDown || startsLate(pod))) movedInOutage.add(pod.node.machine.image.name);
  });
  on('landed', ({ verb, subjects, pod, wasReady, readAt }) => {
    if (verb === 'mark' || verb === 'unmark') evicted.delete(machines.byId(subjects[0]));
    if (pod?.goneBy === undefined || !wasReady) return;
    const { machine } = pod.node;
    evicted.set(machine, [...(evicted.get(machine) ?? []), { pod, at: clock.now(), readAt }]);
  });

  const startingDaemonOn = (machine) =>
    podsOn(machine).find(
      ({ workload, startedAt }) =>
        workload.kind === 'daemon' && workload.templates.length === 1 && !workload.ailment && startedAt === undefined,
    );

  /** Why the machine cannot take what a sound one of the pool can, if that is so. */
  function unfitness(machine) {
    const lack = [machine.defect, machine.settling].find((one) => UNFITNESSES.includes(one));
    const usesGpus = () => workloads().some(({ requests, pods }) => requests?.[GPU] && [...pods].some(isInPool));
    if (lack && lack !== 'out-of-balancer' && (lack !== 'no-gpu' || usesGpus())) return lack;
    if (group.healthyIn(machine)?.length === 0 && machines.answers(machine)) return 'out-of-balancer';
    return startingDaemonOn(machine) && DAEMON_NOT_STARTED;
  }

  return {
    unfitness,
    startingDaemonOn,
    lacksOnlyWhatWasBroken: (machine) =>
      unfitness(machine) === DAEMON_NOT_STARTED && halfUnpulled.includes(startingDaemonOn(machine).workload),
    hasReadyDaemons: (machine) =>
      podsOn(machine).every(({ workload, ready }) => workload.kind !== 'daemon' || workload.ailment || ready),
    /** A workload's pod cannot be pulled on it, and none has started there, so it has nothing to hand over. */
    hasOnlyUnpulledPods(machine) {
      const own = podsOn(machine).filter(({ workload }) => workload.kind !== 'daemon');
      return own.length > 0 && own.every(({ waiting }) => waiting === 'ImagePullBackOff');
    },
    /** A pod was moved off a machine of this image for a pull that failed everywhere, and the registry is back. */
    outageEndedInRetry: (name) => movedInOutage.has(name) && !cluster.registryDown,
    /** A pod fails on it that may fail anywhere. That alone could make a check fail, so by rule 11 the check blames nothing. */
    hasPodWithNoControl: (machine) =>
      podsOn(machine).some(({ ready, workload }) => !ready && (workload.ailment || workload.templates.length > 1)),
    isSetUp: (machine) =>
      !unfitness(machine) &&
      podsOn(machine).every((pod) => pod.workload.kind !== 'daemon' || (pod.ready && !unpulled.has(pod))),
    /** A pod that cannot be tried elsewhere could not be pulled on a machine of this image, and none of it has started on one that we saw and kept. */
    neverPulled: (name) =>
      [...unpulled].some(
        (pod) =>
          isOn(pod, name) &&
          ![...untriable].some(
            (other) =>
              isOn(other, name) &&
              other.template === pod.template &&
              other.startedAt < pod.createdAt &&
              other.startedAt <= passedAt.get(other.node.machine) &&
              !machines.historyOf(other.node.machine).removalSent,
          ),
      ),
    /** Only what is scheduled there, or sent there, can show this defect. */
    showsInCluster: (defect) => POD_DEFECTS.includes(defect) || UNFITNESSES.includes(defect),
    needsPods: (defect) => POD_DEFECTS.includes(defect) || defect === 'no-gpu',
    /** Its pods that would be Ready on a sound machine, and that its image's defect keeps from it. */
    harmedOn: (machine) =>
      podsOn(machine).filter(
        ({ workload, template, ready }) =>
          POD_DEFECTS.includes(machine.defect) &&
          (workload.kind === 'daemon') === (machine.defect === 'breaks-daemon') &&
          !ready &&
          !template.ailment &&
          !ailed.has(template),
      ),
    /** `{pod, at, readAt}` of each Ready pod that its present drain has evicted. */
    evictedFrom: (machine) => evicted.get(machine) ?? [],
    localVolumesOn: (machine) => cluster?.localVolumes.filter(({ node }) => node.machine === machine) ?? [],
    /** Whether some pod fails, or some machine is gone, for a reason that is no image's. */
    haveOtherTrouble: () =>
      cluster?.registryDown ||
      workloads().some(({ templates }) => templates.some(({ ailment }) => ailment)) ||
      machines.all().some(({ reclaimed }) => reclaimed),
  };
}
