import * as z from 'zod';
import type { Attempt } from '../../ports/pool.ts';
import type { Api } from './api.ts';
import { errorsSchema, type Handle, start } from './operations.ts';
import { nameOf, partOf, pathOf } from './paths.ts';

// An instance group manager, as Compute Engine describes it.

export const linkSchema = z.string().transform(pathOf);
const limitSchema = z.object({ fixed: z.int().optional(), percent: z.int().optional() });
export type Limit = z.infer<typeof limitSchema>;

export const versionsSchema = z.array(
  z.object({ name: z.string().optional(), instanceTemplate: linkSchema, targetSize: limitSchema.optional() }),
);
export type Versions = z.infer<typeof versionsSchema>;

const managerSchema = z.object({
  selfLink: linkSchema,
  fingerprint: z.string(),
  baseInstanceName: z.string().default(''),
  targetSize: z.int().default(0),
  targetStoppedSize: z.int().default(0),
  targetSuspendedSize: z.int().default(0),
  instanceTemplate: linkSchema.default(''),
  versions: versionsSchema.default([]),
  targetPools: z.array(linkSchema).default([]),
  listManagedInstancesResults: z.string().optional(),
  distributionPolicy: z
    .object({ zones: z.array(z.object({ zone: z.string() })).default([]), targetShape: z.string().optional() })
    .optional(),
  updatePolicy: z
    .object({
      type: z.string().optional(),
      minimalAction: z.string().optional(),
      mostDisruptiveAllowedAction: z.string().optional(),
      replacementMethod: z.string().optional(),
      instanceRedistributionType: z.string().optional(),
      maxSurge: limitSchema.optional(),
      maxUnavailable: limitSchema.optional(),
    })
    .default({}),
  autoHealingPolicies: z
    .array(z.object({ healthCheck: linkSchema.optional(), initialDelaySec: z.int().default(0) }))
    .default([]),
  instanceLifecyclePolicy: z
    .object({ defaultActionOnFailure: z.string().optional(), onFailedHealthCheck: z.string().optional() })
    .default({}),
  status: z
    .object({
      autoscaler: linkSchema.optional(),
      stateful: z
        .object({
          hasStatefulConfig: z.boolean().optional(),
          perInstanceConfigs: z.object({ allEffective: z.boolean().optional() }).optional(),
        })
        .optional(),
      allInstancesConfig: z.object({ effective: z.boolean().optional() }).optional(),
      versionTarget: z.object({ isReached: z.boolean().optional() }).optional(),
    })
    .default({}),
});
export type Manager = z.infer<typeof managerSchema>;

const memberSchema = z.object({
  instance: linkSchema,
  /** Absent while there is no machine. */
  id: z.string().optional(),
  instanceStatus: z.string().optional(),
  currentAction: z.string().default('NONE'),
  version: z.object({ instanceTemplate: linkSchema.optional() }).optional(),
  instanceHealth: z.array(z.object({ detailedHealthState: z.string().optional() })).default([]),
  lastAttempt: z.object({ errors: errorsSchema.optional() }).optional(),
});
/** A managed instance: a place in the group, with or without a machine. */
export type Member = z.infer<typeof memberSchema>;

const memberPage = z
  .object({ managedInstances: z.array(memberSchema).default([]) })
  .transform(({ managedInstances }) => managedInstances);

export function readManager(api: Api, path: string, signal?: AbortSignal): Promise<Manager> {
  return api.read({ service: 'compute', path, doing: `read instance group ${path}`, signal }, managerSchema);
}

export function listManagers(api: Api, project: string): Promise<Manager[]> {
  const scope = z.object({ instanceGroupManagers: z.array(managerSchema).default([]) });
  const page = z.object({ items: z.record(z.string(), scope).default({}) });
  const path = `projects/${project}/aggregated/instanceGroupManagers`;
  return api.list(
    {
      service: 'compute',
      path,
      query: { returnPartialSuccess: 'true' },
      doing: `list the groups of project ${project}`,
    },
    page.transform(({ items }) => Object.values(items).flatMap((one) => one.instanceGroupManagers)),
  );
}

export function listMembers(api: Api, group: string, signal?: AbortSignal): Promise<Member[]> {
  const [path, doing] = [`${group}/listManagedInstances`, `list the instances of ${group}`];
  return api.list({ service: 'compute', method: 'POST', path, doing, signal }, memberPage);
}

/** A JSON merge patch. It fails as `conflict` if the group has changed since it was read. */
export function patchManager(api: Api, manager: Manager, patch: object, attempt: Attempt): Promise<Handle | undefined> {
  const { selfLink: path, fingerprint } = manager;
  const doing = `change instance group ${nameOf(path)}`;
  return start(api, { method: 'PATCH', path, body: { ...patch, fingerprint }, doing }, attempt);
}

export function versionsOf({ versions, instanceTemplate }: Manager): Versions {
  return versions.length > 0 ? versions : [{ instanceTemplate }];
}

/** The template of the version that takes whatever a canary leaves. */
export function mainTemplate(versions: Versions): string {
  const main = versions.find(({ targetSize }) => (targetSize?.fixed ?? targetSize?.percent) === undefined);
  return (main ?? versions[0])?.instanceTemplate ?? '';
}

export function zonesOf({ selfLink, distributionPolicy }: Manager): string[] {
  const zone = partOf(selfLink, 'zones');
  return zone ? [zone] : (distributionPolicy?.zones.map((one) => nameOf(one.zone)) ?? []);
}
