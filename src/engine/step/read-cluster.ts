import type { Cluster, Machine } from '../../ports/cluster.ts';
import { explain, Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import {
  type ClusterView,
  followUps,
  type HealthPolicy,
  lasting,
  nodesToInspect,
  type Observation,
  othersNeededSince,
  type PoolRecord,
  type PoolView,
  type Rollout,
  SECOND_MS,
  withoutKeptNode,
} from '../../rollout/index.ts';

export type ClusterPart = Pick<
  Observation,
  | 'cluster'
  | 'clusterError'
  | 'pods'
  | 'workloads'
  | 'peers'
  | 'daemons'
  | 'localVolumes'
  | 'attachments'
  | 'blindSpots'
  | 'smokeRuns'
>;

export const NO_CLUSTER: ClusterPart = {
  pods: new Map(),
  workloads: new Map(),
  peers: new Map(),
  localVolumes: new Map(),
  attachments: new Map(),
  blindSpots: [],
};

/** Asks only if there is something to ask about. */
async function about<T, R>(
  subjects: readonly T[],
  read: (subjects: readonly T[]) => Promise<R> | undefined,
): Promise<R | undefined> {
  return subjects.length > 0 ? read(subjects) : undefined;
}

/** The pods of the nodes in flight, and what those pods lead to. */
async function inspect(
  api: Cluster,
  rollout: Rollout,
  pool: PoolView,
  cluster: ClusterView,
  at: number,
): Promise<ClusterPart> {
  const nodes = nodesToInspect(rollout, pool, cluster, at);
  const [pods = NO_CLUSTER.pods, daemons, localVolumes = NO_CLUSTER.localVolumes] = await Promise.all([
    about(nodes.pods, (names) => api.pods(names)),
    about(nodes.daemonsFor, (some) => api.daemonsFor?.(some)),
    about(nodes.localVolumesOf, (some) => api.localVolumes?.(some)),
  ]);
  const next = followUps(rollout, pool, cluster, pods, at);
  // With no list of DaemonSets to go by, those of the old nodes are expected, as long as they still exist.
  // With a list, only one that has no pod where it should is read, to learn whether the scheduler has turned that away.
  const expected = daemons
    ? [...daemons].flatMap(([name, keys]) =>
        keys.filter((key) => pods.get(name)?.every(({ workload }) => workload !== key)),
      )
    : nodes.daemonsFor.length > 0
      ? (rollout.health.baseline?.daemons ?? [])
      : [];
  const [workloads = NO_CLUSTER.workloads, attachments = NO_CLUSTER.attachments] = await Promise.all([
    about([...next.workloads, ...expected], (keys) => api.workloads(keys)),
    about(next.volumesOf, (names) => api.attachments(names)),
  ]);
  const homeless = [...workloads].flatMap(([key, { unschedulable }]) => (unschedulable ? [key] : []));
  const peers =
    (await about([...new Set([...next.peers, ...homeless])], (keys) => api.peers?.(keys))) ?? NO_CLUSTER.peers;
  return { cluster, pods, workloads, peers, daemons, localVolumes, attachments, blindSpots: [] };
}

/** Rule 13: a slow cluster must not keep the port's verdict, and so a pin, waiting. */
const CLUSTER_READS_MS = 45 * SECOND_MS;

async function inTime<T>({ clock }: Site, reading: Promise<T>): Promise<T> {
  const signal = clock.timeout(CLUSTER_READS_MS);
  let giveUp = (): void => undefined;
  const late = new Promise<never>((_, reject) => {
    giveUp = () =>
      reject(
        new Failure('unanswered', `Kubernetes did not answer one step's reads within ${lasting(CLUSTER_READS_MS)}`),
      );
  });
  signal.addEventListener('abort', giveUp);
  try {
    return await Promise.race([reading, late]);
  } finally {
    signal.removeEventListener('abort', giveUp);
  }
}

/** What keeps the tests from running is no outage of the cluster: a rollback needs none. */
async function readSmokeRuns(
  { smokeTests }: Cluster,
  { smokeTest }: HealthPolicy,
  isIdle: boolean,
): Promise<ClusterPart['smokeRuns']> {
  if (!smokeTest) return undefined;
  if (!smokeTests) return 'The smoke test cannot be run: this cluster has no smokeTests.';
  try {
    if (isIdle) await smokeTests.rehearse(smokeTest);
    return new Map((await smokeTests.list(smokeTest.namespace)).map((run) => [run.name, run]));
  } catch (error) {
    if (!(error instanceof Failure) || (error.kind !== 'denied' && error.kind !== 'invalid')) throw error;
    return `The smoke test cannot be run: ${explain(error)}`;
  }
}

async function readAll(
  api: Cluster,
  health: HealthPolicy,
  { rollout, requests, kept }: PoolRecord,
  view: PoolView,
  at: number,
): Promise<ClusterPart> {
  const listed = new Set(view.nodes.map(({ id }) => id));
  const gone = Object.entries(rollout?.work.ledger.removed ?? {}).filter(([id]) => !listed.has(id));
  const machines: Machine[] = [...view.nodes, ...gone.map(([id, { providerId }]) => ({ id, providerId }))];
  const cluster = withoutKeptNode(
    await api.nodes(machines, health.conditions, othersNeededSince(rollout, at)),
    view,
    kept,
  );
  const read = rollout ? await inspect(api, rollout, view, cluster, at) : { ...NO_CLUSTER, cluster };
  const part = health.smokeTest ? { ...read, smokeRuns: await readSmokeRuns(api, health, !rollout) } : read;
  const asked = (rollout && !rollout.health.baseline) || requests.some(({ kind }) => kind === 'examine');
  return asked ? { ...part, blindSpots: (await api.blindSpots?.()) ?? [] } : part;
}

/** `mayFail`: the step has work that needs no cluster, so whatever goes wrong becomes the `clusterError`. */
export async function readCluster(
  site: Site,
  record: PoolRecord,
  view: PoolView,
  at: number,
  mayFail: boolean,
): Promise<ClusterPart> {
  if (!site.cluster) return NO_CLUSTER;
  try {
    return await inTime(
      site,
      site.cluster().then((api) => readAll(api, (record.rollout?.policy ?? site.policy).health, record, view, at)),
    );
  } catch (error) {
    if (!mayFail || !(error instanceof Failure)) throw error;
    return { ...NO_CLUSTER, clusterError: error.kind === 'unanswered' ? error.message : explain(error) };
  }
}
