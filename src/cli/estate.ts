import { hostname, userInfo } from 'node:os';
import pMap from 'p-map';
import { systemClock } from '../adapters/local/clock.ts';
import { clouds } from '../config/clouds.ts';
import type { Config } from '../config/config.ts';
import { loadConfig } from '../config/load.ts';
import { checkPin } from '../engine/pin-check.ts';
import { Failure } from '../ports/failure.ts';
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

/** Who typed the command, for the history. It is a label, not proof: the store's own access log is that. */
export function whoIs({ env }: Invocation): string {
  const named = env.NODEROLL_USER ?? env.GITHUB_ACTOR;
  // It becomes part of log lines, so it must not be able to end one.
  if (named) return named.replace(/[\p{C}\u2028\u2029]+/gu, ' ').slice(0, 200);
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container may run under a user ID that has no name.
    return hostname();
  }
}

/** Brings the pins of these pools up to date. A command that only looks still answers where that fails. */
export async function checkPins(sites: readonly Site[], invocation: Invocation): Promise<void> {
  const check = (site: Site): Promise<void> =>
    checkPin(site, whoIs(invocation)).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      if (error.kind !== 'corrupt')
        invocation.terminal.error(`${site.name}: its pin could not be checked: ${error.message}`);
    });
  await pMap(sites, check, { concurrency: 16 });
}
