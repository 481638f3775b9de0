import { SKEW_MS } from './calls.ts';

/**
 * What the probes and the checks have shown. Nobody can tell from outside whether a step that died had counted what it
 * saw, so there are two counts: what *may* have failed allows blame, and what *surely* failed demands it.
 */
export function watchGates({ commands, world, calls, rollouts, machines, pods, on }) {
  const { clock, group, policy } = world;
  const { unhealthyAfter, healthyAfter, intervalMs, bootTimeoutMs } = policy.health;
  const series = new Map();
  const seriesOf = (subject) => {
    if (!series.has(subject)) series.set(subject, { failures: 0, run: 0 });
    return series.get(subject);
  };

  /** `failures`: since the last pass that was surely heard. `run`: equal answers in a row, an interval apart, all heard. */
  function count(subject, passes, fails) {
    const seen = seriesOf(subject);
    const now = clock.now();
    const heard = seen.at !== undefined && !calls.stepLostSince(seen.at);
    if (rollouts.recordLostSince(seen.knownSince)) seen.knownSince = undefined;
    if (heard && calls.storedSince(seen.at)) seen.knownSince ??= seen.at;
    if (heard && seen.passes && seen.run > 1) seen.failures = 0;
    if (!heard || seen.passes !== passes || seen.fails !== fails) [seen.run, seen.countedAt] = [1, now];
    else if (now - seen.countedAt >= intervalMs) [seen.run, seen.countedAt] = [seen.run + 1, now];
    if (fails) seen.failures += 1;
    return Object.assign(seen, { at: now, passes, fails });
  }

  /** A machine that Karpenter is deleting may fail for that alone, so no other is compared with it. */
  const isBeingDeleted = (machine) => world.staged?.going.has(machine);

  /** The old nodes that a new one can be compared with. */
  const controls = () =>
    group
      .live()
      .filter(
        (machine) =>
          machine.image.name === rollouts.current()?.from &&
          machine.launchedAt < rollouts.current().since &&
          !machine.reclaimed &&
          !isBeingDeleted(machine) &&
          !machines.historyOf(machine).removalSent,
      );

  function failsAlike(machine) {
    if (world.outage) return world.outage === 'silent' || controls().length > 0;
    const near = controls().filter(({ zone }) => zone === machine.zone);
    return near.length > 0 && !near.some(machines.answers);
  }

  /** Where other machines ail, nothing answers, or one whole zone fails, the image need not be the cause. */
  function mayBeShared(machine) {
    const booted = group.live().filter((one) => one.booted);
    const near = booted.filter((one) => one.zone === machine.zone && !isBeingDeleted(one));
    const newElsewhere = booted.filter(({ zone, image }) => zone !== machine.zone && image === machine.image);
    const isZoneDown = near.length > 1 && !near.some(machines.answers) && newElsewhere.some(machines.answers);
    return world.outage || booted.some(({ mishap }) => mishap) || !booted.some(machines.answers) || isZoneDown;
  }

  on('probed', (machine, { kind }) => {
    const rollout = rollouts.current();
    if (rollout && kind !== 'ok') rollout.failedProbeAt = clock.now();
    if (machine.image.name !== rollout?.to) return;
    const passes = kind === 'ok';
    const seen = count(machine, passes, !passes && kind !== 'unmeasured' && !failsAlike(machine));
    const ageMs = clock.now() - machine.launchedAt;
    if (
      passes &&
      seen.run > healthyAfter + 1 &&
      machines.isUp(machine) &&
      machines.serves(machine) &&
      pods.isSetUp(machine) &&
      seen.mayHaveFailedIn !== rollout
    )
      seen.wasHealthy = true;
    // Its Node shows that it is dead, whatever has become of our probes.
    const diedAlone =
      machine.mishap === 'dead' && machines.nodeOf(machine) && controls().every(({ mishap }) => !mishap);
    if (!(seen.fails || diedAlone) || machine.reclaimed) return;
    const overdue = !seen.wasHealthy && ageMs > bootTimeoutMs - SKEW_MS;
    // A Node that is not Ready can be seen between two probes.
    const looks = seen.failures + Number(machines.nodeOf(machine)?.ready === false);
    if (overdue || (machine.booted && looks >= unhealthyAfter)) seen.mayHaveFailedIn = rollout;
    if (mayBeShared(machine)) seen.run = 0;
    // The runner has yet to hear this answer, so it is the one before that it must have acted on.
    if (seen.run > unhealthyAfter + 1 && seen.wasOverdue) seen.surelyFailedIn = rollout;
    seen.wasOverdue = clock.now() - Math.max(seen.knownSince, rollout.toSince) > bootTimeoutMs + 2 * SKEW_MS;
  });

  const isToBeRefreshed = ({ launchedAt }, { id }) => {
    const { since } = rollouts.all.find((rollout) => rollout.id === id);
    return launchedAt < since && commands.since(since, 'start').some(({ refresh, at }) => refresh && at <= since);
  };

  on('measured', (check, { verdict }) => {
    const rollout = rollouts.current();
    const served = group
      .live()
      .some(
        (machine) =>
          machine.image.name === rollout?.to &&
          series.get(machine)?.wasHealthy &&
          !isToBeRefreshed(machine, rollout) &&
          !pods.hasPodWithNoControl(machine),
      );
    const seen = count(check, verdict === 'pass', verdict === 'fail' && served);
    // What it said while the pool was going to another revision does not count against this one.
    if (seen.of !== rollout?.to) [seen.of, seen.run] = [rollout?.to, 1];
    if (verdict === 'fail' && !served) seen.failures += 1;
    if (rollout && seen.failures >= unhealthyAfter) rollout.checkMayHaveFailed = true;
  });

  const failed = (field, rollout) =>
    machines.all().filter((machine) => machine.image.name === rollout.to && series.get(machine)?.[field] === rollout);
  return {
    mayHaveFailed: (rollout) => failed('mayHaveFailedIn', rollout),
    anyMayHaveFailed: (rollout) => failed('mayHaveFailedIn', rollout).length > 0 || rollout.checkMayHaveFailed === true,
    surelyFailed: (rollout) => failed('surelyFailedIn', rollout),
    /** One has failed, with a new node in service, for well over `unhealthyAfter` measurements. */
    checkSurelyFailed: (check) => series.get(check).fails && series.get(check).run > unhealthyAfter + 2,
  };
}
