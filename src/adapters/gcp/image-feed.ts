import type { Image, ImageFeed } from '../../ports/pool.ts';
import type { Json } from '../../rollout/model/json.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { itemsOf } from './api.ts';
import { type Catalog, type ComputeImage, imageSchema } from './catalog.ts';
import { definitionOf, versionsIn } from './definition.ts';
import { mainTemplate } from './manager.ts';
import { nameOf, partOf } from './paths.ts';
import { revisionOf, templateFor } from './revisions.ts';

const DERIVE_MS = 30_000;

/** The path of a family that the config may give by its name alone. */
export function familyPath(family: string, group: string): string {
  return family.includes('/') ? family : `projects/${partOf(group, 'projects')}/global/images/family/${family}`;
}

export class FamilyFeed implements ImageFeed {
  readonly minAgeMs: number;
  readonly #catalog: Catalog;
  readonly #family: string;

  constructor(catalog: Catalog, family: string, minAgeMs: number) {
    this.#catalog = catalog;
    this.#family = family;
    this.minAgeMs = minAgeMs;
  }

  async newest(madeBy: number, current: Revision): Promise<Image | undefined> {
    const latest = await this.#catalog.readImage(this.#family);
    if (latest.selfLink === current.image) return undefined;
    const present = current.image === undefined ? undefined : await this.#catalog.image(current.image);
    const fits = ({ status, deprecated, architecture, creationTimestamp }: ComputeImage): boolean =>
      status === 'READY' &&
      (deprecated?.state ?? 'ACTIVE') === 'ACTIVE' &&
      (!present || (architecture === 'ARM64') === (present.architecture === 'ARM64')) &&
      creationTimestamp <= madeBy &&
      creationTimestamp > (present?.creationTimestamp ?? 0);
    const candidates = fits(latest) ? [latest] : (await this.#all()).filter(fits);
    const [image] = candidates.sort((a, b) => b.creationTimestamp - a.creationTimestamp);
    return image && { id: image.selfLink, createdAt: image.creationTimestamp };
  }

  async derive(definition: Json, image: Image): Promise<Json> {
    const versions = versionsIn(definition);
    const template = mainTemplate(versions);
    const { properties } = await this.#catalog.readTemplate(template);
    const revision = await revisionOf(this.#catalog, { template, properties, image: image.id });
    const attempt = { id: `follow-${this.#catalog.api.clock.now()}`, signal: AbortSignal.timeout(DERIVE_MS) };
    const instanceTemplate = await templateFor(this.#catalog, revision, attempt);
    return definitionOf(
      versions.map((one) => (one.instanceTemplate === template ? { ...one, instanceTemplate } : one)),
    );
  }

  #all(): Promise<ComputeImage[]> {
    const path = `projects/${partOf(this.#family, 'projects')}/global/images`;
    const query = { filter: `family eq "${nameOf(this.#family)}"` };
    const doing = `list the images of ${this.#family}`;
    return this.#catalog.api.list({ service: 'compute', path, query, doing }, itemsOf(imageSchema));
  }
}
