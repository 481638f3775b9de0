import { withWayOut } from '../model/wording.ts';
import { quarantine } from '../revisions/quarantine.ts';
import { type Change, log, wake } from '../state/effects.ts';
import type { PoolRecord } from '../state/record.ts';
import { isTrial, type Rollout, withWork } from '../state/rollout.ts';
import { nextStage } from '../state/stages.ts';
import { blankRollout, openingOf, recordAtStart } from './beginning.ts';
import { finish } from './ending.ts';
import type { LifecycleEvent } from './events.ts';
import { NO_SOAK, takeOver, turnAround, turnTo } from './moves/directions.ts';
import { blamesRevision, denyWrite, failGate, noteWayBack } from './moves/failures.ts';
import { halt, haltForFleet, haltForStart, lift } from './moves/halts.ts';
import { andThen, type Moment, type Moved, moved, set } from './moves/moved.ts';
import { beginSoak, passSoak, recallOldNodes } from './moves/soaks.ts';
import { steerNode } from './moves/stuck-nodes.ts';
import { refusalOf, resumable } from './refusals.ts';

// The state machine. Nothing else changes a rollout's `lifecycle`: its direction, stage and halts. The moves that
// it picks from are in `moves`, and docs/architecture.md has it as tables.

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
