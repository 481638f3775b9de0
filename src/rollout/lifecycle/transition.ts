import { filterValues, without } from '../model/by-id.ts';
import type { PoolNode, Revision } from '../model/pool.ts';
import { counted, lasting, withWayOut } from '../model/wording.ts';
import { quarantine } from '../revisions/quarantine.ts';
import { type Change, type Effect, log, wake } from '../state/effects.ts';
import { HALT_CAUSES, type HaltCause, isHalted, isHaltedBy } from '../state/halts.ts';
import type { Direction, Lifecycle, Soak, Stage } from '../state/lifecycle.ts';
import type { PoolRecord } from '../state/record.ts';
import { isWrongRevision, presentNodes, rolesOf } from '../state/roles.ts';
import { hasChangedPool, isPartial, isTrial, type Rollout, toGiveUp, withWork } from '../state/rollout.ts';
import { nextStage, stagesOf } from '../state/stages.ts';
import { blankRollout, openingOf, recordAtStart } from './beginning.ts';
import { finish } from './ending.ts';
import { type CommandEvent, type LifecycleEvent, NO_READ, type PoolNodes } from './events.ts';
import { refusalOf, resumable } from './refusals.ts';
import { resetForDirection, resetForGoingOn, resetForLifted, resetForRevision } from './resets.ts';

// The state machine. Nothing else changes a rollout's `lifecycle`: its direction, stage and halts.
// docs/architecture.md has it as tables.

export interface Moment {
  readonly now: number;
  readonly pool: PoolNodes;
}

/** A rollout after an event, and what goes with that. */
interface Moved {
  readonly rollout: Rollout;
  readonly effects: readonly Effect[];
}

function set(rollout: Rollout, change: Partial<Lifecycle>): Rollout {
  return { ...rollout, lifecycle: { ...rollout.lifecycle, ...change } };
}

function moved(rollout: Rollout, ...effects: readonly Effect[]): Moved {
  return { rollout, effects };
}

/** One change, and then another on its result. */
function andThen(first: Moved, next: (rollout: Rollout) => Moved): Moved {
  const { rollout, effects } = next(first.rollout);
  return { rollout, effects: [...first.effects, ...effects] };
}

// Halts.

/** Adds a halt beside the others. One of this cause that is there already stays as it is, and is not told again. */
function halt(rollout: Rollout, cause: HaltCause, text: string, now: number): Moved {
  if (isHaltedBy(rollout, cause)) return moved(rollout);
  const { halts, haltedSince = now } = rollout.lifecycle;
  const halted = set(rollout, { halts: [...halts, { cause, text, at: now }], haltedSince });
  return moved(halted, log(cause === 'needs-approval' ? 'needs-approval' : 'halted', text));
}

/** Takes these halts off and no others, with the resets that `resets.ts` lists for them. */
function lift(rollout: Rollout, causes: readonly HaltCause[], now: number): Rollout {
  const { halts, haltedSince = now, soak, waitedMs, wayBack } = rollout.lifecycle;
  const lifted = causes.filter((cause) => isHaltedBy(rollout, cause));
  if (lifted.length === 0) return rollout;
  const left = halts.filter(({ cause }) => !lifted.includes(cause));
  const next = set(lifted.reduce(resetForLifted, rollout), {
    halts: left,
    wayBack: lifted.includes('no-way-back') ? { checked: false } : wayBack,
  });
  if (left.length > 0) return next;
  // A soak counts its whole time when it ends, halts included.
  return set(resetForGoingOn(next, now), {
    haltedSince: undefined,
    waitedMs: waitedMs + (soak ? 0 : now - haltedSince),
  });
}

function haltForStart(rollout: Rollout, poolName: string, now: number): Moved {
  const cause = `The pool now launches ${rollout.to.label}, and only a person may start that.`;
  return halt(rollout, 'needs-start', withWayOut(cause, `Run: noderoll resume ${poolName}`), now);
}

function haltForFleet(rollout: Rollout, now: number): Moved {
  const { fleetPausedBy } = rollout.lifecycle;
  if (fleetPausedBy === undefined) return moved(rollout);
  return halt(
    rollout,
    'fleet-paused',
    withWayOut(`Paused by ${fleetPausedBy}, with the whole fleet.`, 'Run: noderoll resume --all'),
    now,
  );
}

// Directions.

const NO_SOAK = { soak: undefined, approved: false } satisfies Partial<Lifecycle>;

function firstStage(rollout: Rollout, pool: PoolNodes): Stage {
  return (pool.upgrade ? undefined : stagesOf(rollout)[0]) ?? 'replace';
}

