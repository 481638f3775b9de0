import type { Config, PoolConfig } from '../config/config.ts';
import type { Env } from '../ports/env.ts';
import { Failure } from '../ports/failure.ts';
import type { Json } from '../rollout/model/json.ts';

export type Parameters = Readonly<Record<string, Json>>;

/** What a deployment is made for. */
export interface Order {
  readonly config: Config;
  /** Those that its functions will drive. There is at least one. */
  readonly pools: readonly PoolConfig[];
  readonly env: Env;
  /** The parameters of the last run in this folder. */
  readonly previous: Parameters;
  /** A person's own, which go before what is found. */
  readonly overrides: Parameters;
}

/** All that a cloud's folder holds, and what the config must say to use it. */
export interface Deployment {
  readonly state: string;
  /** The cloud's part of the config's `deployment`. */
  readonly address: Readonly<Record<string, string>>;
  readonly parameters: Parameters;
  /** By path within the folder. */
  readonly files: Readonly<Record<string, string | Buffer>>;
  /** What a person should know before they deploy, a sentence or two each. */
  readonly notes: readonly string[];
}

export function cannotDeploy(pool: PoolConfig, cause: string, wayOut: string): Failure {
  return new Failure('refused', `${pool.name}: ${cause}`, { wayOut });
}

export const OWN_DEPLOYMENT = 'Move it to a config and a deployment of its own';

export const isProbedDirectly = ({ policy }: PoolConfig): boolean => policy.health.via === 'direct';

/** Sorted and without repeats, so that the same pools always give the same files. */
export function distinct<T extends string | number>(values: Iterable<T>): T[] {
  return [...new Set(values)].sort((a, b) => (a < b ? -1 : 1));
}

/** The environment variables that the config names, which the functions need too. */
export function variablesOf({ config, pools }: Order): string[] {
  return distinct([
    ...config.notify.map((receiver) => (receiver.kind === 'slack' ? receiver.urlEnv : receiver.secretEnv)),
    ...pools.flatMap(({ policy }) =>
      [...policy.checks, ...Object.values(policy.hooks ?? {}).flat()].flatMap(
        (one) => ('tokenEnv' in one && one.tokenEnv) || [],
      ),
    ),
  ]);
}

/** The functions join one network. That of the first pool which needs it, or undefined if none does. */
export function oneNetwork<T extends { pool: PoolConfig; network: string }>(needing: readonly T[]): T | undefined {
  const [first] = needing;
  const other = needing.find(({ network }) => network.toLowerCase() !== first?.network.toLowerCase());
  if (!first || !other) return first;
  throw cannotDeploy(
    other.pool,
    `it is in ${other.network}, and ${first.pool.name} is in ${first.network}. The functions can join only one network.`,
    `${OWN_DEPLOYMENT}, or set health: {via: apiserver} if its cluster's API server is public.`,
  );
}

/** The parameters that were found, under a person's own. `declared` are those that the shipped files take. */
export function withOverrides(
  found: Parameters,
  { overrides }: Order,
  declared: Iterable<RegExpMatchArray>,
): Parameters {
  const names = distinct([...declared].map(([, name = '']) => name));
  const unknown = Object.keys(overrides).find((name) => !names.includes(name));
  if (unknown === undefined) return { ...found, ...overrides };
  throw new Failure('invalid', `overrides.json: the deployment has no parameter ${JSON.stringify(unknown)}.`, {
    wayOut: `Its parameters are: ${names.join(', ')}.`,
  });
}

export const asFile = (value: Json): string => `${JSON.stringify(value, undefined, 2)}\n`;
