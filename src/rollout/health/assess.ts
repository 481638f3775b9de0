import type { ClusterNode, Pod } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { PoolNode } from '../model/pool.ts';
import type { NodeHistory } from '../state/health.ts';
import { isOnTrial, presentNodes, type Role, rolesOf } from '../state/roles.ts';
import type { Rollout } from '../state/rollout.ts';
import { type NodeReading, portReader, type Reading, readingOf, unknown } from './reading.ts';
import { sharedFailures } from './shared-failures.ts';
import { type Health, healthAfter, historyBefore } from './streaks.ts';
import { workloadGate } from './workload-gate.ts';

/** A node of the pool, with all that this step knows of it. Planners go by this, and never by the observation. */
export interface AssessedNode {
  readonly node: PoolNode;
  readonly kube: ClusterNode | undefined;
  /** Undefined if this step did not read them. */
  readonly pods: readonly Pod[] | undefined;
  /** The PersistentVolumes still attached to it. Read only where a drain waits for them. */
  readonly attached: readonly string[];
  readonly role: Role;
  /** New, of a revision on trial, or failed in this direction: Ready is not enough for it to count. */
  readonly onTrial: boolean;
  readonly reading: Reading;
  readonly health: Health;
  /** What the record should keep of it. */
  readonly history: NodeHistory | undefined;
  /** Known to serve, so other nodes may be drained on the strength of it. */
  readonly serving: boolean;
  /** Known not to serve, so draining it costs nothing. A node can be neither this nor `serving`. */
  readonly down: boolean;
}

/** Reads each node once: its port, its Node, and on a node on trial its pods. */
function readNodes(rollout: Rollout, observation: Observation): NodeReading[] {
  const roleOf = rolesOf(rollout);
  const portOf = portReader(observation, rollout.policy.health);
  const nodes = presentNodes(rollout, observation.pool.nodes).map((node): NodeReading => {
    const role = roleOf(node);
    const onTrial = role === 'new' || isOnTrial(rollout, node);
    const kube = observation.cluster?.nodes.get(node.id);
    const pods = kube && observation.pods.get(kube.name);
    const reading = readingOf(node, portOf(node), observation, onTrial);
    return { node, kube, pods, role, onTrial, reading, before: historyBefore(rollout, node, role, observation.at) };
  });
  const podsOnTrial = nodes.flatMap(({ onTrial, pods }) => (onTrial && pods) || []);
  const faultAmong = workloadGate(rollout, observation.workloads, podsOnTrial);
  return nodes.map((one) => {
    if (!one.onTrial || !one.kube || one.reading.kind !== 'pass') return one;
    const booting = one.before?.wasHealthy === false;
    if (booting && !one.pods) return { ...one, reading: unknown('its pods are next') };
    const fault = faultAmong(one.pods ?? [], booting);
    return fault ? { ...one, reading: fault } : one;
  });
}

/** The health of every present node. */
export function assess(rollout: Rollout, observation: Observation): AssessedNode[] {
  const readings = readNodes(rollout, observation);
  const sharedFailureIn = sharedFailures(readings, rollout);
  return readings.map(({ node, kube, pods, role, onTrial, before, reading: own }) => {
    const blamable = role === 'new' && own.kind === 'fail' && !own.decisive;
    const shared = blamable && node.state === 'running' ? sharedFailureIn(node.zone) : undefined;
    const reading = shared ? { ...unknown(`${own.detail}; ${shared}`), crashing: own.crashing } : own;
    const [health, history] = healthAfter(node, before, reading, rollout.policy.health, observation.at);

    const isReadyOld = !onTrial && kube !== undefined && kube.ready && !kube.departing;
    const works = isReadyOld || (role === 'new' ? health === 'healthy' : reading.kind === 'pass');
    const withdrawn = node.id in rollout.work.drains || kube?.marks.includes('cordon') === true;
    const neverServed = node.state === 'starting' || (onTrial && history?.wasHealthy === false);
    const down = !isReadyOld && reading.kind === 'fail' && (health === 'unhealthy' || neverServed);
    const attached = (kube && observation.attachments.get(kube.name)) ?? [];
    return { node, kube, pods, attached, role, onTrial, reading, health, history, serving: works && !withdrawn, down };
  });
}
