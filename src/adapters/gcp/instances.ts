import * as z from 'zod';
import type { Attempt } from '../../ports/pool.ts';
import type { NodeAddress } from '../../rollout/model/evidence.ts';
import { type Api, itemsOf } from './api.ts';
import { briefly, start } from './operations.ts';
import { nameOf, parentOf } from './paths.ts';

// Calls to a single machine, which its group has no part in.

const LAST_BYTES = 32_768;

function instancePath(providerId: string): string {
  const [project, zone, name] = providerId.replace('gce://', '').split('/');
  return `projects/${project}/zones/${zone}/instances/${name}`;
}

export async function consoleOf(api: Api, providerId: string): Promise<string> {
  const path = instancePath(providerId);
  const call = {
    service: 'compute',
    path: `${path}/serialPort`,
    query: { start: String(-LAST_BYTES) },
    doing: `read the console of ${nameOf(path)}`,
  } as const;
  return (await api.read(call, z.object({ contents: z.string().default('') }))).contents;
}

/**
 * False if it is gone. Another machine may have taken its name, so the numeric ID is compared too: the node
 * `web-x1.654321` is the machine whose ID ends in 654321.
 */
export async function deleteInstance(api: Api, { id, providerId }: NodeAddress, attempt: Attempt): Promise<boolean> {
  const path = instancePath(providerId);
  const query = { filter: `name eq "${nameOf(path)}"`, fields: 'nextPageToken,items(id)' };
  const doing = `delete the kept machine ${nameOf(path)}`;
  const [found] = await api.list(
    { service: 'compute', path: `${parentOf(path)}/instances`, query, doing },
    itemsOf(z.object({ id: z.string() })),
  );
  if (!found || !id.endsWith(`.${found.id.slice(-6)}`)) return false;
  await briefly(api, await start(api, { method: 'DELETE', path, doing }, attempt), attempt);
  return true;
}
