import { text } from 'node:stream/consumers';
import type { ContainerClient } from '@azure/storage-blob';
import { Failure } from '../../ports/failure.ts';
import type { Store, Stored } from '../../ports/store.ts';
import { storeAddress } from '../store-address.ts';
import { all, attempt, type Connection } from './arm.ts';
import { codeOf } from './failures.ts';

const BLOBS = 'Microsoft.Storage/storageAccounts/blobServices/containers/blobs';
const CONTAINER = /azblob:\/\/([a-z0-9]{3,24})\/([a-z0-9][a-z0-9-]{1,61}[a-z0-9])/;
const WRITE_TIMEOUT_MS = 30_000;
/** Another writer won, or has deleted the blob. */
const LOST: unknown[] = ['ConditionNotMet', 'BlobAlreadyExists', 'BlobNotFound'];

/** `azblob://ACCOUNT/CONTAINER/PREFIX`, with Entra tokens and conditional writes. A version is an ETag. */
export class BlobStore implements Store {
  readonly url: string;
  readonly #container: ContainerClient;
  readonly #prefix: string;

  private constructor(url: string, container: ContainerClient, prefix: string) {
    this.url = url;
    this.#container = container;
    this.#prefix = prefix;
  }

  /** `service` stands in for `https://ACCOUNT.blob.core.windows.net`. */
  static async open({ credential, tlsOptions }: Connection, url: string, service?: string): Promise<BlobStore> {
    const address = storeAddress(url, CONTAINER, 'storage account and container', 'azblob://ACCOUNT/CONTAINER');
    const [account, container] = address.names;
    const { ContainerClient } = await import('./sdk/blob.ts');
    const base = service?.replace(/\/+$/, '') ?? `https://${account}.blob.core.windows.net`;
    const options = { retryOptions: { maxTries: 1 }, tlsOptions };
    const client = new ContainerClient(`${base}/${container}`, credential, options);
    return new BlobStore(address.url, client, address.prefix);
  }

  async #call<T>(verb: string, key: string, send: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
    const call = { subject: `${this.url}/${key}`, action: `${BLOBS}/${verb}` };
    try {
      return await attempt(verb === 'write' ? { ...call, signal: AbortSignal.timeout(WRITE_TIMEOUT_MS) } : call, send);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.cause === 'ContainerNotFound') {
        const wayOut = 'Create the container (az storage container create), or deploy infra/azure, which does.';
        throw new Failure('invalid', error.message, { wayOut });
      }
      if (error.kind !== 'denied') throw error;
      const wayOut = 'Give this identity Storage Blob Data Contributor on the container. Owner does not include it.';
      throw new Failure('denied', error.message, { wayOut });
    }
  }

  async read(key: string): Promise<Stored | undefined> {
    try {
      return await this.#call('read', key, async (options) => {
        const blob = this.#container.getBlobClient(this.#prefix + key);
        const { readableStreamBody, etag = '' } = await blob.download(0, undefined, options);
        return { body: readableStreamBody ? await text(readableStreamBody) : '', version: etag };
      });
    } catch (error) {
      if (codeOf(error) === 'BlobNotFound') return undefined;
      throw error;
    }
  }

  async write(key: string, body: string, expected: string | undefined): Promise<string | undefined> {
    const bytes = Buffer.from(body);
    const conditions = expected === undefined ? { ifNoneMatch: '*' } : { ifMatch: expected };
    const blobHTTPHeaders = { blobContentType: 'application/json' };
    const blob = this.#container.getBlockBlobClient(this.#prefix + key);
    try {
      const written = await this.#call('write', key, (options) =>
        blob.upload(bytes, bytes.length, { ...options, conditions, blobHTTPHeaders }),
      );
      return written.etag;
    } catch (error) {
      if (LOST.includes(codeOf(error))) return undefined;
      throw error;
    }
  }

  async list(prefix: string): Promise<string[]> {
    const blobs = await this.#call('read', prefix, (options) =>
      all(this.#container.listBlobsFlat({ ...options, prefix: this.#prefix + prefix })),
    );
    return blobs.map(({ name }) => name.slice(this.#prefix.length)).sort();
  }

  async remove(key: string): Promise<void> {
    await this.#call('delete', key, (options) =>
      this.#container.getBlobClient(this.#prefix + key).deleteIfExists(options),
    );
  }
}
