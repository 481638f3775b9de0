import { wake } from '../../state/effects.ts';
import { isGated } from '../../state/rollout.ts';
import { openHooks } from '../hooks.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Finding, PlanResult } from '../planner.ts';
import { trimSurge } from './capacity.ts';
import { deleteNodes } from './departed.ts';
import { markNodes } from './marks.ts';
import { whySkipped } from './node-sets.ts';
import { undoAll } from './pool-settings.ts';

// The `close` stage, which takes away all that is ours (rule 8).

function hasNodeLeftOver(input: PlanInput): boolean {
  const { rollout, nodes, resizable } = input;
  const { ledger, undo } = rollout.work;
  if (nodes.some((one) => one.node.id in rollout.health.failed && !whySkipped(input, one))) return true;
  // Lifting our protection while the pool has more nodes than it wants would cost one undrained.
  const overSize = nodes.length > ledger.desired + (rollout.lifecycle.undrainable ?? 0);
  const delayedScaleIn = undo.protectedExcept !== undefined && resizable && overSize;
  return delayedScaleIn && nodes.some((one) => one.node.protected && !whySkipped(input, one));
}

export function planClose(input: PlanInput): PlanResult {
  const { rollout, nodes, pool, size, resizable } = input;
  if (hasNodeLeftOver(input)) {
    const findings: Finding[] = [{ kind: 'node-left-over' }];
    return { work: rollout.work, effects: [wake(0)], findings, activity: { phase: 'step-batch', busy: true } };
  }

  const unmarking = markNodes(input, false);
  const deletions = deleteNodes(input);
  const trim = resizable ? trimSurge(input, size) : undefined;
  const undoing = trim?.done ? undoAll(input) : undefined;
  const awaitsApplication = input.hasSmokeRuns || openHooks(rollout, 'afterRemove').length > 0;
  // While our last deletion runs, the pool's size may still count its machines.
  const clean =
    unmarking.length === 0 && !awaitsApplication && deletions.done && undoing?.done && pool.busy === undefined;
  const suspect = isGated(rollout)
    ? nodes.find(({ role, health }) => role === 'new' && health === 'suspect')
    : undefined;
  const waitingFor = deletions.done ? suspect && `a verdict on ${suspect.node.id}` : 'removed machines to end';
  return {
    work: { ...rollout.work, ledger: deletions.ledger },
    effects: [...unmarking, ...deletions.effects, ...(trim?.effects ?? []), ...(undoing?.effects ?? [])],
    findings: clean && !suspect ? [{ kind: 'finished' }] : [],
    activity: { phase: 'clean-up', waitingFor, busy: true },
  };
}
