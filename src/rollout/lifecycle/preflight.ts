import { valueReader } from '../health/compare-gate.ts';
import { portReader } from '../health/reading.ts';
import { describeBlindSpot } from '../model/blind-spot.ts';
import type { Observation } from '../model/observation.ts';
import { MAX_NODES, type Policy } from '../model/policy.ts';
import { isLive, type PoolView } from '../model/pool.ts';
import { counted, withWayOut } from '../model/wording.ts';
import { CONTROL_PLANE_WARNING } from '../planner/nodes/control-plane.ts';
import { strategyOf } from '../planner/nodes/strategies.ts';

/** Why no node's health port answers, if none does. Nothing could then tell a bad revision from a blind runner. */
export function noNodeAnswers(observation: Observation, policy: Policy): string | undefined {
  const { port, path, via } = policy.health;
  const nodes = observation.pool.nodes.filter(({ state }) => state === 'running');
  const read = portReader(observation, policy.health);
  const [first] = nodes;
  if (!first || nodes.some((node) => read(node).kind === 'pass')) return undefined;
  const all = `all ${counted(nodes.length, 'node')}`;
  const heard = [...observation.probes.values()].filter(({ kind }) => kind !== 'unmeasured');
  const most = (kind: string): boolean =>
    heard.length > 0 && heard.filter((probe) => probe.kind === kind).length * 2 >= heard.length;
  if (via === 'provider') {
    return withWayOut(
      `The cloud's own probe passes on none of the nodes: ${read(first).detail}.`,
      `Give the pool a health check on port ${port}, or choose another health.via`,
    );
  }
  if (most('refused')) {
    return withWayOut(
      `Port ${port} refuses connections on ${all}: nothing listens there.`,
      `Cilium in place of kube-proxy serves it only with kubeProxyReplacementHealthzBindAddr: 0.0.0.0:${port}. Set that, or set health.port to a port that the nodes do serve`,
    );
  }
  if (most('silent')) {
    const source = via === 'apiserver' ? 'the control plane' : 'here';
    return withWayOut(
      `Port ${port} timed out on ${all}: most likely a firewall or security group drops it.`,
      `Allow TCP ${port} from ${source}${via === 'direct' ? ', or set health.via: apiserver' : ''}. If the nodes are truly dead, add --force`,
    );
  }
  return withWayOut(
    `${path} on port ${port} fails on ${all} before any change: ${read(first).detail}.`,
    'Mend that first, or add --force to go by the health of the new nodes alone',
  );
}

/** "No Nodes" must never be read as "nothing to drain". */
export function wrongCluster({ cluster, clusterError, pool }: Observation): string | undefined {
  const running = pool.nodes.filter(({ state }) => state === 'running');
  if (!cluster || running.length === 0 || cluster.nodes.size > 0) return clusterError;
  return withWayOut(
    `None of the pool's ${counted(running.length, 'node')} is a Node of ${cluster.name}.`,
    'Point kubernetes at the cluster that the pool belongs to, or remove it if there is nothing to drain',
  );
}

export function overLimit(pool: PoolView, policy: Policy): string | undefined {
  const size = Math.max(pool.desired, pool.nodes.filter(isLive).length);
  if (size > MAX_NODES)
    return withWayOut(`The pool has ${size} nodes, and the limit is ${MAX_NODES}.`, 'Split it into smaller pools');
  const { surge } = strategyOf(policy, pool.desired);
  if (pool.upgrade || pool.desired + surge <= pool.traits.nodeLimit) return undefined;
  return withWayOut(
    `${pool.desired} nodes and a surge of ${surge} are more than the ${pool.traits.nodeLimit} that the cloud allows in this pool.`,
    'Use the surge strategy with a lower maxSurge, or with maxUnavailable',
  );
}

function failingCheck({ checks }: Observation): string | undefined {
  const [name, result] = [...checks].find(([, { verdict }]) => verdict !== 'pass') ?? [];
  if (!result) return undefined;
  const state = result.verdict === 'fail' ? 'fails' : 'cannot be measured';
  return withWayOut(
    `Check ${name} ${state} before any change: ${result.detail}.`,
    'Mend that first, or remove the check',
  );
}

function unmatchedSeries({ checks, pool, cluster }: Observation): string | undefined {
  const running = pool.nodes.filter(({ state }) => state === 'running');
  const matchesNone = (series: ReadonlyMap<string, number>): boolean => {
    const read = valueReader(series);
    return running.length > 0 && running.every((node) => read(node, cluster?.nodes.get(node.id)?.name) === undefined);
  };
  const [name] = [...checks].find(([, { series }]) => series && matchesNone(series)) ?? [];
  return (
    name &&
    withWayOut(
      `Check ${name} has no series for any node of the pool.`,
      "Set compare.nodeLabel to the label that has a Node's name, a machine's ID or its address",
    )
  );
}

function unguardedControlPlane({ pool, cluster }: Observation): string | undefined {
  if (!pool.upgrade || !cluster?.controlPlane || pool.upgrade.state !== 'idle') return undefined;
  return withWayOut(
    'These are nodes of the control plane, and the provider would not replace them one at a time with an eye on etcd.',
    'Set mode: replace, or add --force',
  );
}

/** Why a rollout must not begin on the pool as it is. */
export function whyNotBegin(observation: Observation, forced: boolean): string | undefined {
  const { pool, policy } = observation;
  return (
    pool.conflict ??
    overLimit(pool, policy) ??
    wrongCluster(observation) ??
    (forced ? undefined : unguardedControlPlane(observation)) ??
    (typeof observation.smokeRuns === 'string' ? observation.smokeRuns : undefined) ??
    (forced
      ? undefined
      : (noNodeAnswers(observation, policy) ?? failingCheck(observation) ?? unmatchedSeries(observation)))
  );
}

const NOTHING_IS_DRAINED =
  'No kubernetes is set, so nothing is drained: machines are deleted with whatever runs on them.';

/** What a rollout goes without, a sentence each. */
export function caveatsOf({ pool, cluster, clusterError, blindSpots }: Observation): string[] {
  const undrained = !pool.upgrade && !cluster && clusterError === undefined;
  return [
    ...(undrained ? [NOTHING_IS_DRAINED] : []),
    ...(cluster?.controlPlane && !pool.upgrade ? [CONTROL_PLANE_WARNING] : []),
    ...(pool.caveats ?? []),
    ...[...blindSpots, ...(pool.blindSpots ?? [])].map(describeBlindSpot),
  ];
}
