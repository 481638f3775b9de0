import { explain, Failure, PoolGone } from '../../ports/failure.ts';
import type { Pool } from '../../ports/pool.ts';
import type { Site } from '../../ports/site.ts';
import {
  type CheckResult,
  distinctlyNamed,
  MAX_NODES,
  needsOnlyTheCloud,
  nextRequest,
  type Observation,
  otherLocation,
  type Policy,
  type PoolRecord,
  type PoolView,
  poolQuestionOf,
  type Revision,
  rollbackDestination,
  settledNodes,
  stopsHarm,
  withoutKept,
} from '../../rollout/index.ts';
import { fleetView, readFleet } from '../store/fleet.ts';
import { refuseUnrecordedMarks } from '../store/recovery.ts';
import { floatingOf, memoryOf } from './owner.ts';
import { probeNodes } from './probing.ts';
import { NO_CLUSTER, readCluster } from './read-cluster.ts';

export async function obstacleOf(pool: Pool, revision: Revision | undefined): Promise<string | undefined> {
  if (!revision) return 'no good revision is on record';
  return (
    (await pool.obstacle(revision)) ??
    (revision.source === null ? `${revision.label} cannot be launched again` : undefined)
  );
}

async function named(pool: Pool, reference: string): Promise<Revision | string> {
  try {
    return await pool.find(reference);
  } catch (error) {
    if (error instanceof Failure && (error.kind === 'missing' || error.kind === 'invalid')) return explain(error);
    throw error;
  }
}

async function measure(
  site: Site,
  record: PoolRecord,
  checks: Policy['checks'],
  view: PoolView,
): Promise<Map<string, CheckResult>> {
  const { rollout } = record;
  const specs = rollout && rollout.lifecycle.direction !== 'forward' ? [] : distinctlyNamed(checks);
  const subject = { pool: site.name, rollout: rollout?.id, revision: (rollout?.to ?? view.target).label };
  return new Map(await Promise.all(specs.map(async (spec) => [spec.name, await site.check(spec, subject)] as const)));
}

/** Refuses to go on with a rollout where it did not begin. */
export async function locate(site: Site, { rollout }: PoolRecord): Promise<string | undefined> {
  const location = await site.locate?.();
  const elsewhere = rollout && otherLocation(rollout, location);
  if (!elsewhere) return location;
  throw new Failure('refused', elsewhere, {
    wayOut: `Go back to the credentials and the config that it began with, and run: noderoll start ${site.name}`,
  });
}

async function readPool(site: Site, record: PoolRecord, policy: Policy, now: number): Promise<PoolView> {
  const { rollout, requests, pin } = record;
  const question = {
    ...memoryOf(record),
    operations: rollout?.work.operations ?? [],
    providerHealth: policy.health.via === 'provider',
    ...(rollout ? poolQuestionOf(rollout, now) : { balancers: requests.some(({ kind }) => kind === 'examine') }),
  };
  try {
    return withoutKept(await (await site.pool()).observe(question), record.kept);
  } catch (error) {
    if (!(error instanceof PoolGone) || !(rollout || pin)) throw error;
    throw new PoolGone(error.message, `If it was deleted, run: noderoll release ${site.name}`);
  }
}

/**
 * Reads what the next decision needs. If `last` is younger than the pool may be read, its pool, probes and checks
 * serve again, with their time: so a drain can poll the cluster faster than the cloud allows.
 */
export async function observe(site: Site, record: PoolRecord, last?: Observation): Promise<Observation> {
  const { rollout, pin } = record;
  const policy = rollout?.policy ?? site.policy;
  const pool = await site.pool();
  const location = await locate(site, record);
  const now = site.clock.now();
  const recent = last && rollout?.health.baseline && now - last.at < last.pool.traits.readEveryMs ? last : undefined;
  const at = recent?.at ?? now;
  const view = recent?.pool ?? (await readPool(site, record, policy, now));

  const request = rollout ? record.requests.find(({ to }) => to !== undefined) : nextRequest(record);
  const repairsWithGood = request?.kind === 'look' && policy.repair !== undefined && record.good?.id !== view.target.id;
  const mayGoBack = rollout ? !rollout.lifecycle.wayBack.checked : request?.kind === 'rollback' || repairsWithGood;
  const destination = rollout ? rollout.from : rollbackDestination(record, view.target);

  // A pool past the limit is refused on its size alone.
  const brief = needsOnlyTheCloud(record);
  const readsNodes = !brief && (rollout !== undefined || view.desired <= MAX_NODES);
  const mayHavePinToTend = pin !== undefined || record.quarantined.length > 0 || record.marksLeft === true;
  // A request that waited for the cluster would hold up a rollback behind it.
  const clusterMayFail =
    rollout !== undefined || record.requests.some(stopsHarm) || (request?.kind === 'look' && mayHavePinToTend);
  const clusterPart = readsNodes ? await readCluster(site, record, view, at, clusterMayFail) : NO_CLUSTER;
  if (clusterPart.cluster && request?.kind !== 'release')
    await refuseUnrecordedMarks(site, record, clusterPart.cluster);
  const settled = settledNodes(rollout, clusterPart.cluster, at);
  const [probes, checks] = recent
    ? [recent.probes, recent.checks]
    : await Promise.all([
        probeNodes(site, readsNodes ? view.nodes : [], clusterPart.cluster, policy.health, settled),
        measure(site, record, brief ? [] : policy.checks, view),
      ]);
  // Last, since the reads above may be slow, and a pin is lifted on the strength of this one.
  const floating = pin && (recent?.floating ?? (await floatingOf(pool, record, view)));
  return {
    at,
    location,
    brief,
    // An operation begun since that read is still running, for all that it knows.
    pool: recent && rollout ? { ...view, operations: rollout.work.operations } : view,
    floating,
    ownersIsFixed:
      request?.kind === 'release' && pin && floating && (await pool.namesExactly?.(pin.definition, floating)),
    named: request?.to === undefined ? undefined : await named(pool, request.to),
    wayBack: mayGoBack ? { obstacle: await obstacleOf(pool, destination) } : undefined,
    ...clusterPart,
    takesEvidence: site.evidence !== undefined,
    probes,
    checks,
    fleet: fleetView(site, await readFleet(site.fleet.store)),
    policy: site.policy,
    schedule: site.schedule,
  };
}
