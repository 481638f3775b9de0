import type { AssessedNode } from '../../health/assess.ts';
import type { ClusterNode, Pod } from '../../model/cluster.ts';
import type { Observation } from '../../model/observation.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/policy.ts';
import { counted, listed } from '../../model/wording.ts';
import type { Proposal } from '../../state/effects.ts';
import type { Drain, Rollout } from '../../state/record.ts';
import type { PlanInput } from '../plan-input.ts';
import { type Blocker, mustMove, nameOf } from './blockers.ts';
import type { Mover } from './eviction.ts';

/** A pod this long past its grace period is held by a finalizer or a stuck kubelet, and runs nothing worth waiting for. */
const STUCK_MS = MINUTE_MS;
const BUDGET_POLL_MS = SECOND_MS / 2;

export function beginDrain(rollout: Rollout, member: AssessedNode, because: string, out: Proposal): void {
  const { node, kube } = member;
  rollout.drains[node.id] = {
    startedAt: out.now,
    timedFrom: out.now,
    tolerant: [],
    volumes: [],
    workloads: {},
    restarted: [],
    refusals: {},
    blocked: false,
  };
  out.say('drain', `in ${node.zone}: ${because}`, node.id);
  if (!kube) return;
  out.act({ kind: 'announce', node: kube, reason: 'Draining', message: because, warning: false });
  out.wake(0);
}

/** Notes, before anything is evicted, what the drain will have to wait for. */
function noted(drain: Drain, pods: readonly Pod[], observation: Observation, now: number): Drain {
  const workloads: Drain['workloads'] = {};
  for (const pod of pods) {
    const workload = pod.workload === undefined ? undefined : observation.workloads.get(pod.workload);
    if (pod.workload === undefined || !workload) continue;
    workloads[pod.workload] = [Math.max(0, workload.desired - workload.ready), (workloads[pod.workload]?.[1] ?? 0) + 1];
  }
  return {
    ...drain,
    cordonedAt: now,
    tolerant: pods.filter((pod) => pod.toleratesCordon).map((pod) => pod.uid),
    volumes: [...new Set(pods.flatMap((pod) => pod.volumes))],
    workloads,
  };
}

/** Pods that fit nowhere while the pool is short get their room only when a bad node has given up its place. */
function makesRoom({ leg }: Rollout, { node, onTrial }: AssessedNode, { members, size }: PlanInput): boolean {
  const isBad = (leg.kind === 'back' && onTrial) || node.id in leg.failed;
  return isBad && members.filter(({ serving }) => serving).length < size;
}

/** A workload is back when it lacks no more than it did before, and than later drains have taken since. */
function unreadyWorkload(rollout: Rollout, member: AssessedNode, drain: Drain, input: PlanInput): Blocker | undefined {
  const { id } = member.node;
  const later = Object.entries(rollout.drains).filter(
    ([otherId, { startedAt }]) => startedAt > drain.startedAt || (startedAt === drain.startedAt && otherId > id),
  );
  for (const [key, [lackedBefore]] of Object.entries(drain.workloads)) {
    const workload = input.observation.workloads.get(key);
    if (!workload || workload.desired - workload.ready <= lackedBefore) continue;
    const takenSince = later.reduce((sum, [, other]) => sum + (other.workloads[key]?.[1] ?? 0), 0);
    if (workload.desired - workload.ready <= lackedBefore + takenSince) continue;
    if (workload.unschedulable && makesRoom(rollout, member, input)) continue;
    const why = workload.unschedulable ? ` (${workload.unschedulable})` : '';
    return {
      text: `${workload.name} has ${workload.ready} of ${workload.desired} pods Ready${why}`,
      wayOut: 'Find out why its new pods do not start',
    };
  }
  return undefined;
}

function attachedVolumes(
  drain: Drain,
  kube: ClusterNode,
  staying: readonly Pod[],
  seen: Observation,
): Blocker | undefined {
  if (!kube.ready) return undefined;
  const inUse = new Set(staying.flatMap((pod) => pod.volumes));
  const attached = seen.attachments.get(kube.name) ?? [];
  const volumes = drain.volumes.filter((volume) => attached.includes(volume) && !inUse.has(volume));
  if (volumes.length === 0) return undefined;
  return { text: `volume ${listed(volumes)} is still attached`, wayOut: "Look at the CSI driver's controller" };
}

