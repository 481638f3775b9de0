import type { GalleryImageVersion } from '@azure/arm-compute';
import { Failure, unless } from '../../ports/failure.ts';
import { RELEASE_TAG } from '../../rollout/model/pool.ts';
import { shared } from '../coalesce.ts';
import { oncePerKey } from '../once.ts';
import { type Arm, all } from './arm.ts';
import { parseId } from './ids.ts';
import { byVersion, floats, type ImageName, keyOf, labelOf } from './image-reference.ts';
import { tagOf } from './set-resource.ts';

const GALLERY_READ = 'Microsoft.Compute/galleries/images/versions/read';

export interface Version {
  readonly name: string;
  /** Zero where Azure does not say. */
  readonly publishedAt: number;
}

/** `West Europe` is `westeurope`. */
const isRegion = (name: string | undefined, region: string): boolean =>
  name?.replaceAll(' ', '').toLowerCase() === region.replaceAll(' ', '').toLowerCase();

/** What one subscription can launch. */
export class Images {
  readonly #arm: Arm;
  readonly #subscription: string;
  readonly #releases = new Map<string, string | undefined>();

  /** Pools that float on one image ask together in a sweep. */
  readonly #listings = oncePerKey<(key: string) => Promise<Version[]>>();
  readonly #versionReads = oncePerKey<(key: string) => Promise<GalleryImageVersion>>();

  constructor(arm: Arm, subscription: string) {
    this.#arm = arm;
    this.#subscription = subscription;
  }

  /** The versions that `latest` may mean in a region, highest first. */
  async versions(image: ImageName, region: string): Promise<Version[]> {
    const list = () => (image.kind === 'id' ? this.#ofGallery(image, region) : this.#ofOthers(image, region));
    const key = `${image.kind} ${image.family} ${region}`;
    const found = await this.#listings(key, () => shared(list))(key);
    return found.toSorted((a, b) => byVersion(b.name, a.name));
  }

  /** With the version that a launch would take now. */
  async resolve(image: ImageName, region: string): Promise<{ image: ImageName; versions: Version[] }> {
    if (!floats(image)) return { image, versions: [] };
    const versions = await this.versions(image, region);
    if (versions[0]) return { image: { ...image, version: versions[0].name }, versions };
    throw new Failure('missing', `Image ${labelOf(image)} has no version that latest could mean in ${region}.`, {
      wayOut: `Publish one, replicated to ${region} and not excluded from latest.`,
    });
  }

  async release(image: ImageName): Promise<string | undefined> {
    if (image.kind !== 'id' || floats(image)) return undefined;
    if (!this.#releases.has(keyOf(image))) {
      const read = this.#versionReads(keyOf(image), () => shared(() => this.#get(image)));
      const version = await read(keyOf(image)).catch(unless('missing', 'denied'));
      this.#releases.set(keyOf(image), version && tagOf(version, RELEASE_TAG));
    }
    return this.#releases.get(keyOf(image));
  }

  /** Why a version cannot be launched in a region, as far as we may look. */
  async obstacle(image: ImageName, region: string): Promise<string | undefined> {
    const label = `image ${labelOf(image)}`;
    try {
      if (image.kind === 'id') {
        return (await this.#isReplicated(image, region)) ? undefined : `${label} is not replicated to ${region}`;
      }
      if (image.kind === 'managed' && image.family) {
        const { subscription, group, name } = parseId(image.family);
        const call = { subject: label, action: 'Microsoft.Compute/images/read' };
        await this.#arm.compute(subscription, call, (client, options) => client.images.get(group, name, options));
      }
      if (image.kind !== 'marketplace') return undefined;
      const offered = await this.versions(image, region);
      return offered.some(({ name }) => name === image.version) ? undefined : `${label} is no longer offered`;
    } catch (error) {
      if (error instanceof Failure && error.kind === 'missing') return `${label} does not exist`;
      return unless('denied')(error);
    }
  }

  #get(image: ImageName): Promise<GalleryImageVersion> {
    const { subscription, group, name, children } = parseId(image.family);
    const call = { subject: `image ${labelOf(image)}`, action: GALLERY_READ };
    return this.#arm.compute(subscription, call, (client, options) =>
      client.galleryImageVersions.get(group, name, children[0] ?? '', image.version ?? '', {
        ...options,
        expand: 'ReplicationStatus',
      }),
    );
  }

  async #isReplicated(image: ImageName, region: string): Promise<boolean> {
    const { replicationStatus } = await this.#get(image);
    return (replicationStatus?.summary ?? []).some((one) => isRegion(one.region, region) && one.state === 'Completed');
  }

  async #ofGallery(image: ImageName, region: string): Promise<Version[]> {
    const { subscription, group, name: gallery, children } = parseId(image.family);
    const call = { subject: `image ${children[0]}`, action: GALLERY_READ };
    const listed = await this.#arm.compute(subscription, call, (client, options) =>
      all(client.galleryImageVersions.listByGalleryImage(group, gallery, children[0] ?? '', options)),
    );
    const usable: Version[] = [];
    for (const version of listed) {
      const { name = '', publishingProfile: profile, provisioningState: state } = version;
      const here = profile?.targetRegions?.find((target) => isRegion(target.name, region));
      if (!here || here.excludeFromLatest || profile?.excludeFromLatest || state === 'Deleting') continue;
      const exact = { ...image, version: name };
      // While it is being written, or has failed somewhere, only its own status tells of this region.
      if (state !== 'Succeeded' && !(await this.#isReplicated(exact, region).catch(unless('missing')))) continue;
      this.#releases.set(keyOf(exact), tagOf(version, RELEASE_TAG));
      usable.push({ name, publishedAt: profile?.publishedDate?.getTime() ?? 0 });
    }
    return usable;
  }

  async #ofOthers({ kind, family }: ImageName, region: string): Promise<Version[]> {
    const subject = `image ${family}`;
    if (kind === 'marketplace') {
      const [publisher = '', offer = '', sku = ''] = family.split(':');
      const action = 'Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read';
      const listed = await this.#arm.compute(this.#subscription, { subject, action }, (client, options) =>
        client.virtualMachineImages.list(region, publisher, offer, sku, options),
      );
      return listed.map(({ name }) => ({ name, publishedAt: 0 }));
    }
    const [gallery = '', , image = ''] = family.split('/').slice(-3);
    const shared = kind === 'sharedGalleryImageId';
    const action = `Microsoft.Compute/locations/${shared ? 'shared' : 'community'}Galleries/images/versions/read`;
    const listed = await this.#arm.compute(this.#subscription, { subject, action }, (client, options) =>
      all<{ name?: string; publishedDate?: Date; excludeFromLatest?: boolean }>(
        client[shared ? 'sharedGalleryImageVersions' : 'communityGalleryImageVersions'].list(
          region,
          gallery,
          image,
          options,
        ),
      ),
    );
    return listed
      .filter(({ excludeFromLatest }) => !excludeFromLatest)
      .map(({ name = '', publishedDate }) => ({ name, publishedAt: publishedDate?.getTime() ?? 0 }));
  }
}
