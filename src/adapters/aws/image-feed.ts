import type { Image as Ami } from '@aws-sdk/client-ec2';
import type * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Image, ImageFeed } from '../../ports/pool.ts';
import { asJson, type Json } from '../../rollout/model/json.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { digest } from '../digest.ts';
import type { imageSchema } from './addresses.ts';
import type { Catalog } from './catalog.ts';
import { definitionSchema, isUniform } from './definition.ts';
import { parseAs } from './failures.ts';
import { templateLaunch } from './launch.ts';
import type { Version } from './templates.ts';

export type Followed = z.infer<typeof imageSchema>;

export function parameterOf(followed: Followed): string | undefined {
  if (typeof followed === 'string') return followed;
  return 'parameter' in followed ? followed.parameter : undefined;
}

const createdAt = (ami: Ami): number => Date.parse(ami.CreationDate ?? '');

export class AmiFeed implements ImageFeed {
  readonly minAgeMs: number;
  readonly #catalog: Catalog;
  readonly #followed: Followed;

  constructor(catalog: Catalog, followed: Followed, minAgeMs: number) {
    this.#catalog = catalog;
    this.#followed = followed;
    this.minAgeMs = minAgeMs;
  }

  async newest(madeBy: number, current: Revision): Promise<Image | undefined> {
    const [candidates, running] = await Promise.all([
      this.#candidates(),
      current.image ? this.#catalog.image(current.image) : undefined,
    ]);
    const [best] = candidates
      .filter((ami) => ami.State === 'available' && createdAt(ami) <= madeBy)
      .filter((ami) => !running || (ami.Architecture === running.Architecture && createdAt(ami) > createdAt(running)))
      .sort((a, b) => createdAt(b) - createdAt(a));
    return best?.ImageId ? { id: best.ImageId, createdAt: createdAt(best) } : undefined;
  }

  async derive(saved: Json, image: Image): Promise<Json> {
    const definition = parseAs(definitionSchema, saved, "the group's definition");
    if (definition.kind === 'configuration' || !isUniform(definition)) {
      throw new Failure('invalid', '`follow` needs a group whose nodes all come from one launch template', {
        wayOut: 'Remove `follow`, and put resolve:ssm:PARAMETER as the image of each launch template instead.',
      });
    }
    const { templates } = this.#catalog;
    const { id, version } = definition.template;
    const base = await templates.confirm(definition.template);
    if (!base) {
      throw new Failure('missing', `launch template ${id} has no version ${version} to put ${image.id} into`, {
        wayOut: 'Point the group at a version that exists.',
      });
    }
    if (base.data.ImageId === image.id) return saved;

    const { content } = templateLaunch(base, image.id);
    const earlier = await templates.list({ LaunchTemplateId: id, Filters: [{ Name: 'image-id', Values: [image.id] }] });
    const same = earlier.find((one) => templateLaunch(one, one.data.ImageId ?? '').content === content);
    const number = same?.number ?? (await this.#addVersion(base, image.id));
    // A group on $Latest goes on floating, so that it still sees its owner's next version.
    if (version === '$Latest' && number > base.number) return saved;
    return asJson({ ...definition, template: { id, version: String(number) } });
  }

  async #candidates(): Promise<Ami[]> {
    const followed = this.#followed;
    if (typeof followed === 'object' && 'owner' in followed) {
      const found = await this.#catalog.images({
        Owners: [followed.owner],
        Filters: [{ Name: 'name', Values: [followed.name] }],
      });
      // An owner always sees its own deprecated AMIs.
      return found.filter(
        ({ DeprecationTime }) => !DeprecationTime || Date.parse(DeprecationTime) > this.#catalog.now(),
      );
    }
    const parameter = typeof followed === 'string' ? followed : followed.parameter;
    const ami = await this.#catalog.image(await this.#catalog.parameter(parameter));
    return ami ? [ami] : [];
  }

  async #addVersion(base: Version, ImageId: string): Promise<number> {
    const disks = base.data.BlockDeviceMappings;
    const request = {
      LaunchTemplateId: base.id,
      SourceVersion: String(base.number),
      // Two triggers at once make one version.
      ClientToken: digest([base.id, base.number, ImageId]),
      VersionDescription: `noderoll: version ${base.number} with ${ImageId}`,
      // Snapshots are the one thing that a version does not inherit.
      LaunchTemplateData: {
        ImageId,
        BlockDeviceMappings: disks?.some(({ Ebs }) => Ebs?.SnapshotId) ? disks : undefined,
      },
    };
    const subject = `launch template ${base.name}`;
    const answer = await this.#catalog.account.ec2.call('CreateLaunchTemplateVersion', subject, (ec2, sdk) =>
      ec2.send(new sdk.CreateLaunchTemplateVersionCommand(request)),
    );
    const number = answer.LaunchTemplateVersion?.VersionNumber;
    this.#catalog.made(base.id);
    if (number) return number;
    throw new Failure('unanswered', `${subject}: EC2 did not say which version it made`, { wayOut: 'Try again.' });
  }
}
