import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Api, Call } from './api.ts';
import type { Catalog } from './catalog.ts';
import { checkKind } from './health-checks.ts';
import { type Manager, mainTemplate, versionsOf } from './manager.ts';
import { partOf } from './paths.ts';
import { serviceAccountsOf } from './service-accounts.ts';

/** Google checks that whoever gives a group a template could make its machines. */
export const GROUP_WRITES = [
  'compute.disks.create',
  'compute.instanceGroupManagers.update',
  'compute.instanceTemplates.create',
  'compute.instanceTemplates.useReadOnly',
  'compute.instances.create',
];
export const GKE_WRITES = ['container.clusters.update'];
const ACT_AS = 'iam.serviceAccounts.actAs';

/** Which of these we do not hold on a resource. Undefined if its service may not or cannot be asked. */
async function lacked(
  api: Api,
  service: Call['service'],
  resource: string,
  permissions: string[],
): Promise<string[] | undefined> {
  try {
    const granted = await api.read(
      {
        service,
        method: 'POST',
        path: `v1/${resource}:testIamPermissions`,
        body: { permissions },
        doing: `test our permissions on ${resource}`,
      },
      z.object({ permissions: z.array(z.string()).default([]) }),
    );
    return permissions.filter((permission) => !granted.permissions.includes(permission));
  } catch (error) {
    if (error instanceof Failure && error.kind !== 'credentials') return undefined;
    throw error;
  }
}

export function lackedOn(api: Api, project: string, permissions: string[]): Promise<string[] | undefined> {
  return lacked(api, 'cloudresourcemanager', `projects/${project}`, permissions);
}

/** Any patch of a group also needs the use of all that the group and its template refer to. */
export async function lackedForGroup(
  catalog: Catalog,
  manager: Manager,
  more: readonly string[],
): Promise<string[] | undefined> {
  const { api } = catalog;
  const linked = [
    ...manager.autoHealingPolicies.flatMap(({ healthCheck }) => (healthCheck ? `${checkKind(healthCheck)}.use` : [])),
    ...(manager.targetPools.length > 0 ? ['compute.targetPools.use'] : []),
  ];
  const onProject = await lackedOn(api, partOf(manager.selfLink, 'projects'), [
    ...new Set([...more, ...GROUP_WRITES, ...linked]),
  ]);
  const { properties } = await catalog.readTemplate(mainTemplate(versionsOf(manager)));
  const onAccounts = await Promise.all(
    (await serviceAccountsOf(api, manager.selfLink, properties)).map(async (email) =>
      (await lacked(api, 'iam', `projects/-/serviceAccounts/${email}`, [ACT_AS]))?.map((name) => `${name} on ${email}`),
    ),
  );
  const answers = [onProject, ...onAccounts];
  const found = answers.flatMap((answer) => answer ?? []);
  return found.length === 0 && answers.includes(undefined) ? undefined : found;
}
