import { systemClock } from '../../src/adapters/local/clock.ts';
import type { Cloud, CloudManifest } from '../../src/ports/cloud.ts';
import type { Connection, Surroundings } from '../../src/wiring/sites.ts';
import { deployed } from './deployed.ts';

export interface Runtime {
  readonly around: Surroundings;
  readonly open: () => Promise<Connection>;
  /** How long one invocation may go on taking up new work. */
  readonly budgetMs: number;
}

interface Deployment extends Pick<Surroundings, 'log' | 'directProbe'> {
  readonly manifest: CloudManifest;
  readonly cloud: Cloud;
  /** The URL of the store. */
  readonly state: string;
  readonly budgetSeconds: number;
}

/** What the handlers of one deployed function work with. */
export function runtimeOf({ manifest, cloud, state, budgetSeconds, ...own }: Deployment): Runtime {
  const clouds = [{ ...manifest, open: async () => cloud }];
  const around = { ...own, clouds, clock: systemClock, env: process.env, runner: manifest.name };
  return { around, open: deployed(() => cloud.store(state), around), budgetMs: budgetSeconds * 1000 };
}
