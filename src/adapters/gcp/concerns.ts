import { Failure, isTransient } from '../../ports/failure.ts';
import type { GkeAddress } from './addresses.ts';
import type { Catalog } from './catalog.ts';
import type { News } from './events.ts';
import { mainTemplate, readManager, versionsOf } from './manager.ts';
import { isSameProject, isSameResource, nameOf, parentOf, partOf } from './paths.ts';
import { imageOf, isFamily } from './properties.ts';

/** The family that a group's template names. A group that cannot be read is left to the sweep, which reports it. */
async function floatingFamily(catalog: Catalog, group: string): Promise<string | undefined> {
  try {
    const template = await catalog.template(mainTemplate(versionsOf(await readManager(catalog.api, group))));
    const image = template && imageOf(template.properties, template.selfLink);
    return isFamily(image) ? image : undefined;
  } catch (error) {
    if (error instanceof Failure && !isTransient(error)) return undefined;
    throw error;
  }
}

export async function concernsGroup(
  catalog: Catalog,
  news: News,
  group: string,
  followed: string | undefined,
): Promise<boolean> {
  if (news.kind === 'group') return isSameResource(news.path, group);
  if (news.kind !== 'image') return false;
  const family = followed ?? (await floatingFamily(catalog, group));
  if (!family || !isSameProject(partOf(family, 'projects'), partOf(news.path, 'projects'))) return false;
  return (news.family ?? nameOf(family)) === nameOf(family);
}

export function concernsGke(news: News, address: GkeAddress): boolean {
  if (news.kind !== 'node-pool') return false;
  return 'nodePool' in address
    ? isSameResource(news.path, address.nodePool)
    : isSameResource(parentOf(news.path), address.autoProvisioning);
}
