import { UNRESOLVED } from '../config/unresolved.ts';
import type { FoundPool } from '../ports/cloud.ts';
import type { ImportedPool } from './imported-pool.ts';
import { fieldsOf, textOf, valueFrom } from './value.ts';

/** Terraform adds a time stamp and a counter to a `name_prefix`. */
const GENERATED_SUFFIX = /^[0-9a-f]{26}$/;

/** Each part that the files give must agree, and they must give the pool's own name or its prefix. */
function agrees({ draft }: ImportedPool, { kind, address }: FoundPool): boolean {
  const written = draft.address?.[kind];
  if (!written) return false;
  const real = fieldsOf(valueFrom(address));
  const partsOf = (path: string): string[] => (/^\/subscriptions\//i.test(path) ? path.toLowerCase() : path).split('/');
  return Object.entries(written).every(([key, path]) => {
    if (path === undefined || (key === 'region' && real.region === undefined)) return true;
    const [ours, theirs] = [partsOf(path), partsOf(textOf(real[key]))];
    const isOpen = (at: number): boolean => ours[at]?.toUpperCase() === UNRESOLVED;
    const holdsName = key !== 'region' && key !== 'cluster';
    return (
      ours.length === theirs.length &&
      theirs.every((part, at) => {
        if (!isOpen(at)) return part === ours[at] || (/^(zones|regions)$/.test(part) && isOpen(at + 1));
        if (!holdsName || at < ours.length - 1) return true;
        const prefix = draft.namePrefix;
        return prefix !== undefined && part.startsWith(prefix) && GENERATED_SUFFIX.test(part.slice(prefix.length));
      })
    );
  });
}

/** For each pool of the account, its pool in the files. Where either could be another as well, it has none. */
export function matchPools(
  found: readonly FoundPool[],
  imported: readonly ImportedPool[],
): (ImportedPool | undefined)[] {
  const candidates = found.map((pool) => imported.filter((one) => agrees(one, pool)));
  const claims = new Map<ImportedPool, number>();
  for (const one of candidates.flat()) claims.set(one, (claims.get(one) ?? 0) + 1);
  return candidates.map(([only, ...more]) => (only && more.length === 0 && claims.get(only) === 1 ? only : undefined));
}
