import type { AssessedNode } from '../../health/assess.ts';
import { counted, withWayOut } from '../../model/wording.ts';
import { log, poolCallsIn, wake } from '../../state/effects.ts';
import { hasSoaks } from '../../state/stages.ts';
import { scanPods } from '../drain/pod-scan.ts';
import { afterWork, type PlanInput } from '../plan-input.ts';
import type { Finding, Planner, PlanResult } from '../planner.ts';
import { nextSoakPoint } from '../soaks.ts';
import { trimSurge } from './capacity.ts';
import { planClose } from './close.ts';
import { deleteNodes, forgetDeparted } from './departed.ts';
import { markNodes } from './marks.ts';
import { type NodeSets, nodeSetsOf, surplusOf } from './node-sets.ts';
import { protectAll } from './pool-settings.ts';
import { type Replacing, replaceWithin } from './replacing.ts';
import { planStageEnd } from './stage-end.ts';
import { planStall } from './stall.ts';
import { type StepLimits, type Strategy, strategyFor } from './strategies.ts';

function stepLimitsOf(input: PlanInput, strategy: Strategy): StepLimits {
  const { direction, stage } = input.rollout.lifecycle;
  const { goal } = nodeSetsOf(input);
  if (direction === 'abort') return { ...strategy.limitsThroughout(goal), launchUpTo: 0 };
  if (!hasSoaks(input.rollout)) return strategy.limitsThroughout(goal);
  return strategy.limitsIn(stage, goal, nextSoakPoint(input, goal, strategy.batch).upTo);
}

/** Replacing every node three times over, and then some, is past what scale-outs and resets explain. */
function launchesWrongRevision({ rollout, size, poolName }: PlanInput): Finding | undefined {
  const { lifecycle, work } = rollout;
  if (lifecycle.direction === 'abort' || work.wrongRevisionDrains <= 3 * Math.max(lifecycle.total, size) + 20)
    return undefined;
  const cause = `${counted(work.wrongRevisionDrains, 'node')} were replaced, and new ones still come from another revision.`;
  const wayOut = `Mend the pool's definition and run: noderoll resume ${poolName}, or run: noderoll abort ${poolName}`;
  return { kind: 'obstacle', cause: 'wrong-revision', text: withWayOut(cause, wayOut) };
}

/** A green node must make way for a new one, and cannot be spared while blue is out of service. */
function needsOldNodes(input: PlanInput, sets: NodeSets, limits: StepLimits): boolean {
  const surplus = surplusOf(input, sets, limits);
  // A blue node is surplus where a skipped one takes up a place. With green complete, recalling blue would gain nothing.
  const mustMakeWay = (one: AssessedNode): boolean => surplus.has(one) && (one.onTrial || sets.new.length < sets.goal);
  return input.resizable && input.rollout.lifecycle.stage !== 'green' && sets.waiting.some(mustMakeWay);
}

function undrainedOf({ rollout }: PlanInput, sets: NodeSets): AssessedNode[] {
  return sets.draining.filter(({ node }) => rollout.work.drains[node.id]?.drainedAt === undefined);
}

/** The cloud's words for a launch that failed, while the pool is short of nodes. */
function launchErrorOf({ rollout, nodes, pool }: PlanInput): string | undefined {
  return nodes.length < rollout.work.ledger.desired ? pool.launchErrors[0] : undefined;
}

/** How the rollout stands after this step's replacing. */
function planNext(
  before: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
  batch: number,
  replacing: Replacing,
): PlanResult {
  const { reached, holdUp } = replacing;
  const open = before.closedBecause === undefined;
  const draining = undrainedOf(before, sets).length > 0;
  const booting = sets.new.some(({ health }) => health !== 'healthy');
  const inFlight =
    draining ||
    replacing.awaitsPods ||
    before.compareHold?.waitingFor !== undefined ||
    booting ||
    before.nodes.some(({ health }) => health === 'suspect');
  const calls = poolCallsIn(replacing.effects);
  const removing = calls.slice(0, before.writesAllowed).some(({ kind }) => kind === 'replace' || kind === 'retire');

  const input = reached || inFlight || removing || !open ? afterWork(before, { stalledSince: undefined }) : before;
  const phase = draining || !booting ? 'step-batch' : 'check-health';
  const working: PlanResult = {
    work: input.rollout.work,
    effects: [],
    findings: [],
    activity: { phase, waitingFor: holdUp?.text ?? launchErrorOf(input), busy: inFlight },
  };

  const stop = replacing.stop ?? launchesWrongRevision(input);
  if (stop) return { ...working, findings: [stop] };
  if (reached && (open || sets.waiting.length === 0)) return planStageEnd(input, sets, batch);
  if (inFlight || !open) return working;
  if (!holdUp && needsOldNodes(input, sets, limits))
    return { ...working, effects: [wake(0)], findings: [{ kind: 'old-nodes-needed' }] };
  return planStall({ ...input, writesAllowed: calls.length > 0 ? 0 : input.writesAllowed }, holdUp);
}

function advance(given: PlanInput): PlanResult {
  const present = afterWork(given, forgetDeparted(given));
  if (present.rollout.lifecycle.stage === 'close') return planClose(present);

  // The scan comes first: a node that must stay needs no replacement.
  const start = afterWork(present, { podScan: scanPods(present, nodeSetsOf(present)) });
  const strategy = strategyFor(start.rollout, start.size);
  const limits = stepLimitsOf(start, strategy);
  const replacing = replaceWithin(start, limits);
  const replaced = afterWork(start, replacing.work);
  const marking = markNodes(replaced, limits.cordonsAll);
  const deletions = deleteNodes(replaced);

  const error = launchErrorOf(replaced);
  const { launchError } = replacing.work;
  const note = error && !launchError ? [log('note', `the cloud cannot launch every node: ${error}`)] : [];
  const input = afterWork(replaced, { ledger: deletions.ledger, launchError: error ?? launchError });

  const sets = nodeSetsOf(input);
  const next = planNext(input, sets, limits, strategy.batch, replacing);
  const left =
    sets.waiting.length + sets.skipped.length + (limits.removes ? sets.draining : undrainedOf(input, sets)).length;
  const total = Math.max(input.rollout.lifecycle.total, left);
  return {
    ...next,
    effects: [...replacing.effects, ...marking, ...deletions.effects, ...note, ...next.effects],
    counts: { done: total - left, total, slots: strategy.slots },
  };
}

/** Under a halt the taints and any unfilled surge are lifted, and the Nodes of removed machines are still deleted. */
function hold(given: PlanInput): ReturnType<Planner['hold']> {
  const input = afterWork(given, forgetDeparted(given));
  const { rollout, size, resizable } = input;
  const closing = rollout.lifecycle.stage === 'close';
  const marking = markNodes(input, !closing && stepLimitsOf(input, strategyFor(rollout, size)).cordonsAll);
  const deletions = deleteNodes(input);
  const protection = resizable && !closing && rollout.work.undo.protectedExcept ? protectAll(input) : undefined;
  const trim = resizable ? trimSurge(input, size, protection) : undefined;
  return {
    work: { ...rollout.work, ledger: deletions.ledger },
    effects: [...marking, ...deletions.effects, ...(protection?.effects ?? []), ...(trim?.effects ?? [])],
    settled: trim?.done === true && marking.length === 0 && deletions.done,
  };
}

/** Plans for a pool whose nodes we replace ourselves. */
export const nodePlanner: Planner = { advance, hold };
