import type { ById } from '../model/by-id.ts';
import { isSystemPod, mustMove, nameOf, type Peer, type Pod, type WorkloadKey } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { Policy } from '../model/policy.ts';
import type { Doubt } from '../state/health.ts';
import { sizeOf } from '../state/ledger.ts';
import { isTrial, type Rollout } from '../state/rollout.ts';
import { wasMostlyBroken } from './baseline.ts';
import { type Comparison, compare, isOldNews, whyNoControl } from './blame.ts';
import { CLOCK_SLACK_MS, describeTrouble, isUnready, settleMsOf, templateOf, troubleOf } from './pod-trouble.ts';
import { failing, type NodeReading, type Reading, unknown } from './reading.ts';
import { isOverdue } from './streaks.ts';

// Whether the pods on nodes on trial speak against those nodes.

const PREFIXES: Partial<Record<Pod['kind'], string>> = { daemon: 'DaemonSet ', mirror: 'static ' };

export interface PodEvidence {
  /** The nodes with a pod whose trouble may yet settle. */
  readonly watched: readonly string[];
  /** By node id. A node that is missing here has nothing against it. */
  readonly readings: ReadonlyMap<string, Reading>;
  /** By template: pods that fail, with nothing to say that a node is the cause. */
  readonly doubts: ById<Doubt>;
  /** A pod on a healthy node has begun to crash, or has yet to show that any can start there. It may settle. */
  readonly early: string | undefined;
}

/** Where the cluster cannot give a workload's pods, those that this step has read must do. */
function peersOf({ peers, pods }: Observation, key: WorkloadKey): readonly Peer[] {
  const read = [...pods].flatMap(([nodeName, onNode]) =>
    onNode.flatMap((pod) => (pod.workload === key ? [{ ...pod, nodeName }] : [])),
  );
  const uids = new Set(read.map(({ uid }) => uid));
  return [...read, ...(peers.get(key) ?? []).filter(({ uid }) => !uids.has(uid))];
}

/** A booting node's DaemonSet pods have until its `bootTimeout`, unless they crash. */
export function troubleOnNode(
  policy: Policy,
  pod: Pod,
  { kube, before }: Pick<NodeReading, 'kube' | 'before'>,
  at: number,
): 'failing' | 'early' | 'starting' | undefined {
  const trouble = troubleOf(pod, policy, at, kube?.readySince);
  if (!isSystemPod(pod) || before?.wasHealthy !== false || !isUnready(pod)) return trouble;
  return isOverdue(before, policy.health, at) || (pod.crashing && trouble === 'failing') ? 'failing' : 'starting';
}

/** Whoever resumed may just have mended what kept it from starting. */
function mayStartNow({ health, policy }: Rollout, pod: Pod, at: number): boolean {
  return pod.phase === 'pending' && at - (health.resumedAt ?? 0) < settleMsOf(policy) && !isSystemPod(pod);
}

function faultOf(pod: Pod, workload: WorkloadKey, template: string, booting: boolean): Reading {
  const detail = `${PREFIXES[pod.kind] ?? ''}${describeTrouble(pod)}, unlike on old nodes`;
  const failedPod = {
    workload,
    template,
    moves: !isSystemPod(pod),
    stuck: pod.crashing === undefined,
    neverRan: pod.phase === 'pending',
    wasReady: pod.crashing !== undefined && (pod.unreadySince ?? 0) - (pod.createdAt ?? 0) > CLOCK_SLACK_MS,
    member: workload.startsWith('StatefulSet') ? pod.name : undefined,
  };
  return { kind: 'fail', detail, failedPod, certain: booting && pod.crashing !== undefined };
}

/**
 * Rule 10. A drain waits for the pods that it evicts, but nothing waits for those of a machine that was taken away, or
 * that the provider replaced. So once the old nodes are gone, a revision on which no pod is Ready has proved nothing.
 */
function firstPodAwaited(rollout: Rollout, nodes: readonly NodeReading[], at: number): string | undefined {
  const { policy, health } = rollout;
  if (!isTrial(rollout) || nodes.some(({ role, onTrial }) => role === 'outdated' && !onTrial)) return undefined;
  // A provider leaves a failed node in place, and pods go on landing there.
  const stays = ({ role, node }: NodeReading): boolean =>
    role === 'new' || (node.id in health.failed && !(node.id in rollout.work.drains));
  const passing = nodes.filter((one) => stays(one) && one.reading.kind === 'pass');
  if (passing.some(({ pods }) => pods?.some((pod) => mustMove(pod) && pod.ready))) return undefined;
  const isStarting = (pod: Pod, one: NodeReading): boolean =>
    mustMove(pod) &&
    isUnready(pod) &&
    !pod.mayComplete &&
    pod.workload !== undefined &&
    !health.baseline?.broken[templateOf(pod.workload, pod)] &&
    (troubleOnNode(policy, pod, one, at) !== 'failing' || mayStartNow(rollout, pod, at));
  const [starting] = passing.flatMap((one) => one.pods?.filter((pod) => isStarting(pod, one)) ?? []);
  return starting && `pod ${nameOf(starting)} is not Ready yet, nor is any other on the new nodes`;
}