/** Begins a direction from its first stage. A drain goes on only if its node is still to be replaced. */
function turnTo(before: Rollout, direction: Direction, reason: string | undefined, pool: PoolNodes): Rollout {
  const newest = (most: number, { launchedAt = 0 }: PoolNode): number => Math.max(most, launchedAt);
  const reset = set(resetForDirection(before, direction), {
    ...NO_SOAK,
    direction,
    reason,
    newestLaunchAt: pool.nodes.reduce(newest, before.lifecycle.newestLaunchAt),
    nodesPassed: 0,
    checkpointsPassed: 0,
    undrainable: undefined,
    unproven: undefined,
    withoutCluster: undefined,
  });
  // A node that came in the last direction and has not been healthy yet is as new as one that comes in this.
  const { nodesBefore, newestLaunchAt } = before.lifecycle;
  const booted = new Set(before.health.booted);
  const isUnproven = ({ id, launchedAt = 0 }: PoolNode): boolean =>
    nodesBefore !== undefined && launchedAt > newestLaunchAt && !booted.has(id);
  const mayStay = pool.nodes.filter(
    (node) => node.state !== 'spare' && !isWrongRevision(reset, node.revision) && !isUnproven(node),
  );
  const turned = set(reset, { nodesBefore: pool === NO_READ ? undefined : mayStay.map(({ id }) => id) });
  const stage = firstStage(turned, pool);
  const roleOf = rolesOf(turned);
  const outdated = new Set(
    presentNodes(turned, pool.nodes).flatMap((node) => (roleOf(node) === 'outdated' ? [node.id] : [])),
  );
  const drains = filterValues(before.work.drains, (_, id) => stage !== 'green' && outdated.has(id));
  const progress = { ...turned.progress, done: 0, total: outdated.size };
  return { ...withWork(set(turned, { stage, total: outdated.size }), { drains }), progress };
}

/** A rollback is the way out of every halt, a pause included: a failed revision is not left to serve. */
function rollBack(rollout: Rollout, reason: string, { pool, now }: Moment): Moved {
  const back = set(turnTo(lift(rollout, HALT_CAUSES, now), 'back', reason, pool), { wayBack: { checked: false } });
  return moved(back, log('rolling-back', `to ${rollout.from?.label ?? 'the last good revision'}, because ${reason}`));
}

function abort(rollout: Rollout, reason: string, { pool, now }: Moment): Moved {
  return moved(turnTo(lift(rollout, HALT_CAUSES, now), 'abort', reason, pool));
}

/** A rollback that is forced while it runs already only loses its halts. */
function turnAround(rollout: Rollout, { kind, by, withoutCluster }: CommandEvent, moment: Moment): Moved {
  const goesBack = rollout.lifecycle.direction === 'back';
  const back = (): Moved =>
    goesBack ? moved(lift(rollout, HALT_CAUSES, moment.now)) : rollBack(rollout, `${by} asked for it`, moment);
  const turned = kind === 'abort' ? abort(rollout, `aborted by ${by}`, moment) : back();
  return { ...turned, rollout: set(turned.rollout, { withoutCluster }) };
}

/** The halts that are about one revision, and so end when another takes over. */
const ABOUT_THE_REVISION: readonly HaltCause[] = [
  'needs-start',
  'needs-approval',
  'gate-failed',
  'no-way-back',
  'wrong-revision',
  'provider-stopped',
  'provider-left-failing',
];

/** A newer revision takes over. Last known good stays the one before both. */
function takeOver(before: Rollout, to: Revision, poolName: string, { pool, now }: Moment): Moved {
  const { onTrial } = before.lifecycle;
  const cause = isPartial(before) || before.cause === 'rollback' ? 'change' : before.cause;
  const retargeted = set(resetForRevision({ ...lift(before, ABOUT_THE_REVISION, now), to, cause }, pool), {
    onTrial: to.id === before.from?.id || onTrial.includes(to.id) ? onTrial : [...onTrial, to.id],
  });
  const forward = moved(turnTo(retargeted, 'forward', undefined, pool), log('retarget', `${to.label} takes over`));

  const started = before.policy.automatic
    ? forward
    : andThen(forward, (rollout) => haltForStart(rollout, poolName, now));
  return andThen(started, (rollout) => haltForFleet(rollout, now));
}

/** `skip` and `force` each answer a drain that is stuck. The other nodes that were skipped stay so. */
function steerNode(
  before: Rollout,
  { kind, by, node }: Extract<LifecycleEvent, { kind: 'skip' | 'force' }>,
  now: number,
): Rollout {
  const { leftForLater = {}, forced = {} } = before.work;
  const rollout = lift(before, kind === 'skip' ? ['drain-timeout'] : ['drain-timeout', 'nodes-left'], now);
  const { drains, skipped } = rollout.work;
  return withWork(
    rollout,
    kind === 'skip'
      ? {
          leftForLater: { ...leftForLater, [node]: `${by} skipped it` },
          forced: without(forced, [node]),
          drains: without(drains, [node]),
        }
      : {
          leftForLater: without(leftForLater, [node]),
          forced: { ...forced, [node]: by },
          skipped: without(skipped, [node]),
        },
  );
}

