import { systemClock } from '../../src/adapters/local/clock.ts';
import type { Cloud, CloudManifest } from '../../src/ports/cloud.ts';
import type { Log } from '../../src/ports/notifier.ts';
import type { Connection, Surroundings } from '../../src/wiring/sites.ts';
import { deployed } from './deployed.ts';

export interface Runtime {
  readonly around: Surroundings;
  readonly open: () => Promise<Connection>;
  /** How long one invocation may go on taking up new work. */
  readonly budgetMs: number;
}

interface Deployment {
  readonly manifest: CloudManifest;
  readonly cloud: Cloud;
  /** The URL of the store. */
  readonly state: string;
  readonly budgetSeconds: number;
  readonly log: Log;
}

/** What the handlers of one deployed function work with. */
export function runtimeOf({ manifest, cloud, state, budgetSeconds, log }: Deployment): Runtime {
  const clouds = [{ ...manifest, open: async () => cloud }];
  const around = { clouds, log, clock: systemClock, env: process.env, runner: manifest.name };
  return { around, open: deployed(() => cloud.store(state), around), budgetMs: budgetSeconds * 1000 };
}
