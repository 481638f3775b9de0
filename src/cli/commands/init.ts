import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import pMap from 'p-map';
import { nodePoolsOf, openApi } from '../../adapters/kubernetes/index.ts';
import { systemClock } from '../../adapters/local/clock.ts';
import { clouds } from '../../config/clouds.ts';
import { LOCAL_RUNNER, MAX_POOLS, type PoolConfig } from '../../config/config.ts';
import { poolNameFor } from '../../config/pool-name.ts';
import { starterConfig } from '../../config/starter.ts';
import type { Policies } from '../../import/policies.ts';
import type { FoundPool } from '../../ports/cloud.ts';
import { explain, Failure } from '../../ports/failure.ts';
import { counted, defaultPolicy, PLAIN_QUESTION } from '../../rollout/index.ts';
import { estateOf, NO_CONFIG } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation, Options } from '../invocation.ts';
import { table } from '../terminal.ts';

type Found = FoundPool & { readonly cloud: string };

function matches({ name, tags }: FoundPool, options: Options): boolean {
  const parts = (options.name ?? '*').split('*').map((part) => part.replace(/\W/g, '\\$&'));
  const hasTag = (tag: string): boolean => {
    const [key = '', ...value] = tag.split('=');
    return Object.hasOwn(tags, key) && (value.length === 0 || tags[key] === value.join('='));
  };
  return new RegExp(`^${parts.join('.*')}$`).test(name) && (options.tag ?? []).every(hasTag);
}

/** Karpenter's NodePools in the current kubeconfig context. Many who run `init` have no context, so that is no error. */
async function nodePools(kind: string, env: Invocation['env']): Promise<FoundPool[]> {
  try {
    const api = await openApi({ kind: 'file' }, { clock: systemClock, env });
    return (await nodePoolsOf(api)).map((pool) => ({
      ...pool,
      kind,
      address: { nodePool: pool.name },
      kubernetes: { context: api.name },
    }));
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}

/** With no cloud named, it looks in the first of `clouds`. */
async function discover({ operand, options, env }: Invocation): Promise<Found[]> {
  const names = clouds.map(({ name }) => name);
  const manifest = clouds.find(({ name }) => name === (operand || name));
  if (!manifest) {
    throw new Failure('invalid', `There is no cloud ${operand}.`, { wayOut: `Name one of: ${names.join(', ')}.` });
  }
  const cloud = manifest.name;
  try {
    const inCluster = Object.entries(manifest.pools).find(([, kind]) => kind.inCluster)?.[0];
    const pools = [
      ...(await (await manifest.open(env)).discover(options.scope)),
      ...(inCluster ? await nodePools(inCluster, env) : []),
    ];
    return pools.filter((pool) => matches(pool, options)).map((pool) => ({ ...pool, cloud }));
  } catch (error) {
    if (operand || !(error instanceof Failure)) throw error;
    const wayOut = `${error.wayOut ?? ''} For another cloud than ${cloud}, run: noderoll init ${names.slice(1).join('|')}`;
    throw new Failure(error.kind, error.message, { wayOut: wayOut.trim() });
  }
}

/** Gives the current kubeconfig context to each pool whose machines are Nodes there. */
async function withClusters(found: readonly Found[], invocation: Invocation): Promise<Found[]> {
  const state = 'file:///unused';
  const schedule = { windows: [], freezes: [], after: [] };
  const pools = found.map(({ name, cloud, kind, address }): PoolConfig => {
    const managed = clouds.some(({ pools }) => pools[kind]?.managed);
    const rest = { policy: defaultPolicy, written: [], schedule, state, fleetState: state, runner: LOCAL_RUNNER };
    return { name, cloud, kind, address, mode: managed ? 'supervise' : 'replace', kubernetes: {}, ...rest };
  });
  const estate = estateOf({ ...NO_CONFIG, state, pools }, invocation);
  const problems = new Set<string>();
  const look = async (pool: Found): Promise<Found> => {
    if (pool.kubernetes !== undefined) return pool;
    try {
      const site = estate.site(pool.name);
      const cluster = await site.cluster?.();
      const { nodes } = await (await site.pool()).observe(PLAIN_QUESTION);
      const view = await cluster?.nodes(nodes);
      return view && view.nodes.size > 0 ? { ...pool, kubernetes: { context: view.name } } : pool;
    } catch (error) {
      problems.add(explain(error));
      return pool;
    }
  };
  const result = await pMap(found, look, { concurrency: 4 });
  for (const problem of [...problems].slice(0, 1))
    invocation.terminal.say(`Could not look for the pools in Kubernetes: ${problem}`);
  return result;
}

/** The files of `--from` are read before the cloud is asked, so that a mistake in them shows at once. */
async function importedFrom({ options, cwd, env }: Invocation): Promise<Policies | undefined> {
  if (options.from === undefined && options.varFile)
    throw new Failure('invalid', '--var-file goes with --from.', {
      wayOut: 'Name the files that take it: --from PATH',
    });
  if (options.from === undefined) return undefined;
  const { policiesIn } = await import('../../import/policies.ts');
  return policiesIn(resolve(cwd, options.from), { env, varFiles: options.varFile?.map((file) => resolve(cwd, file)) });
}

export async function init(invocation: Invocation): Promise<number> {
  const { configPath, terminal } = invocation;
  if (existsSync(configPath)) {
    throw new Failure('invalid', `${configPath} exists already.`, {
      wayOut: 'Move it away, or name another file with -c.',
    });
  }
  const files = await importedFrom(invocation);
  const names: string[] = [];
  const found = (await discover(invocation)).map((pool) => {
    const name = poolNameFor(pool.name, names);
    names.push(name);
    return { ...pool, name };
  });
  if (found.length === 0 || found.length > MAX_POOLS) {
    throw new Failure('invalid', `${counted(found.length, 'pool')} match, and a config takes 1 to ${MAX_POOLS}.`, {
      wayOut: 'Check --scope, --name and --tag, and whom you are signed in as.',
    });
  }
  const policies = files?.matching(found);
  const pools = (await withClusters(found, invocation)).map((pool, at) => ({ ...pool, ...policies?.pools[at] }));
  await writeFile(configPath, starterConfig(pools), { flag: 'wx' });
  const rows = pools.map(({ name, kind, size, kubernetes }) => [
    name,
    kind,
    String(size),
    kubernetes ? 'yes' : 'no: no cluster found',
  ]);
  for (const line of policies?.lines ?? []) terminal.error(line);
  terminal.result({ path: configPath, pools: names, ...policies?.summary }, [
    ...table([['POOL', 'KIND', 'NODES', 'DRAINED'], ...rows]),
    ...(pools.every(({ kubernetes }) => kubernetes)
      ? []
      : ['Where no cluster was found, nothing is drained. If such a pool runs pods, set its kubernetes.']),
    `Wrote ${configPath}. Next, run: noderoll doctor, or for rollouts that start by themselves: noderoll infra ${found[0]?.cloud}`,
  ]);
  return EXIT.done;
}
