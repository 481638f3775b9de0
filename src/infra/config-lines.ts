import { rm, writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import type { Config } from '../config/config.ts';
import { loadConfig } from '../config/load.ts';
import { MIB, readText } from '../config/text-file.ts';
import { unless } from '../ports/failure.ts';
import type { Json } from '../rollout/model/json.ts';
import type { Deployment, Order } from './deployment.ts';

// The lines that make a config use its deployment. They are only ever added: what a person wrote stays.

/** The keys that the config still lacks, or has otherwise. */
function lacking(
  config: Config,
  { pools }: Order,
  cloud: string,
  { state, address }: Deployment,
): Record<string, Json> {
  const ours = config.pools.filter(({ name }) => pools.some((pool) => pool.name === name));
  const written = new Map(Object.entries(config.deployment[cloud] ?? {}));
  const parts = Object.entries(address).filter(([key, value]) => written.get(key) !== value);
  return {
    ...(ours.some((pool) => pool.state !== state) && { state }),
    ...(ours.some(({ runner }) => runner !== cloud) && { runner: cloud }),
    ...(parts.length > 0 && { deployment: { [cloud]: Object.fromEntries(parts) } }),
  };
}

export interface ConfigLines {
  /** Empty if the config has them all. */
  readonly lines: string;
  /** False where they would contradict the file, so that a person must add them. */
  readonly added: boolean;
}

export async function addToConfig(
  path: string,
  order: Order,
  cloud: string,
  deployment: Deployment,
): Promise<ConfigLines> {
  const keys = lacking(order.config, order, cloud, deployment);
  if (Object.keys(keys).length === 0) return { lines: '', added: false };
  const lines = stringify(keys, { lineWidth: 0 });
  const text = await readText(path, MIB, 'Name the config with -c FILE.');
  // Plain lines do not fit before JSON, or before a file that has a `deployment` key. A YAML document of their own
  // does.
  for (const candidate of [`${lines}\n${text}`, `${lines}---\n${text}`]) {
    const trial = `${path}.${process.pid}.partial`;
    await writeFile(trial, candidate);
    const config = await loadConfig(trial, order.env)
      .catch(unless('invalid'))
      .finally(() => rm(trial));
    if (!config || Object.keys(lacking(config, order, cloud, deployment)).length > 0) continue;
    await writeFile(path, candidate);
    return { lines, added: true };
  }
  return { lines, added: false };
}
