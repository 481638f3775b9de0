import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import type { Catalog } from './catalog.ts';
import { definitionOf, variantsOf } from './definition.ts';
import type { Version } from './templates.ts';

/** The launch template versions that a group launches from now. None with a launch configuration. */
export async function versionsOf(catalog: Catalog, group: AutoScalingGroup): Promise<Version[]> {
  const definition = definitionOf(group);
  const variants = definition.kind === 'configuration' ? [] : variantsOf(definition);
  return (await Promise.all(variants.map(({ template }) => catalog.templates.get(template)))).filter(
    (one) => one !== undefined,
  );
}

/** The ARNs of the roles in these versions' instance profiles. Whoever points a group at one must be allowed to pass them. */
export async function nodeRolesOf({ account }: Catalog, versions: readonly Version[]): Promise<string[]> {
  const names = versions.flatMap(
    ({ data: { IamInstanceProfile: profile } }) => profile?.Name || profile?.Arn?.split('/').at(-1) || [],
  );
  const rolesIn = async (InstanceProfileName: string): Promise<string[]> => {
    const { InstanceProfile } = await account.iam.call(
      'GetInstanceProfile',
      `instance profile ${InstanceProfileName}`,
      (iam, sdk) => iam.send(new sdk.GetInstanceProfileCommand({ InstanceProfileName })),
    );
    return InstanceProfile?.Roles?.flatMap(({ Arn }) => Arn ?? []) ?? [];
  };
  return [...new Set((await Promise.all([...new Set(names)].map(rolesIn))).flat())];
}
