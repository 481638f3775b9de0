import { SKEW_MS } from '../facts/calls.ts';

const FORWARD_VERBS = ['evict', 'deletePod', 'restart', 'replace', 'retire', 'begin'];

/** What holds a rollout: a pause of the fleet or the pool, an approval, a check, a freeze, and `automatic: false`. */
export function holdRules({ world, rollouts, commands, gates, owner, excuses, on }, breach) {
  const { group, policy } = world;
  const isTyped = (since, ...kinds) => commands.since(since, ...kinds).length > 0;
  const isForward = (rollout) => rollout && !rollout.goingBack && !isTyped(rollout.since, 'abort', 'release');
  const surges = ({ verb, sizeChange }) =>
    verb === 'resize' && sizeChange > 0 && group.desired + sizeChange > owner.size().high;

  const frees = ({ verb, subjects }) => verb === 'release' && subjects.length > 0;

  function fleetHolds(call) {
    const pausedAt = rollouts.fleetPausedAt();
    return pausedAt !== undefined && !excuses.pausedUnseen(pausedAt, call);
  }

  function whatHolds(rollout, call) {
    if (fleetHolds(call)) return 'the fleet is paused';
    const pause = commands.since(rollout.since + 1, 'pause').findLast(({ queued, until }) => queued && until < call.at);
    // A pause that no step had taken yet is in the record alone, and is lost with it.
    const isLost = pause && !(rollout.haltedAt >= pause.at) && rollouts.recordLostSince(pause.at);
    // A rollback lifts every halt, so a newer revision that takes over from it finds no pause.
    const isLifted = pause && rollout.rolledBackAt > pause.until;
    if (pause && !isLost && !isLifted && !isTyped(pause.until, 'resume')) return 'the pool is paused';
    const asked = rollout.awaitsApprovalSince;
    // A gate that fails takes the rollout back to before its checkpoint.
    const isRetried =
      rollout.haltedAt >= asked && isTyped(rollout.haltedAt, 'resume') && gates.anyMayHaveFailed(rollout);
    // The step that reaches the checkpoint still removes the nodes that it found drained.
    const sentAt = call.verb === 'retire' ? call.readAt : call.at;
    if (asked < sentAt && !isTyped(asked, 'approve') && !isRetried) return 'it waits for approval';
    if ([...call.runner.checks.values()].some((verdict) => verdict !== 'pass')) return 'a check does not pass';
    return undefined;
  }

  on('sent', (call) => {
    const rollout = rollouts.current();
    if (!(FORWARD_VERBS.includes(call.verb) || surges(call) || frees(call)) || !isForward(rollout)) return;
    const hold = whatHolds(rollout, call);
    if (hold) breach('hold', `${call.verb} ${call.subjects ?? ''} went forward, though ${hold}`);
  });

  on('began', ({ cause, since, to, isRecovered }, call) => {
    // A provider that is rolling already does not wait for us.
    if (cause === 'rollback' || isRecovered || (world.roller && world.roller.state !== 'idle')) return;
    // Nor does a node that has come with the new image: the rollout that watches it is held like any other.
    if (world.staged && [...group.machines.values()].some(({ image }) => image.name === to)) return;
    if (fleetHolds(call)) breach('hold', 'a rollout began in a paused fleet');
    const isFrozen = world.schedule.freezes.some(
      ({ from, to }) => from + SKEW_MS < call.readAt && since < to - SKEW_MS,
    );
    if (isFrozen && cause !== 'repair' && !commands.since(since, 'start').some(({ force }) => force))
      breach('hold', `a rollout for ${cause} began in a freeze`);
  });

  // Images that were there before the pool was adopted are drift, unless it was a `start` that adopted it.
  let drift;
  // One whose quarantine a person lifted counts as newly published.
  const isDrift = (image) =>
    drift.images.includes(image) &&
    (group.publishedAt.get(image) ?? 0) <= drift.until &&
    !commands.since(0, 'lift').some((lift) => lift.image === image.name);
  on('recorded', (_before, { id }) => {
    drift ??= { until: id ? Number.NEGATIVE_INFINITY : world.clock.now(), images: [...group.versions] };
  });

  on('landing', (call) => {
    call.launches = call.verb === 'replace' || surges(call);
  });
  on('launched', ({ id, image }, call) => {
    const rollout = rollouts.current();
    if (!call?.launches || !rollout || image.name === rollouts.good() || image.name === rollout.from) return;
    if (group.publishedAt.get(image) >= call.readAt || excuses.repointedUnseen(call)) return;
    // A revert to the revision that is being rolled out asks for nothing new.
    if (rollout.cause === 'change' && rollout.to === image.name && rollout.toSince < group.publishedAt.get(image))
      return;
    if (rollout.cause === 'age' || rollout.cause === 'repair')
      breach('hold', `${rollout.cause} launched ${id} from ${image.name}, which is not known to be good`);
    else if ((!policy.automatic || isDrift(image)) && !isTyped(group.publishedAt.get(image), 'start', 'resume'))
      breach('hold', `${id} was launched from ${image.name}, which waits for a person`);
  });
}