/**
 * Takes one drain a step further, and records what it waits for. True if this very step saw the node empty, which
 * is the only licence to remove it.
 */
export function advanceDrain(
  rollout: Rollout,
  member: AssessedNode,
  input: PlanInput,
  move: Mover,
  out: Proposal,
): boolean {
  const { node, kube } = member;
  const { observation } = input;
  const policy = rollout.policy.drain;
  const before = rollout.drains[node.id];
  if (!before) return false;
  const record = (drain: Drain, wait: Blocker | undefined, blocked = false): boolean => {
    if (blocked && !before.blocked && wait) out.say('blocked', wait.text, node.id);
    if (!wait && before.drainedAt === undefined) {
      const { drains, drainMs } = rollout.timings;
      rollout.timings = { ...rollout.timings, drains: drains + 1, drainMs: drainMs + out.now - drain.startedAt };
    }
    const drainedAt = wait ? undefined : (before.drainedAt ?? out.now);
    const rest = wait ? {} : { workloads: {}, volumes: [], refusals: {} };
    const timedFrom = wait && before.drainedAt !== undefined ? out.now : drain.timedFrom;
    rollout.drains[node.id] = {
      ...drain,
      ...rest,
      waitingFor: wait?.text,
      wayOut: wait?.wayOut,
      blocked,
      drainedAt,
      timedFrom,
    };
    return !wait;
  };

  if (!kube) return record(before, undefined);
  if (!kube.marks.includes('cordon'))
    return record(before, { text: 'the cordon', wayOut: 'Find out who uncordons it' });
  const all = observation.pods.get(kube.name);
  if (!all) return false;

  const drain = before.cordonedAt === undefined ? noted(before, all.filter(mustMove), observation, out.now) : before;
  const cameBack = (pod: Pod): boolean => pod.toleratesCordon && !drain.tolerant.includes(pod.uid);
  const isGone = ({ goneBy }: Pod): boolean =>
    goneBy !== undefined && observation.at > goneBy + (kube.ready ? STUCK_MS : 0);
  const holding = all.filter((pod) => mustMove(pod) && !cameBack(pod) && !isGone(pod));
  const toMove = holding.filter((pod) => pod.goneBy === undefined);

  const balancedInMs = (drain.cordonedAt ?? out.now) + policy.balancerDelayMs - out.now;
  if (balancedInMs > 0) {
    out.wake(balancedInMs);
    return record(drain, { text: 'load balancers to let go', wayOut: 'Lower drain.balancerDelay' });
  }

  const forced = policy.onTimeout === 'force' && out.now - drain.timedFrom > policy.timeoutMs;
  const moves = toMove.map((pod) => move(member, drain, pod, forced));
  for (const { action } of moves) if (action) out.act(action);
  const stuck = moves.find(({ blocker, passing }) => blocker && !passing)?.blocker;
  const queued = moves.find(({ passing }) => passing)?.blocker;
  const moving = moves.some(({ action, blocker }) => action && !blocker);
  // A budget frees its next pod within seconds; asking at once is what makes a tight budget quick.
  if (moving || (queued && out.now - drain.timedFrom < MINUTE_MS)) out.wake(BUDGET_POLL_MS);
  if (stuck) return record(drain, kube.ready ? stuck : { ...stuck, text: `the node is dead, and ${stuck.text}` }, true);
  if (queued) return record(drain, queued);
  if (holding.length > 0) {
    const text = holding.length === 1 ? `pod ${listed(holding.map(nameOf))}` : counted(holding.length, 'pod');
    return record(drain, { text: `${text} to end`, wayOut: 'Raise drain.timeout above their grace period' });
  }
  if (forced) return record(drain, undefined);

  const staying = all.filter((pod) => pod.goneBy === undefined);
  const wait = attachedVolumes(drain, kube, staying, observation) ?? unreadyWorkload(rollout, member, drain, input);
  if (!wait && before.drainedAt === undefined) {
    for (const pod of all.filter((pod) => mustMove(pod) && cameBack(pod))) {
      const name = observation.workloads.get(pod.workload ?? '')?.name ?? `pod ${nameOf(pod)}`;
      out.say('note', `${name} tolerates the cordon and came back, so it does not hold the node`, node.id);
    }
  }
  return record(drain, wait);
}
