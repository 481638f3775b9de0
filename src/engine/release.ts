import pMap from 'p-map';
import { explain, Failure, PoolGone } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import type { Store } from '../ports/store.ts';
import {
  counted,
  emptyRecord,
  endWithoutPool,
  haltText,
  isLive,
  listed,
  MINUTE_MS,
  markedNodes,
  otherCluster,
  PLAIN_QUESTION,
  type PoolNode,
  type PoolRecord,
  type PoolView,
} from '../rollout/index.ts';
import type { Order } from './command.ts';
import { discardKept } from './kept-machine.ts';
import type { Ending } from './runners/local-runner.ts';
import { sendNotices } from './step/notices.ts';
import { locate } from './step/observe.ts';
import { flush } from './step/outbox.ts';
import { memoryOf } from './step/owner.ts';
import { leaveFleet } from './store/fleet.ts';
import { readRecord, recordKey, updateRecord } from './store/records.ts';
import { recoverRecord } from './store/recovery.ts';
import { spareKey } from './store/spare.ts';

// `release`, which must also work when the pool, its cluster or its record is gone.

/** The history stays. The spare goes first, or the missing record would count as lost. */
export async function forgetPool(name: string, store: Store, fleetStore: Store): Promise<void> {
  await leaveFleet(fleetStore, name);
  await store.remove(spareKey(name));
  await store.remove(recordKey(name));
}

/** Gives the pool back to a provider that we have held shut. */
export async function letGo({ name, clock, pool: open }: Site): Promise<void> {
  const pool = await open();
  if (pool.kind === 'provider')
    await pool.letGo?.({ id: `${name}/let-go-${clock.now()}`, signal: clock.timeout(MINUTE_MS) });
}

/** After a `release` was served. */
export function forget({ name, store, fleet }: Site): Promise<void> {
  return forgetPool(name, store, fleet.store);
}

/** Ends the rollout if the pool has been deleted, and says whether it has. In another account it only seems so. */
async function endIfGone(site: Site, known: PoolRecord | undefined, by: string): Promise<boolean> {
  const record = known ?? emptyRecord(site.name);
  try {
    await locate(site, record);
    await (await site.pool()).head(memoryOf(record));
    return false;
  } catch (error) {
    // A cloud runner may reach a pool that this person's own credentials do not.
    if (!(error instanceof Failure) || (error.kind === 'refused' && !site.workflow)) throw error;
    if (!(error instanceof PoolGone)) return false;
  }
  if (record.rollout)
    await sendNotices(
      site,
      await flush(site, await updateRecord(site, (current) => endWithoutPool(current, by, site.clock.now()))),
    );
  return true;
}

/** We mark no node that someone else has protected, so the protection of a marked one is ours. */
async function liftProtection(site: Site, view: PoolView, marked: readonly PoolNode[]): Promise<string[]> {
  const pool = await site.pool();
  const isSafe = view.traits.protection === 'available' && view.nodes.filter(isLive).length <= view.desired;
  const ours = isSafe ? marked.filter((node) => node.protected) : [];
  if (pool.kind === 'nodes' && ours.length > 0)
    await pool.protect(ours, false, {
      id: `${site.name}/release-${site.clock.now()}`,
      signal: site.clock.timeout(MINUTE_MS),
    });
  const others = view.nodes.filter((node) => node.protected && !ours.includes(node)).map(({ id }) => id);
  const unsure = [
    `its size of ${view.desired}${view.maximum === undefined ? '' : ` and maximum of ${view.maximum}`}`,
    ...view.settings.flatMap(({ key, value, needed }) => (value === needed ? [`${key}: ${value}`] : [])),
    ...(others.length > 0 ? [`the protection of ${listed(others)}`] : []),
  ];
  return [`With no record, nothing tells whether these are ours, so check them: ${unsure.join('; ')}.`];
}

/** Takes our marks off every Node that still has them. Gives what a person should know. */
async function takeMarksOff(
  site: Site,
  { poolIsGone, hasRecord }: { poolIsGone: boolean; hasRecord: boolean },
): Promise<string[]> {
  if (!site.cluster) return [];
  try {
    const view = poolIsGone ? undefined : await (await site.pool()).observe(PLAIN_QUESTION);
    const api = await site.cluster();
    const cluster = await api.nodes(view?.nodes ?? []);
    const marked = markedNodes(cluster);
    if (marked.length === 0) return [];
    const machines = view?.nodes.filter(({ id }) => cluster.nodes.get(id)?.touched) ?? [];
    const unsure = view && !hasRecord ? await liftProtection(site, view, machines) : [];
    await pMap(marked, (node) => api.mark(node, [], site.clock.timeout(MINUTE_MS)), { concurrency: 16 });
    return [`Our marks were taken off ${counted(marked.length, 'Node')}.`, ...unsure];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return [
      `Its Nodes may still have our marks: ${explain(error)}`,
      `If the cluster comes back, run again: noderoll release ${site.name}`,
    ];
  }
}

/** In another cluster we would find no marks, and leave them all behind. A cloud runner goes by its own access. */
async function refuseOtherCluster(site: Site, { rollout }: PoolRecord): Promise<void> {
  if (!rollout || !site.cluster || site.workflow) return;
  const { nodes } = await (await site.pool()).observe(PLAIN_QUESTION);
  const cluster = await site
    .cluster()
    .then((api) => api.nodes(nodes))
    .catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      return undefined;
    });
  const elsewhere = cluster && otherCluster(rollout, { cluster });
  if (!elsewhere) return;
  const orForce = `If that cluster is gone for good, first run: noderoll abort ${site.name} --force`;
  throw new Failure('refused', `${elsewhere}, and run: noderoll release ${site.name}. ${orForce}`);
}

/**
 * Undoes all that is ours, and forgets the pool. `carryOut` has the pool's runner serve an order.
 * Gives what a person should know of how the pool is left.
 */
export async function releasePool(
  site: Site,
  by: string,
  carryOut: (order: Order) => Promise<Ending>,
): Promise<string[]> {
  const found = await recoverRecord(site);
  const record = found instanceof Failure ? undefined : found;
  const poolIsGone = await endIfGone(site, record, by);
  const notes = poolIsGone ? ['The pool itself is gone.'] : [];
  if (!poolIsGone && (record?.rollout || record?.pin)) {
    await refuseOtherCluster(site, record);
    const { answer, record: after } = await carryOut({ kind: 'release', by });
    if (answer?.outcome !== 'done')
      throw new Failure(
        'refused',
        answer?.reason ?? (after.rollout && haltText(after.rollout)) ?? 'It was not released.',
      );
    if (record.pin) notes.push(answer.reason);
  }
  if (record && (await readRecord(site)).rollout)
    throw new Failure('refused', 'A rollout has begun meanwhile.', {
      wayOut: `Run it again: noderoll release ${site.name}`,
    });
  if (found instanceof Failure) notes.push(found.message);
  const kept = record && (await readRecord(site)).kept;
  if (kept) notes.push(await discardKept(site, kept));
  notes.push(...(await takeMarksOff(site, { poolIsGone, hasRecord: (record?.rollouts ?? 0) > 0 })));
  await letGo(site);
  await forget(site);
  return notes;
}
