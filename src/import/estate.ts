import { MAX_POOLS } from '../config/config.ts';
import { type Description, describeConfig } from '../config/describe.ts';
import type { Env } from '../ports/env.ts';
import { Failure } from '../ports/failure.ts';
import { adviceFor } from './block-advice.ts';
import { Budget, OverBudget } from './budget.ts';
import type { Found } from './draft.ts';
import { type ImportedPool, poolsOf } from './imported-pool.ts';
import { IF_NO_POOL } from './other-formats.ts';
import { findPools } from './search.ts';
import { printable, yamlOf } from './write.ts';

export interface Imported {
  readonly pools: readonly ImportedPool[];
  /** A `noderoll.yaml`. */
  readonly yaml: string;
  /** What `validate --json` would print for it. */
  readonly description: Description;
  /** What could not be resolved or has no equivalent, a line each. */
  readonly report: readonly string[];
  /** Those lines of the report that are about no pool of the config. */
  readonly remarks: readonly string[];
  /** What would settle what is unresolved, and what to change in Terraform, a line each. */
  readonly advice: readonly string[];
}

export interface ImportOptions {
  /** For Terraform's own variables, such as `TF_VAR_stage`. */
  readonly env?: Env;
  /** Files of Terraform variables or ARM parameters. Of two, the later wins. */
  readonly varFiles?: readonly string[];
}

const GIVE = 'To give values to the variables or parameters that have none, add: --var-file FILE';
const SETTLE =
  'What Terraform has applied would settle this: terraform show -json > state.json && noderoll import state.json';
const MATCH =
  'To take the names from the cloud and the policies from these files, run: noderoll init CLOUD --from PATH';

async function foundIn(path: string, { env = {}, varFiles = [] }: ImportOptions): Promise<Found[]> {
  try {
    return await findPools(path, { env, varFiles, budget: new Budget(path) });
  } catch (error) {
    if (error instanceof RangeError) throw new OverBudget(path, 'its values are nested too deep, or too long');
    throw error;
  }
}

function linesOf(entries: readonly (Found & { name?: string })[]): string[] {
  const lines = entries.flatMap(({ name, draft }) => [...draft.report].map((line) => `${name ?? draft.name}: ${line}`));
  return [...new Set(lines.map(printable))];
}

/** The config that says the same as a Terraform, ARM, Cluster API or cloud CLI file, or a folder of them. */
export async function importEstate(path: string, options: ImportOptions = {}): Promise<Imported> {
  const found = await foundIn(path, options);
  const placed = found.filter(({ draft }) => draft.address).length;
  if (placed > MAX_POOLS) {
    throw new Failure('invalid', `${path}: holds ${placed} pools; the limit of a config is ${MAX_POOLS}.`, {
      wayOut: 'Import it in parts.',
    });
  }
  const pools = poolsOf(found);
  const remarks = linesOf(found.filter(({ draft }) => !draft.address));
  if (pools.length === 0) {
    throw new Failure('invalid', [`${path}: holds no pool that noderoll can import.`, ...remarks].join('\n  '), {
      wayOut: IF_NO_POOL,
    });
  }
  const open = pools.filter(({ draft }) => [...draft.report].some((line) => line.startsWith('unresolved: ')));
  const advice = [
    ...new Set(pools.flatMap(adviceFor)),
    ...(open.some(({ draft }) => [...draft.report].some((line) => /\((var\.\w+|parameters\('\w+'\))\)/.test(line)))
      ? [GIVE]
      : []),
    ...(open.some(({ block, isApplied }) => block && !isApplied) ? [SETTLE] : []),
    ...(open.length > 0 ? [MATCH] : []),
  ];
  const report = [...linesOf(pools), ...remarks];
  return { pools, yaml: yamlOf(pools), description: describeConfig({ pools }), report, remarks, advice };
}
