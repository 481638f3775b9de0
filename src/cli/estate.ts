import { systemClock } from '../adapters/local/clock.ts';
import { clouds } from '../config/clouds.ts';
import type { Config } from '../config/config.ts';
import { loadConfig } from '../config/load.ts';
import type { Site } from '../ports/site.ts';
import { type Connection, connect } from '../wiring/sites.ts';
import type { Invocation } from './invocation.ts';
import { storyLine } from './story.ts';

export const NO_CONFIG: Config = { state: '', fleet: { maxPerCluster: 1 }, notify: [], deployment: {}, pools: [] };

/** The config, joined to its pools. */
export interface Estate extends Connection {
  readonly config: Config;
  /** The pool that the command names, or else all of them. */
  chosen(): Site[];
}

export function estateOf(config: Config, { env, terminal, operand, process }: Invocation): Estate {
  const connection =
    process.pools?.(terminal) ??
    connect(config, { clouds, env, clock: systemClock, log: (line) => terminal.say(...storyLine(line)) });
  return { ...connection, config, chosen: () => (operand ? [connection.site(operand)] : connection.sites()) };
}

export async function openEstate(invocation: Invocation): Promise<Estate> {
  const { process, configPath, env } = invocation;
  return estateOf(process.pools ? NO_CONFIG : await loadConfig(configPath, env), invocation);
}
