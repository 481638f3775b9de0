import * as z from 'zod';
import type { Json } from '../../rollout/model/json.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { digestOfText } from '../digest.ts';
import { parseAs } from './failures.ts';
import { type ImageName, keyOf, labelOf } from './image-reference.ts';
import { contentOf, fieldsOf, imageOf, type Model, modelSchema, withImage } from './model.ts';

export const sourceSchema = z.object({
  /** As its owner wrote it, so its image may float. */
  model: modelSchema,
  /** What the image was then. */
  version: z.string().optional(),
  /** A hash of the whole profile, ambient parts included. Azure calls every VM outdated when that changes. */
  written: z.string(),
  /** No VM was made from it before this. */
  since: z.number(),
});
export type Source = z.infer<typeof sourceSchema>;

export function hashOf(value: Json | undefined): string {
  return digestOfText(contentOf(value));
}

export function sourceOf({ source, label }: Revision): Source {
  return parseAs(sourceSchema, source, `The saved model of ${label}`);
}

export function exactImage({ model, version }: Pick<Source, 'model' | 'version'>): ImageName {
  return { ...imageOf(model), version };
}

/** The model that launches exactly this, whatever is published later. */
export function pinnedModel(source: Source): Model {
  return withImage(source.model, exactImage(source));
}

export function revisionOf(source: Source, release?: string): Revision {
  const image = exactImage(source);
  const { size, plan = {}, profile, unreadable } = source.model;
  const { storageProfile, userData, extensionProfile, networkProfile, osProfile, ...rest } = profile;
  const { imageReference: _resolved, ...disks } = fieldsOf(storageProfile);
  const parts = { userData, extensions: extensionProfile, network: networkProfile, os: osProfile, disks, unreadable };
  const hashes = Object.entries({ ...parts, other: { ...rest, plan } }).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, hashOf(value)]],
  );
  const facts = { image: keyOf(image), size: size.toLowerCase(), ...Object.fromEntries(hashes) };
  const id = hashOf(facts);
  const { version, ...saved } = source;
  return {
    id,
    label: `${labelOf(image)} (model ${id.slice(0, 6)})`,
    image: keyOf(image),
    ...(release !== undefined && { release }),
    facts,
    source: version === undefined ? saved : { ...saved, version },
  };
}
