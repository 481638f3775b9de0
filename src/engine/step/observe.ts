import { explain, Failure } from '../../ports/failure.ts';
import type { Pool } from '../../ports/pool.ts';
import type { Site } from '../../ports/site.ts';
import {
  type CheckResult,
  distinctlyNamed,
  MAX_NODES,
  type Memory,
  nextRequest,
  type Observation,
  type Policy,
  type PoolRecord,
  type PoolView,
  poolQuestionOf,
  type Revision,
  rollbackDestination,
  settledNodes,
} from '../../rollout/index.ts';
import { fleetView, readFleet } from '../store/fleet.ts';
import { probeNodes } from './probing.ts';
import { NO_CLUSTER, readCluster } from './read-cluster.ts';

export function memoryOf({ good, previous, seen, rollout }: PoolRecord): Memory {
  return { revisions: [rollout?.to, rollout?.from, good, seen, previous].filter((revision) => revision !== undefined) };
}

/** What the owner's definition would launch. One that has been deleted launches nothing new. */
export async function floatingOf(pool: Pool, { pin, seen }: PoolRecord): Promise<Revision | undefined> {
  try {
    return pin && (await pool.resolve(pin.definition));
  } catch (error) {
    if (error instanceof Failure && error.kind === 'missing') return seen;
    throw error;
  }
}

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
  policy: Policy,
  view: PoolView,
): Promise<Map<string, CheckResult>> {
  const { rollout } = record;
  const specs = rollout && rollout.lifecycle.direction !== 'forward' ? [] : distinctlyNamed(policy.checks);
  const subject = { pool: site.name, rollout: rollout?.id, revision: (rollout?.to ?? view.target).label };
  return new Map(await Promise.all(specs.map(async (spec) => [spec.name, await site.check(spec, subject)] as const)));
}

/**
 * Reads what the next decision needs. If `last` is younger than the pool may be read, its pool, probes and checks
 * serve again, with their time: so a drain can poll the cluster faster than the cloud allows.
 */
export async function observe(site: Site, record: PoolRecord, last?: Observation): Promise<Observation> {
  const { rollout } = record;
  const policy = rollout?.policy ?? site.policy;
  const pool = await site.pool();
  const now = site.clock.now();
  const recent = last && rollout?.health.baseline && now - last.at < last.pool.traits.readEveryMs ? last : undefined;
  const at = recent?.at ?? now;
  const question = {
    ...memoryOf(record),
    operations: rollout?.work.operations ?? [],
    providerHealth: policy.health.via === 'provider',
    ...(rollout ? poolQuestionOf(rollout, now) : { balancers: record.requests.some(({ kind }) => kind === 'examine') }),
  };
  const view = recent?.pool ?? (await pool.observe(question));
  const floating = record.pin && (recent?.floating ?? (await floatingOf(pool, record)));

  const request = rollout ? record.requests.find(({ to }) => to !== undefined) : nextRequest(record);
  const repairsWithGood = request?.kind === 'look' && policy.repair !== undefined && record.good?.id !== view.target.id;
  const mayGoBack = rollout ? !rollout.lifecycle.wayBack.checked : request?.kind === 'rollback' || repairsWithGood;
  const destination = rollout ? rollout.from : rollbackDestination(record, view.target);
  // A pool past the limit is refused on its size alone.
  const tooLarge = !rollout && view.desired > MAX_NODES;
  const clusterPart = tooLarge ? NO_CLUSTER : await readCluster(site, record, view, at);
  const [probes, checks] = recent
    ? [recent.probes, recent.checks]
    : await Promise.all([
        probeNodes(
          site,
          tooLarge ? [] : view.nodes,
          clusterPart.cluster,
          policy.health,
          settledNodes(rollout, clusterPart.cluster, at),
        ),
        measure(site, record, policy, view),
      ]);
  return {
    at,
    // An operation begun since that read is still running, for all that it knows.
    pool: recent && rollout ? { ...view, operations: rollout.work.operations } : view,
    floating,
    named: request?.to === undefined ? undefined : await named(pool, request.to),
    wayBack: mayGoBack ? { obstacle: await obstacleOf(pool, destination) } : undefined,
    ...clusterPart,
    probes,
    checks,
    fleet: fleetView(site, await readFleet(site.fleet.store)),
    policy: site.policy,
    schedule: site.schedule,
  };
}
