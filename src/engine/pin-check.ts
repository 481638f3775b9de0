import type { Site } from '../ports/site.ts';
import { ownerIntentOf, type PoolRecord, pinIsDue, SECOND_MS } from '../rollout/index.ts';
import { command, requestFor } from './command.ts';
import { floatingOf, memoryOf, writerOf } from './step/owner.ts';
import { type Run, step } from './step/step.ts';
import { fleetView, readFleet } from './store/fleet.ts';
import { readRecord } from './store/records.ts';
import { hasWork } from './trigger.ts';

/** A command that only looks waits no longer. What is left stays filed, for the next step. */
const PATIENCE_MS = 40 * SECOND_MS;

const isWaiting = ({ rollout, requests }: PoolRecord): boolean =>
  !rollout && requests.length > 0 && requests.every(({ pinOnly }) => pinOnly);

async function isDue(site: Site, record: PoolRecord): Promise<boolean> {
  if (hasWork(record) || !(record.pin || record.quarantined.length > 0)) return false;
  const pool = await site.pool();
  const head = await pool.head(memoryOf(record));
  const owner = ownerIntentOf(record, head, await floatingOf(pool, record, head));
  return pinIsDue(record, head, owner, fleetView(site, await readFleet(site.fleet.store)), writerOf(pool));
}

/** Brings an idle pool's pin up to date, for a command that looks at the pool. It starts no rollout. */
export async function checkPin(site: Site, by: string): Promise<void> {
  const { clock } = site;
  const stored = await readRecord(site);
  if (!isWaiting(stored) && !(await isDue(site, stored))) return;
  const order = { kind: 'look', by, pinOnly: true } as const;
  const deadline = clock.now() + PATIENCE_MS;
  if (site.workflow) {
    await command(site, order);
    while (isWaiting(await readRecord(site)) && clock.now() < deadline) await clock.sleep(SECOND_MS);
    return;
  }
  const run: Run = { sending: [] };
  try {
    let { record, next } = await step(site, run, isWaiting(stored) ? undefined : requestFor(site, order));
    while (isWaiting(record) && clock.now() < deadline) {
      await clock.sleep(next.waitMs);
      ({ record, next } = await step(site, run));
    }
  } finally {
    await Promise.all(run.sending);
  }
}
