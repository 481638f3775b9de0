import type { AutoScalingGroup, LaunchConfiguration } from '@aws-sdk/client-auto-scaling';
import type { DescribeImagesRequest, Image } from '@aws-sdk/client-ec2';
import { Failure, PoolGone, unless } from '../../ports/failure.ts';
import { RELEASE_TAG } from '../../rollout/model/pool.ts';
import { coalesce } from '../coalesce.ts';
import { oncePerKey } from '../once.ts';
import { type Account, type Connection, openAccount } from './account.ts';
import type { Place } from './addresses.ts';
import { allPages, chunks } from './paging.ts';
import { Templates } from './templates.ts';

export const SSM_PREFIX = 'resolve:ssm:';
const RELEASE_TTL_MS = 60_000;
/** How long another service may take to learn of a launch template version. */
const SPREADING_MS = 30_000;

async function inChunks<Value>(
  keys: string[],
  size: number,
  fetch: (keys: string[]) => Promise<(readonly [string | undefined, Value])[]>,
): Promise<Map<string, Value>> {
  const found = new Map<string, Value>();
  for (const chunk of chunks(keys, size)) {
    for (const [key, value] of await fetch(chunk)) if (key) found.set(key, value);
  }
  return found;
}

/** What the pools of one account and region read. Look-ups that come together share their calls. */
export class Catalog {
  readonly account: Account;
  readonly templates: Templates;
  readonly now: () => number;
  readonly #releases = new Map<string, { release: string | undefined; at: number }>();
  readonly #madeAt = new Map<string, number>();

  constructor(account: Account, now: () => number) {
    this.account = account;
    this.templates = new Templates(account);
    this.now = now;
  }

  /** Notes that we have just made this launch template, or a version of it. */
  made(templateId: string): void {
    this.#madeAt.set(templateId, this.now());
  }

  /** Whether a request names a template so new that another service may not know it yet. */
  namesNewTemplate(request: object): boolean {
    return [...this.#madeAt].some(([id, at]) => this.now() - at < SPREADING_MS && JSON.stringify(request).includes(id));
  }

  /** With no `names`, all of the region's groups. */
  groups(names: string[] | undefined, withInstances: boolean): Promise<AutoScalingGroup[]> {
    const subject = names?.length === 1 ? `Auto Scaling group ${names[0]}` : 'Auto Scaling groups';
    const request = { AutoScalingGroupNames: names, IncludeInstances: withInstances, MaxRecords: 100 };
    return allPages(
      (NextToken) =>
        this.account.autoscaling.call('DescribeAutoScalingGroups', subject, (client, sdk) =>
          client.send(new sdk.DescribeAutoScalingGroupsCommand({ ...request, NextToken })),
        ),
      (page) => page.AutoScalingGroups,
    );
  }

  readonly #outline = coalesce((names) =>
    inChunks(names, 100, async (chunk) =>
      (await this.groups(chunk, false)).map((group) => [group.AutoScalingGroupName, group]),
    ),
  );

  /** A group without its instances. */
  async outline(name: string): Promise<AutoScalingGroup> {
    return (await this.#outline(name)) ?? this.#noGroup(name);
  }

  async group(name: string): Promise<AutoScalingGroup> {
    return (await this.groups([name], true))[0] ?? this.#noGroup(name);
  }

  async #noGroup(name: string): Promise<never> {
    const region = await this.account.autoscaling.call('DescribeAutoScalingGroups', name, (client) =>
      client.config.region(),
    );
    throw new PoolGone(
      `Auto Scaling group ${name} does not exist in ${region}`,
      'Check autoScalingGroup, region and roleArn in noderoll.yaml, and which account you are signed in to.',
    );
  }

  /** A name can be deleted and used again, so these are never remembered. */
  readonly configuration = coalesce<LaunchConfiguration>((names) =>
    inChunks(names, 50, async (LaunchConfigurationNames) => {
      const found = await allPages(
        (NextToken) =>
          this.account.autoscaling.call('DescribeLaunchConfigurations', 'launch configurations', (client, sdk) =>
            client.send(new sdk.DescribeLaunchConfigurationsCommand({ LaunchConfigurationNames, NextToken })),
          ),
        (page) => page.LaunchConfigurations,
      );
      return found.map((configuration) => [configuration.LaunchConfigurationName, configuration]);
    }),
  );

  async #parameters(Names: string[]): Promise<(readonly [string, string | undefined])[]> {
    const { Parameters = [] } = await this.account.ssm.call(
      'GetParameters',
      `SSM parameter ${Names.join(', ')}`,
      (ssm, sdk) => ssm.send(new sdk.GetParametersCommand({ Names })),
    );
    return Parameters.flatMap(({ Name, ARN, Selector, Value }) => {
      const selector = Selector ? `:${Selector.replace(/^:/, '')}` : '';
      return [[`${Name}${selector}`, Value] as const, [`${ARN}${selector}`, Value] as const];
    });
  }

  readonly #parameterText = coalesce((names) => inChunks(names, 10, (chunk) => this.#parameters(chunk)));

  /** The value of an SSM parameter, if it exists. Another pool's name can fail a shared call, so it is then asked alone. */
  async parameterText(name: string): Promise<string | undefined> {
    try {
      return await this.#parameterText(name);
    } catch (error) {
      unless('denied', 'invalid')(error);
      return new Map(await this.#parameters([name])).get(name);
    }
  }

  /** The AMI in a parameter, given by name or ARN, with or without `:VERSION` or `:LABEL`. */
  async parameter(name: string): Promise<string> {
    const value = await this.parameterText(name);
    if (value?.startsWith('ami-')) return value;
    const wayOut = 'Name a parameter of this region whose value is an AMI ID.';
    throw value === undefined
      ? new Failure('missing', `SSM parameter ${name} does not exist`, { wayOut })
      : new Failure('invalid', `SSM parameter ${name} does not hold an AMI ID`, { wayOut });
  }

  /** The AMI that a template's `ImageId` stands for now. */
  async resolveImage(written: string): Promise<string> {
    return written.startsWith(SSM_PREFIX) ? this.parameter(written.slice(SSM_PREFIX.length)) : written;
  }

  images(request: DescribeImagesRequest): Promise<Image[]> {
    return allPages(
      (NextToken) =>
        this.account.ec2.call('DescribeImages', 'AMIs', (ec2, sdk) =>
          ec2.send(new sdk.DescribeImagesCommand({ ...request, NextToken })),
        ),
      (page) => page.Images,
    );
  }

  /** By filter, since one unknown ID in `ImageIds` fails the whole call. A deprecated AMI still launches. */
  readonly image = coalesce<Image>((ids) =>
    inChunks(ids, 200, async (Values) => {
      const found = await this.images({ Filters: [{ Name: 'image-id', Values }], IncludeDeprecated: true });
      return found.map((image) => [image.ImageId, image]);
    }),
  );

  async release(imageId: string): Promise<string | undefined> {
    const known = this.#releases.get(imageId);
    if (known && this.now() - known.at < RELEASE_TTL_MS) return known.release;
    const release = (await this.image(imageId))?.Tags?.find(({ Key }) => Key === RELEASE_TAG)?.Value;
    this.#releases.set(imageId, { release, at: this.now() });
    return release;
  }
}

export type CatalogAt = (place: Place) => Catalog;

/** One catalog for each region and role, made at its first use. */
export function catalogsFor(connection: Connection, now: () => number): CatalogAt {
  const catalogs = oncePerKey<Catalog>();
  return ({ region, roleArn }) =>
    catalogs(`${region} ${roleArn}`, () => new Catalog(openAccount(connection, { region, roleArn }, now), now));
}
