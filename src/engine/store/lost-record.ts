import { Failure } from '../../ports/failure.ts';
import { leftoversOf, type PoolRecord } from '../../rollout/index.ts';

// Rule 10: a record that is deleted or damaged is never read as "nothing to do".

/** `spare` is the latest copy that is left of the record. */
export function lostRecord(pool: string, cause: string, spare: PoolRecord | undefined): Failure {
  const left = spare
    ? leftoversOf(spare)
    : ['extra nodes', 'scale-in protection', 'changed settings', 'marks on Nodes', 'a pin'];
  const during = spare?.rollout ? ` Rollout ${spare.rollout.id} was under way.` : '';
  const leftovers = left.length > 0 ? ` The pool may be left with: ${left.join('; ')}.` : '';
  const stopping = spare?.rollout ? ` To go back, from a spare copy: noderoll rollback ${pool}` : '';
  return new Failure('corrupt', `${cause}${during}${leftovers}`, {
    wayOut:
      `Restore it from a backup or an earlier version. Or, to take off what is ours and forget the pool, run: noderoll release ${pool}.${stopping}`.replace(
        /\.$/,
        '',
      ),
  });
}
