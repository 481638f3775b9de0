import type { AssessedNode } from '../health/assess.ts';
import { withLearnedBootTimeout } from '../health/boot-timeout.ts';
import { awaitsSecondLook } from '../health/boots.ts';
import { type Judgement, judge } from '../health/judge.ts';
import type { Verdict } from '../health/verdict.ts';
import type { Observation } from '../model/observation.ts';
import type { Phase } from '../model/phase.ts';
import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import type { PoolView } from '../model/pool.ts';
import { closedBecause } from '../model/schedule.ts';
import { withWayOut } from '../model/wording.ts';
import { awaitedOfApplication, dueHooks, settleHooks } from '../planner/hooks.ts';
import { nodePlanner } from '../planner/nodes/node-planner.ts';
import { pace } from '../planner/pacing.ts';
import { afterWork, type PlanInput } from '../planner/plan-input.ts';
import type { Activity, Planner } from '../planner/planner.ts';
import { providerPlanner, stopFailedUpgrade } from '../planner/provider.ts';
import { releasePlanner } from '../planner/releases.ts';
import { type OwnerIntent, ownerIntentOf, restingRevision } from '../revisions/owner-intent.ts';
import { type PinPlan, planPin } from '../revisions/pin.ts';
import { type Change, type Effect, log, poolCallsIn, wake } from '../state/effects.ts';
import { awaitsEvidence } from '../state/evidence.ts';
import { isHalted, isHaltedBy } from '../state/halts.ts';
import { reconcile, sizeOf } from '../state/ledger.ts';
import type { PoolRecord } from '../state/record.ts';
import { goalOf, hasChangedPool, isPartial, type Rollout, toGiveUp, withWork } from '../state/rollout.ts';
import { writeAllowanceOf } from '../state/write-rate.ts';
import { withOwnerSeen } from './ending.ts';
import type { LifecycleEvent } from './events.ts';
import { withExhibits } from './exhibits.ts';
import { exhaustedWrite, haltForWrite, namingFailedWrite } from './failing-writes.ts';
import { lostSurge, surgeTakenAfter } from './lost-surge.ts';
import { asSeenBy, forcedWayOut, withPlace } from './place.ts';
import { caveatsOf } from './preflight.ts';
import { steer } from './steering.ts';
import { afterEvents } from './transition.ts';

// One step of a running rollout. Data flows one way: observe, judge, transition, plan.

/** After this long, a halted pool is left for a person even if it could not be tidied. */
const TIDYING_MS = 2 * MINUTE_MS;

export interface RolloutStep extends Change {
  /** Empty if the step ended before it judged them. */
  readonly nodes: readonly AssessedNode[];
  /** Halted, with nothing left to do. */
  readonly atRest: boolean;
}

/** A change that leaves the pool with its rollout. */
type Running = Change & { readonly rollout: Rollout };

function running(change: Change): Running {
  const { rollout } = change.record;
  if (!rollout) throw new Error('the rollout ended before it was planned');
  return { record: change.record, effects: change.effects, rollout };
}

function withRollout({ record, effects }: Change, rollout: Rollout, more: readonly Effect[] = []): Running {
  return { record: { ...record, rollout }, effects: [...effects, ...more], rollout };
}

function wayBackEvents({ lifecycle }: Rollout, { wayBack }: Observation): LifecycleEvent[] {
  return wayBack && !lifecycle.wayBack.checked ? [{ kind: 'way-back-checked', obstacle: wayBack.obstacle }] : [];
}

/** The transitions that a judgement calls for. The gates act under every halt. */
function gateEvents(rollout: Rollout, judgement: Judgement, observation: Observation): LifecycleEvent[] {
  const { verdict, nodeFailed, retrying, health } = judgement;
  const events = wayBackEvents(rollout, observation);
  // A soak that began on an empty pool has soaked nothing.
  const isFirstToServe = health.newNodeServed && !rollout.health.newNodeServed;
  if (isFirstToServe && rollout.lifecycle.soak && !isHaltedBy(rollout, 'needs-approval'))
    events.push({ kind: 'first-node-served' });
  if (retrying) events.push({ kind: 'pod-failed' });
  // A check that goes on failing under its own halt is no news.
  const isNews = nodeFailed || !isHaltedBy(rollout, 'gate-failed');
  if (verdict.kind === 'failed' && isNews) events.push({ kind: 'gate-failed', text: verdict.text });
  else if (nodeFailed) events.push({ kind: 'node-failed' });
  return events;
}

