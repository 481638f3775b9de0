import type { HookAnswer, HookCall } from '../model/hook.ts';
import { isHalted } from '../state/halts.ts';
import { afterAnswers, callsOf } from '../state/hooks.ts';
import type { PoolRecord } from '../state/record.ts';
import { goalOf, withWork } from '../state/rollout.ts';

/** The calls that are to be delivered now. A halted rollout asks nothing. */
export function hookCallsOf({ pool, rollout }: PoolRecord): HookCall[] {
  if (!rollout?.work.hooks || isHalted(rollout)) return [];
  return callsOf(rollout.work.hooks, rollout.policy, { pool, rollout: rollout.id, revision: goalOf(rollout).label });
}

export function withHookAnswers(record: PoolRecord, answers: ReadonlyMap<string, HookAnswer>): PoolRecord {
  const { rollout } = record;
  if (!rollout?.work.hooks || answers.size === 0) return record;
  return { ...record, rollout: withWork(rollout, { hooks: afterAnswers(rollout.work.hooks, rollout.id, answers) }) };
}
