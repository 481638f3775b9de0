import type { PoolSpec } from '../ports/cloud.ts';
import { limitsOf } from '../rollout/model/amount.ts';
import type { Policy } from '../rollout/model/policy.ts';

/** By the kind of pool: the attributes of its Terraform resource that noderoll changes. */
export const IGNORED = {
  aws: ['desired_capacity', 'suspended_processes'],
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

/** Unless it is told not to, the azurerm provider itself reimages the VMs of a Uniform set in Manual mode, undrained. */
export const NO_REIMAGING =
  "set roll_instances_when_required and reimage_on_manual_upgrade to false, under features { virtual_machine_scale_set } of the azurerm provider, or it reimages a Uniform set's VMs undrained";

export function ignoreChanges(attributes: readonly string[]): string[] {
  return attributes.length > 0 ? [`add lifecycle { ignore_changes = [${attributes.join(', ')}] }`] : [];
}

export interface Sizes {
  readonly desired: number | undefined;
  readonly maximum: number | undefined;
}

/**
 * noderoll raises a group's maximum only if the surge does not fit: 10 nodes with a surge of 2 need a `max_size` of 12.
 * Ignoring `max_size` in Terraform has a price, so a group with enough room gets no advice.
 */
export function maximumAdvice({ desired, maximum }: Sizes, policy: Policy): string[] {
  if (desired === undefined || maximum === undefined) return [];
  const needed = desired + (policy.strategy === 'blue-green' ? desired : limitsOf(policy, desired).surge);
  if (needed <= maximum) return [];
  return [
    `raise max_size to ${needed}, so that the surge fits. Or ignore max_size too, and Terraform will no longer apply your own changes of it`,
  ];
}

/** What to change in a pool's Terraform resource, so that the two do not fight. */
export function terraformAdvice({ kind, mode, follow, policy }: PoolSpec, sizes: Sizes | undefined): string[] {
  const remedy = new Map(Object.entries(REMEDIES)).get(kind);
  const followed = follow && new Map(Object.entries(FOLLOWED)).get(kind);
  const ignored = [...(new Map(Object.entries(IGNORED)).get(kind) ?? []), ...(followed ?? [])];
  const maximum = sizes && kind === 'aws' && mode === 'replace' ? maximumAdvice(sizes, policy) : [];
  return [
    ...ignoreChanges(ignored),
    ...maximum,
    ...(remedy && mode === 'replace' ? [remedy] : []),
    ...(kind === 'azure' && mode === 'replace' ? [NO_REIMAGING] : []),
  ];
}
