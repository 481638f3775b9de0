import pMap from 'p-map';
import type { Cluster } from '../../ports/cluster.ts';
import { explain, Failure } from '../../ports/failure.ts';
import type { Attempt, Operation, Pool } from '../../ports/pool.ts';
import type { Site } from '../../ports/site.ts';
import type { Action, ClusterAction, PoolAction, Report, Result } from '../../rollout/index.ts';

const CLUSTER_CALLS_AT_ONCE = 32;
const REMOVALS_AT_ONCE = 4;
const NOT_SENT: Result = { kind: 'later' };

export interface Lease {
  readonly id: string;
  /** No call begins after this. */
  readonly notAfter: number;
  readonly signal: AbortSignal;
}

export interface Acted {
  readonly reports: readonly Report[];
  /** What the runner must hear of: a reason to slow down, credentials that ran out, or a bug. */
  readonly trouble: unknown;
}

function isClusterAction(action: Action): action is ClusterAction {
  return [
    'mark',
    'evict',
    'delete-pod',
    'restart',
    'delete-node',
    'announce',
    'start-smoke-test',
    'end-smoke-test',
  ].includes(action.kind);
}

async function writePool(pool: Pool, action: PoolAction, attempt: Attempt): Promise<Operation> {
  if (action.kind === 'pin' && pool.pin) {
    const obstacle = await pool.obstacle(action.revision);
    if (obstacle === undefined) return pool.pin(action.revision, attempt);
    throw new Failure('invalid', `Cannot point the pool at ${action.revision.label}: ${obstacle}.`, {
      wayOut: 'Publish a revision that works.',
    });
  }
  if (pool.kind === 'provider') {
    switch (action.kind) {
      case 'begin':
      case 'revert':
        return pool[action.kind](action.revision, action.policy, attempt);
      case 'cancel':
      case 'complete':
        return pool[action.kind](attempt);
      case 'point':
        if (pool.point) return pool.point(action.definition, attempt);
        break;
      case 'release':
        if (pool.release) return pool.release(action.nodes, attempt);
        break;
      case 'shut':
        if (pool.shut) return pool.shut(attempt);
    }
  } else {
    switch (action.kind) {
      case 'resize':
        return pool.resize({ from: action.from, to: action.to }, attempt);
      case 'replace':
      case 'retire': {
        const [node] = action.nodes;
        if (!action.keeps || !node) return pool[action.kind](action.nodes, attempt);
        if (pool.setAside) return pool.setAside(node, action.kind === 'retire', attempt);
        throw new Failure('invalid', 'This pool cannot keep a failed machine.');
      }
      case 'protect':
        return pool.protect(action.nodes, action.on, attempt);
      case 'maximum':
        return pool.setMaximum(action.to, attempt);
      case 'adjust':
        return pool.adjust(action.key, action.value, attempt);
      case 'point':
        return pool.point(action.definition, attempt);
    }
  }
  throw new Error(`a pool of kind ${pool.kind} cannot ${action.kind}`);
}

async function writeCluster(cluster: Cluster, action: ClusterAction, signal: AbortSignal): Promise<Result> {
  switch (action.kind) {
    case 'evict': {
      const eviction = await cluster.evict(action.pod, signal);
      if (eviction.kind === 'later') return eviction;
      break;
    }
    case 'mark':
      await cluster.mark(action.node, action.marks, signal);
      break;
    case 'delete-pod':
      await cluster.deletePod(action.pod, signal);
      break;
    case 'restart':
      await cluster.restart(action.workload, signal);
      break;
    case 'delete-node':
      await cluster.deleteNode(action.node, signal);
      break;
    case 'start-smoke-test':
      await cluster.smokeTests?.start(action.name, action.nodeName, action.spec, signal);
      break;
    case 'end-smoke-test':
      await cluster.smokeTests?.end(action.name, action.namespace, signal);
      break;
    case 'announce':
      await cluster.announce(action.node, action);
  }
  return { kind: 'done' };
}

function resultOf(action: Action, error: unknown): Result {
  const words = error instanceof Error ? error.message : String(error);
  if (!(error instanceof Failure) || error.kind === 'unanswered') return { kind: 'unanswered', words };
  if (error.kind === 'capacity') return { kind: 'no-capacity', words: error.message };
  // Keeping a machine is a courtesy. The next step deletes it instead.
  if ('keeps' in action && action.keeps) return NOT_SENT;
  const lostTarget = error.kind === 'missing' && (action.kind === 'pin' || action.kind === 'point');
  const mendable = error.kind === 'denied' || error.kind === 'invalid' || error.kind === 'refused' || lostTarget;
  if (mendable) return { kind: 'rejected', words: explain(error) };
  // What is gone already needs no second try.
  return error.kind === 'missing' ? NOT_SENT : { kind: 'failed', words };
}

/** Sends a step's actions, once each and only within its lease. It never fails: what went wrong is in the result. */
export async function act(site: Site, actions: readonly Action[], lease: Lease): Promise<Acted> {
  const results = new Map<Action, Result>();
  let trouble: unknown;

  const send = async (action: Action, call: () => Promise<Result>): Promise<void> => {
    if (trouble !== undefined || site.clock.now() >= lease.notAfter) return;
    try {
      results.set(action, await call());
    } catch (error) {
      const text = `${action.kind}: ${error instanceof Error ? error.message : error}`;
      site.log({ level: 'warn', at: site.clock.now(), pool: site.name, kind: 'failure', text });
      // A Kubernetes Event is a courtesy.
      if (action.kind === 'announce' && error instanceof Failure) return;
      results.set(action, resultOf(action, error));
      // Rule 13: a cluster that no longer knows us does not end the runner, which may yet have to pin the pool.
      const endsStep =
        error instanceof Failure &&
        (error.kind === 'throttled' || (error.kind === 'credentials' && !isClusterAction(action)));
      if (endsStep || !(error instanceof Failure)) trouble ??= error;
    }
  };

  const toPool = (action: PoolAction): Promise<void> =>
    send(action, async () => {
      const attempt = { id: `${lease.id}/${actions.indexOf(action)}`, signal: lease.signal };
      return { kind: 'done', operation: await writePool(await site.pool(), action, attempt) };
    });
  // Each write to the pool counts on those before it: protect, then raise the maximum, then grow.
  const poolLane = async (): Promise<void> => {
    const queue = actions.flatMap((action) => (isClusterAction(action) ? [] : [action]));
    while (queue.length > 0) {
      const removals = queue.findIndex(({ kind }) => kind !== 'replace' && kind !== 'retire');
      const group = queue.splice(0, Math.min(REMOVALS_AT_ONCE, removals < 0 ? queue.length : Math.max(1, removals)));
      await Promise.all(group.map(toPool));
      if (group.some((action) => results.get(action)?.kind !== 'done')) return;
    }
  };

  // Marks go first: a node is out of its balancers, and the others are tainted, before a pod moves.
  const clusterLane = async (): Promise<void> => {
    const connect = site.cluster;
    const all = actions.filter(isClusterAction);
    if (!connect) return;
    const toCluster = (action: ClusterAction) =>
      send(action, async () => writeCluster(await connect(), action, lease.signal));
    for (const group of [all.filter(({ kind }) => kind === 'mark'), all.filter(({ kind }) => kind !== 'mark')]) {
      if (group.length > 0) await pMap(group, toCluster, { concurrency: CLUSTER_CALLS_AT_ONCE });
    }
  };

  await Promise.all([poolLane(), clusterLane()]);
  return { reports: actions.map((action) => ({ action, result: results.get(action) ?? NOT_SENT })), trouble };
}
