import type { Instance } from '@aws-sdk/client-auto-scaling';
import { SECOND_MS } from '../../rollout/model/policy.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { digest } from '../digest.ts';
import { type Catalog, SSM_PREFIX } from './catalog.ts';
import { variantsOf } from './definition.ts';
import { configurationLaunch, type Launch, labelOf, templateLaunch } from './launch.ts';
import { revisionOf, type Source, sourceOf, sourceOfOne } from './revisions.ts';

/** What AWS says that a node came from. A node attached by hand has no `origin`. */
export interface Birth {
  readonly origin: string | undefined;
  readonly name: string;
  readonly version: number | undefined;
  /** Absent for the first seconds, while EC2 does not know the instance. */
  readonly image: string | undefined;
  readonly instanceType: string | undefined;
}

export function birthKey({ origin, version, image, instanceType }: Birth): string {
  return `${origin}/${version}/${image}/${instanceType}`;
}

async function launchOf(catalog: Catalog, birth: Birth, known: Launch[]): Promise<Launch | undefined> {
  if (!birth.origin) return undefined;
  const alike = known.filter(({ origin, version }) => origin === birth.origin && version === birth.version);
  const remembered = alike.find(({ image }) => birth.image === undefined || image === birth.image);
  if (birth.image === undefined && remembered) return remembered;
  if (birth.version === undefined) {
    const configuration = await catalog.configuration(birth.origin);
    return configuration
      ? configurationLaunch({ ...configuration, ImageId: birth.image ?? configuration.ImageId })
      : remembered;
  }
  const version = await catalog.templates.get({ id: birth.origin, version: String(birth.version) });
  if (!version) return remembered;
  const written = version.data.ImageId ?? '';
  const image = birth.image ?? (written.startsWith(SSM_PREFIX) ? await catalog.resolveImage(written) : written);
  return templateLaunch(version, image);
}

/** A launch that nodes run, and that belongs to no revision that we know. */
interface Orphan {
  readonly birth: Birth;
  readonly launch: Launch;
}

/**
 * The revision that `first` belonged to, which nobody saved. With a template for each override we take the present
 * policy and put into each variant what its outdated nodes run: if x86 went from v1 to v2 and arm from v5 to v6, the
 * nodes on v1 and those on v5 make one revision.
 */
function reconstruct(target: Source, first: Orphan, orphans: Orphan[]): Source {
  if (target.definition.kind !== 'mixed' || first.launch.version === undefined) return sourceOfOne(first.launch);
  const variants = variantsOf(target.definition);
  const fits = ({ birth, launch }: Orphan, index: number): boolean =>
    launch.version !== undefined &&
    (variants.some(({ instanceType }) => instanceType === birth.instanceType)
      ? variants.some(
          ({ instanceType }, other) =>
            instanceType === birth.instanceType && target.launches[other]?.content === target.launches[index]?.content,
        )
      : variants[index]?.template.id === launch.origin);
  const launches = target.launches.map(
    (present, index) => [first, ...orphans].find((orphan) => fits(orphan, index))?.launch ?? present,
  );
  return launches.includes(first.launch) ? { definition: target.definition, launches } : sourceOfOne(first.launch);
}

export function unreadable(birth: Birth): Revision {
  const image = birth.image ?? 'unknown image';
  return {
    id: `gone-${digest([birth.origin, birth.version, birth.image])}`,
    label: `${birth.origin ? labelOf(birth) : 'an unknown launch template or configuration'} (${image})`,
    ...(birth.image ? { image } : {}),
    facts: birth.image ? { image } : {},
    source: null,
  };
}

/** The revision of each birth, by `birthKey`. A node that the group would launch again as it is counts as `target`. */
export async function identify(
  catalog: Catalog,
  births: readonly Birth[],
  target: Revision,
  remembered: readonly Revision[],
): Promise<Map<string, Revision>> {
  const known = [target, ...remembered].map((revision) => ({ revision, launches: sourceOf(revision)?.launches ?? [] }));
  const tally = new Map<string, { birth: Birth; count: number }>();
  for (const birth of births) {
    tally.set(birthKey(birth), { birth, count: (tally.get(birthKey(birth))?.count ?? 0) + 1 });
  }
  const launches = known.flatMap((entry) => entry.launches);
  const read = await Promise.all(
    [...tally]
      .sort(([keyA, a], [keyB, b]) => b.count - a.count || keyA.localeCompare(keyB))
      .map(async ([, { birth }]) => ({ birth, launch: await launchOf(catalog, birth, launches) })),
  );
  const owner = (launch: Launch): Revision | undefined =>
    known.find((entry) => entry.launches.some(({ content }) => content === launch.content))?.revision;
  const orphans = (): Orphan[] =>
    read.flatMap(({ birth, launch }) => (launch && !owner(launch) ? [{ birth, launch }] : []));

  const present = sourceOf(target);
  for (const orphan of orphans()) {
    if (owner(orphan.launch)) continue;
    const source = present ? reconstruct(present, orphan, orphans()) : sourceOfOne(orphan.launch);
    known.push({ revision: await revisionOf(catalog, source), launches: source.launches });
  }
  return new Map(read.map(({ birth, launch }) => [birthKey(birth), (launch && owner(launch)) ?? unreadable(birth)]));
}

/**
 * An instance may stop naming its launch configuration once its group launches something else. We then assume the
 * newest configuration that we remember which has the instance's image and size, and was made before its launch.
 */
export async function forgottenOrigins(
  catalog: Catalog,
  target: Revision,
  remembered: readonly Revision[],
  instances: readonly Instance[],
): Promise<(birth: Birth, launchedAt: number | undefined) => Birth> {
  const anyForgot = instances.some(
    ({ LaunchTemplate, LaunchConfigurationName }) => !LaunchTemplate && !LaunchConfigurationName,
  );
  const launches = (anyForgot ? remembered : [])
    .toSorted((a, b) => Number(a.id === target.id) - Number(b.id === target.id))
    .flatMap((revision) => sourceOf(revision)?.launches ?? [])
    .filter(({ version }) => version === undefined);
  const madeAt = async ({ origin }: Launch): Promise<number> =>
    (await catalog.configuration(origin))?.CreatedTime?.getTime() ?? 0;
  const known = await Promise.all(launches.map(async (launch) => ({ launch, madeAt: await madeAt(launch) })));
  known.sort((a, b) => b.madeAt - a.madeAt);
  return (birth, launchedAt = 0) => {
    const isAlike = ({ image, facts }: Launch): boolean => image === birth.image && facts.size === birth.instanceType;
    // EC2 gives a launch time to the second.
    const origin = known.find(({ launch, madeAt }) => isAlike(launch) && madeAt < launchedAt + SECOND_MS)?.launch
      .origin;
    return origin ? { ...birth, origin, name: origin } : birth;
  };
}
