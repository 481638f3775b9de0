import type { Action, PoolAction } from '../model/action.ts';
import { addressOf } from '../model/evidence.ts';
import type { Observation } from '../model/observation.ts';
import { type Change, isCall, type JournalLine } from './effects.ts';
import type { Entry } from './journal.ts';
import { type Ledger, type Removal, reflects } from './ledger.ts';
import type { PoolRecord } from './record.ts';
import { withWork } from './rollout.ts';
import type { Undo } from './work.ts';
import { afterWrite, writeAllowanceOf } from './write-rate.ts';

// The "record" of a step. Each write to the pool is noted in the same compare-and-swap that licenses it, so that the
// next step can finish it or undo it, whatever becomes of this one.

type Seen = Pick<Observation, 'pool' | 'cluster' | 'at'>;

function noteInLedger(ledger: Ledger, action: PoolAction, { cluster }: Seen, now: number): Ledger {
  if (action.kind === 'resize') return { ...ledger, resizing: { from: action.from, to: action.to } };
  if (action.kind !== 'replace' && action.kind !== 'retire') return ledger;
  const removals = action.nodes.map(({ id, providerId }): [string, Removal] => {
    const kube = cluster?.nodes.get(id);
    const node = kube && { name: kube.name, uid: kube.uid };
    return [id, { providerId, node, at: now, lowersSize: action.kind === 'retire', confirmed: false }];
  });
  return { ...ledger, removed: { ...ledger.removed, ...Object.fromEntries(removals) } };
}

function noteForUndo(undo: Undo, action: PoolAction, { pool, at }: Seen, now: number): Undo {
  switch (action.kind) {
    case 'adjust': {
      const { value = '', via = [] } = pool.settings.find(({ key }) => key === action.key) ?? {};
      const ours = [action.value, ...via];
      const before = undo.settings[action.key];
      const was = before && ours.includes(value) ? before.was : value;
      return { ...undo, settings: { ...undo.settings, [action.key]: { was, ours } }, changedAt: now };
    }
    case 'protect': {
      const ours = new Set(action.nodes.map(({ id }) => id));
      const others = undo.protectedExcept ?? pool.nodes.filter((node) => node.protected).map(({ id }) => id);
      const protectedExcept = others.filter((id) => !ours.has(id));
      return { ...undo, protectedExcept, changedAt: ours.size > 0 ? now : undo.changedAt };
    }
    case 'maximum': {
      const { maximum = action.to } = pool;
      const before = undo.maximum;
      // Between the two, it is an earlier raise of ours, and the last one was lost.
      const raisedByUs = before && maximum > before.was && maximum <= before.set;
      const stillOurs = before && (raisedByUs || !reflects(pool, at, undo.changedAt));
      return { ...undo, maximum: { was: stillOurs ? before.was : maximum, set: action.to }, changedAt: now };
    }
    default:
      return undo;
  }
}

/** Adds lines to the journal. `about` is what they have in common, such as their rollout. */
export function withJournal(
  record: PoolRecord,
  lines: readonly JournalLine[],
  about: Pick<Entry, 'at' | 'rollout' | 'running' | 'serving'>,
): PoolRecord {
  if (lines.length === 0) return record;
  const entries = lines.map((line, index) => ({ seq: record.entries + index + 1, ...about, ...line }));
  return { ...record, entries: record.entries + lines.length, journal: [...record.journal, ...entries] };
}

export interface Recorded {
  readonly record: PoolRecord;
  readonly actions: readonly Action[];
  readonly lines: readonly JournalLine[];
  /** Undefined if nothing asked for another step. */
  readonly waitMs: number | undefined;
}

/** Takes the effects that the pool's write rate allows, and notes the writes among them. */
export function recordEffects({ record, effects }: Change, seen: Seen, now: number): Recorded {
  const allowance = writeAllowanceOf(record, seen.pool, now);
  const actions: Action[] = [];
  const lines: JournalLine[] = [];
  let waitMs = Number.POSITIVE_INFINITY;
  let { rollout, kept } = record;
  let poolCalls = 0;

  for (const effect of effects) {
    if (effect.kind === 'log') lines.push(effect.line);
    else if (effect.kind === 'wake') waitMs = Math.min(waitMs, Math.max(0, effect.inMs));
    else if (effect.kind === 'write-cluster') actions.push(effect.action);
    else {
      const { action, because, restores } = effect;
      poolCalls += Number(isCall(action));
      if (poolCalls > allowance.writes) {
        waitMs = Math.min(waitMs, allowance.retryInMs);
        continue;
      }
      if (isCall(action)) actions.push(action);
      lines.push(...because);
      const [keeping] = 'keeps' in action && action.keeps ? action.nodes : [];
      if (keeping && rollout) {
        const kube = seen.cluster?.nodes.get(keeping.id);
        kept = { node: addressOf(keeping, kube), uid: kube?.uid, until: now + (rollout.policy.keepFailedMs ?? 0) };
        rollout = withWork(rollout, { hasKept: true });
      }
      rollout &&= withWork(rollout, {
        ledger: noteInLedger(rollout.work.ledger, action, seen, now),
        undo: restores ? rollout.work.undo : noteForUndo(rollout.work.undo, action, seen, now),
        ...(isCall(action) && afterWrite(rollout.work, seen.pool.traits, now)),
      });
    }
  }
  return { record: { ...record, rollout, kept }, actions, lines, waitMs: Number.isFinite(waitMs) ? waitMs : undefined };
}
