import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Store, Stored } from '../../ports/store.ts';
import { storeAddress } from '../store-address.ts';
import { type Api, type Call, failureOf, itemsOf, parseReply, type Reply } from './api.ts';
import { CHECK_ROUTE } from './failures.ts';

const BUCKET = /gs:\/\/([a-z0-9][a-z0-9._-]{1,220}[a-z0-9])/;
/** Cloud Storage takes one write a second to one name. One that it answers with 429 was not applied. */
const RATE_PAUSES_MS = [1000, 1100, 2000];

function isNoSuchObject({ status, text }: Reply): boolean {
  return status === 404 && !/bucket does not exist/i.test(text);
}

/** `gs://BUCKET/PREFIX`, with generation preconditions. A version is a generation, as text, since it has 64 bits. */
export class GcsStore implements Store {
  readonly url: string;
  readonly #api: Api;
  readonly #objects: string;
  readonly #prefix: string;

  constructor(api: Api, url: string) {
    const address = storeAddress(url, BUCKET, 'Cloud Storage bucket', 'gs://BUCKET');
    this.url = address.url;
    this.#api = api;
    this.#objects = `b/${address.names[0]}/o`;
    this.#prefix = address.prefix;
  }

  read(key: string): Promise<Stored | undefined> {
    const call: Call = { ...this.#object(key, 'read'), query: { alt: 'media' } };
    return this.#api.retrying(call, (reply) => {
      if (isNoSuchObject(reply)) return undefined;
      if (reply.status !== 200) throw failureOf(reply, call);
      const version = reply.headers.get('x-goog-generation');
      if (version) return { body: reply.text, version };
      throw new Failure('unanswered', `Cannot ${call.doing}: the reply has no generation`, { wayOut: CHECK_ROUTE });
    });
  }

  async write(key: string, body: string, expected: string | undefined): Promise<string | undefined> {
    const call: Call = {
      ...this.#object(key, 'write'),
      method: 'POST',
      path: `../../upload/storage/v1/${this.#objects}`,
      query: { uploadType: 'media', name: this.#prefix + key, ifGenerationMatch: expected ?? '0' },
      body,
    };
    let reply = await this.#api.send(call);
    for (const pauseMs of RATE_PAUSES_MS) {
      if (reply.status !== 429) break;
      await this.#api.clock.sleep(pauseMs);
      reply = await this.#api.send(call);
    }
    if (reply.status === 412 || (expected !== undefined && isNoSuchObject(reply))) return undefined;
    return parseReply(reply, call, z.object({ generation: z.string() })).generation;
  }

  async list(prefix: string): Promise<string[]> {
    const query = { prefix: this.#prefix + prefix, fields: 'nextPageToken,items(name)' };
    const call = { service: 'storage', path: this.#objects, query, doing: `list ${this.url}` } as const;
    const objects = await this.#api.list(call, itemsOf(z.object({ name: z.string() })));
    return objects.map(({ name }) => name.slice(this.#prefix.length)).sort();
  }

  remove(key: string): Promise<void> {
    const call: Call = { ...this.#object(key, 'delete'), method: 'DELETE' };
    return this.#api.retrying(call, (reply) => {
      if (reply.status >= 300 && !isNoSuchObject(reply)) throw failureOf(reply, call);
    });
  }

  #object(key: string, verb: string): Call {
    const path = `${this.#objects}/${encodeURIComponent(this.#prefix + key)}`;
    return { service: 'storage', path, doing: `${verb} ${this.url}/${key}` };
  }
}