// Stages.

/** Ends the soak, and going forward puts the old nodes back into service. */
function recallOldNodes(rollout: Rollout, { pool, now }: Moment): Rollout {
  const unsoaked = set(lift(rollout, ['needs-approval'], now), NO_SOAK);
  if (rollout.lifecycle.direction !== 'forward') return unsoaked;
  const drains = filterValues(unsoaked.work.drains, (_, id) => id in rollout.health.failed);
  const stage = firstStage(rollout, pool) === 'green' ? 'green' : rollout.lifecycle.stage;
  return withWork(set(unsoaked, { stage }), { drains });
}

function beginSoak(rollout: Rollout, soak: Soak): Moved {
  const what = soak.kind === 'pool' ? 'the whole pool' : `${counted(soak.upTo, 'node')} done`;
  const line = log('soak', `${lasting(soak.until - soak.since)}, with ${what}`);
  return moved(set(rollout, { soak }), ...(soak.until > soak.since ? [line] : []));
}

function passSoak(rollout: Rollout, nodesPassed: number, checkpoint: boolean, now: number): Rollout {
  const { soak, waitedMs, checkpointsPassed } = rollout.lifecycle;
  return set(rollout, {
    ...NO_SOAK,
    nodesPassed,
    unproven: !rollout.health.newNodeServed || undefined,
    checkpointsPassed: checkpointsPassed + Number(checkpoint),
    waitedMs: waitedMs + now - (soak?.since ?? now),
  });
}

// Failures.

function blamesRevision(rollout: Rollout): boolean {
  return rollout.lifecycle.direction === 'forward' && isTrial(rollout);
}

/** Rolls back, or halts. A further failure under that halt takes its place, so that the halt names all that it is for. */
function failGate(rollout: Rollout, cause: string, poolName: string, moment: Moment): Moved {
  if (blamesRevision(rollout) && rollout.policy.onFailure === 'rollback') return rollBack(rollout, cause, moment);
  const recalled = recallOldNodes(rollout, moment);
  const others = set(recalled, { halts: recalled.lifecycle.halts.filter((other) => other.cause !== 'gate-failed') });
  const wayOut = `To try again: noderoll resume ${poolName}. ${toGiveUp(rollout, poolName)}`;
  return halt(others, 'gate-failed', withWayOut(`${cause}.`, wayOut), moment.now);
}

/** A rollback that has no way back halts before it changes anything. */
function noteWayBack(before: Rollout, obstacle: string | undefined, poolName: string, now: number): Moved {
  const rollout = set(before, { wayBack: { checked: true, obstacle } });
  const { direction, onTrial, reason } = rollout.lifecycle;
  if (obstacle === undefined || onTrial.length === 0 || direction === 'abort') return moved(rollout);
  if (direction === 'forward')
    return moved(rollout, log('note', `there is no way back: ${obstacle}. A failure will halt`));
  const wayOut = `The old nodes are kept. Publish a good revision and run: noderoll start ${poolName}, or run: noderoll abort ${poolName}`;
  return halt(rollout, 'no-way-back', withWayOut(`${reason}, and there is no way back: ${obstacle}.`, wayOut), now);
}

/** A rollout that has never changed the pool just takes itself back. */
function denyWrite(rollout: Rollout, words: string, poolName: string, moment: Moment): Moved {
  const untouched = rollout.lifecycle.direction === 'forward' && !isHalted(rollout) && !hasChangedPool(rollout);
  if (untouched) return abort(rollout, words, moment);
  return halt(rollout, 'write-denied', withWayOut(words, `Then run: noderoll resume ${poolName}`), moment.now);
}

// The machine itself.

type RunningEvent = Exclude<LifecycleEvent, { kind: 'start' | 'finished' }>;

