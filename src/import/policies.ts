import type { StarterPool } from '../config/starter.ts';
import { UNRESOLVED } from '../config/unresolved.ts';
import type { FoundPool } from '../ports/cloud.ts';
import { adviceFor } from './block-advice.ts';
import { type ImportOptions, importEstate } from './estate.ts';
import { matchPools } from './matching.ts';
import { printable, writtenKeysOf } from './write.ts';

export interface Policies {
  matching(found: readonly FoundPool[]): {
    /** For each pool that was found, what the files add to it. */
    readonly pools: readonly Pick<StarterPool, 'keys' | 'notes'>[];
    readonly lines: readonly string[];
    readonly summary: { readonly unmatched: { readonly inCloud: string[]; readonly inFiles: string[] } };
  };
}

const NOT_IN_FILES = 'not matched: no one pool of the files is surely this one, so it has the default policy';
const NOT_IN_CLOUD = 'not matched: it is in the files, and no one pool that was found is surely the same';

/** For `init --from`: the policies in the files, for the pools of an account. */
export async function policiesIn(path: string, options: ImportOptions): Promise<Policies> {
  const imported = await importEstate(path, options);
  return {
    matching(found) {
      const matches = matchPools(found, imported.pools);
      const pools = matches.map((match) => {
        if (!match) return { notes: [NOT_IN_FILES] };
        const { clusterApi, ...policy } = writtenKeysOf(match.draft);
        const isWhole = clusterApi !== undefined && !JSON.stringify(clusterApi).includes(UNRESOLVED);
        // The cloud has settled the address.
        const notes = [...match.draft.report].filter((line) => !line.includes(' in the address'));
        const from = `its policy is that of ${match.block ?? match.name}`;
        return { keys: { ...(isWhole && { clusterApi }), ...policy }, notes: [from, ...notes].map(printable) };
      });
      const inCloud = found.flatMap(({ name }, at) => (matches[at] ? [] : [name]));
      const inFiles = imported.pools.flatMap((pool) => (matches.includes(pool) ? [] : [pool.name]));
      const lines = [
        ...found.flatMap(({ name }, at) => {
          const match = matches[at];
          return [
            ...(pools[at]?.notes ?? []).map((note) => `${name}: ${note}`),
            ...(match ? adviceFor({ ...match, name }) : []),
          ];
        }),
        ...inFiles.map((name) => `${name}: ${NOT_IN_CLOUD}`),
        ...imported.remarks,
      ];
      return { pools, lines, summary: { unmatched: { inCloud, inFiles } } };
    },
  };
}
