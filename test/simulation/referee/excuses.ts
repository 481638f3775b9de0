import { share } from './amounts.ts';
import { SKEW_MS } from './facts/calls.ts';

/**
 * What the referee lets through. Each is something that no runner could know or prevent, and the "Fault simulation"
 * section of docs/verification.md lists them. `call.readAt` is the time of the world that the call's runner had read.
 */
export function excusesOf(facts) {
  const { world, calls, rollouts, commands, machines, gates } = facts;
  const { group, policy } = world;
  const { historyOf } = machines;

  const failedBeforeFirstLook = (machine) =>
    Math.abs(historyOf(machine).mishapAt - rollouts.current()?.since) <= world.traits.readEveryMs;

  const drainedBeforeBalanced = (machine) =>
    machines.drainOf(machine)?.since < historyOf(machine).bootedAt + group.balancers?.afterMs;

  /** A drain's time counts from when it was recorded. Its cordon comes later if that step was cut short. */
  function drainBegan(since) {
    const earlier = Math.min(since, ...calls.inDoubtAt(since).map(({ readAt }) => readAt));
    return earlier < since ? drainBegan(earlier) : since;
  }

  /** Whether a drain can have passed `drain.timeout`, by the clock of any runner. */
  function drainMayHaveTimedOut(machine, after = 0) {
    const drain = machines.drainOf(machine);
    return drain?.until >= after && drain.until - drainBegan(drain.since) > policy.drain.timeoutMs - SKEW_MS;
  }

  /** Whether one of its `beforeDrain` hooks said "no", or can have timed out by the clock of any runner. */
  const isHeldByHook = (machine) =>
    facts.hooks
      .of('beforeDrain', machine)
      .filter(Boolean)
      .some(
        ({ spec, calledAt, doneAt = world.clock.now(), saidNo }) =>
          saidNo || doneAt - drainBegan(calledAt) > spec.timeoutMs - SKEW_MS,
      );

  const [first, deployedAt] = [group.live(), world.clock.now()];
  const showsBrokenInMs = (4 * policy.health.unhealthyAfter + 1) * policy.health.intervalMs;
  let [wasRebalanced, lostControls] = [false, false];
  group.listeners.push({
    leaving(_machine, why) {
      const isEarly = world.clock.now() - deployedAt < showsBrokenInMs;
      wasRebalanced ||= why === 'rebalanced';
      lostControls ||= world.isSupervised && isEarly && first.filter((one) => group.live().includes(one)).length <= 1;
    },
  });

  return {
    // Between a runner's read and its write.

    /** A machine fell ill, recovered, or was taken away. */
    changedUnseen: (machine, call) => historyOf(machine).changedAt >= call.readAt,
    /** A machine was launched, or booted and was given pods. */
    arrivedUnseen: (machine, call) => machine.launchedAt >= call.readAt || historyOf(machine).bootedAt >= call.readAt,
    /** A machine became healthy in its balancers. */
    balancedUnseen: (machine, call) => historyOf(machine).bootedAt + group.balancers?.afterMs >= call.readAt,
    /** A machine lost its startup taint or cordon, or started a DaemonSet's pod. */
    setUpUnseen: (machine, call) =>
      historyOf(machine).bootedAt + machine.image.settles?.afterMs >= call.readAt ||
      [...(machines.nodeOf(machine)?.pods ?? [])].some(
        ({ workload, startedAt }) => workload.kind === 'daemon' && startedAt >= call.readAt,
      ),
    /** An image's defect began to show. */
    defectUnseen: (machine, call) => historyOf(machine).defectAt >= call.readAt,
    /** A pod that the runner was shown as not Ready has become so. */
    podReadyUnseen: (pod, call) =>
      call.runner.pods?.get(pod.node.name)?.find(({ name }) => name === pod.name)?.ready === false,
    /** A pod of the workload was given a Node. */
    placedUnseen: ({ pods }, call) => [...pods].some(({ placedAt }) => placedAt >= call.readAt),
    /** The owner resized the pool. */
    resizedUnseen: (call) => facts.owner.resizedSince(call.readAt),
    /** The owner changed what the pool launches. */
    repointedUnseen: (call) => facts.owner.repointedSince(call.readAt),
    /** Someone paused the fleet. */
    pausedUnseen: (pausedAt, call) => pausedAt >= (call.runner?.poolAt ?? call.readAt),

    // While a write is in doubt: it got no answer, or its runner died before it stored the answer.

    /** Our own changes of size that an owner's resize at that time hides. That capacity stays. */
    resizeHides: (at) => calls.inDoubtAt(at).filter(({ sizeChange }) => sizeChange),
    /** How much of a scale-out may pass for a refill that we `owed`, or for a resize of ours that never landed. */
    scaleOutTakenForOurs: (at, by, owed) => (calls.inDoubtAt(at).length > 0 ? by : Math.max(0, owed)),
    /** Someone else took a machine that we were about to remove. We cannot tell who did, so its capacity stays. */
    vanishedAsWeRemovedIt(machine, since = 0) {
      const { leftAt, removedByUs, drainSince } = historyOf(machine);
      if (!(leftAt >= since) || removedByUs) return false;
      const hadNoNode = ({ readAt }) => !(machines.nodeOf(machine)?.joinedAt < readAt);
      const couldGo = (call) => drainSince !== undefined || hadNoNode(call) || call.subjects?.includes(machine.id);
      return calls.inDoubtAt(leftAt).some(couldGo);
    },
    drainMayHaveTimedOut,

    // What the runner cannot see.

    /** The runner's probe of a working machine did not get through, and no Ready Node speaks for it. */
    probeLost: (machine, call) =>
      call.runner.probes.get(machine.id) !== 'ok' &&
      call.runner.probes.size > 0 &&
      !(world.cluster && machine.image.name !== rollouts.current()?.to && machines.isFirst(machine)),
    /** At the rollout's first step, or its first write, no node of another image was sound and running. */
    hasNoControl: ({ image, defect }) =>
      [rollouts.current()?.soundAtStart, rollouts.current()?.soundAtFirst].some(
        (sound = group.live().filter(machines.isSound)) =>
          sound.every(
            (one) =>
              one.image === image ||
              failedBeforeFirstLook(one) ||
              (defect === 'out-of-balancer' && drainedBeforeBalanced(one)),
          ),
      ),
    /** The rollout has halted as `blind` since then, and a person told it to go on. */
    podsWereAccepted: (since) =>
      rollouts
        .current()
        ?.blindAt?.some((at) => at >= since - SKEW_MS && commands.since(at - SKEW_MS, 'resume').length > 0),
    /**
     * Two machines of a good image (or one, where one can fail a rollout) failed `unhealthyAfter` probes in a row, or their boot, while
     * the old ones beside them did not; or one did, and could not be drained; or a check failed that often.
     */
    failedLikeABadImage(rollout) {
      const failed = gates.mayHaveFailed(rollout);
      const oneMayDo =
        share(policy.maxUnhealthyUpgraded, 1) === 0 || policy.checkpoints.length > 0 || world.isSupervised;
      const isStuck = failed.some((machine) => drainMayHaveTimedOut(machine));
      return failed.length >= (oneMayDo ? 1 : 2) || isStuck || rollout.checkMayHaveFailed;
    },

    // What others do to the pool.
    /**
     * A provider took the old nodes, or all but one, before a workload could show there as broken. Or the cloud took a
     * machine to even out its zones, and a spread counts the Node that it left behind.
     */
    mayHaltFor: (situations) =>
      (lostControls && situations.includes('a workload that was broken')) ||
      (wasRebalanced && situations.includes('spread by host')),

    /** The owner wrote over our pin in a rollback, and the pool launched the bad image after our last removal. */
    launchedPastOurPin: ({ launchedAt }, { since, lastRemovalAt = since }) =>
      launchedAt >= lastRemovalAt && facts.owner.repointedSince(since),
    /** Someone resized the pool or took a machine, the cloud lacked room, or a person aborted. */
    zonesUpset: ({ readAt, lackedRoom, outcome }) =>
      lackedRoom ||
      outcome === 'aborted' ||
      facts.owner.resizedSince(readAt) ||
      machines
        .all()
        .map(historyOf)
        .some(({ leftAt, removedByUs }) => leftAt >= readAt && !removedByUs),

    // When someone deletes the pool's record.

    /** Its spare copy does not list the machines that we removed, so their Nodes are left to the cloud's controller. */
    removalsWereLost: ({ since }) => rollouts.recordLostSince(since),

    /** No spare knew of the rollout yet, so a sweep adopted the pool afresh, with whatever its nodes ran by then. */
    adoptedAfresh: ({ isForgotten }) => isForgotten === true,
    /** A step had failed or died since the spare was last written, so that may lack a change of the pool's size or settings. */
    spareWasBehind: rollouts.spareWasBehind,

    // What a person has chosen.

    /** They typed `--force` or `release`, and the cluster has been out of reach since. */
    isWithoutCluster: (since, ...kinds) =>
      commands
        .since(since, ...kinds)
        .some(({ kind, force, at }) => (force || kind === 'release') && calls.clusterFailedSince(at)),

    /** Under `onTimeout: skip`, the drain of every node has timed out, so none is left to give back. */
    allWereSkipped: () => policy.drain.onTimeout === 'skip' && group.live().every((one) => drainMayHaveTimedOut(one)),

    // An abort ends whatever stands in its way.

    /** Since the abort was typed a drain timed out or a probe failed, a hook holds a node, or too few serve for any to go. */
    abortKeepsSurge(rollout, size) {
      const [abort] = commands.since(rollout.since, 'abort', 'release');
      if (rollout.outcome !== 'aborted' || !abort) return false;
      const sound = group
        .live()
        .filter(
          (machine) =>
            machines.serves(machine) &&
            !machine.defect &&
            (machines.isFirst(machine) || facts.pods.hasReadyDaemons(machine)),
        );
      const timedOut = machines.all().some((machine) => drainMayHaveTimedOut(machine, abort.at));
      return timedOut || group.live().some(isHeldByHook) || sound.length < size || rollout.failedProbeAt >= abort.at;
    },
    /** It lifts our protection, and the owner's scale-in, which we had delayed, takes what could not be drained. */
    abortLetsScaleInThrough({ verb }) {
      const { since, deniedAtOnce } = rollouts.current() ?? {};
      const aborts = deniedAtOnce || commands.since(since, 'abort').length > 0;
      return verb === 'unprotect' && aborts && facts.owner.shrankSince(since);
    },
  };
}
