import { caveatsOf, whyNotBegin } from '../lifecycle/preflight.ts';
import { mustMove, nameOf, type Pod } from '../model/cluster.ts';
import { hookName, hooksAt } from '../model/hook.ts';
import type { Observation } from '../model/observation.ts';
import { HOOK_POINTS } from '../model/policy.ts';
import { changesBetween, isLive, outdatedNodes, type PoolNode, type Revision } from '../model/pool.ts';
import { closedBecause } from '../model/schedule.ts';
import { counted, lasting, listed, withWayOut } from '../model/wording.ts';
import { countByZone } from '../model/zones.ts';
import { foreseenBlocker, missingLabels } from '../planner/drain/blockers.ts';
import { difficultyOf } from '../planner/drain/pod-scan.ts';
import { tiesOf } from '../planner/drain/ties.ts';
import { guardedPolicy } from '../planner/nodes/control-plane.ts';
import { inDrainOrder } from '../planner/nodes/order.ts';
import { strategyOf } from '../planner/nodes/strategies.ts';
import { healthyNodes, wayBackFrom } from '../revisions/known-good.ts';
import { whyForbidden } from '../revisions/quarantine.ts';
import type { PoolRecord } from '../state/record.ts';
import { expectedMs } from './estimate.ts';

/** What a rollout would do. */
export interface Forecast {
  readonly pool: string;
  readonly from: string | null;
  readonly to: string;
  readonly upToDate: boolean;
  readonly changes: readonly { what: string; from: string | null; to: string | null }[];
  readonly order: readonly { node: string; zone: string; why: string | null }[];
  readonly size: number;
  readonly extraNodes: number;
  readonly expectedSeconds: number;
  /** Such as `beforeDrain: ops.example, for up to 15m`. */
  readonly hooks: readonly string[];
  /** What would refuse the start, or stop the rollout. */
  readonly blockers: readonly string[];
  readonly warnings: readonly string[];
}

export interface Prospect {
  readonly to: Revision;
  readonly refresh: boolean;
  readonly cycleMs: number;
}

/** The kubelet and the cloud set the labels of Kubernetes' own domains on every new node. */
function isAutomatic(label: string): boolean {
  return (
    /^([^/=]+\.)?(kubernetes\.io|k8s\.io)\//.test(label) &&
    !label.startsWith('node-role.') &&
    !label.startsWith('kubernetes.io/hostname')
  );
}

function podFindings(pods: readonly Pod[], observation: Observation): { blockers: Set<string>; warnings: Set<string> } {
  const { policy, cluster, workloads, pool } = observation;
  const blockers = new Map<string, string>();
  const warnings = new Set<string>();
  for (const pod of pods.filter(mustMove)) {
    const workload = workloads.get(pod.workload ?? '');
    const name = workload?.name ?? `pod ${nameOf(pod)}`;
    const blocker = foreseenBlocker(pod, policy.drain);
    const [budget] = pod.budgets;
    if (blocker) blockers.set(name, withWayOut(`${blocker.text}.`, blocker.wayOut));
    else if (budget?.allowed === 0)
      warnings.add(`PodDisruptionBudget ${budget.name} is busy: it allows no disruption just now.`);
    else if (workload?.desired === 1 && !budget) warnings.add(`${name} has one replica, and is down while it moves.`);
    if (pod.zonal && strategyOf(policy, pool.desired).surge < pool.zones.length) {
      warnings.add(`${name} has a zonal volume, and moves only when its zone has another node.`);
    }
    const labels = missingLabels(pod, (label) => isAutomatic(label) || cluster?.foreignLabels.has(label) === true);
    if (labels.length > 0)
      warnings.add(`${name} needs the node label ${labels.join(', ')}. If new nodes lack it, the rollout halts.`);
  }
  return { blockers: new Set(blockers.values()), warnings };
}

