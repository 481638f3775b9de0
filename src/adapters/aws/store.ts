import type { Store, Stored } from '../../ports/store.ts';
import { storeAddress } from '../store-address.ts';
import type { Account } from './account.ts';
import { codeOf } from './failures.ts';
import { allPages } from './paging.ts';

/** Another writer won, is writing at this moment, or has deleted the object. */
const LOST = ['PreconditionFailed', 'ConditionalRequestConflict', 'NoSuchKey'];

/** `s3://BUCKET/PREFIX`, with S3's conditional writes. A version is an ETag. */
export class S3Store implements Store {
  readonly url: string;
  readonly #s3: Account['s3'];
  readonly #bucket: string;
  readonly #prefix: string;

  constructor(account: Account, url: string) {
    const address = storeAddress(url, /s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])/, 'S3 bucket', 's3://BUCKET');
    this.url = address.url;
    this.#s3 = account.s3;
    this.#bucket = address.names[0] ?? '';
    this.#prefix = address.prefix;
  }

  #object(key: string) {
    return { Bucket: this.#bucket, Key: this.#prefix + key };
  }

  async read(key: string): Promise<Stored | undefined> {
    try {
      return await this.#s3.call('GetObject', `${this.url}/${key}`, async (s3, sdk) => {
        const { Body, ETag = '' } = await s3.send(new sdk.GetObjectCommand(this.#object(key)));
        return { body: (await Body?.transformToString()) ?? '', version: ETag };
      });
    } catch (error) {
      if (codeOf(error) === 'NoSuchKey') return undefined;
      throw error;
    }
  }

  async write(key: string, body: string, expected: string | undefined): Promise<string | undefined> {
    const condition = expected === undefined ? { IfNoneMatch: '*' } : { IfMatch: expected };
    const request = { ...this.#object(key), ...condition, Body: Buffer.from(body), ContentType: 'application/json' };
    try {
      const answer = await this.#s3.once('PutObject', `${this.url}/${key}`, (s3, sdk) =>
        s3.send(new sdk.PutObjectCommand(request)),
      );
      return answer.ETag;
    } catch (error) {
      if (LOST.includes(codeOf(error) ?? '')) return undefined;
      throw error;
    }
  }

  async list(prefix: string): Promise<string[]> {
    const request = { Bucket: this.#bucket, Prefix: this.#prefix + prefix };
    const keys = await allPages(
      (ContinuationToken) =>
        this.#s3.call('ListBucket', this.url, async (s3, sdk) => {
          const page = await s3.send(new sdk.ListObjectsV2Command({ ...request, ContinuationToken }));
          return { ...page, NextToken: page.NextContinuationToken };
        }),
      (page) => page.Contents?.map(({ Key = '' }) => Key.slice(this.#prefix.length)),
    );
    return keys.sort();
  }

  async remove(key: string): Promise<void> {
    await this.#s3.call('DeleteObject', `${this.url}/${key}`, (s3, sdk) =>
      s3.send(new sdk.DeleteObjectCommand(this.#object(key))),
    );
  }
}