function move(rollout: Rollout, event: RunningEvent, poolName: string, moment: Moment): Moved {
  const { now } = moment;
  switch (event.kind) {
    case 'pause':
      return halt(rollout, 'paused', withWayOut(`Paused by ${event.by}.`, `Run: noderoll resume ${poolName}`), now);
    case 'resume':
      return moved({ ...lift(rollout, resumable(rollout), now), policy: event.policy ?? rollout.policy });
    case 'approve':
      return moved(set(lift(rollout, ['needs-approval'], now), { approved: true }));
    case 'abort':
    case 'rollback':
      return turnAround(rollout, event, moment);
    case 'skip':
    case 'force':
      return moved(steerNode(rollout, event, now));
    case 'fleet-paused':
      return haltForFleet(set(rollout, { fleetPausedBy: event.by }), now);
    case 'fleet-resumed':
      return moved(set(lift(rollout, ['fleet-paused'], now), { fleetPausedBy: undefined }));
    case 'owner-changed':
    case 'take-over': {
      const noted = set(rollout, { owner: { revision: event.revision.id, readAt: event.readAt } });
      return event.kind === 'take-over' ? takeOver(noted, event.revision, poolName, moment) : moved(noted);
    }
    case 'way-back-checked':
      return noteWayBack(rollout, event.obstacle, poolName, now);
    case 'node-failed':
    case 'first-node-served':
      return moved(set(rollout, NO_SOAK));
    case 'pod-failed':
      return moved(recallOldNodes(rollout, moment));
    case 'gate-failed':
      return failGate(rollout, event.text, poolName, moment);
    case 'obstacle':
      return halt(rollout, event.cause, event.text, now);
    case 'soak-began':
      return beginSoak(rollout, event.soak);
    case 'soak-passed':
      return moved(passSoak(rollout, event.nodes, event.checkpoint, now));
    case 'stage-done':
      return moved(set(rollout, { stage: nextStage(rollout), undrainable: event.undrainable }));
    case 'node-left-over':
      return moved(set(rollout, { stage: 'delete' }));
    case 'old-nodes-needed':
      return moved(
        recallOldNodes(rollout, moment),
        log('note', 'the old nodes serve again, so that a new one can be replaced'),
      );
    case 'provider-soaks':
      return moved(set(rollout, { stage: 'soak' }));
    case 'provider-soak-ended':
      return moved(set(rollout, { approved: false }));
    case 'write-denied':
      return denyWrite(rollout, event.words, poolName, moment);
  }
}

/** Why the event quarantines the rollout's revision, if it does (rule 6). */
function blameIn(rollout: Rollout, event: RunningEvent): string | undefined {
  if (event.kind === 'rollback')
    return rollout.lifecycle.direction === 'back' || !isTrial(rollout) ? undefined : `${event.by} rolled it back`;
  return event.kind === 'gate-failed' && blamesRevision(rollout) ? event.text : undefined;
}

/** Records a new rollout. It changes nothing in the pool yet: the next step checks the way back first. */
function begin(record: PoolRecord, event: Extract<LifecycleEvent, { kind: 'start' }>, { pool, now }: Moment): Change {
  const { cause, by, toReplace = [], withoutCluster, needsStart } = event.start;
  const blank = withWork(blankRollout(record, event, now), { toReplace });
  const turned =
    cause === 'rollback'
      ? turnTo(blank, 'back', `${by} asked for it`, pool)
      : turnTo(blank, 'forward', undefined, pool);
  const opened = moved(set(turned, { withoutCluster }), log('started', openingOf(turned, event.owner)), wake(0));
  const asked = needsStart ? andThen(opened, (begun) => haltForStart(begun, record.pool, now)) : opened;
  const { rollout, effects } = cause === 'rollback' ? opened : andThen(asked, (begun) => haltForFleet(begun, now));
  return { record: { ...recordAtStart(record, event.start), rollout }, effects };
}

export type Transition = ({ readonly kind: 'taken' } & Change) | { readonly kind: 'refused'; readonly reason: string };

/** The pool's record after an event. An event that the state cannot take is refused, and changes nothing. */
export function transition(record: PoolRecord, event: LifecycleEvent, moment: Moment): Transition {
  const reason = refusalOf(record, event);
  if (reason !== undefined) return { kind: 'refused', reason };
  if (event.kind === 'start') return { kind: 'taken', ...begin(record, event, moment) };
  const before = record.rollout;
  if (!before) throw new Error(`an idle pool took ${event.kind}`);
  if (event.kind === 'finished') return { kind: 'taken', ...finish(record, before, moment.now) };

  const blame = blameIn(before, event);
  const blamed = blame === undefined ? record : quarantine(record, before.to, before.from, blame, moment.now);
  const { rollout, effects } = move(before, event, record.pool, moment);
  return { kind: 'taken', record: { ...blamed, rollout }, effects };
}

/** For events that were found in this very state, so that a refusal would be a bug. */
export function afterEvents(start: Change, events: readonly LifecycleEvent[], moment: Moment): Change {
  return events.reduce(({ record, effects }, event) => {
    const next = transition(record, event, moment);
    if (next.kind === 'refused') throw new Error(next.reason);
    return { record: next.record, effects: [...effects, ...next.effects] };
  }, start);
}
