import * as z from 'zod';
import { jsonSchema } from '../../rollout/model/json.ts';
import type { Arm } from './arm.ts';
import { parseId } from './ids.ts';

const COMPUTE_VERSION = 'api-version=2026-03-01';
export const SETS = 'Microsoft.Compute/virtualMachineScaleSets';

export const fieldsSchema = z.record(z.string(), jsonSchema);
export type Fields = z.infer<typeof fieldsSchema>;

const toggle = z.object({ enabled: z.boolean().optional() });

/** A scale set as Resource Manager sends it. */
const setSchema = z.object({
  id: z.string(),
  name: z.string(),
  location: z.string(),
  etag: z.string().optional(),
  tags: z.record(z.string(), z.string()).nullish(),
  zones: z.array(z.string()).nullish(),
  sku: z.object({ name: z.string().optional(), capacity: z.int().default(0) }).prefault({}),
  plan: fieldsSchema.optional(),
  properties: z.object({
    provisioningState: z.string().optional(),
    orchestrationMode: z.string().default('Uniform'),
    overprovision: z.boolean().optional(),
    singlePlacementGroup: z.boolean().optional(),
    upgradePolicy: z
      .object({
        mode: z.string().default('Manual'),
        rollingUpgradePolicy: fieldsSchema.optional(),
        automaticOSUpgradePolicy: z.object({ enableAutomaticOSUpgrade: z.boolean().optional() }).optional(),
      })
      .prefault({}),
    automaticRepairsPolicy: toggle.extend({ gracePeriod: z.string().optional() }).optional(),
    resiliencyPolicy: z.object({ automaticZoneRebalancingPolicy: toggle.optional() }).optional(),
    virtualMachineProfile: fieldsSchema.optional(),
  }),
});
export type SetResource = z.infer<typeof setSchema>;

export const subjectOf = (id: string): string => `scale set ${parseId(id).name}`;
export const isFlexible = (set: SetResource): boolean => set.properties.orchestrationMode === 'Flexible';

/** Azure's tag names match in any letter case. */
export function tagOf({ tags }: { tags?: Record<string, string> | null | undefined }, name: string) {
  return Object.entries(tags ?? {}).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** When its VM profile last changed. */
export function stampOf(set: SetResource): number | undefined {
  return Date.parse(String(set.properties.virtualMachineProfile?.timeCreated)) || undefined;
}

export function readSet(arm: Arm, id: string): Promise<SetResource> {
  const call = { subject: subjectOf(id), action: `${SETS}/read` };
  return arm.get(call, `${id}?${COMPUTE_VERSION}&$expand=userData`, setSchema);
}

/** `scope` is the ID of a subscription or a resource group. */
export function listSets(arm: Arm, scope: string): Promise<SetResource[]> {
  return arm.list(
    { subject: scope, action: `${SETS}/read` },
    `${scope}/providers/${SETS}?${COMPUTE_VERSION}`,
    setSchema,
  );
}

/** Changes the set unless someone else has since it was read. Gives the link to the operation. */
export async function patchSet(arm: Arm, set: SetResource, body: Fields, signal: AbortSignal) {
  const { headers } = await arm.send(
    { subject: subjectOf(set.id), action: `${SETS}/write`, signal },
    `${set.id}?${COMPUTE_VERSION}`,
    { method: 'patch', body, headers: set.etag ? { 'if-match': set.etag } : {} },
  );
  return headers['azure-asyncoperation'];
}

/** It is on unless it is switched off, and Flexible sets have none. */
export function overprovisions(set: SetResource): boolean {
  return !isFlexible(set) && set.properties.overprovision !== false;
}
