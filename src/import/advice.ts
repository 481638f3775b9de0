import type { PoolSpec } from '../ports/cloud.ts';

/** By the kind of pool: the attributes of its Terraform resource that noderoll changes. */
export const IGNORED = {
  aws: ['desired_capacity', 'max_size', 'suspended_processes'],
  eks: ['release_version', 'launch_template[0].version'],
  azure: ['instances'],
  aks: ['orchestrator_version', 'upgrade_settings'],
  gcp: ['target_size'],
  gke: ['version', 'upgrade_settings'],
} as const;

/** Those that it also changes in a pool that follows an image. */
export const FOLLOWED = { azure: ['source_image_id'], gcp: ['version'] } as const;

/** What stops the cloud from replacing the nodes by itself. */
export const REMEDIES = {
  aws: 'remove instance_refresh',
  azure: 'make its upgrade mode Manual',
  gcp: 'make update_policy OPPORTUNISTIC',
} as const;

export function ignoreChanges(attributes: readonly string[]): string[] {
  return attributes.length > 0 ? [`add lifecycle { ignore_changes = [${attributes.join(', ')}] }`] : [];
}

/** What to change in a pool's Terraform resource, so that the two do not fight. */
export function terraformAdvice({ kind, mode, follow }: Pick<PoolSpec, 'kind' | 'mode' | 'follow'>): string[] {
  const remedy = new Map(Object.entries(REMEDIES)).get(kind);
  const followed = follow && new Map(Object.entries(FOLLOWED)).get(kind);
  const ignored = [...(new Map(Object.entries(IGNORED)).get(kind) ?? []), ...(followed ?? [])];
  return [...ignoreChanges(ignored), ...(remedy && mode === 'replace' ? [remedy] : [])];
}