function ordered(
  nodes: readonly PoolNode[],
  observation: Observation,
  podsOn: (node: PoolNode) => readonly Pod[],
): Forecast['order'] {
  const healthy = new Set(healthyNodes(observation));
  const candidates = nodes.map((node) => ({
    node,
    unhealthy: !healthy.has(node),
    difficulty: difficultyOf(podsOn(node), observation.policy),
  }));
  const order: Forecast['order'][number][] = [];
  inDrainOrder(
    candidates,
    { undrained: countByZone(observation.pool.zones, candidates), lacking: new Map() },
    ({ node, unhealthy, difficulty }) => {
      const slow = difficulty?.graceMs ? 'slow to drain' : null;
      order.push({
        node: node.id,
        zone: node.zone,
        why: unhealthy ? 'unhealthy' : difficulty?.blocked ? 'blocked' : slow,
      });
      return 'taken';
    },
  );
  return order;
}

/** `observation` has the pods of every outdated node, and says whether the way back is open. */
export function forecast(record: PoolRecord, observation: Observation, { to, refresh, cycleMs }: Prospect): Forecast {
  const { pool, cluster, fleet } = observation;
  const policy = guardedPolicy(observation.policy, cluster);
  const from = wayBackFrom(record, observation, to);
  const nodes = refresh ? pool.nodes.filter(isLive) : outdatedNodes(pool, to);
  const podsOn = ({ id }: PoolNode): readonly Pod[] => observation.pods.get(cluster?.nodes.get(id)?.name ?? '') ?? [];
  const found = podFindings(nodes.flatMap(podsOn), observation);
  const volumesOn = ({ id }: PoolNode) => observation.localVolumes.get(cluster?.nodes.get(id)?.name ?? '') ?? [];
  const ties = pool.upgrade ? [] : nodes.flatMap((node) => tiesOf(podsOn(node), volumesOn(node), policy.drain));
  const extraNodes = Math.min(strategyOf(policy, pool.desired).surge, nodes.length);
  const leftAlone = nodes.filter(
    (node) => node.state === 'standby' || (node.protected && pool.traits.protection !== 'automatic'),
  );
  const closed = closedBecause(observation.schedule, observation.at);
  const obstacle = from?.id === to.id ? undefined : observation.wayBack?.obstacle;

  const blockers = [
    whyForbidden(record, to, fleet),
    whyNotBegin(observation, false),
    cluster?.controlPlane?.unready && `The control plane is not ready: ${cluster.controlPlane.unready}.`,
    fleet.pausedBy && `${fleet.pausedBy} paused the fleet.`,
    closed && `Not now: ${closed}.`,
    record.rollout ? undefined : fleet.full,
    leftAlone.length > 0 &&
      `${listed(leftAlone.map(({ id }) => id))}: protected or in standby, so the rollout would end halted.`,
    ...ties.map(({ text, wayOut }) => withWayOut(`${text}.`, wayOut)),
    ...found.blockers,
  ];
  const warnings = [
    record.rollout && `Rollout ${record.rollout.id} is under way.`,
    obstacle && `There is no way back: ${obstacle}. A failure halts, with the old nodes kept.`,
    ...caveatsOf(observation),
    !pool.upgrade &&
      pool.desired + extraNodes > (pool.maximum ?? Number.POSITIVE_INFINITY) &&
      `${counted(extraNodes, 'extra node')} would not fit the maximum of ${pool.maximum}; it is raised for the rollout and put back.`,
    ...pool.launchErrors.slice(0, 1).map((error) => `A launch failed lately, so the surge may not fit: ${error}`),
    ...(pool.upgrade?.weaker ?? []),
    ...found.warnings,
  ];
  const said = (lines: readonly unknown[]): string[] =>
    nodes.length === 0 ? [] : lines.filter((line): line is string => typeof line === 'string' && line !== '');
  return {
    pool: record.pool,
    from: from?.label ?? null,
    to: to.label,
    upToDate: nodes.length === 0,
    changes: nodes.length > 0 ? changesBetween(from, to) : [],
    order: ordered(nodes, observation, podsOn),
    size: pool.desired,
    extraNodes,
    expectedSeconds: Math.round(expectedMs(policy, pool.desired, nodes.length, cycleMs) / 1000),
    hooks: HOOK_POINTS.flatMap((point) =>
      hooksAt(policy, point).map((spec) => `${point}: ${hookName(spec)}, for up to ${lasting(spec.timeoutMs)}`),
    ),
    blockers: said(blockers),
    warnings: said(warnings),
  };
}
