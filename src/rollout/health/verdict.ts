/** Whether a rollout may go on. */
export type Verdict =
  | { readonly kind: 'open' }
  /** A check is failing, and not yet for `unhealthyAfter` intervals. Nothing goes on meanwhile. */
  | { readonly kind: 'suspect'; readonly text: string }
  /** We cannot tell, or the revision is not the cause. Nothing goes on, and after `patienceMs` the rollout halts. */
  | { readonly kind: 'blind'; readonly text: string; readonly patienceMs: number }
  | { readonly kind: 'failed'; readonly text: string };

export const OPEN: Verdict = { kind: 'open' };

const GRAVEST_FIRST: readonly Verdict['kind'][] = ['failed', 'blind', 'suspect'];

export function gravest(verdicts: readonly Verdict[]): Verdict {
  return GRAVEST_FIRST.flatMap((kind) => verdicts.filter((verdict) => verdict.kind === kind))[0] ?? OPEN;
}
