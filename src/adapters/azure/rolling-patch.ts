import type { PoolSpec } from '../../ports/cloud.ts';
import type { Difference } from '../../ports/pool.ts';
import { extensionsWatching, extensionTarget, hasBalancerProbe, policyTarget } from './health-source.ts';
import { fieldsOf, type Model, withExtensions } from './model.ts';
import { patchFor, profileFor } from './model-patch.ts';
import { repairPolicyOf, rollingPolicyOf } from './rolling-settings.ts';
import { type Fields, overprovisions, type SetResource } from './set-resource.ts';

/** `PT2M30S` is `PT150S`. */
function isSameSetting(is: unknown, shouldBe: unknown): boolean {
  const normal = (value: unknown): unknown => {
    const [duration, ...parts] = /^PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?$/.exec(String(value)) ?? [];
    return duration ? parts.reduce((sum, part) => sum * 60 + Number(part ?? 0), 0) : (value ?? false);
  };
  return normal(is) === normal(shouldBe);
}

/** The PATCH that gives a supervised set a model and the policy's settings. With `rolls`, it also sets Rolling mode. */
export function rollingPatch(
  set: SetResource,
  model: Model,
  pool: Pick<PoolSpec, 'policy' | 'written'>,
  rolls: boolean,
) {
  const { policy } = pool;
  const { upgradePolicy, automaticRepairsPolicy } = set.properties;
  const differences: Difference[] = [];
  const compare = (prefix: string, present: Record<string, unknown> | undefined, wanted: Fields): void => {
    for (const [key, shouldBe] of Object.entries(wanted)) {
      const is = present?.[key];
      if (isSameSetting(is, shouldBe)) continue;
      differences.push({ setting: prefix + key, is: String(is ?? 'not set'), shouldBe: String(shouldBe) });
    }
  };
  const mode = rolls ? 'Rolling' : upgradePolicy.mode;
  const rolling = rollingPolicyOf(pool);
  const repair = repairPolicyOf(pool);
  // Azure takes a surge only without overprovisioning.
  const overprovisioning: Fields = rolling.maxSurge && overprovisions(set) ? { overprovision: false } : {};
  compare('upgradePolicy.', upgradePolicy, { mode });
  compare('rollingUpgradePolicy.', upgradePolicy.rollingUpgradePolicy, rolling);
  compare('automaticRepairsPolicy.', automaticRepairsPolicy, repair);
  compare('', { overprovision: overprovisions(set) }, overprovisioning);

  let profile = profileFor(set, model);
  const [is = 'none', shouldBe] = [extensionTarget(profile), policyTarget(policy.health)];
  if (!hasBalancerProbe(profile) && is !== shouldBe) {
    differences.push({ setting: 'Application Health extension (Azure rolls it out to every VM)', is, shouldBe });
    profile = withExtensions(profile, extensionsWatching(profile, policy.health));
  }
  const modelPatch = patchFor(set, model, profile);
  const properties = {
    ...fieldsOf(modelPatch.properties),
    ...overprovisioning,
    upgradePolicy: { mode, rollingUpgradePolicy: { ...upgradePolicy.rollingUpgradePolicy, ...rolling } },
    ...(Object.keys(repair).length > 0 && { automaticRepairsPolicy: repair }),
  };
  const changes = differences.length > 0 || Object.keys(modelPatch).length > 0;
  return { patch: { ...modelPatch, properties }, differences, changes };
}
