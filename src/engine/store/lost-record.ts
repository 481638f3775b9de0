import { Failure } from '../../ports/failure.ts';
import { type ClusterView, leftoversOf, listed, markedNodes, type PoolRecord } from '../../rollout/index.ts';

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

/** Marks on the Nodes of a pool that has never had a rollout are those of one whose record is lost, or is elsewhere. */
export function refuseUnrecordedMarks({ pool, rollouts }: PoolRecord, cluster: ClusterView): void {
  const marked = rollouts === 0 ? markedNodes(cluster) : [];
  if (marked.length === 0) return;
  const cause = `Our marks are on the Node ${listed(marked.map(({ name }) => name))}, and the stored state knows of no rollout. It may have left extra nodes, scale-in protection and changed settings too.`;
  throw new Failure('corrupt', cause, {
    wayOut: `If it runs under another state, use that one. If its state is lost, run: noderoll release ${pool}`,
  });
}
