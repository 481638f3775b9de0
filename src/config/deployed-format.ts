import * as z from 'zod';
import { jsonIn } from '../adapters/parsing.ts';
import { Failure } from '../ports/failure.ts';
import type { Store } from '../ports/store.ts';
import { FORMAT } from '../rollout/model/format.ts';

// The functions and a person's CLI are upgraded at different times, and share one store.

const KEY = 'deployed.json';
const announcement = z.object({ reads: z.int() });

function formatIn(body: string | undefined): number | undefined {
  return announcement.safeParse(jsonIn(body)).data?.reads;
}

/** A deployed function notes the newest format that it reads. */
export async function announceFormat(store: Store): Promise<void> {
  const stored = await store.read(KEY);
  if (formatIn(stored?.body) !== FORMAT) await store.write(KEY, JSON.stringify({ reads: FORMAT }), stored?.version);
}

/** The store for a CLI: it writes nothing that the deployed functions would refuse. */
export function withinDeployedFormat(store: Store): Store {
  let checked = false;
  return {
    ...store,
    async write(key, body, expected) {
      const reads = checked ? FORMAT : (formatIn((await store.read(KEY))?.body) ?? FORMAT);
      if (reads < FORMAT) {
        throw new Failure(
          'invalid',
          `The functions on ${store.url} read format ${reads}, and this noderoll writes ${FORMAT}.`,
          {
            wayOut: 'Deploy this version first and wait for a sweep, or use the version that is deployed.',
          },
        );
      }
      checked = true;
      return store.write(key, body, expected);
    },
  };
}
