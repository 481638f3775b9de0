import type { RequestLaunchTemplateData } from '@aws-sdk/client-ec2';
import { Failure } from '../../ports/failure.ts';
import type { Attempt } from '../../ports/pool.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { digest } from '../digest.ts';
import { type Catalog, SSM_PREFIX } from './catalog.ts';
import { type Definition, isUniform, type Pointer, type Variant, variantsOf, verbatim } from './definition.ts';
import { configurationLaunch, type Launch, labelOf, templateLaunch } from './launch.ts';
import { sourceOf } from './revisions.ts';
import type { Version } from './templates.ts';

export const PIN_PREFIX = 'noderoll-pin-';

/** The version itself, or if that was deleted, another of the same template and content. */
async function survivor(catalog: Catalog, launch: Launch): Promise<Version | undefined> {
  const original = await catalog.templates.confirm({ id: launch.origin, version: String(launch.version) });
  if (original) return original;
  const others = await catalog.templates.list({ LaunchTemplateId: launch.origin });
  const hasImage = ({ data: { ImageId = '' } }: Version) => ImageId === launch.image || ImageId.startsWith(SSM_PREFIX);
  return others.find(
    (version) => hasImage(version) && templateLaunch(version, launch.image).content === launch.content,
  );
}

async function obstacleTo(catalog: Catalog, launch: Launch): Promise<string | undefined> {
  if (launch.version === undefined) {
    const configuration = await catalog.configuration(launch.origin);
    if (!configuration || configurationLaunch(configuration).content !== launch.content) {
      return `launch configuration ${launch.origin} has been deleted`;
    }
  } else if (!(await survivor(catalog, launch))) {
    return `launch template ${labelOf(launch)} has been deleted`;
  }
  const image = await catalog.image(launch.image);
  if (image?.State === 'available') return undefined;
  return `AMI ${launch.image} of ${labelOf(launch)} ${image ? `is ${image.State}` : 'has been deregistered or disabled, or is no longer shared'}`;
}

export async function obstacle(catalog: Catalog, revision: Revision): Promise<string | undefined> {
  const source = sourceOf(revision);
  if (!source) return `what the nodes were launched from, ${revision.label}, has been deleted`;
  const distinct = new Map(source.launches.map((launch) => [launch.content, launch]));
  const found = await Promise.all([...distinct.values()].map((launch) => obstacleTo(catalog, launch)));
  return found.find(Boolean);
}

/**
 * A version with the image spelled out, in a template that belongs to this group alone. In the owner's template it
 * would become `$Latest` for every group that shares it.
 */
async function copy(
  catalog: Catalog,
  group: string,
  from: Version,
  launch: Launch,
  attempt: Attempt,
): Promise<Pointer> {
  const name = `${PIN_PREFIX}${group.replace(/[^\w().\-/]/g, '_').slice(0, 90)}-${digest(group).slice(0, 8)}`;
  const existing = await catalog.templates.list({ LaunchTemplateName: name });
  const same = existing.find(
    (version) => templateLaunch(version, version.data.ImageId ?? '').content === launch.content,
  );
  if (same) return { id: same.id, version: String(same.number) };

  const { Operator: _owner, ...data } = from.data;
  const request = {
    LaunchTemplateName: name,
    ClientToken: digest([name, attempt.id, launch.content]),
    VersionDescription: `${labelOf(launch)} with ${launch.image}`,
    LaunchTemplateData: verbatim<RequestLaunchTemplateData>().parse({ ...data, ImageId: launch.image }),
  };
  const options = { abortSignal: attempt.signal };
  const subject = `launch template ${name}`;
  const justMade = (id = '', version = 1): Pointer => {
    catalog.made(id);
    return { id, version: String(version) };
  };
  if (existing.length > 0) {
    const { LaunchTemplateVersion: made } = await catalog.account.ec2.once(
      'CreateLaunchTemplateVersion',
      subject,
      (ec2, sdk) => ec2.send(new sdk.CreateLaunchTemplateVersionCommand(request), options),
    );
    return justMade(made?.LaunchTemplateId, made?.VersionNumber);
  }
  const Tags = [
    { Key: 'noderoll', Value: 'managed' },
    { Key: 'noderoll-pin-for', Value: group },
  ];
  const { LaunchTemplate: made } = await catalog.account.ec2.once('CreateLaunchTemplate', subject, (ec2, sdk) =>
    ec2.send(
      new sdk.CreateLaunchTemplateCommand({
        ...request,
        TagSpecifications: [{ ResourceType: 'launch-template', Tags }],
      }),
      options,
    ),
  );
  return justMade(made?.LaunchTemplateId, 1);
}

