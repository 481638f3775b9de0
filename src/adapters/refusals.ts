import type { PoolSpec } from '../ports/cloud.ts';

/** A key of the policy that a provider's own roller cannot honour, and why. */
export interface KeyRefusal {
  readonly key: string;
  readonly message: string;
}

/** The written keys that have a reason here. The reason for `drain.*` goes for each key of that section. */
export function unsupported(
  { written }: Pick<PoolSpec, 'written'>,
  reasons: Readonly<Record<string, string | false>>,
): KeyRefusal[] {
  return written.flatMap((key) => {
    const message = reasons[key] ?? reasons[key.replace(/\..*/, '.*')];
    return message ? [{ key, message }] : [];
  });
}
