import type { Json } from '../../rollout/model/json.ts';
import {
  AMBIENT,
  contentOf,
  extensionsOf,
  fieldsOf,
  isFields,
  isHealthExtension,
  type Model,
  modelOf,
  REVISION_TAG,
  withExtensions,
  writtenProfile,
} from './model.ts';
import type { Fields, SetResource } from './set-resource.ts';

// How a scale set is given another model by a PATCH, and when no PATCH can do that.

/** What the API's `VirtualMachineScaleSetUpdateVMProfile` takes. */
const PATCHABLE =
  /^(osProfile\.(windowsConfiguration|linuxConfiguration|secrets)|storageProfile\.(imageReference|dataDisks|diskControllerType|osDisk\.(?!name|createOption|osType))|(network|security|diagnostics|extension|billing|scheduledEvents|hardware|interconnectBlock)Profile|securityPostureReference|licenseType|userData)/;

/** `wanted`, with the ambient parts that `present` has. Lists are paired by name. */
function grafted(wanted: Fields, present: Fields): Fields {
  const graft = (value: Json, other: Json | undefined): Json => {
    if (isFields(value)) return grafted(value, fieldsOf(other));
    if (!Array.isArray(value) || !Array.isArray(other)) return value;
    const namesake = (item: Json) => other.find((one) => fieldsOf(one).name === fieldsOf(item).name);
    return value.map((item) => graft(item, namesake(item)));
  };
  return Object.fromEntries([
    ...Object.entries(wanted).map(([key, value]) => [key, graft(value, present[key])]),
    ...Object.entries(present).filter(([key]) => AMBIENT.includes(key)),
  ]);
}

/** A PATCH leaves alone what it omits, and replaces a list whole. */
function difference(present: Fields, wanted: Fields): Fields {
  const patch: Fields = {};
  for (const key of new Set([...Object.keys(present), ...Object.keys(wanted)])) {
    const [is, shouldBe] = [present[key], wanted[key]];
    if (contentOf(is) === contentOf(shouldBe)) continue;
    if (key === 'imageReference' || key === 'settings') patch[key] = shouldBe ?? null;
    else if (isFields(is)) patch[key] = difference(is, fieldsOf(shouldBe));
    else patch[key] = shouldBe ?? (Array.isArray(is) ? [] : null);
  }
  return patch;
}

/** The profile that the set has once it is given this model. */
export function profileFor(set: SetResource, model: Model): Fields {
  const present = writtenProfile(set);
  const extensions = [...extensionsOf(model.profile), ...extensionsOf(present).filter(isHealthExtension)];
  const place = ({ name }: Fields): number => extensionsOf(present).findIndex((one) => one.name === name);
  return withExtensions(
    grafted(model.profile, present),
    extensions.sort((a, b) => place(a) - place(b)),
  );
}

function overlaid(base: Fields, patch: Fields): Fields {
  const merged = Object.entries(patch).map(([key, value]) => [
    key,
    isFields(value) ? overlaid(fieldsOf(base[key]), value) : value,
  ]);
  return { ...base, ...Object.fromEntries(merged) };
}

/**
 * A PATCH of the image alone has been seen to reset the disks' settings, so they go with it, as Terraform sends them.
 */
function withDisks(patch: Fields, wanted: Fields): Fields {
  if (!fieldsOf(patch.storageProfile).imageReference) return patch;
  const { osDisk, dataDisks } = fieldsOf(wanted.storageProfile);
  const { name: _name, createOption: _option, osType: _type, ...patchable } = fieldsOf(osDisk);
  return overlaid({ storageProfile: { osDisk: patchable, ...(dataDisks && { dataDisks }) } }, patch);
}

/** The PATCH that gives the set a model. It is empty if the set has it. */
export function patchFor(set: SetResource, model: Model, wanted = profileFor(set, model)): Fields {
  const virtualMachineProfile = withDisks(difference(writtenProfile(set), wanted), wanted);
  return {
    ...(model.size !== set.sku.name && { sku: { name: model.size } }),
    ...(contentOf(model.plan) !== contentOf(set.plan) && { plan: model.plan ?? null }),
    ...(Object.keys(virtualMachineProfile).length > 0 && { properties: { virtualMachineProfile } }),
  };
}

function pathsOf(patch: Fields): string[] {
  return Object.entries(patch).flatMap(([key, value]) =>
    isFields(value) ? pathsOf(value).map((path) => `${key}.${path}`) : [key],
  );
}

/** Why no PATCH can give the set this model. */
export function modelObstacle(set: SetResource, model: Model): string | undefined {
  const present = modelOf(set);
  if (present.unreadable !== model.unreadable) {
    return `its tag ${REVISION_TAG} says that customData or a secret has changed, and Azure does not read the old one back`;
  }
  const names = extensionsOf(present.profile).map(({ name }) => name);
  const lost = extensionsOf(model.profile).find(({ name }) => !names.includes(name));
  if (lost) return `extension ${lost.name} was removed, and Azure does not read its protectedSettings back`;
  const stuck = pathsOf(difference(present.profile, model.profile)).filter((path) => !PATCHABLE.test(path));
  return stuck.length > 0 ? `Azure takes no change to ${stuck.join(', ')} by PATCH` : undefined;
}
