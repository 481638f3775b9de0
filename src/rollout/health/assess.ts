import type { ClusterNode, LocalVolume, Pod } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { PoolNode } from '../model/pool.ts';
import type { Baseline } from '../state/baseline.ts';
import type { NodeHistory } from '../state/health.ts';
import { isEvidence, isOnTrial, presentNodes, type Role, rolesOf } from '../state/roles.ts';
import { type Rollout, withHealth } from '../state/rollout.ts';
import { baselineAfter } from './baseline.ts';
import { fitnessOf, fitnessOfUntried } from './fitness.ts';
import { type PodEvidence, podGate } from './pod-gate.ts';
import { settleMsOf } from './pod-trouble.ts';
import { type NodeReading, PASS, portReader, type Reading, readingOf, unknown } from './reading.ts';
import { isOutage, sharedFailures } from './shared-failures.ts';
import { type Health, healthAfter, historyReader, isOverdue } from './streaks.ts';

const NONE: readonly never[] = [];

/** A node of the pool, with all that this step knows of it. Planners go by this, and never by the observation. */
export interface AssessedNode {
  readonly node: PoolNode;
  readonly kube: ClusterNode | undefined;
  /** Undefined if this step did not read them. */
  readonly pods: readonly Pod[] | undefined;
  /** The PersistentVolumes still attached to it. Read only where a drain waits for them. */
  readonly attached: readonly string[];
  /** The volumes that live on its machine. Read only before a drain. */
  readonly volumes: readonly LocalVolume[];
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
  /** It is to stay, and has no Node: it takes no pods, and that loss is not our doing. */
  readonly neverJoined: boolean;
  /** It would serve, but became outdated before its smoke test, and so will never have one. */
  readonly untested?: boolean | undefined;
  /** Set while it is healthy, and the application has yet to accept it. */
  readonly awaits?: 'smoke-test' | 'afterHealthy' | undefined;
}

/** Reads each node's port and its Node. */
function readNodes(rollout: Rollout, observation: Observation): NodeReading[] {
  const roleOf = rolesOf(rollout);
  const portOf = portReader(observation, rollout.policy.health);
  const historyOf = historyReader(rollout, observation.at);
  return presentNodes(rollout, observation.pool.nodes).map((node): NodeReading => {
    const role = roleOf(node);
    const onTrial = role === 'new' || isOnTrial(rollout, node);
    const kube = observation.cluster?.nodes.get(node.id);
    const pods = kube && observation.pods.get(kube.name);
    const reading = readingOf(node, portOf(node), observation, onTrial);
    return { node, kube, pods, role, onTrial, reading, before: historyOf(node, role) };
  });
}

/** An outage may have used up its `bootTimeout`. Its pods and its agents still need a moment once that is mended. */
function hasJustRecovered({ policy, health }: Rollout, { kube, before }: NodeReading, at: number): boolean {
  const graceMs = Math.min(settleMsOf(policy), policy.health.bootTimeoutMs / 2);
  return (
    before !== undefined &&
    isOverdue(before, policy.health, at) &&
    at - Math.max(kube?.readySince ?? 0, health.resumedAt ?? 0) < graceMs
  );
}

/** A node on trial whose port and Node pass is read further: by its pods, and while it boots by what it can take. */
function readFurther(
  rollout: Rollout,
  one: NodeReading,
  hasBooted: boolean,
  pods: PodEvidence,
  observation: Observation,
): NodeReading {
  if (!one.onTrial || one.reading.kind !== 'pass') return one;
  const byPods = pods.readings.get(one.node.id);
  const isBooting = one.before?.wasHealthy === false && !byPods?.failedPod;
  const isUntried = one.role === 'outdated' && (one.node.launchedAt ?? 0) > rollout.startedAt && !hasBooted;
  const fitness = isBooting ? fitnessOf(rollout, one, observation) : isUntried ? fitnessOfUntried(rollout, one) : PASS;
  // A taint often stays because a DaemonSet's pod does not start. With no control for that pod, neither is the node's fault.
  const reading = byPods && (fitness.kind === 'pass' || byPods.kind === 'unknown') ? byPods : fitness;
  if (reading.kind === 'fail' && !reading.certain && hasJustRecovered(rollout, one, observation.at))
    return { ...one, reading: unknown(`${reading.detail}, and it has had no time to recover`) };
  return reading === PASS ? one : { ...one, reading };
}

export interface Assessment extends Omit<PodEvidence, 'readings'> {
  readonly nodes: readonly AssessedNode[];
  readonly baseline: Baseline | undefined;
  readonly outage: boolean;
}

/** The health of every present node. */
export function assess(before: Rollout, observation: Observation): Assessment {
  const { at, pool, attachments, localVolumes } = observation;
  const read = readNodes(before, observation);
  const baseline = baselineAfter(before, read, observation);
  const rollout = withHealth(before, { baseline });
  const evidence = podGate(rollout, read, observation);
  const booted = new Set(rollout.health.booted);
  const readings = read.map((one) => readFurther(rollout, one, booted.has(one.node.id), evidence, observation));
  const sharedFailureIn = sharedFailures(readings, read, rollout);

  const nodes = readings.map(({ node, kube, pods, role, onTrial, before, reading: own }): AssessedNode => {
    const blamable = own.kind === 'fail' && !own.decisive && isEvidence(rollout, node, role);
    const shared = blamable && node.state === 'running' ? sharedFailureIn(node.zone) : undefined;
    const reading = shared ? { ...unknown(`${own.detail}; ${shared}`), failedPod: own.failedPod } : own;
    const [health, history] = healthAfter(before, reading, rollout.policy.health, at, pool.traits.lagMs);

    // A revision can come and be overtaken between two looks. Its node was never on trial, and is no old node either.
    const cameUnseen =
      role === 'outdated' && node.revision !== rollout.from?.id && (node.launchedAt ?? 0) > rollout.startedAt;
    const isReadyOld = !onTrial && !cameUnseen && kube?.ready && !kube.departing;
    // A rollback or a newer revision may make a node outdated that has only just joined, and was never healthy.
    const hasJustJoined =
      onTrial && at - (kube?.readySince ?? node.launchedAt ?? 0) < settleMsOf(rollout.policy) && !booted.has(node.id);
    const works =
      isReadyOld ||
      (!(onTrial && kube?.cordoned) &&
        (role === 'new' ? health === 'healthy' : reading.kind === 'pass' && !hasJustJoined));
    const withdrawn = node.id in rollout.work.drains || kube?.marks.includes('cordon') === true;
    const neverJoined = role === 'unchanged' && observation.cluster !== undefined && !kube;
    const isStillBooting = node.state === 'starting' || (onTrial && history?.wasHealthy === false);
    const down = !isReadyOld && reading.kind === 'fail' && (health === 'unhealthy' || isStillBooting);
    const attached = (kube && attachments.get(kube.name)) ?? NONE;
    const volumes = (kube && localVolumes.get(kube.name)) ?? NONE;
    return {
      node,
      kube,
      pods,
      attached,
      volumes,
      role,
      onTrial,
      reading,
      health,
      history,
      serving: works && !withdrawn && !neverJoined,
      down,
      neverJoined,
    };
  });
  const { doubts, early, watched } = evidence;
  return { nodes, baseline, doubts, early, watched, outage: isOutage(rollout, read) };
}