/** A definition in which nothing floats, and that launches exactly this revision. */
export async function pinned(
  catalog: Catalog,
  group: { name: string; definition: Definition },
  revision: Revision,
  attempt: Attempt,
): Promise<Definition> {
  const refusal = (why: string | undefined): Failure =>
    new Failure('missing', `Auto Scaling group ${group.name} cannot go back to ${revision.label}: ${why}`, {
      wayOut: 'Publish a launch template version that works, and start a rollout to it.',
    });
  const source = sourceOf(revision);
  const why = await obstacle(catalog, revision);
  if (why || !source) throw refusal(why);
  if (source.definition.kind === 'configuration') return source.definition;

  const pointers = new Map<string, Pointer>();
  for (const launch of source.launches) {
    if (pointers.has(launch.content)) continue;
    const version = await survivor(catalog, launch);
    if (!version) throw refusal(`launch template ${labelOf(launch)} has been deleted`);
    const exact = { id: version.id, version: String(version.number) };
    const overridden =
      source.definition.kind === 'mixed' &&
      source.definition.overrides.every(
        ({ image }, index) => source.launches[index]?.content !== launch.content || image === launch.image,
      );
    const spelledOut = version.data.ImageId === launch.image || overridden;
    pointers.set(launch.content, spelledOut ? exact : await copy(catalog, group.name, version, launch, attempt));
  }
  const variants = source.launches.flatMap(({ content }) => pointers.get(content) ?? []);
  const [template = source.definition.template] = variants;

  if (source.definition.kind === 'mixed') {
    const saved = source.definition.overrides;
    const base = variants[saved.findIndex((override) => !override.template)] ?? template;
    const overrides = saved.map((override, index) => ({
      choice: override.choice,
      template: override.template || variants[index] !== base ? variants[index] : undefined,
      image: override.image && source.launches[index]?.image,
    }));
    return { ...source.definition, template: base, overrides };
  }
  // Instance types are no part of a revision, so the group keeps those that it has now.
  const present = group.definition;
  if (present.kind !== 'mixed') return { kind: 'template', template };
  if (isUniform(present)) return { ...present, template };
  // Overrides with their own template or image came later, and may need another architecture.
  return { ...present, template, overrides: present.overrides.filter((one) => !one.template && !one.image) };
}

/**
 * Whether `pinned` could have made this definition: each variant is the revision's own version, our copy, or a
 * survivor.
 */
export async function namesExactly(catalog: Catalog, definition: Definition, revision: Revision): Promise<boolean> {
  const launches = sourceOf(revision)?.launches ?? [];
  if (definition.kind === 'configuration') return launches.some(({ origin }) => origin === definition.name);
  const isExact = async ({ template, image }: Variant): Promise<boolean> => {
    const version = /^\d+$/.test(template.version) ? await catalog.templates.get(template) : undefined;
    if (!version || (image ?? version.data.ImageId)?.startsWith(SSM_PREFIX)) return false;
    if (version.name.startsWith(PIN_PREFIX)) return true;
    const survivors = await Promise.all(
      launches.map((launch) => (launch.version ? survivor(catalog, launch) : undefined)),
    );
    return survivors.some((one) => one?.id === version.id && one.number === version.number);
  };
  return (await Promise.all(variantsOf(definition).map(isExact))).every(Boolean);
}
