import * as z from 'zod';
import { type Json, jsonSchema } from '../../rollout/model/json.ts';
import { digest } from '../digest.ts';
import { nameOf, partOf, pathOf } from './paths.ts';

// What an instance template says of a machine. All that we do not read is kept, so that it can be made again.

const open = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).catchall(jsonSchema);

export const propertiesSchema = open({
  machineType: z.string().optional(),
  labels: z.record(z.string(), z.string()).optional(),
  disks: z
    .array(
      open({ boot: z.boolean().optional(), initializeParams: open({ sourceImage: z.string().optional() }).optional() }),
    )
    .default([]),
  networkInterfaces: z.array(open({ network: z.string().optional(), subnetwork: z.string().optional() })).optional(),
  metadata: open({
    items: z.array(z.object({ key: z.string(), value: z.string().default('') })).optional(),
  }).optional(),
});
export type Properties = z.infer<typeof propertiesSchema>;

export function metadataOf({ metadata }: Properties, key: string): string | undefined {
  return metadata?.items?.find((item) => item.key === key)?.value;
}

/** A template may name an image as `global/images/NAME`, in its own project. */
function imagePath(reference: string, project: string): string {
  if (reference.includes('projects/')) return pathOf(reference);
  return `projects/${project}/global/images/${reference.replace(/^global\/images\//, '')}`;
}

/** The boot disk's image or family, as a path. Undefined for a disk made from something else. */
export function imageOf({ disks }: Properties, template: string): string | undefined {
  const reference = disks.find(({ boot }) => boot)?.initializeParams?.sourceImage;
  return reference && imagePath(reference, partOf(template, 'projects'));
}

export function isFamily(image: string | undefined): image is string {
  return image?.includes('/images/family/') === true;
}

export function withImage(properties: Properties, image: string | undefined): Properties {
  if (image === undefined) return properties;
  const disks = properties.disks.map((disk) =>
    disk.boot ? { ...disk, initializeParams: { ...disk.initializeParams, sourceImage: image } } : disk,
  );
  return { ...properties, disks };
}

/** Lists that are sets: tools write them in any order. */
const UNORDERED = new Set(['items', 'scopes']);
/** Maps whose keys are the user's own. */
const FREE = new Set(['labels', 'resourceManagerTags']);

/** Drops what the server adds, and what is empty. */
function tidy(value: Json, key = ''): Json | undefined {
  if (typeof value === 'string') return value.startsWith('https://www.googleapis.com/compute/') ? pathOf(value) : value;
  if (value === null || typeof value !== 'object') return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => tidy(item) ?? null);
    if (UNORDERED.has(key)) items.sort((a, b) => (digest(a) < digest(b) ? -1 : 1));
    return items.length > 0 ? items : undefined;
  }
  const entries = Object.entries(value).flatMap(([name, inner]): [string, Json][] => {
    const kept = !FREE.has(key) && (name === 'kind' || name === 'fingerprint') ? undefined : tidy(inner, name);
    return kept === undefined ? [] : [[name, kept]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function tidied(properties: Properties): Record<string, Json> {
  return z.record(z.string(), jsonSchema).parse(tidy(jsonSchema.parse(properties)) ?? {});
}

/** The same for any two templates that make the same machine. */
export function contentOf(properties: Properties): string {
  return digest(tidied(properties));
}

/** For `plan`. Metadata can hold secrets, so what is not a plain value is shown as a hash. */
export function factsOf(properties: Properties, image: string | undefined): Record<string, string> {
  const { machineType, ...rest } = tidied(withImage(properties, image && '-'));
  const others = Object.entries(rest).map(([key, value]) => [
    key,
    typeof value === 'object' ? digest(value, 8) : String(value),
  ]);
  return { ...(image && { image: nameOf(image) }), size: String(machineType ?? ''), ...Object.fromEntries(others) };
}