export function podGate(rollout: Rollout, nodes: readonly NodeReading[], observation: Observation): PodEvidence {
  const { policy, health, work } = rollout;
  const { at, workloads } = observation;
  const onTrial = nodes.filter(({ onTrial, kube }) => onTrial && kube);
  let byName: ReadonlyMap<string, NodeReading> | undefined;
  const comparisons = new Map<string, Comparison>();
  const comparisonOf = (workload: WorkloadKey, template: string): Comparison => {
    byName ??= new Map(onTrial.map((one) => [one.kube?.name ?? '', one]));
    const seen =
      comparisons.get(template) ?? compare(rollout, workload, template, peersOf(observation, workload), byName, at);
    comparisons.set(template, seen);
    return seen;
  };
  /** A `resume` accepts the pods that were failing when it was typed, and no more than those. */
  const isAccepted = ({ template, failing, isDaemon }: Comparison): boolean => {
    const doubt = health.doubts?.[template];
    return doubt?.accepted === true && (isDaemon || failing <= doubt.pods);
  };

  const readings = new Map<string, Reading>();
  const doubts: Record<string, Doubt> = {};
  const blamed = new Set<string>();
  let early: string | undefined;
  const watched = new Set<string>();
  for (const one of onTrial) {
    const booting = one.before?.wasHealthy === false;
    // Accepting its pods lets the rollout go on. It makes no serving node of one that never served, and is now to go.
    const goesWithoutServing = booting && one.role === 'outdated';
    const found: Reading[] = [];
    for (const pod of one.reading.kind === 'pass' ? (one.pods ?? []) : []) {
      const { workload } = pod;
      const trouble = troubleOnNode(policy, pod, one, at);
      // A Job's pods are meant to end, and may fail.
      if (!trouble || !workload || !(isSystemPod(pod) || workloads.has(workload))) continue;
      const template = templateOf(workload, pod);
      if (trouble === 'starting') {
        const ignored =
          wasMostlyBroken(health.baseline, template, sizeOf(work.ledger)) ||
          (health.doubts?.[template]?.accepted && !goesWithoutServing);
        // One that is Ready on no old node either does not show that this node serves nothing.
        const { daemons = [], readyDaemons = [] } = health.baseline ?? {};
        const mayServe = goesWithoutServing && daemons.includes(workload) && !readyDaemons.includes(template);
        if (!ignored)
          found.push((mayServe ? unknown : failing)(`${PREFIXES[pod.kind]}pod ${nameOf(pod)} is not Ready`));
        continue;
      }
      const seen = comparisonOf(workload, template);
      if (isOldNews(rollout, seen)) continue;
      if (isAccepted(seen)) {
        if (goesWithoutServing) found.push(unknown(describeTrouble(pod)));
        continue;
      }
      if (trouble === 'early' || (mayStartNow(rollout, pod, at) && !health.doubts?.[template] && one.role === 'new')) {
        if (booting || !(one.role === 'new' || observation.pool.upgrade)) continue;
        early ??= describeTrouble(pod);
        watched.add(one.node.id);
        continue;
      }
      const noControl = whyNoControl(rollout, workload, pod, one.node.revision, seen);
      if (noControl === undefined) {
        blamed.add(template);
        found.unshift(faultOf(pod, workload, template, booting));
        continue;
      }
      const text = `${describeTrouble(pod)}, ${noControl}`;
      doubts[template] = { workload, text, pods: Math.max(1, seen.failing) };
      if (booting) found.push(unknown(text));
    }
    if (found[0]) readings.set(one.node.id, found[0]);
  }

  // A doubt lasts while its pods fail, also on a node whose pods this step has not read.
  for (const [template, doubt] of Object.entries(health.doubts ?? {})) {
    if (template in doubts || blamed.has(template)) continue;
    const seen = observation.clusterError === undefined ? comparisonOf(doubt.workload, template) : undefined;
    if (!seen || (seen.failing > 0 && !isOldNews(rollout, seen))) doubts[template] = doubt;
  }
  return { readings, doubts, watched: [...watched], early: early ?? firstPodAwaited(rollout, nodes, at) };
}
