import type { ComputeManagementClient } from '@azure/arm-compute';
import type { ComputeManagementContext } from '@azure/arm-compute/api';
import type { ContainerServiceContext } from '@azure/arm-containerservice/api';
import type { TokenCredential } from '@azure/core-auth';
import type { PipelinePolicy, TlsSettings } from '@azure/core-rest-pipeline';
import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Json } from '../../rollout/model/json.ts';
import { oncePerKey } from '../once.ts';
import { everyPage } from '../paging.ts';
import { jsonIn } from '../parsing.ts';
import { type Purpose, parseAs, toFailure } from './failures.ts';

const READ_TIMEOUT_MS = 30_000;

export interface Connection {
  readonly credential: TokenCredential;
  /** Of Resource Manager. */
  readonly endpoint: string;
  readonly tlsOptions?: TlsSettings | undefined;
}

/** A call with a signal is a write, and is sent once. */
export interface Call extends Purpose {
  readonly signal?: AbortSignal;
}

export interface Request {
  readonly method?: 'get' | 'patch' | 'post';
  readonly body?: Json;
  readonly headers?: Readonly<Record<string, string>>;
}

interface Options {
  readonly abortSignal: AbortSignal;
}
type Aks = typeof import('./sdk/aks.ts');

const errorBody = z.object({ error: z.object({ code: z.string(), message: z.string().catch('') }) });

/** The SDK's pagers put their own words in place of Azure's, and fetch later pages with no time limit. */
const inAzuresWords: PipelinePolicy = {
  name: 'inAzuresWords',
  async sendRequest(request, next) {
    request.abortSignal ??= AbortSignal.timeout(READ_TIMEOUT_MS);
    const response = await next(request);
    const { status, headers, bodyAsText } = response;
    if (status < 300) return response;
    const { code, message } = errorBody.safeParse(jsonIn(bodyAsText)).data?.error ?? {
      code: `HTTP ${status}`,
      message: 'it gave no reason',
    };
    throw Object.assign(new Error(message), { code, statusCode: status, response: { headers } });
  },
};

/** Makes a call, and turns what it throws into a `Failure`. A read that goes unanswered is sent once more. */
export async function attempt<T>(call: Call, send: (options: Options) => Promise<T>): Promise<T> {
  if (call.signal?.aborted) throw new Failure('conflict', `${call.subject}: no time was left to send ${call.action}.`);
  for (let tries = call.signal ? 1 : 2; ; tries -= 1) {
    try {
      return await send({ abortSignal: call.signal ?? AbortSignal.timeout(READ_TIMEOUT_MS) });
    } catch (error) {
      const failure = toFailure(error, call);
      if (tries === 1 || failure.kind !== 'unanswered') throw failure;
    }
  }
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

/** Resource Manager, through the SDKs. Each is loaded by the first call that needs it. */
export class Arm {
  readonly connection: Connection;
  readonly #computes = oncePerKey<ComputeManagementClient>();
  readonly #containers = oncePerKey<ContainerServiceContext>();
  readonly #pipelines = oncePerKey<ComputeManagementContext>();

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** The SDK would repeat a write, and sleep through a `Retry-After` inside the step. The engine does the waiting. */
  get #options() {
    const { endpoint, tlsOptions } = this.connection;
    return {
      endpoint,
      tlsOptions,
      retryOptions: { maxRetries: 0 },
      userAgentOptions: { userAgentPrefix: 'noderoll' },
      additionalPolicies: [{ policy: inAzuresWords, position: 'perCall' as const }],
    };
  }

  async compute<T>(
    subscription: string,
    call: Call,
    use: (client: ComputeManagementClient, options: Options) => Promise<T>,
  ): Promise<T> {
    const { ComputeManagementClient } = await import('./sdk/compute.ts');
    const client = this.#computes(
      subscription,
      () => new ComputeManagementClient(this.connection.credential, subscription, this.#options),
    );
    return attempt(call, (options) => use(client, options));
  }

  async aks<T>(
    subscription: string,
    call: Call,
    use: (sdk: Aks, context: ContainerServiceContext, options: Options) => Promise<T>,
  ): Promise<T> {
    const sdk = await import('./sdk/aks.ts');
    const context = this.#containers(subscription, () =>
      sdk.createContainerService(this.connection.credential, subscription, this.#options),
    );
    return attempt(call, (options) => use(sdk, context, options));
  }

  /**
   * Plain JSON through the Compute client's pipeline. It serves a scale set's model, where the SDK's types can neither
   * keep a field that they do not know nor clear one, and the few calls that would each cost a whole SDK.
   */
  async send(call: Call, path: string, request: Request = {}, scope = 'https://management.azure.com/.default') {
    const { createComputeManagement } = await import('./sdk/pipeline.ts');
    const client = this.#pipelines(scope, () =>
      createComputeManagement(this.connection.credential, '', { ...this.#options, credentials: { scopes: [scope] } }),
    );
    const { method = 'get', ...rest } = request;
    return attempt(call, async (options) => {
      const response = await client.pathUnchecked(path)[method]({ ...rest, ...options });
      const body: unknown = response.body;
      return { body, headers: response.headers };
    });
  }

  async get<T>(call: Call, path: string, schema: z.ZodType<T>): Promise<T> {
    return parseAs(schema, (await this.send(call, path)).body, `${call.subject}: Azure's answer`);
  }

  list<T>(call: Call, path: string, item: z.ZodType<T>): Promise<T[]> {
    const schema = z.object({ value: z.array(item), nextLink: z.string().nullish() });
    return everyPage(`list for ${call.subject}`, async (link) => {
      const { value, nextLink } = await this.get(call, link ? pathOf(link) : path, schema);
      return { items: value, next: nextLink };
    });
  }
}

/** A link is followed on our own endpoint, so that the token goes nowhere else. */
export function pathOf(link: string): string {
  const { pathname, search } = new URL(link);
  return pathname + search;
}
