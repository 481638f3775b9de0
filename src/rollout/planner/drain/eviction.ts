import type { AssessedNode } from '../../health/assess.ts';
import type { ClusterAction } from '../../model/action.ts';
import { nameOf, type Pod } from '../../model/cluster.ts';
import { whyNotOn } from '../../model/placement.ts';
import type { Drain } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import { type Blocker, budgetBlocker, isAirtight, missingLabels, permanentBlocker } from './blockers.ts';

/** More would not be sent within a step's lease. The rest go in the next step. */
const EVICTIONS_A_STEP = 1000;

/** What is done about one pod in this step. */
export interface Move {
  readonly action?: ClusterAction;
  readonly blocker?: Blocker;
  /** The blocker is a budget that will soon allow more. */
  readonly passing?: boolean;
  /** What stood in the way of a pod that is deleted by force. */
  readonly overrides?: string;
}

export type Mover = (one: AssessedNode, drain: Drain, pod: Pod, forced: boolean) => Move;

/** Tells whether some Node that stays has a label. Undefined until the pool has such a Node to learn from. */
function lastingLabels({ nodes, cluster }: PlanInput): ((label: string) => boolean) | undefined {
  const staying = nodes.filter(({ role, serving }) => role !== 'outdated' && serving);
  if (staying.length === 0) return undefined;
  return (label) => {
    const [key = '', value] = label.split('=');
    // A zone is not lost with its last node: the replacement may be on its way there.
    if (/^(topology|failure-domain)\./.test(key) || cluster?.foreignLabels.has(label)) return true;
    return staying.some(({ kube }) => kube?.labels[key] === value);
  };
}

/** Why no Node could take the pod for its taints or its size, once a new one is there to tell by. */
function whyNowhereToGo({ nodes, cluster }: PlanInput): (pod: Pod) => string | undefined {
  const open = nodes.filter(({ serving }) => serving);
  const lasting = open.find(({ role }) => role !== 'outdated')?.kube;
  const foreign = cluster?.foreignLabels ?? new Set();
  return (pod) => {
    const why = lasting && whyNotOn(pod, lasting);
    if (!why || open.some(({ kube }) => kube && !whyNotOn(pod, kube))) return undefined;
    const mayLeavePool = foreign.size > 0 && missingLabels(pod, (label) => foreign.has(label)).length === 0;
    return mayLeavePool ? undefined : why;
  };
}

/** Decides pod by pod, and spends each budget's allowance once over all the drains of a step. */
export function moverFor(input: PlanInput): Mover {
  const { policy, lifecycle } = input.rollout;
  const spent = new Map<string, number>();
  const hasLabel = lastingLabels(input);
  const nowhereToGo = whyNowhereToGo(input);
  let evictions = 0;

  const gently = ({ node, kube, onTrial, down, reading }: AssessedNode, drain: Drain, pod: Pod): Move => {
    // Its budget would keep a pod that a bad node broke on that node for ever.
    // On last known good, only a dead Node or a failing system pod shows that the node is the cause. A port that fails may
    // be our probe that is lost, and a workload's pod may fail wherever it runs.
    const breaksPods = kube?.ready === false || reading.failedPod?.moves === false;
    const isBad = onTrial && (node.revision !== input.rollout.from?.id || breaksPods);
    const stranded = lifecycle.direction === 'back' && isBad && !pod.ready;
    if (stranded) return { action: { kind: 'delete-pod', pod } };

    const permanent = permanentBlocker(pod, policy.drain);
    if (permanent) return { blocker: permanent };
    const lost = hasLabel && pod.ready && !down ? missingLabels(pod, hasLabel) : [];
    if (lost.length > 0) {
      const workload = input.workloads.get(pod.workload ?? '')?.name ?? `pod ${nameOf(pod)}`;
      const text = `${workload} needs the node label ${lost.join(', ')}, which no new node has`;
      return { blocker: { text, wayOut: 'Label the new nodes, and add the label to their template' } };
    }

    const unfit = pod.ready && !down && lifecycle.direction === 'forward' ? nowhereToGo(pod) : undefined;
    if (unfit) {
      return {
        blocker: {
          text: `pod ${nameOf(pod)} can run on no other node: it ${unfit}`,
          wayOut: "Change the pod or the pool's template",
        },
      };
    }

    const evict: ClusterAction = { kind: 'evict', drain: node.id, pod };
    const words = drain.refusals[pod.uid];
    const [budget] = pod.budgets;
    if (!budget || budget.allowed > (spent.get(budget.name) ?? 0)) {
      if (words === undefined && ++evictions > EVICTIONS_A_STEP) return {};
      if (budget && pod.ready) spent.set(budget.name, (spent.get(budget.name) ?? 0) + 1);
      if (words === undefined) return { action: evict };
      const text = `the eviction of pod ${nameOf(pod)} is refused: ${words}`;
      return { action: evict, blocker: { text, wayOut: 'Move the pod, or let its operator do so' } };
    }
    // Whether a pod that is not Ready needs the budget depends on the budget's own policy, so the API server is asked.
    if (!pod.ready)
      return words === undefined ? { action: evict } : { action: evict, blocker: budgetBlocker(pod, budget) };

    const key = pod.workload;
    const restarts = policy.drain.singleReplica === 'restart' && isAirtight(budget);
    if (key && drain.restarted.includes(key)) {
      const text = `the successor of pod ${nameOf(pod)} is not Ready yet`;
      return { blocker: { text, wayOut: 'Find out why it does not start' }, passing: true };
    }
    if (key && restarts && input.workloads.get(key)?.restartable) {
      return { action: { kind: 'restart', drain: node.id, workload: key } };
    }
    return { blocker: budgetBlocker(pod, budget), passing: !isAirtight(budget) };
  };
  // Force is for what stands in the way. A pod that can be evicted still is.
  return (one, drain, pod, forced) => {
    const move = gently(one, drain, pod);
    return forced && move.blocker ? { action: { kind: 'delete-pod', pod }, overrides: move.blocker.text } : move;
  };
}
