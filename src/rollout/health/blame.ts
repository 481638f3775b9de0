import { isSystemWorkload, type Peer, type PodState, type WorkloadKey } from '../model/cluster.ts';
import { isHalted } from '../state/halts.ts';
import type { HealthState } from '../state/health.ts';
import { isTrial, type Rollout } from '../state/rollout.ts';
import { wasBrokenBefore, wasMostlyBroken } from './baseline.ts';
import { settleMsOf, templateOf, troubleOf } from './pod-trouble.ts';
import type { NodeReading } from './reading.ts';

// Rule 11: whose fault it is when the pods of one template fail on a new node.

const MOST_STARTED = 100;

/** One template's pods across the cluster. */
export interface Comparison {
  readonly template: string;
  readonly isDaemon: boolean;
  readonly pods: number;
  /** Failing, wherever they are. */
  readonly failing: number;
  /** On nodes that are not on trial: failing since before the rollout, failing only now, and Ready. */
  readonly brokenOnOld: number;
  readonly failingOnOld: number;
  readonly readyOnOld: number;
  /** The revisions on trial on which one is Ready. */
  readonly readyOn: ReadonlySet<string>;
}

export function compare(
  rollout: Rollout,
  workload: WorkloadKey,
  template: string,
  peers: readonly Peer[],
  trialNodes: ReadonlyMap<string, NodeReading>,
  at: number,
): Comparison {
  const alike = peers.filter(
    (pod) => templateOf(workload, pod) === template && pod.goneBy === undefined && pod.nodeName,
  );
  const nodeOf = ({ nodeName = '' }: Peer): NodeReading | undefined => trialNodes.get(nodeName);
  const isFailing = (pod: Peer): boolean => troubleOf(pod, rollout.policy, at) === 'failing';
  const works = (pod: Peer): boolean => pod.ready && !pod.crashedLately;
  const onOld = alike.filter((pod) => !nodeOf(pod));
  const brokenOnOld = onOld.filter((pod) => wasBrokenBefore(rollout, pod, at));
  // A pod that was merely unready, as all are on a dead node, does not explain one that crashes.
  const crashesOnTrial = alike.some((pod) => nodeOf(pod) && pod.crashing);
  return {
    template,
    isDaemon: isSystemWorkload(workload),
    pods: alike.length,
    failing: alike.filter(isFailing).length,
    brokenOnOld: brokenOnOld.filter((pod) => !crashesOnTrial || pod.crashing || pod.crashedLately).length,
    failingOnOld: onOld.filter((pod) => isFailing(pod) && !brokenOnOld.includes(pod)).length,
    readyOnOld: onOld.filter(works).length,
    readyOn: new Set(alike.filter(works).flatMap((pod) => nodeOf(pod)?.node.revision ?? [])),
  };
}

/** With 1 of 3 members crashing before we began, one that crashes now is no news, wherever it has moved. A second is. */
export function isOldNews({ health }: Rollout, seen: Comparison): boolean {
  const { template, pods, failing, brokenOnOld, isDaemon } = seen;
  const isKnownToWork = health.blamed?.includes(template) || health.baseline?.readyDaemons.includes(template);
  if (wasMostlyBroken(health.baseline, template, pods) || (brokenOnOld > 0 && brokenOnOld * 2 >= pods)) return true;
  // A DaemonSet has more pods with each surge node, so it goes by the old nodes alone.
  if (isDaemon && !isKnownToWork && health.baseline?.broken[template]) return true;
  // A DaemonSet's pod stays on its node, so one that was broken there explains none that fails elsewhere.
  const broken = isDaemon ? 0 : Math.max(brokenOnOld, health.baseline?.broken[template]?.length ?? 0);
  return broken > 0 && failing <= broken;
}

/** Whether the template was Ready on an old node at a time when we looked, though it may have no pod there now. */
function ranOnOld({ health, work }: Rollout, workload: WorkloadKey, template: string): boolean {
  const evictedReady = Object.values(work.drains).some((drain) => {
    const [, , ranAs] = drain.workloads[workload] ?? [];
    return ranAs !== undefined && templateOf(workload, { template: ranAs }) === template;
  });
  return (
    evictedReady ||
    health.blamed?.includes(template) === true ||
    health.baseline?.readyDaemons.includes(template) === true
  );
}

/** Whether the pod's trouble is with starting. One that ran well for a while and then broke is another matter. */
function cannotStart(
  { policy, health, work }: Rollout,
  workload: WorkloadKey,
  template: string,
  pod: PodState,
): boolean {
  const ranMs = (pod.unreadySince ?? 0) - (pod.createdAt ?? 0);
  const justMoved = Object.values(work.drains).some((drain) => workload in drain.workloads);
  return pod.phase === 'pending' || ranMs < settleMsOf(policy) || justMoved || template in (health.doubts ?? {});
}

/** Why a failing pod is no evidence against its node, of this revision. Undefined if it is. */
export function whyNoControl(
  rollout: Rollout,
  workload: WorkloadKey,
  pod: PodState,
  revision: string,
  seen: Comparison,
): string | undefined {
  const { template, isDaemon, failingOnOld, readyOnOld, readyOn } = seen;
  if (failingOnOld > 0 && (!isDaemon || failingOnOld >= readyOnOld)) return 'and its like now fail on old nodes too';
  if (readyOnOld === 0 && !ranOnOld(rollout, workload, template))
    return 'and its template is Ready on no old node to compare with';
  // A node counts as healthy only once its DaemonSet pods have started, and it may be gone by now.
  const startedBefore = (isDaemon && rollout.health.newNodeServed) || rollout.health.started?.includes(template);
  const hasStarted = readyOn.has(revision) || (pod.phase === 'pending' && startedBefore);
  if (hasStarted && cannotStart(rollout, workload, template, pod))
    return 'though its like have started on this revision';
  // The registry may be down for all. Only a drain could tell, by moving the pod.
  if (!isDaemon && pod.phase === 'pending' && isHalted(rollout)) return 'and has not been tried on an old node';
  return undefined;
}

/** The templates that have had a Ready pod on the revision on trial, with those that this step has read. */
export function startedTemplates(
  rollout: Rollout,
  nodes: readonly Pick<NodeReading, 'node' | 'pods'>[],
): HealthState['started'] {
  const { health, to } = rollout;
  if (!isTrial(rollout)) return health.started;
  const started = new Set(health.started);
  for (const { node, pods = [] } of nodes) {
    for (const pod of node.revision === to.id && started.size < MOST_STARTED ? pods : []) {
      if (pod.ready && pod.workload) started.add(templateOf(pod.workload, pod));
    }
  }
  return started.size > (health.started?.length ?? 0) ? [...started] : health.started;
}
