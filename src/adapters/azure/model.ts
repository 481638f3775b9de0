import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { canonical, type Json } from '../../rollout/model/json.ts';
import { parseAs } from './failures.ts';
import { type ImageName, nameOf, referenceSchema, referenceTo } from './image-reference.ts';
import { type Fields, fieldsSchema, type SetResource, subjectOf, tagOf } from './set-resource.ts';

/** The owner changes this tag to say that something has changed which Azure does not read back, such as `customData`. */
export const REVISION_TAG = 'noderoll-revision';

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
 * Parts of a profile that change with no new revision: Kubernetes edits a set's balancers for each Service, and `apply`
 * edits its health check. A rollback leaves them as they are.
 */
export const AMBIENT = [
  'loadBalancerBackendAddressPools',
  'loadBalancerInboundNatPools',
  'applicationGatewayBackendAddressPools',
  'healthProbe',
];
/** Azure does not read secrets back, so they are no part of a revision either. */
const BLANKED = ['customData', 'adminPassword', 'protectedSettings'];

export function fieldsOf(value: Json | undefined): Fields {
  return isFields(value) ? value : {};
}

export function isFields(value: Json | undefined): value is Fields {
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
export function writtenProfile(set: SetResource): Fields {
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
