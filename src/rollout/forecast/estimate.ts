import { type Policy, SECOND_MS } from '../model/policy.ts';
import { strategyOf } from '../planner/nodes/strategies.ts';
import { isHalted } from '../state/halts.ts';
import { type Rollout, type Summary, timingsOf } from '../state/rollout.ts';

/** What one node takes, from launch to removal, on a pool with no history. */
export const ASSUMED_CYCLE_MS = 160 * SECOND_MS;

/** How many nodes go through one slot, one after the other. */
function waves(nodes: number, slots: number): number {
  return nodes === 0 ? 0 : Math.max(1, nodes / Math.max(1, slots));
}

/** What one node took in an earlier rollout, polling and clean-up included. */
export function cycleOf({ outcome, nodes, slots, startedAt, endedAt, timings }: Summary): number | undefined {
  if (outcome !== 'succeeded' || nodes === 0 || endedAt === undefined) return undefined;
  return (endedAt - startedAt - timings.waitedMs) / waves(nodes, slots);
}

function soaksMs(policy: Policy, size: number, nodes: number, checkpointsPassed: number): number {
  const batches = Math.ceil(nodes / strategyOf(policy, size).batch);
  const beyondBatches = policy.checkpoints
    .slice(checkpointsPassed)
    .map(({ soakMs }) => Math.max(0, soakMs - policy.batchSoakMs));
  return batches * policy.batchSoakMs + beyondBatches.reduce((sum, ms) => sum + ms, 0) + policy.poolSoakMs;
}

/** How long replacing `nodes` of a pool takes, approvals aside. */
export function expectedMs(policy: Policy, size: number, nodes: number, cycleMs: number): number {
  if (nodes === 0) return 0;
  const { slots, batch } = strategyOf(policy, size);
  const atOnce = policy.batchSoakMs > 0 && policy.strategy === 'surge' ? Math.min(slots, batch) : slots;
  return waves(nodes, atOnce) * cycleMs + soaksMs(policy, size, nodes, 0);
}

/** What is left of a running rollout, by its own pace so far. Undefined until a node has booted. */
export function remainingMs(rollout: Rollout, now: number): number | undefined {
  const { policy, progress, work } = rollout;
  const { direction, stage, soak, checkpointsPassed } = rollout.lifecycle;
  const timings = timingsOf(rollout);
  if (isHalted(rollout) || timings.boots === 0) return undefined;
  const left = progress.total - progress.done;
  const drainMs = timings.drains > 0 ? timings.drainMs / timings.drains : 0;
  const { batch } = strategyOf(policy, work.ledger.desired);
  const workMs =
    policy.strategy === 'blue-green'
      ? waves(left, batch) * drainMs
      : waves(left, progress.slots) * (timings.bootMs / timings.boots + drainMs);
  if (direction !== 'forward' || stage === 'delete' || stage === 'close') return workMs;
  const thisSoakMs = Math.max(0, (soak?.until ?? now) - now);
  if (stage === 'soak') return soak ? thisSoakMs : policy.poolSoakMs;
  const laterSoaksMs = soaksMs(
    policy,
    work.ledger.desired,
    left,
    checkpointsPassed + Number(soak?.kind === 'checkpoint'),
  );
  return workMs + thisSoakMs + laterSoaksMs;
}
