import type { ById } from '../model/by-id.ts';
import type { PodState } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import { type Effect, log } from '../state/effects.ts';
import { isHalted } from '../state/halts.ts';
import type { Doubt, Retry } from '../state/health.ts';
import type { Rollout } from '../state/rollout.ts';
import type { AssessedNode } from './assess.ts';
import { CLOCK_SLACK_MS, describeTrouble, settleMsOf, troubleOf } from './pod-trouble.ts';
import type { Reading } from './reading.ts';

// A pod that runs on an old node proves little about one that must start now: the registry may be down, or a Secret gone.
// So a node that has failed by a pod is drained first, and its failure counts once the pod has started elsewhere.

/** Whether the pod that failed this node can be tried on an old one. If not, the failure counts at once. */
export function canRetry(
  rollout: Rollout,
  { failedPod }: Reading,
  nodes: readonly AssessedNode[],
  observation: Observation,
): boolean {
  const weDrain = rollout.lifecycle.direction === 'forward' && !isHalted(rollout) && !observation.pool.upgrade;
  const hasOldNode = nodes.some(({ onTrial, kube }) => !onTrial && kube?.ready);
  return failedPod?.moves === true && weDrain && hasOldNode && observation.peers.has(failedPod.workload);
}

/** It failed by a pod, and the retry of that pod has ended without blaming it. */
export function isCleared({ health }: Rollout, id: string): boolean {
  return health.unconfirmed?.includes(id) === true && !health.retries?.[id];
}

export interface RetriesJudged {
  readonly open: ById<Retry>;
  /** The nodes whose failures count from now on. */
  readonly confirmed: readonly string[];
  /**
   * One failure is enough: it came in a checkpoint's soak, or a pod that never started on a new node has started on an
   * old one, and a second node would take as long again.
   */
  readonly decisive: boolean;
  /** The templates that fail on old nodes too, or that no old node took. */
  readonly doubts: ById<Doubt>;
  /** The former alone. */
  readonly failOnOld: readonly string[];
  readonly effects: readonly Effect[];
}

export function judgeRetries(
  rollout: Rollout,
  nodes: readonly AssessedNode[],
  observation: Observation,
): RetriesJudged {
  const { policy, health } = rollout;
  const { at, peers, clusterError } = observation;
  const retries = Object.entries(health.retries ?? {});
  const trial = new Set(retries.length > 0 ? nodes.flatMap(({ onTrial, kube }) => (onTrial && kube?.name) || []) : []);
  const open: Record<string, Retry> = {};
  const doubts: Record<string, Doubt> = {};
  const effects: Effect[] = [];
  const confirmed: string[] = [];
  const failOnOld: string[] = [];
  let decisive = false;

  for (const [id, retry] of retries) {
    const { workload, template, since, stuck, member } = retry;
    const successors = (peers.get(workload) ?? []).filter(
      ({ name, createdAt = 0, nodeName, goneBy }) =>
        createdAt >= since - CLOCK_SLACK_MS && nodeName && goneBy === undefined && (member ?? name) === name,
    );
    const onOld = successors.filter(({ nodeName = '' }) => !trial.has(nodeName));
    const isOver = clusterError === undefined && at - since > policy.drain.timeoutMs;
    const failsToo = (pod: PodState): boolean =>
      troubleOf(pod, policy, at) === 'failing' || (pod.crashedLately === true && (isOver || retry.wasReady === true));
    const failingOnOld = onOld.filter(failsToo);
    // A pod that crashes after a few seconds is Ready until it does, so its successor gets that time too.
    const hasLasted = ({ createdAt = 0 }: PodState): boolean => !retry.wasReady || at - createdAt >= settleMsOf(policy);
    const hasStarted = (pod: PodState): boolean => pod.ready && !pod.crashedLately && hasLasted(pod);
    const startedOnOld = onOld.some(hasStarted);
    const left = (nodes.find(({ node }) => node.id === id)?.pods ?? []).filter(
      (pod) => pod.workload === workload && pod.goneBy === undefined,
    );
    const [failed] = failingOnOld;
    const hasSuccessor = successors.some(hasStarted);
    const wasInDoubt = health.doubts?.[template] !== undefined;
    if (failed && !startedOnOld) {
      const text = `${describeTrouble(failed)}, on an old node as on a new one`;
      doubts[template] = { workload, text, pods: failingOnOld.length };
      failOnOld.push(template);
      effects.push(log('note', `is not counted as failed: ${text}`, id));
    } else if ((successors.length === 0 && left.length > 0 && left.every(hasStarted)) || (wasInDoubt && hasSuccessor)) {
      effects.push(log('note', 'is not counted as failed: its pods have started after all', id));
    } else if (isOver && !hasSuccessor && (retry.neverRan || left.some(({ phase }) => phase === 'pending'))) {
      // It could not be moved, or found no room on an old node. Nothing shows that it could start anywhere just now.
      const text = `${health.failed[id] ?? 'a pod did not start'}, and no old node took it to compare with`;
      doubts[template] = { workload, text: text.replace(', unlike on old nodes', ''), pods: Math.max(1, left.length) };
      open[id] = retry;
    } else if (hasSuccessor || isOver) {
      confirmed.push(id);
      decisive ||= (stuck && startedOnOld) || retry.inCheckpoint === true;
    } else open[id] = retry;
  }
  return { open, confirmed, decisive, doubts, failOnOld, effects };
}
