import { Failure, unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import type { PoolRecord } from '../../rollout/index.ts';
import { type ClusterView, listed, markedNodes, type Request } from '../../rollout/index.ts';
import { overwrite } from './documents.ts';
import { readHistory } from './history.ts';
import { lostRecord } from './lost-record.ts';
import { isDamage } from './newer-format.ts';
import { readRecord, recordKey } from './records.ts';
import { readSpare, renewSpare } from './spare.ts';

/** The history takes only entries that are numbered above its last, and the spare does not know how far that got. */
const ENTRIES_SKIPPED = 100_000;

/** Fails if the record that had `before`'s rollout has vanished. What we remember of it becomes the spare. */
export async function refuseVanished(site: Site, before: PoolRecord | undefined, now: PoolRecord): Promise<void> {
  if (!before?.rollout || now.rollouts >= before.rollouts) return;
  const { id } = before.rollout;
  const ended = (await readHistory(site, id, now).catch(unless('corrupt')))?.summary.outcome;
  if (ended) throw new Failure('refused', `Rollout ${id} has ended (${ended}), and the pool was released.`);
  await renewSpare(site, before);
  throw lostRecord(site.name, `The stored state ${recordKey(site.name)} in ${site.store.url} is gone.`, before);
}

/**
 * For the commands that stop harm: puts the spare in the place of a record that is lost, and keeps a damaged one aside.
 * Gives the record, or the damage if there is no spare.
 */
export async function recoverRecord(
  site: Pick<Site, 'name' | 'store' | 'log' | 'clock'>,
): Promise<PoolRecord | Failure> {
  const { name, store } = site;
  // The spare is written over this very version, so a rollout that begins meanwhile is not taken for a lost one.
  const stored = await store.read(recordKey(name));
  const found = await readRecord(site).catch((error: unknown) => {
    if (isDamage(error)) return error;
    throw error;
  });
  // A sweep may have adopted the pool afresh since.
  if (!(found instanceof Failure) && (found.rollouts > 0 || found.pin)) return found;
  const spare = await readSpare(site);
  if (!spare || !(found instanceof Failure || spare.rollout)) return found;

  if (stored && found instanceof Failure) await overwrite(store, `damaged/${name}.json`, stored.body);
  const record = {
    ...spare,
    entries: spare.entries + ENTRIES_SKIPPED,
    generation: spare.generation + 1,
    journal: [],
    requests: [],
    driver: undefined,
  };
  if ((await store.write(recordKey(name), JSON.stringify(record), stored?.version)) === undefined)
    return readRecord(site);
  site.log({
    level: 'warn',
    at: site.clock.now(),
    pool: name,
    kind: 'note',
    text: 'its record was lost; going on from the spare copy',
  });
  return readRecord(site);
}

/**
 * Recovers a lost record for an order that stops harm, and gives the order to carry out. If the spare is rolling back
 * already, a `rollback` only has to drive that on.
 */
export async function recoverFor<Order extends Pick<Request, 'kind' | 'force'>>(
  site: Site,
  order: Order,
): Promise<Order> {
  if (order.kind !== 'pause' && order.kind !== 'abort' && order.kind !== 'rollback') return order;
  const before = await readRecord(site).catch(unless('corrupt'));
  const after = await recoverRecord(site);
  const goesBackAlready =
    !before?.rollout && !(after instanceof Failure) && after.rollout?.lifecycle.direction === 'back';
  return goesBackAlready && order.kind === 'rollback' && !order.force ? { ...order, kind: 'start' } : order;
}

/** Marks on the Nodes of a pool that has never had a rollout are those of one whose record is lost, or is elsewhere. */
export async function refuseUnrecordedMarks(
  site: Site,
  { pool, rollouts }: PoolRecord,
  cluster: ClusterView,
): Promise<void> {
  const marked = rollouts === 0 ? markedNodes(cluster) : [];
  // Another runner may have begun the first rollout since the record was read.
  if (marked.length === 0 || (await readRecord(site)).rollouts > 0) return;
  const cause = `Our marks are on the Node ${listed(marked.map(({ name }) => name))}, and the stored state knows of no rollout. It may have left extra nodes, scale-in protection and changed settings too.`;
  throw new Failure('corrupt', cause, {
    wayOut: `If it runs under another state, use that one. If its state is lost, run: noderoll release ${pool}`,
  });
}