/** What keeps a rollout from going on, though nothing has failed. One that is halted anyway meets it when it goes on. */
function obstacles(
  rollout: Rollout,
  verdict: Verdict,
  { pool, clusterError }: Observation,
  poolName: string,
  now: number,
): LifecycleEvent[] {
  const { direction, stage } = rollout.lifecycle;
  if (isHalted(rollout)) return [];
  if (pool.conflict !== undefined && direction !== 'abort' && stage !== 'close') {
    return [
      { kind: 'obstacle', cause: 'conflict', text: withWayOut(pool.conflict, `Then run: noderoll resume ${poolName}`) },
    ];
  }
  const exhausted = exhaustedWrite(rollout, poolName, now) ?? lostSurge(rollout, poolName);
  if (exhausted) return [exhausted];
  if (verdict.kind !== 'blind' || now - (rollout.health.blindSince ?? now) < verdict.patienceMs) return [];
  const givingUp = clusterError === undefined ? toGiveUp(rollout, poolName) : forcedWayOut(rollout, poolName);
  const wayOut = `Nothing is blamed on the revision. When that is mended, run: noderoll resume ${poolName}. ${givingUp}`;
  return [{ kind: 'obstacle', cause: 'blind', text: withWayOut(`${verdict.text.replace(/\.$/, '')}.`, wayOut) }];
}

/** Points the pool at what the rollout needs it to launch. */
function pinForRollout(
  record: PoolRecord,
  rollout: Rollout,
  owner: OwnerIntent,
  observation: Observation,
  now: number,
): PinPlan {
  const { direction, stage, wayBack } = rollout.lifecycle;
  const leave = (state: PinPlan['state']): PinPlan => ({ pin: record.pin, state, effects: [] });
  const canGoBack = wayBack.obstacle === undefined;
  if (direction === 'back' && !canGoBack) return leave('in-place');
  // The owner has changed something, and the read is too fresh to act on.
  if (direction === 'forward' && owner.revision.id !== rollout.lifecycle.owner.revision) {
    return leave(stage === 'close' ? 'in-place' : 'pending');
  }
  // A revision can fail before the pin that kept it out has been lifted, if some nodes had it already.
  const hasFailed = direction === 'forward' && rollout.lifecycle.halts.some(({ cause }) => cause === 'gate-failed');
  if (hasFailed && owner.pinned && goalOf(rollout).id === owner.revision.id) return leave('in-place');
  const leavesPoolAsIs = direction === 'abort' || (isPartial(rollout) && stage === 'close');
  if (!leavesPoolAsIs) return planPin(record, owner, goalOf(rollout), observation, now);
  const resting = restingRevision(record, owner, observation.fleet);
  return resting.id === owner.revision.id || canGoBack
    ? planPin(record, owner, resting, observation, now)
    : leave('in-place');
}

function phaseOf(rollout: Rollout, activity: Phase): Phase {
  const { halts, direction } = rollout.lifecycle;
  if (halts.length > 0) return halts.every(({ cause }) => cause === 'needs-approval') ? 'await-approval' : 'halted';
  return direction === 'back' && activity !== 'clean-up' ? 'roll-back' : activity;
}

/** Shows people what the rollout is doing. */
export function showing(rollout: Rollout, { phase, waitingFor }: Omit<Activity, 'busy'>): Rollout {
  return { ...rollout, progress: { ...rollout.progress, phase: phaseOf(rollout, phase), waitingFor } };
}

/** Ends a step whose reads were chosen for a state that has just changed. The next comes at once. */
function lookAgain(change: Running, before: Rollout, nodes: readonly AssessedNode[]): RolloutStep {
  const goesOn = change.rollout.lifecycle.direction === before.lifecycle.direction && !isHalted(before);
  const shown = showing(change.rollout, goesOn ? before.progress : { phase: 'preflight' });
  return { ...withRollout(change, shown, [wake(0)]), nodes, atRest: false };
}

