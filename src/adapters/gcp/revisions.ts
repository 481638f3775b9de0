import * as z from 'zod';
import { Failure, unless } from '../../ports/failure.ts';
import type { Attempt } from '../../ports/pool.ts';
import { jsonSchema } from '../../rollout/model/json.ts';
import { RELEASE_TAG, type Revision } from '../../rollout/model/pool.ts';
import type { Memory } from '../../rollout/model/question.ts';
import type { Catalog } from './catalog.ts';
import { nameOf, parentOf } from './paths.ts';
import { contentOf, factsOf, imageOf, isFamily, type Properties, propertiesSchema, withImage } from './properties.ts';

/** A revision's `source`. It holds the whole template, since Terraform deletes the old one when it makes a new. */
const sourceSchema = z.object({ template: z.string(), properties: propertiesSchema, image: z.string().optional() });
export type Source = z.infer<typeof sourceSchema>;

export function sourceOf(revision: Revision): Source | undefined {
  return sourceSchema.safeParse(revision.source).data;
}

/** Hashing a template costs more than reading a pool, and every step asks about the same few. */
const hashed = new WeakMap<Properties, Map<string, Revision>>();

export async function revisionOf(catalog: Catalog, { template, properties, image }: Source): Promise<Revision> {
  const known = hashed.get(properties) ?? new Map<string, Revision>();
  const revision = known.get(`${template} ${image}`) ?? {
    id: contentOf(withImage(properties, image)),
    label: image ? `${nameOf(template)} (${nameOf(image)})` : nameOf(template),
    ...(image && { image }),
    facts: factsOf(properties, image),
    source: jsonSchema.parse({ template, properties, ...(image && { image }) }),
  };
  hashed.set(properties, known.set(`${template} ${image}`, revision));
  const release = image && (await catalog.image(image))?.labels[RELEASE_TAG];
  return release ? { ...revision, release } : revision;
}

/** What a group with this template would launch now. */
export async function resolveTemplate(catalog: Catalog, template: string): Promise<Revision> {
  const { properties } = (await catalog.template(template)) ?? (await catalog.readTemplate(template));
  const written = imageOf(properties, template);
  const image = isFamily(written) ? (await catalog.newestOfFamily(written)).selfLink : written;
  return revisionOf(catalog, { template, properties, image });
}

/** A template's content: from Google, or from what we saved before it was deleted. */
export async function propertiesOf(
  catalog: Catalog,
  template: string,
  memory: Memory,
): Promise<Properties | undefined> {
  const saved = (): Source | undefined => memory.revisions.map(sourceOf).find((one) => one?.template === template);
  return ((await catalog.template(template)) ?? saved())?.properties;
}

export async function obstacleTo(catalog: Catalog, revision: Revision): Promise<string | undefined> {
  const source = sourceOf(revision);
  if (!source) return 'its instance template was deleted before noderoll saw it';
  if (!source.image) return undefined;
  try {
    const state = (await catalog.readImage(source.image)).deprecated?.state;
    return state === 'OBSOLETE' || state === 'DELETED' ? `image ${nameOf(source.image)} is marked ${state}` : undefined;
  } catch (error) {
    if (error instanceof Failure && error.kind === 'missing') return `image ${nameOf(source.image)} was deleted`;
    return unless('denied')(error);
  }
}

/** A template that launches exactly this revision, now and later: its own if that still does, or else a copy. */
export async function templateFor(catalog: Catalog, revision: Revision, attempt: Attempt): Promise<string> {
  const source = sourceOf(revision);
  if (!source) {
    throw new Failure('invalid', `${revision.label} cannot be launched again: its instance template is gone.`, {
      wayOut: 'Give the group a template that works.',
    });
  }
  const own = await catalog.readTemplate(source.template, attempt.signal).catch(unless('missing'));
  if (own && contentOf(withImage(own.properties, imageOf(own.properties, own.selfLink))) === revision.id) {
    return source.template;
  }
  const copy = `${parentOf(source.template)}/instanceTemplates/noderoll-${revision.id}`;
  const description = `Made by noderoll, to launch ${revision.label}.`;
  await catalog.ensureTemplate(copy, withImage(source.properties, source.image), description, attempt);
  return copy;
}
