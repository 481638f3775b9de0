import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { asJson } from '../../rollout/model/json.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { digest } from '../digest.ts';
import type { Catalog } from './catalog.ts';
import { type Definition, definitionSchema, isUniform, type Variant, variantsOf } from './definition.ts';
import { configurationLaunch, type Launch, labelOf, launchSchema, templateLaunch } from './launch.ts';

/** A revision's `source`: the shape of the group's definition, and a launch for each of its variants. */
const sourceSchema = z.object({ definition: definitionSchema, launches: z.array(launchSchema).min(1) });
export type Source = z.infer<typeof sourceSchema>;

export function sourceOf(revision: Revision): Source | undefined {
  return sourceSchema.safeParse(revision.source).data;
}

/** The source of a revision in which every node is built alike. */
export function sourceOfOne(launch: Launch): Source {
  const definition: Definition =
    launch.version === undefined
      ? { kind: 'configuration', name: launch.origin }
      : { kind: 'template', template: { id: launch.origin, version: String(launch.version) } };
  return { definition, launches: [launch] };
}

export async function revisionOf(catalog: Catalog, source: Source): Promise<Revision> {
  const distinct = [...new Map(source.launches.map((launch) => [launch.content, launch])).values()];
  const image = distinct[0]?.image || undefined;
  const facts = distinct.flatMap((launch, index) =>
    Object.entries(launch.facts).map(([key, value]) => [index === 0 ? key : `${key} (${index + 1})`, value]),
  );
  const release = image && (await catalog.release(image));
  return {
    id: digest(distinct.map(({ content }) => content).sort()),
    // The image is part of the label, since one version gives several revisions when its image floats.
    label: distinct.map((launch) => `${labelOf(launch)} (${launch.image || 'no image'})`).join(' + '),
    ...(image ? { image } : {}),
    ...(release ? { release } : {}),
    facts: Object.fromEntries(facts),
    source: asJson(source),
  };
}

async function launchOf(catalog: Catalog, { template, image }: Variant): Promise<Launch> {
  const version = await catalog.templates.get(template);
  if (!version) {
    throw new Failure('missing', `launch template ${template.id} has no version ${template.version}`, {
      wayOut: 'Name a version that exists: aws ec2 describe-launch-template-versions lists them.',
    });
  }
  return templateLaunch(version, await catalog.resolveImage(image ?? version.data.ImageId ?? ''));
}

/** What a group with this definition would launch now. */
export async function resolveSource(catalog: Catalog, definition: Definition): Promise<Source> {
  if (definition.kind === 'configuration') {
    const configuration = await catalog.configuration(definition.name);
    if (configuration) return sourceOfOne(configurationLaunch(configuration));
    throw new Failure('missing', `launch configuration ${definition.name} does not exist`, {
      wayOut: 'Name one that does, or move the group to a launch template.',
    });
  }
  if (isUniform(definition)) return sourceOfOne(await launchOf(catalog, { template: definition.template }));
  return {
    definition,
    launches: await Promise.all(variantsOf(definition).map((variant) => launchOf(catalog, variant))),
  };
}

/** Reads `start --to`: a version of the group's template, `TEMPLATE:VERSION`, or a launch configuration's name. */
export async function referenced(catalog: Catalog, present: Definition, reference: string): Promise<Definition> {
  if (present.kind === 'configuration') return { kind: 'configuration', name: reference };
  const [, name, written] = /^(?:(.+?)[: ])?v?(\d+|\$Latest|\$Default)$/.exec(reference) ?? [];
  if (!written) {
    throw new Failure('invalid', `"${reference}" names no launch template version`, {
      wayOut: 'Give a number such as 7, $Latest, $Default, or TEMPLATE:7 for another template.',
    });
  }
  let id = name ?? present.template.id;
  if (name && !/^lt-[0-9a-f]+$/.test(name)) {
    id = (await catalog.templates.list({ LaunchTemplateName: name, Versions: [written] }))[0]?.id ?? '';
    if (!id) {
      throw new Failure('missing', `there is no version ${written} of a launch template named ${name}`, {
        wayOut: 'Check the name and the version: aws ec2 describe-launch-template-versions lists them.',
      });
    }
  }
  return { ...present, template: { id, version: written } };
}
