import { wake } from '../../state/effects.ts';
import { isWrongRevision } from '../../state/roles.ts';
import { hasSoaks, nextStage } from '../../state/stages.ts';
import { haltForNodesLeft } from '../nodes-left.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Finding, PlanResult } from '../planner.ts';
import { awaitingApproval, nextSoakPoint, soakAt } from '../soaks.ts';
import { type NodeSets, whySkipped } from './node-sets.ts';

// What follows when the replacing has gone as far as it may: a soak, an approval, or the next stage.

/** `succeeded` is never reported while an outdated node is left. */
function nodesLeft(input: PlanInput, sets: NodeSets): Finding | undefined {
  const { rollout, pool, nodes } = input;
  const standby = pool.nodes.filter(({ state, revision }) => state === 'standby' && isWrongRevision(rollout, revision));
  // Once our protection is lifted, a scale-in that we delayed would take these undrained.
  const overSize = nodes.length > rollout.work.ledger.desired && rollout.lifecycle.direction !== 'abort';
  const stuck = overSize
    ? [...sets.new, ...sets.unchanged].filter(
        ({ node }) =>
          node.id in rollout.work.skipped ||
          rollout.work.leftForLater?.[node.id] ||
          rollout.work.podScan.hard[node.id]?.tie,
      )
    : [];
  const left = [
    ...[...sets.skipped, ...stuck].map((one) => `${one.node.id}: ${whySkipped(input, one)}`),
    ...standby.map(({ id }) => `${id}: it is in standby`),
  ];
  if (left.length === 0) return undefined;
  const tie = Object.values(rollout.work.podScan.hard).find((difficulty) => difficulty.tie)?.tie;
  return haltForNodesLeft(input, left, tie?.wayOut);
}

function endStage(input: PlanInput, sets: NodeSets): Finding {
  const obstacle = nextStage(input.rollout) === 'close' ? nodesLeft(input, sets) : undefined;
  return (
    obstacle ?? { kind: 'stage-done', undrainable: Math.max(0, input.nodes.length - input.rollout.work.ledger.desired) }
  );
}

export function planStageEnd(input: PlanInput, sets: NodeSets, batch: number): PlanResult {
  const { rollout, size } = input;
  const { stage, checkpointsPassed } = rollout.lifecycle;
  const found = (...findings: Finding[]): PlanResult => ({
    work: rollout.work,
    effects: [wake(0)],
    findings,
    activity: { phase: 'step-batch', busy: true },
  });
  if (!hasSoaks(rollout) || (stage !== 'replace' && stage !== 'soak')) return found(endStage(input, sets));

  const point = nextSoakPoint(input, sets.goal, batch);
  // Every node was skipped. A checkpoint that passed now would be missing when `resume` takes them up again.
  const noneReplaced = point.kind === 'checkpoint' && point.upTo === 0 ? nodesLeft(input, sets) : undefined;
  if (noneReplaced) return found(noneReplaced);

  const { state, findings, effects } = soakAt(input, point);
  if (state === 'soaking') return { work: rollout.work, effects, findings, activity: { phase: 'soak', busy: false } };
  if (state === 'needs-approval') return found(...findings, awaitingApproval(input, point, size));

  const checkpoint = point.kind === 'checkpoint';
  const passed: Finding = {
    kind: 'soak-passed',
    nodes: Math.max(point.upTo, sets.goal - sets.waiting.length),
    checkpoint,
  };
  const checkpointsLeft = checkpointsPassed + Number(checkpoint) < rollout.policy.checkpoints.length;
  const stageGoesOn = stage === 'replace' && (point.upTo < sets.goal || checkpointsLeft);
  return stageGoesOn ? found(...findings, passed) : found(...findings, passed, endStage(input, sets));
}
