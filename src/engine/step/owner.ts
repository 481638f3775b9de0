import { unless } from '../../ports/failure.ts';
import type { Pool } from '../../ports/pool.ts';
import {
  canonical,
  type Memory,
  type PoolHead,
  type PoolRecord,
  type Revision,
  type Writer,
} from '../../rollout/index.ts';

// The reads that tell the owner's definition from our pin.

export function memoryOf({ good, previous, seen, rollout }: PoolRecord): Memory {
  return { revisions: [rollout?.to, rollout?.from, good, seen, previous].filter((revision) => revision !== undefined) };
}

export function writerOf(pool: Pool): Writer {
  if (pool.pin) return 'us';
  return pool.point ? 'provider-and-us' : 'provider';
}

/** No step saw our pin land, so a revert that came since would launch the same. Only the cloud can tell the two apart. */
async function isRevert(pool: Pool, record: PoolRecord, { target, definition }: PoolHead): Promise<boolean> {
  const { pin } = record;
  const isUnseen =
    pin?.seenAs === undefined &&
    pin?.revisions.includes(target.id) &&
    canonical(definition) !== canonical(pin.definition);
  const pinned = isUnseen && pool.pin && memoryOf(record).revisions.find(({ id }) => id === target.id);
  return pinned ? (await pool.namesExactly?.(definition, pinned)) === false : false;
}

/**
 * What the owner's definition would launch in place of our pin. Undefined if the pool's present definition is the owner's:
 * they have written it, or have deleted the one that we kept for them.
 */
export async function floatingOf(pool: Pool, record: PoolRecord, head: PoolHead): Promise<Revision | undefined> {
  if (!record.pin || (await isRevert(pool, record, head))) return undefined;
  return pool.resolve(record.pin.definition).catch(unless('missing'));
}
