import type { AssessedNode } from '../../health/assess.ts';
import { mapValues } from '../../model/by-id.ts';
import { mustMove, nameOf, type Pod } from '../../model/cluster.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/policy.ts';
import { counted, listed } from '../../model/wording.ts';
import { type Effect, log, wake, writeCluster } from '../../state/effects.ts';
import { awaitsEvidence } from '../../state/evidence.ts';
import { isWrongRevision } from '../../state/roles.ts';
import type { Drain, Work } from '../../state/work.ts';
import { handOverOf } from '../hooks.ts';
import type { PlanInput } from '../plan-input.ts';
import { attachedVolumes, type Successors, successorsOf } from './aftermath.ts';
import { type Mover, moverFor } from './eviction.ts';
import { noteFirstSight, noteLateArrivals, noteRecovery } from './first-sight.ts';
import { triedAt } from './trying.ts';

/** A pod this long past its grace period is held by a finalizer or a stuck kubelet, and runs nothing worth waiting for. */
const STUCK_MS = MINUTE_MS;
const BUDGET_POLL_MS = SECOND_MS / 2;

export function newDrain(now: number): Drain {
  return {
    startedAt: now,
    timedFrom: now,
    tolerant: [],
    volumes: [],
    workloads: {},
    restarted: [],
    refusals: {},
    blocked: false,
  };
}

export function beginDrains(
  { rollout, now }: PlanInput,
  admitted: readonly { readonly one: AssessedNode; readonly because: string }[],
): { work: Work; effects: Effect[] } {
  const { work } = rollout;
  if (admitted.length === 0) return { work, effects: [] };
  const drain = newDrain(now);
  const drains = { ...work.drains, ...Object.fromEntries(admitted.map(({ one }) => [one.node.id, drain])) };
  const wrong = admitted.filter(({ one }) => isWrongRevision(rollout, one.node.revision)).length;
  const effects = admitted.flatMap(({ one: { node, kube }, because }) => [
    log('drain', `in ${node.zone}: ${because}`, node.id),
    ...(kube
      ? [writeCluster({ kind: 'announce', node: kube, reason: 'Draining', message: because, warning: false }), wake(0)]
      : []),
  ]);
  const zoneDraws = admitted.some(({ one }) => work.podScan.hard[one.node.id]?.zonal) ? undefined : work.zoneDraws;
  return { work: { ...work, drains, zoneDraws, wrongRevisionDrains: work.wrongRevisionDrains + wrong }, effects };
}

/** How one drain stands in this step. With nothing to wait for, its node is empty. */
interface DrainStep extends Successors {
  /** Time alone will not end the wait. */
  readonly blocked?: boolean;
  readonly effects?: readonly Effect[];
}

function stepDrain(input: PlanInput, one: AssessedNode, drain: Drain, move: Mover): DrainStep {
  const { node, kube, pods = [] } = one;
  const { now, readAt, workloads } = input;
  const policy = input.rollout.policy.drain;
  if (!kube) return {};
  if (!kube.marks.includes('cordon')) return { wait: { text: 'the cordon', wayOut: 'Find out who uncordons it' } };

  const balancedInMs = (drain.cordonedAt ?? now) + policy.balancerDelayMs - now;
  if (balancedInMs > 0) {
    return {
      wait: { text: 'load balancers to let go', wayOut: 'Lower drain.balancerDelay' },
      effects: [wake(balancedInMs)],
    };
  }

  const cameBack = (pod: Pod): boolean => pod.toleratesCordon && !drain.tolerant.includes(pod.uid);
  const isGone = ({ goneBy }: Pod): boolean => goneBy !== undefined && readAt > goneBy + (kube.ready ? STUCK_MS : 0);
  const left = pods.filter((pod) => mustMove(pod) && !cameBack(pod) && !isGone(pod));
  const forcedBy = input.rollout.work.forced?.[node.id];
  const isOverTime = policy.onTimeout === 'force' && now - drain.timedFrom > policy.timeoutMs;
  const forced = forcedBy !== undefined || isOverTime;
  const moves = left.filter((pod) => pod.goneBy === undefined).map((pod) => move(one, drain, pod, forced));

  const stuck = moves.find(({ blocker, passing }) => blocker && !passing)?.blocker;
  const queued = moves.find(({ passing }) => passing)?.blocker;
  const moving = moves.some(({ action, blocker }) => action && !blocker);
  const effects = moves.flatMap(({ action }) => (action ? [writeCluster(action)] : []));
  const deleted = moves.flatMap(({ overrides }) => overrides ?? []);
  const because = forcedBy ? `${forcedBy} forced it` : 'drain.timeout is over, and drain.onTimeout is force';
  effects.push(...deleted.map((text) => log('forced', `${text}. It is deleted, because ${because}`, node.id)));
  // A budget frees its next pod within seconds; asking at once is what makes a tight budget quick.
  if (moving || (queued && now - drain.timedFrom < MINUTE_MS)) effects.push(wake(BUDGET_POLL_MS));
  if (stuck)
    return {
      wait: kube.ready ? stuck : { ...stuck, text: `the node is dead, and ${stuck.text}` },
      blocked: true,
      effects,
    };
  if (queued) return { wait: queued, effects };
  if (left.length > 0) {
    const text = left.length === 1 ? `pod ${listed(left.map(nameOf))}` : counted(left.length, 'pod');
    return { wait: { text: `${text} to end`, wayOut: 'Raise drain.timeout above their grace period' }, effects };
  }
  if (isOverTime) return {};

  const attached = attachedVolumes(one, drain);
  const successors = attached ? { wait: attached } : successorsOf(input, one, drain);
  if (successors.wait || drain.drainedAt !== undefined) return successors;
  const notes = pods
    .filter((pod) => mustMove(pod) && cameBack(pod))
    .map(
      (pod) =>
        `${workloads.get(pod.workload ?? '')?.name ?? `pod ${nameOf(pod)}`} tolerates the cordon and came back, so it does not hold the node`,
    );
  const roomFor = Object.keys(successors.displaced ?? {}).map((key) => workloads.get(key)?.name ?? key);
  if (roomFor.length > 0)
    notes.push(`goes before the pods of ${listed(roomFor)} run elsewhere, since only that can make room`);
  return { ...successors, effects: notes.map((note) => log('note', note, node.id)) };
}