function whileHalted(change: Running, planner: Planner, input: PlanInput, verdict: Verdict): RolloutStep {
  const { rollout, nodes, now } = input;
  const { work, effects, settled } =
    input.clusterAnswers || input.pool.upgrade
      ? planner.hold(input)
      : { work: rollout.work, effects: [], settled: true };
  const haltedAt = Math.max(...rollout.lifecycle.halts.map(({ at }) => at));
  // Under the local runner nothing watches once we rest, so a verdict that is a few probes away is waited for.
  const verdictDue =
    verdict.kind === 'suspect' ||
    nodes.some(
      (one) => one.role === 'new' && (one.health === 'suspect' || awaitsSecondLook(one, rollout.policy.health, now)),
    );
  const atRest = (settled || now - haltedAt > TIDYING_MS) && !verdictDue && !awaitsEvidence(rollout, now);
  const shown = showing({ ...rollout, work }, { phase: 'halted' });
  return { ...withRollout(change, shown, [...effects, pace(rollout, !atRest, haltedAt, now)]), nodes, atRest };
}

function whileOpen(change: Running, planner: Planner, input: PlanInput, owner: OwnerIntent): RolloutStep {
  const { nodes, pool, now } = input;
  const plan = planner.advance(input);
  const { hooks, effects: asked } = dueHooks(afterWork(input, plan.work));
  const { findings, counts } = plan;
  const work = { ...plan.work, hooks };
  const effects = [...plan.effects, ...asked];
  const activity = {
    ...plan.activity,
    waitingFor: plan.activity.waitingFor ?? awaitedOfApplication(afterWork(input, work)),
  };
  const planned = { ...input.rollout, work, progress: { ...input.rollout.progress, ...counts } };
  const events = findings.map((finding) => namingFailedWrite(finding, change.record.pin, input));
  const after = afterEvents(withRollout(change, planned, effects), events, { now, pool });
  const { rollout } = after.record;
  if (!rollout) return { ...withOwnerSeen(after, planned, owner, pool, now), nodes, atRest: false };

  const interrupted = isHalted(rollout) || rollout.lifecycle.direction !== planned.lifecycle.direction;
  // A provider replaces nodes with no write of ours, and that is no quiet wait.
  const isQuiet = activity.waitingFor && pool.upgrade?.state !== 'running';
  const quietSince = rollout.lifecycle.soak?.since ?? (isQuiet ? work.lastWriteAt : undefined);
  const busy = activity.busy || poolCallsIn(effects).length > 0;
  const next = interrupted ? wake(0) : pace(rollout, busy, quietSince, now);
  return {
    ...withRollout(after, showing(rollout, interrupted ? { phase: 'preflight' } : activity), [next]),
    nodes,
    atRest: false,
  };
}

/** A hook that has failed halts the rollout before anything more is planned. */
function afterHooks(change: Running, planner: Planner, input: PlanInput, owner: OwnerIntent): RolloutStep {
  const { work, effects, stop } = settleHooks(input);
  const settled = withRollout(change, withWork(change.rollout, work), effects);
  if (!stop) return whileOpen(settled, planner, afterWork(input, work), owner);
  return lookAgain(
    running(afterEvents(settled, [stop], { now: input.now, pool: input.pool })),
    change.rollout,
    input.nodes,
  );
}

/** Plans the pin. One that cannot be written halts the rollout. */
function withPin(
  change: Running,
  owner: OwnerIntent,
  observation: Observation,
  now: number,
): Running & Pick<PinPlan, 'state'> {
  const { record, rollout } = change;
  const { pin, state, effects, stuck } = pinForRollout(record, rollout, owner, observation, now);
  const pinned = withRollout({ ...change, record: { ...record, pin } }, rollout, effects);
  const halts = stuck === undefined ? [] : [haltForWrite(rollout, stuck, record.pool)];
  return { ...running(afterEvents(pinned, halts, { now, pool: observation.pool })), state };
}

/** Only a rollout that began in order to watch unasked nodes can find the fleet's limits against it. */
function turnInFleet({ lifecycle }: Rollout, { pool, fleet }: Observation): string | undefined {
  return pool.upgrade?.releases && lifecycle.direction === 'forward' && fleet.ahead
    ? 'its turn in the fleet'
    : undefined;
}

function plannerOf({ upgrade }: PoolView): Planner {
  if (!upgrade) return nodePlanner;
  return upgrade.releases ? releasePlanner(upgrade.releases) : providerPlanner(upgrade);
}

