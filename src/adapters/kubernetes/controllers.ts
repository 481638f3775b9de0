import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { WorkloadKey } from '../../rollout/model/cluster.ts';
import type { Api } from './api.ts';
import { count, metadataSchema, optionalText } from './objects.ts';
import { isAppsKind, partsOf } from './owners.ts';
import { selectorSchema } from './selectors.ts';

const share = z.union([z.number(), z.string()]).optional();
const controllerSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    replicas: z.number().default(1),
    paused: z.boolean().optional(),
    selector: selectorSchema,
    strategy: z
      .object({ type: optionalText, rollingUpdate: z.object({ maxSurge: share, maxUnavailable: share }).optional() })
      .optional(),
  }),
  status: z.object({
    readyReplicas: count,
    desiredNumberScheduled: count,
    numberReady: count,
    observedGeneration: count,
  }),
});
export type Controller = z.infer<typeof controllerSchema> & { kind: string; path: string };

/** Undefined if it is gone, or is not of the group `apps`. */
export async function readController(
  api: Api,
  key: WorkloadKey,
  signal?: AbortSignal,
): Promise<Controller | undefined> {
  const { kind, namespace, name } = partsOf(key);
  if (!isAppsKind(kind)) return undefined;
  const path = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
  const found = await api.get(path, controllerSchema, signal);
  return found && { ...found, kind, path };
}

/** `unreadable`: of a kind that we do not know, or may not read. Undefined only if it is known to be gone. */
export async function findController(api: Api, key: WorkloadKey): Promise<Controller | 'unreadable' | undefined> {
  if (!isAppsKind(partsOf(key).kind)) return 'unreadable';
  return readController(api, key).catch((error: unknown) => unless('denied')(error) ?? 'unreadable');
}
