import type * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Store } from '../../ports/store.ts';
import { refuseNewer } from './newer-format.ts';

export const MOST_TRIES = 100;

export function parseDocument<T>(store: Store, key: string, body: string, schema: z.ZodType<T>): T {
  const where = `${store.url.replace(/\/$/, '')}/${key}`;
  const corrupt = (cause: string): Failure =>
    new Failure('corrupt', `The stored state ${where} is corrupt: ${cause}.`, {
      wayOut: 'Restore it from a backup or an earlier version. Deleting it makes noderoll forget what it held.',
    });
  let data: unknown;
  try {
    data = JSON.parse(body);
  } catch {
    // The parser's message quotes the text, which may hold user data.
    throw corrupt('it is not JSON');
  }
  refuseNewer(data, `The stored state ${where}`);
  const parsed = schema.safeParse(data);
  if (parsed.success) return parsed.data;
  throw corrupt(`${parsed.error.issues[0]?.path.join('.') || 'its top level'} is not what noderoll wrote`);
}

export async function readDocument<T>(store: Store, key: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const stored = await store.read(key);
  return stored && parseDocument(store, key, stored.body, schema);
}

/** Changes an object by compare-and-swap. `change` may run many times, and gives undefined to leave it as it is. */
export async function updateDocument<T>(
  store: Store,
  key: string,
  schema: z.ZodType<T>,
  change: (current: T | undefined) => T | undefined,
): Promise<void> {
  for (let tries = 0; tries < MOST_TRIES; tries += 1) {
    const stored = await store.read(key);
    const next = change(stored && parseDocument(store, key, stored.body, schema));
    if (next === undefined || (await store.write(key, JSON.stringify(next), stored?.version)) !== undefined) return;
  }
  throw keepsChanging(store, key);
}

export function keepsChanging(store: Store, key: string): Failure {
  return new Failure('conflict', `${key} in ${store.url} keeps changing under us.`, { wayOut: 'Try again.' });
}

/** Writes an object over whatever is there. It is lost if another writer comes between. */
export async function overwrite(store: Store, key: string, body: string): Promise<void> {
  await store.write(key, body, (await store.read(key))?.version);
}