export function stepRollout(record: PoolRecord, stored: Rollout, read: Observation, now: number): RolloutStep {
  const before = withLearnedBootTimeout(withPlace(stored, read), record);
  const { observation, undrainable } = asSeenBy(before, read);
  const { pool, at: readAt, cluster, workloads, peers } = observation;
  const moment = { now, pool };

  // Observe: whose capacity is it, and what does the owner ask for?
  const owner = ownerIntentOf(record, pool, observation.floating);
  const reconciled = reconcile(before.work.ledger, pool, readAt);
  const { ledger, agrees, resized } = reconciled;
  const booked = withWork(before, {
    ledger,
    operations: pool.operations,
    surgeTaken: surgeTakenAfter(before, reconciled),
  });
  // While the ledger is in doubt, only a removal that is known to have landed shows a change.
  const removedOne = Object.values(ledger.removed).some(({ confirmed }) => confirmed);
  const changedPool = agrees ? hasChangedPool(booked) : booked.work.changedPool || removedOne;
  const observed = withRollout(
    { record, effects: [] },
    withWork(booked, { changedPool }),
    resized ? [log('resized', `someone else changed the desired size from ${resized.from} to ${resized.to}`)] : [],
  );

  // A step that is steered from outside does nothing else, so that no verdict is lifted before anyone could see it.
  const steered = running(steer(observed, observed.rollout, owner, read, now));
  if (steered.rollout !== observed.rollout) return lookAgain(steered, before, []);
  if (read.brief) {
    const checked = running(afterEvents(steered, wayBackEvents(steered.rollout, read), moment));
    if (checked.rollout.lifecycle.direction !== 'back') return lookAgain(checked, before, []);
    const pinned = withPin(checked, owner, read, now);
    const stopping = stopFailedUpgrade({ rollout: pinned.rollout, pool, readAt });
    return lookAgain(withRollout(pinned, pinned.rollout, stopping), before, []);
  }

  // Judge, and transition.
  const judgement = judge(steered.rollout, observation, now);
  const { nodes, verdict } = judgement;
  const notes =
    steered.rollout.health.baseline || !judgement.health.baseline || undrainable
      ? []
      : caveatsOf(observation).map((text) => log('note', text));
  const assessed = { ...steered.rollout, health: judgement.health };
  const noted = read.takesEvidence ? withExhibits(assessed, nodes, now) : assessed;
  const judged = withRollout(steered, noted, [
    ...notes,
    ...judgement.effects,
    ...(awaitsEvidence(noted, now) ? [wake(SECOND_MS)] : []),
  ]);
  const gated = running(afterEvents(judged, gateEvents(steered.rollout, judgement, observation), moment));
  if (judgement.retrying || gated.rollout.lifecycle.direction !== before.lifecycle.direction)
    return lookAgain(gated, before, nodes);
  const moved = running(afterEvents(gated, obstacles(gated.rollout, verdict, observation, record.pool, now), moment));

  // Plan: first what the pool launches, and then its nodes.
  const pinned = withPin(moved, owner, observation, now);
  const { rollout, state, effects } = pinned;
  const keepsHours = rollout.lifecycle.direction === 'forward' && !rollout.forced && rollout.cause !== 'repair';
  const input: PlanInput = {
    ...{ poolName: record.pool, rollout, now, pool, readAt, nodes, cluster, workloads, peers, undrainable },
    clusterAnswers: observation.clusterError === undefined,
    size: sizeOf(ledger),
    compareHold: judgement.compareHold,
    keepsOne: record.kept !== undefined,
    hasSmokeRuns: typeof observation.smokeRuns === 'object' && observation.smokeRuns.size > 0,
    // A halted rollout launches nothing of its own, so it need not wait for the pin.
    resizable: agrees && (state === 'in-place' || isHalted(rollout)),
    closedBecause:
      (keepsHours ? closedBecause(observation.schedule, now) : undefined) ?? turnInFleet(rollout, observation),
    writesAllowed: writeAllowanceOf(pinned.record, pool, now).writes - poolCallsIn(effects).length,
  };
  const planner = plannerOf(pool);

  if (isHalted(rollout)) return whileHalted(pinned, planner, input, verdict);
  if (verdict.kind === 'open') return afterHooks(pinned, planner, input, owner);
  const shown = showing(rollout, { phase: 'check-health', waitingFor: verdict.text });
  return { ...withRollout(pinned, shown, [pace(rollout, false, undefined, now)]), nodes, atRest: false };
}
