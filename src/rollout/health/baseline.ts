import { type ClusterNode, isSystemPod, mustMove, type Pod, type PodState } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import { isExtendedResource } from '../model/placement.ts';
import type { Baseline } from '../state/baseline.ts';
import type { Rollout } from '../state/rollout.ts';
import { CLOCK_SLACK_MS, isUnready, settleMsOf, templateOf } from './pod-trouble.ts';
import type { NodeReading } from './reading.ts';

// Learning what the old nodes are like, and what was broken before we began.

/** This many broken pods of one template count as all of them. */
const MOST_BROKEN = 50;

/** In place of a template, for a DaemonSet that wants a pod on a node and has none. */
export const NO_POD = { template: 'missing' };

function inAll(lists: readonly (readonly string[])[]): string[] {
  return (lists[0] ?? []).filter((item) => lists.every((list) => list.includes(item)));
}

function union(known: readonly string[], more: readonly string[]): readonly string[] {
  return more.every((item) => known.includes(item)) ? known : [...new Set([...known, ...more])];
}

/**
 * The balancers in which a new node must be healthy. An old node that fails, has only just been launched, or runs a
 * revision that was never proved may be healthy in none, and must not excuse the new ones.
 */
function balancersOf(
  { from, policy }: Rollout,
  controls: readonly NodeReading[],
  at: number,
): Pick<Baseline, 'balancers' | 'balancersMayGrow'> {
  const hasSettled = ({ node, kube, reading }: NodeReading): boolean =>
    reading.kind !== 'fail' && at - Math.max(node.launchedAt ?? 0, kube?.readySince ?? 0) > policy.health.bootTimeoutMs;
  const preferences: ((one: NodeReading) => boolean)[] = [
    ({ reading }) => reading.kind !== 'fail',
    ({ node }) => node.revision === from?.id,
    hasSettled,
  ];
  const best = preferences.reduce((left, isBetter) => (left.some(isBetter) ? left.filter(isBetter) : left), controls);
  const lists = best.flatMap(({ node }) => (node.healthyIn ? [node.healthyIn] : []));
  return { balancers: inAll(lists), balancersMayGrow: (lists.length > 0 && !best.some(hasSettled)) || undefined };
}

const NOTHING_NOTED = { readyDaemons: [], tolerated: [], requested: [], broken: {} } satisfies Partial<Baseline>;

function firstLook(
  rollout: Rollout,
  controls: readonly NodeReading[],
  at: number,
): Omit<Baseline, keyof typeof NOTHING_NOTED> {
  const nodes = controls.flatMap(({ kube }) => kube ?? []);
  const podsByNode = controls.flatMap(({ pods }) => (pods ? [pods] : []));
  const taints = nodes.flatMap((kube) => kube.taints?.map(({ key }) => key) ?? []);
  const offersOf = ({ offers = {} }: ClusterNode): string[] =>
    Object.keys(offers).filter((name) => isExtendedResource(name) && offers[name] !== 0);
  const least = (name: string): number => Math.min(...nodes.map(({ offers }) => offers?.[name] ?? 0));
  // A balancer may check an ingress pod's host port. A new node then passes only once such a pod has moved to it.
  const checksPods =
    podsByNode.length > 0 && podsByNode.every((pods) => pods.some((pod) => mustMove(pod) && pod.usesHostPort));
  return {
    taints: [...new Set(taints)].filter((key) => taints.filter((other) => other === key).length * 2 > nodes.length),
    offered: inAll(nodes.map(offersOf)),
    leastOffered: nodes.length > 0 ? { cpu: least('cpu'), memory: least('memory') } : undefined,
    ...(checksPods ? { balancers: [] } : balancersOf(rollout, controls, at)),
    daemons: inAll(
      podsByNode.map((pods) => pods.flatMap(({ kind, workload }) => (kind === 'daemon' && workload) || [])),
    ),
    provisional: controls.length === 0 || undefined,
  };
}

function withLateBalancers(rollout: Rollout, known: Baseline, nodes: readonly NodeReading[], at: number): Baseline {
  if (!known.balancersMayGrow) return known;
  const old = nodes.filter(({ onTrial }) => !onTrial);
  const { balancers, balancersMayGrow } = balancersOf(rollout, old, at);
  return { ...known, balancers: union(known.balancers, balancers), balancersMayGrow };
}

/** When the rollout began, on the cluster's clock as far as this pod tells: it was there at our first look. */
function startFor({ startedAt, health }: Rollout, { uid }: PodState): number {
  return health.baseline?.starting?.includes(uid) ? startedAt + CLOCK_SLACK_MS : startedAt;
}

/** A pod that flaps is broken even at a moment when it is Ready. */
export function wasBrokenBefore(rollout: Rollout, pod: PodState, at: number): boolean {
  const startedAt = startFor(rollout, pod);
  if ((pod.createdAt ?? 0) > startedAt || pod.goneBy !== undefined) return false;
  const { unreadySince = 0 } = pod;
  // One that turned unready only later, as when its node died, says nothing of how it was.
  const wasUnready = unreadySince <= startedAt && at - unreadySince >= settleMsOf(rollout.policy);
  return pod.crashedLately === true || (isUnready(pod) && (pod.crashing !== undefined || wasUnready));
}

