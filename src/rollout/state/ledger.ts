import * as z from 'zod';
import { mapValues, without } from '../model/by-id.ts';
import { isLive, type PoolView } from '../model/pool.ts';
import { byId, fields, time } from './fields.ts';

/** How far the clocks of two runners may differ. */
const SKEW_MS = 3000;

/** A node that we deleted, until it and its Kubernetes Node are gone. */
const removalSchema = fields({
  providerId: z.string(),
  node: fields({ name: z.string(), uid: z.string() }).optional(),
  at: time,
  lowersSize: z.boolean(),
  confirmed: z.boolean(),
});
export type Removal = z.infer<typeof removalSchema>;

export const ledgerSchema = fields({
  /** The desired size as we last knew it. */
  desired: z.int(),
  /** Our surge: the pool's own size is `desired - held`. Negative while we owe it a node. */
  held: z.int(),
  /** Reads from before this time, and `lagMs` after it, may be out of date. */
  changedAt: time,
  /** A resize that was sent and not answered. */
  resizing: fields({ from: z.int(), to: z.int() }).optional(),
  removed: byId(removalSchema),
});
export type Ledger = z.infer<typeof ledgerSchema>;

export function sizeOf(ledger: Ledger): number {
  return Math.max(0, ledger.desired - ledger.held);
}

/** Whether a read begun at `at` shows every change made by `changedAt`. */
export function reflects(pool: PoolView, at: number, changedAt: number): boolean {
  return at > changedAt + pool.traits.lagMs + SKEW_MS;
}

/** Books a change of the desired size as ours. */
function credit(ledger: Ledger, change: number): Ledger {
  return { ...ledger, desired: ledger.desired + change, held: ledger.held + change };
}

export function closeResize(ledger: Ledger, applied: boolean): Ledger {
  const change = applied && ledger.resizing ? ledger.resizing.to - ledger.resizing.from : 0;
  return { ...credit(ledger, change), resizing: undefined };
}

export function closeRemovals(ledger: Ledger, nodes: readonly string[], applied: boolean): Ledger {
  const open = nodes.filter((id) => ledger.removed[id]?.confirmed === false);
  if (open.length === 0) return ledger;
  if (!applied) return { ...ledger, removed: without(ledger.removed, open) };
  const closing = new Set(open);
  const removed = mapValues(ledger.removed, (removal, id) =>
    closing.has(id) ? { ...removal, confirmed: true } : removal,
  );
  return { ...credit(ledger, -open.filter((id) => removed[id]?.lowersSize).length), removed };
}

/** Decides, by what the pool shows, the calls that got no answer. `current`: the read is too late to be stale. */
function closeUnanswered(before: Ledger, pool: PoolView, current: boolean): Ledger {
  const landed = pool.desired === before.resizing?.to;
  let ledger = before.resizing && (current || landed) ? closeResize(before, landed) : before;

  const live = new Set(pool.nodes.filter(isLive).map(({ id }) => id));
  const removed = Object.keys(ledger.removed);
  const gone = removed.filter((id) => !live.has(id));
  const alive = removed.filter((id) => live.has(id));
  ledger = closeRemovals(ledger, gone, true);
  if (!current) return ledger;
  ledger = closeRemovals(ledger, alive, false);
  if (pool.busy !== undefined || pool.operations.length > 0) return ledger;

  // A deletion that was answered can still fail later, where it is a long operation.
  const failedLate = alive.filter((id) => ledger.removed[id]?.lowersSize).length;
  return { ...credit(ledger, failedLate), removed: without(ledger.removed, alive) };
}

/**
 * At 13 with 3 held, the size is 10. An outsider's 15 makes it 12, with 3 held. An outsider's 11 leaves it 10, with
 * 1 held: a `terraform apply` that resets the size looks just like a scale-in, and capacity in doubt stays.
 */
function heldAfterOutsideResize(ledger: Ledger, desired: number): number {
  const change = desired - ledger.desired;
  if (change < 0 && ledger.held > 0) return Math.max(0, ledger.held + change);
  // An autoscaler that refills a place which we had emptied has paid what we owed.
  if (change > 0 && ledger.held < 0 && desired <= sizeOf(ledger)) return Math.min(0, ledger.held + change);
  return ledger.held;
}

export interface Reconciled {
  readonly ledger: Ledger;
  /** False while ledger and read disagree, and the read may be the wrong one: nothing may be decided on its sizes. */
  readonly agrees: boolean;
  /** Someone else has changed the desired size. */
  readonly resized?: { readonly from: number; readonly to: number } | undefined;
}

/** Brings the ledger up to date with a read of the pool, begun at `at`. */
export function reconcile(before: Ledger, pool: PoolView, at: number): Reconciled {
  const current = reflects(pool, at, before.changedAt);
  // The provider's own surge moves a supervised pool's size; none of it is ours.
  const ledger = closeUnanswered(pool.upgrade ? { ...before, desired: pool.desired } : before, pool, current);
  const unanswered = ledger.resizing !== undefined || Object.values(ledger.removed).some(({ confirmed }) => !confirmed);
  const resized = pool.desired === ledger.desired ? undefined : { from: ledger.desired, to: pool.desired };
  if (unanswered || (resized && !current)) return { ledger, agrees: false };

  const ours = heldAfterOutsideResize(ledger, pool.desired);
  // What a raised minimum covers is no longer ours to take back.
  const held = current && ours > 0 ? Math.max(0, Math.min(ours, pool.desired - pool.minimum)) : ours;
  return {
    ledger: { ...ledger, desired: pool.desired, held, changedAt: resized ? at : ledger.changedAt },
    agrees: true,
    resized,
  };
}