function drainAfter(drain: Drain, { wait, blocked = false, lacks, displaced }: DrainStep, now: number): Drain {
  const common = {
    ...drain,
    waitingFor: wait?.text,
    wayOut: wait?.wayOut,
    blocked,
    lacks,
    makesRoom: displaced ? true : drain.makesRoom,
  };
  if (!wait) return { ...common, drainedAt: drain.drainedAt ?? now, workloads: {}, volumes: [], refusals: {} };
  // A pod that lands on a drained node gets the whole of `drain.timeout`.
  return { ...common, drainedAt: undefined, timedFrom: drain.drainedAt === undefined ? drain.timedFrom : now };
}

/** A spread counts every node that blue-green has emptied and kept, so each that held such pods must go too. */
function makingRoom(drains: Work['drains'], displaced: Work['displaced']): Work['drains'] {
  if (!displaced) return drains;
  const isInTheWay = ({ drainedAt, placeBound }: Drain): boolean =>
    drainedAt !== undefined && placeBound?.some((key) => key in displaced) === true;
  return mapValues(drains, (drain) => (isInTheWay(drain) ? { ...drain, makesRoom: true } : drain));
}

export interface DrainsAdvanced {
  readonly work: Work;
  readonly effects: readonly Effect[];
  /** The nodes that this very step saw empty, which is the only licence to remove one. */
  readonly empty: readonly AssessedNode[];
}

/** Takes each drain a step further, and notes what it waits for. */
export function advanceDrains(input: PlanInput, draining: readonly AssessedNode[]): DrainsAdvanced {
  const { now, rollout } = input;
  const move = moverFor(input);
  const drains = { ...rollout.work.drains };
  const effects: Effect[] = [];
  const empty: AssessedNode[] = [];
  let { drainTimes, displaced } = rollout.work;
  for (const one of draining) {
    const { node, kube, pods } = one;
    const stored = drains[node.id];
    const before = stored && triedAt(stored, now);
    const cordoned = kube?.marks.includes('cordon') === true;
    if (!before || (cordoned && !pods)) continue;
    // The application's time is not the drain's.
    const awaited = awaitsEvidence(rollout, now, node.id)
      ? 'its evidence to be taken'
      : (cordoned || !kube) && handOverOf(rollout, node.id, before);
    if (awaited) {
      drains[node.id] = {
        ...before,
        timedFrom: now,
        drainedAt: undefined,
        waitingFor: awaited,
        wayOut: undefined,
        blocked: false,
      };
      continue;
    }
    const isFirstSight = cordoned && before.cordonedAt === undefined;
    const moving = cordoned ? (pods ?? []).filter(mustMove) : [];
    const drain = isFirstSight
      ? noteFirstSight(input, node.id, before, moving)
      : noteRecovery(input, noteLateArrivals(input, node.id, before, moving), pods ?? []);
    const step = stepDrain(input, one, drain, move);
    drains[node.id] = drainAfter(drain, step, now);
    effects.push(...(step.effects ?? []));
    if (step.wait && step.blocked && !before.blocked) effects.push(log('blocked', step.wait.text, node.id));
    if (step.wait) continue;
    empty.push(one);
    // Getting rid of a bad node, or of our surge, waits for nothing more.
    const isAwaited = rollout.lifecycle.direction === 'forward' && !(node.id in rollout.health.failed);
    if (step.displaced && isAwaited) displaced = { ...step.displaced, ...displaced };
    if (before.drainedAt === undefined) {
      drainTimes = { count: drainTimes.count + 1, totalMs: drainTimes.totalMs + now - drain.startedAt };
    }
  }
  return { work: { ...rollout.work, drains: makingRoom(drains, displaced), drainTimes, displaced }, effects, empty };
}
