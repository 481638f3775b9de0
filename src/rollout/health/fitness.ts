import { type ClusterNode, mustMove, type Pod, type WorkloadKey } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { PoolNode } from '../model/pool.ts';
import type { Baseline } from '../state/baseline.ts';
import { sizeOf } from '../state/ledger.ts';
import type { Rollout } from '../state/rollout.ts';
import { NO_POD, wasMostlyBroken } from './baseline.ts';
import { templateOf } from './pod-trouble.ts';
import { failing, type NodeReading, PASS, type Reading, unknown } from './reading.ts';

// Rule 12: a new node is still booting until it could take an old one's pods.

/** Taints by which an agent holds pods off a node until it has set that up. No workload is meant to run under one. */
const STARTUP_TAINT =
  /not-?ready|uninitialized|unregistered|^(readiness\.k8s\.io|node\.kubernetes\.io)\/|^(startup|ignore)-taint\./;

/** Whether a Node takes pods, as far as that shows with no old node to compare with. */
export function takesPods({ cordoned, taints = [] }: ClusterNode): boolean {
  return !cordoned && !taints.some(({ key }) => STARTUP_TAINT.test(key));
}

/** `start --force` goes by the new nodes alone, so the old ones' offers and balancers are not asked of them. */
function whyUnschedulable({ forced }: Rollout, kube: ClusterNode, baseline: Baseline): string | undefined {
  if (kube.cordoned && !kube.marks.includes('cordon')) return 'its Node is cordoned';
  const isDeliberate = (key: string): boolean =>
    !STARTUP_TAINT.test(key) && (forced || baseline.tolerated.includes(key));
  const taint = kube.taints?.find(({ key }) => !baseline.taints.includes(key) && !isDeliberate(key));
  if (taint) return `its Node has the taint ${taint.key}, unlike the old ones`;
  const used = forced || !kube.offers ? [] : baseline.offered.filter((name) => baseline.requested.includes(name));
  const lacking = used.find((name) => !kube.offers?.[name]);
  if (lacking) return `its Node offers no ${lacking}, which pods of the old ones use`;
  const needs = forced ? [] : Object.entries(baseline.mostRequested ?? {});
  const [short] = needs.find(([name, amount]) => amount > (kube.offers?.[name] ?? amount)) ?? [];
  return short && `its Node offers too little ${short} for a pod that fits every old one`;
}

function balancerReading({ forced }: Rollout, { healthyIn }: PoolNode, { balancers }: Baseline): Reading {
  if (forced || balancers.length === 0) return PASS;
  if (!healthyIn) return unknown('its health in the load balancers has not been read');
  const lacking = balancers.find((name) => !healthyIn.includes(name));
  return lacking ? failing(`it is not healthy in load balancer ${lacking}, unlike the old nodes`) : PASS;
}

/** Where we may not list DaemonSets, those that ran on every old node are expected. */
function daemonsWanted(
  kube: ClusterNode,
  baseline: Baseline,
  { daemons, workloads }: Observation,
): readonly WorkloadKey[] {
  return daemons
    ? (daemons.get(kube.name) ?? [])
    : baseline.daemons.filter((key) => (workloads.get(key)?.desired ?? 0) > 0);
}

/**
 * A pod that is missing is its controller's doing and not the node's, so that neither passes nor fails. But one that the
 * scheduler cannot fit on a node that holds no workload yet, though it fits on every old one, does fail.
 */
function missingDaemon(
  rollout: Rollout,
  kube: ClusterNode,
  pods: readonly Pod[],
  baseline: Baseline,
  observation: Observation,
): Reading {
  const missing = daemonsWanted(kube, baseline, observation).find(
    (key) =>
      !pods.some(({ workload, goneBy }) => workload === key && goneBy === undefined) &&
      !wasMostlyBroken(baseline, templateOf(key, NO_POD), sizeOf(rollout.work.ledger)),
  );
  if (missing === undefined) return PASS;
  const refusal = observation.workloads.get(missing)?.unschedulable;
  if (refusal && baseline.daemons.includes(missing) && !pods.some(mustMove))
    return failing(`it has no room for the pod of ${missing.replace('/', ' ')}, unlike the old nodes`);
  const unsure = observation.daemons ? '' : ', and noderoll may not list DaemonSets to see whether it should';
  return unknown(`${missing.replace('/', ' ')} has no pod on it${unsure}`);
}

/** For a booting node whose port and Node pass. Whether the DaemonSet pods that it has are Ready is the pod gate's to say. */
export function fitnessOf(rollout: Rollout, { node, kube, pods }: NodeReading, observation: Observation): Reading {
  const { baseline } = rollout.health;
  if (!baseline) return unknown('the old nodes have not been read');
  const unschedulable = kube && whyUnschedulable(rollout, kube, baseline);
  if (unschedulable) return failing(unschedulable);
  if (kube && !pods) return unknown('its pods are next');
  const daemons = kube && pods ? missingDaemon(rollout, kube, pods, baseline, observation) : PASS;
  return daemons.kind === 'pass' ? balancerReading(rollout, node, baseline) : daemons;
}

/** A node that came and was outdated while nobody looked has never been through its boot's checks. Its Node can still tell. */
export function fitnessOfUntried(rollout: Rollout, { kube }: NodeReading): Reading {
  const { baseline } = rollout.health;
  const unschedulable = kube && baseline && whyUnschedulable(rollout, kube, baseline);
  return unschedulable ? failing(unschedulable) : PASS;
}
