import type { AssessedNode } from '../health/assess.ts';
import { unlessEmpty, without } from '../model/by-id.ts';
import { mustMove } from '../model/cluster.ts';
import { hookName, hooksAt } from '../model/hook.ts';
import { type HookPoint, MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import { lasting, thenResume, withWayOut } from '../model/wording.ts';
import { type Effect, log, wake } from '../state/effects.ts';
import { type HookRun, hookKey, isOver } from '../state/hooks.ts';
import { type Rollout, toGiveUp } from '../state/rollout.ts';
import type { Drain, Work } from '../state/work.ts';
import type { PlanInput } from './plan-input.ts';
import type { Finding } from './planner.ts';

// Which hooks are to be asked, and what follows from a "no" or a time-out. The engine delivers those that the record
// has open, beside the steps, so that no step waits for one.

/** A longer gap between two steps was no time in which we were asking. */
const LONGEST_GAP_MS = MINUTE_MS;
const QUICK_HAND_OVER_MS = 30 * SECOND_MS;

function titleOf({ policy }: Rollout, { point, index }: HookRun): string {
  const spec = hooksAt(policy, point)[index];
  return `the ${point} hook${spec ? ` ${hookName(spec)}` : ''}`;
}

/** For `status`. */
export function waitFor(rollout: Rollout, run: HookRun): string {
  return `${titleOf(rollout, run)} for ${run.node.name}${run.words ? ` (${run.words})` : ''}`;
}

/** What a drain waits for before any of its pods may leave, if anything. */
export function handOverOf(rollout: Rollout, id: string, drain: Drain): string | undefined {
  if (hooksAt(rollout.policy, 'beforeDrain').length === 0) return undefined;
  const run = rollout.work.hooks?.[hookKey('beforeDrain', id)];
  if (run?.since !== drain.startedAt) return 'the beforeDrain hook';
  return isOver(rollout.policy, run) ? undefined : waitFor(rollout, run);
}

/** It may go on for hours, so no other node should wait for this one. */
export function isLongHandOver({ work, policy }: Rollout, id: string): boolean {
  const run = work.hooks?.[hookKey('beforeDrain', id)];
  return run !== undefined && !isOver(policy, run) && run.askedMs > QUICK_HAND_OVER_MS;
}

export function openHooks({ work, policy }: Rollout, point: HookPoint): HookRun[] {
  return Object.values(work.hooks ?? {}).filter((run) => run.point === point && !isOver(policy, run));
}

/** A node that has failed only by one workload's pod may still run others, which have their state to hand over. */
function isPastHandingOver({ down, reading, pods = [] }: AssessedNode): boolean {
  return down && !(reading.failedPod?.moves && pods.some((pod) => mustMove(pod) && pod.ready));
}

/** Whether the rollout goes on after a "no" or a time-out. Only a hand-over by a node that still works is always waited for. */
function goesOnWithout({ rollout, nodes, undrainable }: PlanInput, { point, node }: HookRun): boolean {
  if (point === 'afterRemove') return true;
  if (point === 'afterHealthy') return rollout.lifecycle.direction !== 'forward';
  return undrainable === 'remove' || nodes.some((one) => one.node.id === node.id && isPastHandingOver(one));
}

export interface HooksSettled {
  readonly work: Work;
  readonly effects: readonly Effect[];
  readonly stop: Finding | undefined;
}

/** Counts the time that each hook has been asked, and deals with those that said no or ran out of it. */
export function settleHooks(input: PlanInput): HooksSettled {
  const { rollout, poolName, now } = input;
  const hooks = { ...rollout.work.hooks };
  const effects: Effect[] = [];
  let { drains, skipped } = rollout.work;
  let stop: Finding | undefined;
  for (const [key, before] of Object.entries(hooks)) {
    const spec = hooksAt(rollout.policy, before.point)[before.index];
    const { id } = before.node;
    if (before.state === 'armed' || before.state === 'done') continue;
    if (!spec) {
      hooks[key] = { ...before, state: 'done' };
      effects.push(log('hook', `${before.point} is done`, id));
      continue;
    }
    const run = {
      ...before,
      askedMs: before.askedMs + Math.min(LONGEST_GAP_MS, Math.max(0, now - before.countedAt)),
      countedAt: now,
    };
    hooks[key] = run;
    // With no answer on record, the runner may have died before it called. One gap must not use up the hook's time.
    const allowedMs = spec.timeoutMs + (run.words === undefined ? LONGEST_GAP_MS : 0);
    if (run.state === 'asking' && run.askedMs <= allowedMs) continue;

    const outcome = run.state === 'refused' ? 'said no' : `was not done in ${lasting(spec.timeoutMs)}`;
    const cause = `${titleOf(rollout, run)} ${outcome} for ${run.node.name}${run.words ? `: ${run.words}` : ''}`;
    if (goesOnWithout(input, run)) {
      const state = run.index + 1 < hooksAt(rollout.policy, run.point).length ? 'asking' : 'done';
      hooks[key] = { ...run, state, index: run.index + 1, askedMs: 0, words: undefined };
      effects.push(log('hook', `${cause}. The rollout goes on`, id));
    } else if (rollout.lifecycle.direction === 'abort') {
      [drains, skipped] = [without(drains, [id]), { ...skipped, [id]: cause }];
      effects.push(log('skip', cause, id));
    } else {
      const wayOut = `${thenResume('Mend that', poolName)}. ${toGiveUp(rollout, poolName)}`;
      stop ??= { kind: 'obstacle', cause: 'hook-failed', text: withWayOut(`${cause.replace(/^t/, 'T')}.`, wayOut) };
    }
  }
  return { work: { ...rollout.work, hooks: unlessEmpty(hooks), drains, skipped }, effects, stop };
}

function newRun(point: HookPoint, { node, kube }: AssessedNode, since: number, now: number): HookRun {
  const about = {
    id: node.id,
    name: kube?.name ?? node.name,
    address: node.address ?? kube?.address ?? null,
    zone: node.zone,
  };
  return {
    point,
    node: about,
    since,
    state: point === 'afterRemove' ? 'armed' : 'asking',
    index: 0,
    askedMs: 0,
    countedAt: now,
  };
}

/** An `afterRemove` outlives its node. It is armed with the drain, and asked once the machine has ended. */
function afterRemoval({ rollout, pool, nodes, now }: PlanInput, run: HookRun): HookRun | undefined {
  const { id } = run.node;
  if (run.state !== 'armed') return run.state === 'done' ? undefined : run;
  const removal = rollout.work.ledger.removed[id];
  if (nodes.some(({ node }) => node.id === id)) return id in rollout.work.drains ? run : undefined;
  // A lifecycle hook can hold a terminating machine for ever.
  const lingers =
    pool.nodes.some((node) => node.id === id) && now - (removal?.at ?? run.since) < rollout.policy.drain.timeoutMs;
  return lingers || removal?.confirmed === false ? run : { ...run, state: 'asking', countedAt: now };
}

/** The runs that the rollout needs after this step's plan. `input` has the planned work. */
export function dueHooks(input: PlanInput): { hooks: Work['hooks']; effects: Effect[] } {
  const { rollout, nodes, now } = input;
  const { policy, work } = rollout;
  if (!policy.hooks) return { hooks: undefined, effects: [] };
  const before = work.hooks ?? {};
  const hooks: Record<string, HookRun> = {};
  const keep = (point: HookPoint, one: AssessedNode, since: number | undefined): void => {
    const key = hookKey(point, one.node.id);
    const known = before[key];
    if (hooksAt(policy, point).length > 0)
      hooks[key] = known && known.since === (since ?? known.since) ? known : newRun(point, one, since ?? now, now);
  };
  for (const one of nodes) {
    const drain = work.drains[one.node.id];
    // A node that fails a probe or two keeps its run, and so its `id`.
    const hasOpenRun =
      one.role === 'new' &&
      hookKey('afterHealthy', one.node.id) in before &&
      !one.serving &&
      rollout.lifecycle.direction !== 'abort';
    if (one.awaits === 'afterHealthy' || hasOpenRun) keep('afterHealthy', one, undefined);
    if (!drain) continue;
    // The cordon comes first, so that no pod arrives after the hand-over. A provider sets its own, later.
    const isCordoned = !one.kube || input.pool.upgrade !== undefined || one.kube.marks.includes('cordon');
    if (isCordoned || before[hookKey('beforeDrain', one.node.id)]?.since === drain.startedAt)
      keep('beforeDrain', one, drain.startedAt);
    keep('afterRemove', one, undefined);
  }
  for (const [key, run] of Object.entries(before)) {
    // A removal that was not answered may turn out not to have happened.
    const next =
      run.point === 'afterRemove'
        ? afterRemoval(input, run)
        : run.point === 'beforeDrain' && work.drains[run.node.id]?.startedAt === run.since
          ? run
          : undefined;
    if (next) hooks[key] = next;
  }
  const begun = Object.entries(hooks).filter(
    ([key, run]) => run.state === 'asking' && (before[key]?.state ?? 'armed') === 'armed',
  );
  const isAsking = Object.values(hooks).some(({ state }) => state === 'asking');
  return {
    hooks: unlessEmpty(hooks),
    effects: [
      ...begun.map(([, run]) => log('hook', `${run.point} is asked`, run.node.id)),
      ...(isAsking ? [wake(policy.health.intervalMs)] : []),
    ],
  };
}

/** What the application has yet to answer, for `status`. */
export function awaitedOfApplication({ rollout, nodes }: PlanInput): string | undefined {
  const run = Object.values(rollout.work.hooks ?? {}).find(
    (one) => one.state === 'asking' && !isOver(rollout.policy, one),
  );
  const untested = nodes.find(({ awaits }) => awaits === 'smoke-test');
  return run ? waitFor(rollout, run) : untested && `the smoke test on ${untested.kube?.name}`;
}