/** A pod that we evict gets no more time to show whether it would have become Ready, or stayed so. */
function isBrokenAtEviction(rollout: Rollout, pod: Pod): boolean {
  const startedAt = startFor(rollout, pod);
  const neverGotReady = isUnready(pod) && (pod.createdAt ?? 0) <= startedAt && (pod.unreadySince ?? 0) <= startedAt;
  return mustMove(pod) && pod.goneBy === undefined && (neverGotReady || pod.crashedLately === true);
}

function withBroken(broken: Baseline['broken'], template: string, name: string): Baseline['broken'] {
  const names = broken[template] ?? [];
  return names.includes(name) || names.length >= MOST_BROKEN ? broken : { ...broken, [template]: [...names, name] };
}

/** The baseline, with what this step's reads of old nodes add to it. */
export function baselineAfter(
  rollout: Rollout,
  nodes: readonly NodeReading[],
  observation: Observation,
): Baseline | undefined {
  const known = rollout.health.baseline;
  if (observation.clusterError !== undefined) return known;
  const controls = nodes.filter(
    ({ node, onTrial, kube, pods }) =>
      !onTrial && (!known || pods) && node.state === 'running' && kube?.ready !== false,
  );
  const baseline =
    known && !known.provisional
      ? withLateBalancers(rollout, known, nodes, observation.at)
      : { ...(known ?? NOTHING_NOTED), ...firstLook(rollout, controls, observation.at) };
  // Clocks differ, so a pod from the rollout's first seconds may be the successor of one that we evicted.
  const isYoung = ({ createdAt = 0 }: Pod): boolean => createdAt > rollout.startedAt - CLOCK_SLACK_MS;
  const starting = known
    ? known.starting
    : controls
        .flatMap(({ pods = [] }) =>
          pods.flatMap((pod) => (isYoung(pod) && (!pod.ready || pod.crashedLately) ? [pod.uid] : [])),
        )
        .slice(0, MOST_BROKEN);
  let { broken, flapping = {}, readyDaemons, tolerated, requested, mostRequested } = baseline;
  const noteBroken = (pod: Pod): void => {
    if (!pod.workload) return;
    broken = withBroken(broken, templateOf(pod.workload, pod), pod.name);
    if (pod.phase !== 'pending') flapping = withBroken(flapping, templateOf(pod.workload, pod), pod.name);
  };
  for (const { node, kube, pods = [] } of controls) {
    const isDraining = node.id in rollout.work.drains;
    for (const pod of pods) {
      const { workload, ready, tolerations, requests } = pod;
      const isBroken =
        wasBrokenBefore(rollout, pod, observation.at) || (isDraining && isBrokenAtEviction(rollout, pod));
      if (isBroken && (!isYoung(pod) || starting?.includes(pod.uid))) noteBroken(pod);
      if (workload && isSystemPod(pod) && ready) readyDaemons = union(readyDaemons, [templateOf(workload, pod)]);
      if (!mustMove(pod)) continue;
      if (tolerations?.length)
        tolerated = union(
          tolerated,
          tolerations.flatMap(({ key }) => key || []),
        );
      if (requests) requested = union(requested, Object.keys(requests).filter(isExtendedResource));
      for (const [name, least] of Object.entries(baseline.leastOffered ?? {})) {
        const amount = requests?.[name] ?? 0;
        if (amount <= least && amount > (mostRequested?.[name] ?? 0))
          mostRequested = { ...mostRequested, [name]: amount };
      }
    }
    const wanted = (!known && kube && observation.daemons?.get(kube.name)) || [];
    for (const key of wanted.filter((key) => !pods.some(({ workload }) => workload === key))) {
      broken = withBroken(broken, templateOf(key, NO_POD), kube?.name ?? '');
    }
  }
  for (const pod of nodes.flatMap(({ onTrial, kube, pods }) => (!onTrial && kube?.ready === false && pods) || [])) {
    if (mustMove(pod)) requested = union(requested, Object.keys(pod.requests ?? {}).filter(isExtendedResource));
    // Every pod of a dead node is unready, so only its crashes tell that it was broken.
    if (pod.crashedLately && wasBrokenBefore(rollout, pod, observation.at)) noteBroken(pod);
  }
  return { ...baseline, starting, broken, flapping, readyDaemons, tolerated, requested, mostRequested };
}

/** Whether half or more of a template's `pods` were broken before the rollout. It is then no evidence at all. */
export function wasMostlyBroken(baseline: Baseline | undefined, template: string, pods: number): boolean {
  const broken = baseline?.broken[template]?.length ?? 0;
  return broken > 0 && (broken >= MOST_BROKEN || broken * 2 >= pods);
}
