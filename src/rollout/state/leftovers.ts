import { counted } from '../model/wording.ts';
import type { PoolRecord } from './record.ts';

/** All that is ours in the cloud and the cluster by this record, in words from which a person could undo it. */
export function leftoversOf({ rollout, pin, marksLeft, kept }: PoolRecord): string[] {
  const { undo, ledger } = rollout?.work ?? {};
  const extra = (ledger?.held ?? 0) + (ledger?.resizing ? ledger.resizing.to - ledger.resizing.from : 0);
  return [
    extra > 0 && counted(extra, 'extra node'),
    undo?.protectedExcept && 'scale-in protection on its nodes',
    undo?.maximum && `a maximum raised from ${undo.maximum.was} to ${undo.maximum.set}`,
    ...Object.entries(undo?.settings ?? {}).map(([key, { was }]) => `${key}, which was ${was}`),
    (rollout?.cluster || marksLeft) && 'cordons and other marks on its Nodes',
    rollout?.health.smokeTests && 'the Jobs of smoke tests, which end by themselves',
    kept && `the failed machine ${kept.node.id}, kept outside the pool`,
    pin && `a pin to ${pin.label}`,
  ].filter((text) => typeof text === 'string');
}
