import type { DescribeLaunchTemplateVersionsRequest, ResponseLaunchTemplateData } from '@aws-sdk/client-ec2';
import pMap from 'p-map';
import { Failure } from '../../ports/failure.ts';
import { coalesce } from '../coalesce.ts';
import type { Account } from './account.ts';
import type { Pointer } from './definition.ts';
import { unlessMissing } from './failures.ts';
import { allPages } from './paging.ts';

export interface Version {
  readonly id: string;
  readonly name: string;
  readonly number: number;
  readonly isDefault: boolean;
  /** To the second. */
  readonly createdAt: number;
  readonly data: ResponseLaunchTemplateData;
}

/** From this many look-ups on, listing the whole region's latest and default versions takes fewer calls. */
const LIST_ALL_FROM = 4;
const MAX_REMEMBERED = 5000;

/** The launch template versions of one account and region. */
export class Templates {
  readonly #account: Account;
  /** A numbered version never changes, though it can be deleted. */
  readonly #numbered = new Map<string, Version>();
  readonly #lookUp = coalesce((keys) => this.#fetch(keys));

  constructor(account: Account) {
    this.#account = account;
  }

  /** Undefined if it does not exist. May still know a version that has been deleted since. */
  async get({ id, version }: Pointer): Promise<Version | undefined> {
    const key = `${id}/${version}`;
    const found = this.#numbered.get(key) ?? (await this.#lookUp(key));
    if (found instanceof Failure) throw found;
    return found;
  }

  /** Asks AWS, for when it matters that the version still exists. */
  async confirm({ id, version }: Pointer): Promise<Version | undefined> {
    return (await this.list({ LaunchTemplateId: id, Versions: [version] }))[0];
  }

  /** Empty if the template or the version does not exist. */
  async list(request: DescribeLaunchTemplateVersionsRequest): Promise<Version[]> {
    const name = request.LaunchTemplateId ?? request.LaunchTemplateName;
    const paged = name && request.Versions ? {} : { MaxResults: 200 };
    const found = await allPages(
      (NextToken) =>
        this.#account.ec2.call(
          'DescribeLaunchTemplateVersions',
          name ? `launch template ${name}` : 'launch templates',
          (ec2, sdk) => ec2.send(new sdk.DescribeLaunchTemplateVersionsCommand({ ...request, ...paged, NextToken })),
        ),
      (page) => page.LaunchTemplateVersions,
    ).catch(unlessMissing);
    if (this.#numbered.size > MAX_REMEMBERED) this.#numbered.clear();
    return (found ?? []).flatMap(({ LaunchTemplateId: id, VersionNumber: number, ...rest }) => {
      if (!id || !number) return [];
      const version = {
        id,
        number,
        name: rest.LaunchTemplateName ?? id,
        isDefault: rest.DefaultVersion ?? false,
        createdAt: rest.CreateTime?.getTime() ?? 0,
        data: rest.LaunchTemplateData ?? {},
      };
      this.#numbered.set(`${id}/${number}`, version);
      return [version];
    });
  }

  async #fetch(keys: string[]): Promise<Map<string, Version | Failure>> {
    const found = new Map<string, Version | Failure>();
    if (keys.length >= LIST_ALL_FROM) {
      const versions = await this.list({ Versions: ['$Latest', '$Default'] });
      for (const version of versions.sort((a, b) => a.number - b.number)) {
        found.set(`${version.id}/${version.number}`, version).set(`${version.id}/$Latest`, version);
        if (version.isDefault) found.set(`${version.id}/$Default`, version);
      }
    }
    // One version a call, since one that is gone fails the whole call. A failure is kept under its key, so that
    // it reaches only the pool that asked for that version.
    const fetchOne = async (key: string): Promise<void> => {
      const [id = '', version = ''] = key.split('/');
      const answer = await this.confirm({ id, version }).catch((error: unknown) => {
        if (error instanceof Failure) return error;
        throw error;
      });
      if (answer) found.set(key, answer);
    };
    await pMap(
      keys.filter((key) => !found.has(key)),
      fetchOne,
      { concurrency: 8 },
    );
    return found;
  }
}
