import * as z from 'zod';
import { jsonIn } from '../adapters/parsing.ts';
import { refuseNewer } from '../engine/store/newer-format.ts';
import { Failure } from '../ports/failure.ts';
import type { Store } from '../ports/store.ts';
import { FORMAT } from '../rollout/model/format.ts';
import { type Config, configSchema } from './config.ts';

const KEY = 'config.json';
const APPLY = 'Run: noderoll apply';

/** Puts the config where the functions read it. Gives false if it was there already. */
export async function publish(config: Config, store: Store): Promise<boolean> {
  const body = `${JSON.stringify({ format: FORMAT, config })}\n`;
  const present = await store.read(KEY);
  if (present?.body === body) return false;
  if (present) refuseNewer(jsonIn(present.body), `${KEY} in ${store.url}`);
  if (await store.write(KEY, body, present?.version)) return true;
  throw new Failure('conflict', `Someone else published a config to ${store.url} just now.`, {
    wayOut: 'If yours should stand, run noderoll apply again.',
  });
}

/** Fails as `missing` if nothing was published. */
export async function readPublished(store: Store): Promise<Config> {
  const stored = await store.read(KEY);
  if (!stored) throw new Failure('missing', `No config has been published to ${store.url}.`, { wayOut: APPLY });
  const value = jsonIn(stored.body);
  refuseNewer(value, `${KEY} in ${store.url}`);
  const published = z.object({ format: z.int(), config: configSchema }).safeParse(value);
  if (published.success) return published.data.config;
  throw new Failure('corrupt', `${KEY} in ${store.url} is not a published config.`, { wayOut: APPLY });
}
