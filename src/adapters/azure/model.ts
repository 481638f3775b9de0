import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { canonical, type Json } from '../../rollout/model/json.ts';
import { parseAs } from './failures.ts';
import { type ImageName, nameOf, referenceSchema, referenceTo } from './image-reference.ts';
import { type Fields, fieldsSchema, type SetResource, subjectOf, tagOf } from './set-resource.ts';

/** The owner changes this tag to say that something has changed which Azure does not read back, such as `customData`. */
const REVISION_TAG = 'noderoll-revision';

/** What a scale set builds its VMs from, as far as Azure reads it back. This is the pool's definition. */
export const modelSchema = z.object({
  size: z.string(),
  plan: fieldsSchema.optional(),
  profile: fieldsSchema,
  unreadable: z.string().optional(),
});
export type Model = z.infer<typeof modelSchema>;

const READ_ONLY = ['timeCreated', 'provisioningState', 'exactVersion'];
/**
 * Kubernetes edits a set's balancers for each Service, and `apply` its health check. They are no part of a revision,
 * and a rollback leaves them as they are. Nor are the secrets, which Azure blanks.
 */
const AMBIENT = [
  'loadBalancerBackendAddressPools',
  'loadBalancerInboundNatPools',
  'applicationGatewayBackendAddressPools',
  'healthProbe',
];
const BLANKED = ['customData', 'adminPassword', 'protectedSettings'];

/** What the API's `VirtualMachineScaleSetUpdateVMProfile` takes. */
const PATCHABLE =
  /^(osProfile\.(windowsConfiguration|linuxConfiguration|secrets)|storageProfile\.(imageReference|dataDisks|diskControllerType|osDisk\.(?!name|createOption|osType))|(network|security|diagnostics|extension|billing|scheduledEvents|hardware|interconnectBlock)Profile|securityPostureReference|licenseType|userData)/;

export function fieldsOf(value: Json | undefined): Fields {
  return isFields(value) ? value : {};
}

function isFields(value: Json | undefined): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function extensionsOf(profile: Fields | undefined): Fields[] {
  const { extensions } = fieldsOf(profile?.extensionProfile);
  return Array.isArray(extensions) ? extensions.map(fieldsOf) : [];
}

export function isHealthExtension(extension: Fields): boolean {
  return /^ApplicationHealth/i.test(String(fieldsOf(extension.properties).type));
}

function without(keys: readonly string[], fields: Fields): Fields {
  const clean = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(clean);
    return isFields(value) ? without(keys, value) : value;
  };
  const kept = Object.entries(fields).filter(([key, value]) => value !== null && !keys.includes(key));
  // An extension's settings are its own, whatever their keys.
  return Object.fromEntries(kept.map(([key, value]) => [key, key === 'settings' ? value : clean(value)]));
}

export function withExtensions({ extensionProfile, ...rest }: Fields, extensions: Fields[]): Fields {
  const { extensions: _replaced, ...others } = fieldsOf(extensionProfile);
  const profile = extensions.length > 0 ? { ...others, extensions } : others;
  return Object.keys(profile).length > 0 ? { ...rest, extensionProfile: profile } : rest;
}

/** The profile as it could be written back. */
function writtenProfile(set: SetResource): Fields {
  const profile = set.properties.virtualMachineProfile;
  if (profile) return without([...READ_ONLY, ...BLANKED], profile);
  throw new Failure('invalid', `${subjectOf(set.id)} has no VM profile, so it cannot launch a node.`, {
    wayOut: 'Name a scale set that has one.',
  });
}

export function modelOf(set: SetResource): Model {
  const profile = without(AMBIENT, writtenProfile(set));
  const unreadable = tagOf(set, REVISION_TAG);
  return {
    size: set.sku.name ?? '',
    ...(set.plan && { plan: set.plan }),
    profile: withExtensions(
      profile,
      extensionsOf(profile).filter((extension) => !isHealthExtension(extension)),
    ),
    ...(unreadable !== undefined && { unreadable }),
  };
}

export function parseModel(definition: Json): Model {
  return parseAs(modelSchema, definition, "The scale set's saved model");
}

export function imageOf({ profile }: Model): ImageName {
  return nameOf(referenceSchema.catch({}).parse(fieldsOf(profile.storageProfile).imageReference));
}

export function withImage(model: Model, image: ImageName): Model {
  if (!image.family) return model;
  const storageProfile = { ...fieldsOf(model.profile.storageProfile), imageReference: referenceTo(image) };
  return { ...model, profile: { ...model.profile, storageProfile } };
}

/** Text that is equal for equal content: IDs match in any letter case, and an empty part is no part. */
export function contentOf(value: Json | undefined): string {
  const normal = (item: Json): Json => {
    if (typeof item === 'string') return /^\/(subscriptions|\w+galleries)\//i.test(item) ? item.toLowerCase() : item;
    if (Array.isArray(item)) return item.map(normal);
    if (!isFields(item)) return item;
    const entries = Object.entries(item).map(([key, inner]): [string, Json] => [key, normal(inner)]);
    return Object.fromEntries(
      entries.filter(([, inner]) => !(inner instanceof Object) || Object.keys(inner).length > 0),
    );
  };
  return canonical(normal({ value: value ?? {} }));
}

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

/** A PATCH of the image alone has been seen to reset the disks' settings, so they go with it, as Terraform sends them. */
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
