import { isLive, type PoolView } from '../model/pool.ts';
import type { Journal } from './effects.ts';
import type { Ledger, Removal } from './record.ts';

/** How far the clocks of two runners may differ. */
const SKEW_MS = 3000;

export function sizeOf(ledger: Ledger): number {
  return Math.max(0, ledger.desired - ledger.held);
}

/** Whether a read begun at `at` shows every change made by `changedAt`. */
export function reflects(pool: PoolView, at: number, changedAt: number): boolean {
  return at > changedAt + pool.traits.lagMs + SKEW_MS;
}

function credit(ledger: Ledger, change: number): void {
  ledger.desired += change;
  ledger.held += change;
}

export function closeResize(ledger: Ledger, applied: boolean): void {
  if (applied && ledger.resizing) credit(ledger, ledger.resizing.to - ledger.resizing.from);
  ledger.resizing = undefined;
}

export function closeRemoval(ledger: Ledger, id: string, applied: boolean): void {
  const removal = ledger.removed[id];
  if (!removal || removal.confirmed) return;
  if (!applied) delete ledger.removed[id];
  else {
    ledger.removed[id] = { ...removal, confirmed: true };
    if (removal.lowersSize) credit(ledger, -1);
  }
}

/** A deletion that was answered can still fail later, where it is a long operation. */
function revoke(ledger: Ledger, id: string, removal: Removal): void {
  delete ledger.removed[id];
  if (removal.lowersSize) credit(ledger, 1);
}

/**
 * Brings the ledger up to date with a read of the pool. False while the two disagree and the read may be the one
 * that is wrong: nothing may be decided on its sizes then.
 *
 * At 13 with 3 held, the size is 10. An outsider's 15 makes it 12, with 3 held. An outsider's 11 leaves it 10, with
 * 1 held: a `terraform apply` that resets the size looks just like a scale-in, and capacity in doubt stays.
 */
export function reconcile(ledger: Ledger, pool: PoolView, at: number, out: Journal): boolean {
  const current = reflects(pool, at, ledger.changedAt);
  const live = new Set(pool.nodes.filter(isLive).map(({ id }) => id));

  if (ledger.resizing && (current || pool.desired === ledger.resizing.to)) {
    closeResize(ledger, pool.desired === ledger.resizing.to);
  }
  const quiet = pool.busy === undefined && pool.operations.length === 0;
  for (const [id, removal] of Object.entries(ledger.removed)) {
    if (!live.has(id)) closeRemoval(ledger, id, true);
    else if (current && !removal.confirmed) closeRemoval(ledger, id, false);
    else if (current && quiet && removal.confirmed) revoke(ledger, id, removal);
  }
  if (ledger.resizing || Object.values(ledger.removed).some(({ confirmed }) => !confirmed)) return false;

  const change = pool.desired - ledger.desired;
  if (change !== 0) {
    if (!current) return false;
    out.say('resized', `someone else changed the desired size from ${ledger.desired} to ${pool.desired}`);
    if (change < 0 && ledger.held > 0) ledger.held = Math.max(0, ledger.held + change);
    // An autoscaler that refills a place which we had emptied has paid what we owed.
    if (change > 0 && ledger.held < 0 && pool.desired <= sizeOf(ledger))
      ledger.held = Math.min(0, ledger.held + change);
    ledger.desired = pool.desired;
    ledger.changedAt = at;
  }
  // What a raised minimum covers is no longer ours to take back.
  if (current && ledger.held > 0) ledger.held = Math.max(0, Math.min(ledger.held, ledger.desired - pool.minimum));
  return true;
}
