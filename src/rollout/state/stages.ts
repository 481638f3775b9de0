import { isZero } from '../model/amount.ts';
import { STAGES, type Stage } from './lifecycle.ts';
import { isPartial, type Rollout } from './rollout.ts';

/** A repair keeps no second set of nodes, whatever the policy. */
export function isBlueGreen(rollout: Pick<Rollout, 'policy' | 'cause'>): boolean {
  return rollout.policy.strategy === 'blue-green' && !isPartial(rollout);
}

/** A rollback, an abort and a repair do not soak or wait for approval. */
export function hasSoaks({ lifecycle, cause }: Rollout): boolean {
  return lifecycle.direction === 'forward' && cause !== 'repair';
}

/** The stages of the present direction, in order, where we replace the nodes. */
export function stagesOf(rollout: Rollout): readonly Stage[] {
  if (!hasSoaks(rollout)) return ['replace', 'close'];
  if (!isBlueGreen(rollout)) return ['replace', 'soak', 'close'];
  const drainsBeforeSoak = !isZero(rollout.policy.batchSize ?? 1);
  return drainsBeforeSoak ? ['green', 'replace', 'soak', 'delete', 'close'] : ['green', 'soak', 'delete', 'close'];
}

/** `delete` is also where a rollout of any kind goes when `close` finds one more node to take out. */
export function nextStage(rollout: Rollout): Stage {
  const position = STAGES.indexOf(rollout.lifecycle.stage);
  return stagesOf(rollout).find((stage) => STAGES.indexOf(stage) > position) ?? 'close';
}
