import type { AuthClient, GoogleAuth, GoogleAuthOptions } from 'google-auth-library';
import * as z from 'zod';
import type { Clock } from '../../ports/clock.ts';
import type { Env } from '../../ports/env.ts';
import { Failure, isTransient } from '../../ports/failure.ts';
import { everyPage } from '../paging.ts';
import { CHECK_ROUTE, complaintOf, SIGN_IN, toFailure } from './failures.ts';

const ROOTS = {
  compute: 'https://compute.googleapis.com/compute/v1/',
  storage: 'https://storage.googleapis.com/storage/v1/',
  container: 'https://container.googleapis.com/',
  workflowexecutions: 'https://workflowexecutions.googleapis.com/',
  cloudresourcemanager: 'https://cloudresourcemanager.googleapis.com/',
  secretmanager: 'https://secretmanager.googleapis.com/',
  iam: 'https://iam.googleapis.com/',
};

/** With the second, GKE knows a service account by its address and not only by its number. */
const SCOPES = ['https://www.googleapis.com/auth/cloud-platform', 'https://www.googleapis.com/auth/userinfo.email'];
const TIMEOUT_MS = 20_000;
const READ_PAUSES_MS = [300, 1200];

export interface Call {
  readonly service: keyof typeof ROOTS;
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Relative to the service's root. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  /** Text is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
  /** For messages, after "Cannot". */
  readonly doing: string;
  readonly signal?: AbortSignal | undefined;
}

export interface Reply {
  readonly status: number;
  readonly text: string;
  readonly headers: Headers;
}

export interface Connection {
  /** Left out, credentials are Application Default Credentials. */
  readonly auth?: GoogleAuthOptions | undefined;
  /** For gcloud's `CLOUDSDK_API_ENDPOINT_OVERRIDES_*`, as Private Service Connect needs them. */
  readonly env: Env;
  readonly clock: Pick<Clock, 'now' | 'sleep'>;
}

const pagedSchema = z.looseObject({ nextPageToken: z.string().optional() });

/** Only its message goes on: the library's errors carry the request, token and all. */
const libraryError = z
  .object({ message: z.string(), status: z.number().optional().catch(undefined), code: z.unknown().optional() })
  .catch({ message: 'no answer' });

function signInFailure(error: unknown): Failure {
  const { message, status = 0, code } = libraryError.parse(error);
  const passing = status >= 500 || status === 429 || /^(ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN)/.test(String(code));
  return new Failure(passing ? 'unanswered' : 'credentials', `Cannot sign in to Google Cloud: ${message}`, {
    wayOut: passing ? CHECK_ROUTE : SIGN_IN,
  });
}

export function failureOf({ status, text, headers }: Reply, { doing }: Call): Failure {
  return toFailure(complaintOf(status, text), doing, Number(headers.get('retry-after')) * 1000 || undefined);
}

export function parseReply<T>(reply: Reply, call: Call, schema: z.ZodType<T>): T {
  if (reply.status >= 300) throw failureOf(reply, call);
  try {
    return schema.parse(JSON.parse(reply.text));
  } catch (error) {
    const why = error instanceof z.ZodError ? `its ${error.issues[0]?.path.join('.')} is unexpected` : 'it is not JSON';
    throw new Failure('unanswered', `Cannot ${call.doing}: the reply is not Google's (${why})`, {
      wayOut: CHECK_ROUTE,
    });
  }
}

/** Google's REST APIs, through its auth library's own transport. */
export class Api {
  readonly clock: Connection['clock'];
  readonly #options: Connection['auth'];
  readonly #env: Connection['env'];
  #loading: Promise<GoogleAuth<AuthClient>> | undefined;

  constructor({ auth, env, clock }: Connection) {
    this.#options = auth;
    this.#env = env;
    this.clock = clock;
  }

  /** Sends once, and gives any answer. */
  async send({ service, method = 'GET', path, query = {}, body, doing, signal }: Call): Promise<Reply> {
    const root = this.#env[`CLOUDSDK_API_ENDPOINT_OVERRIDES_${service.toUpperCase()}`] ?? ROOTS[service];
    const url = new URL(path, root.replace(/\/?$/, '/'));
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, value);
    const { client, headers } = await this.#signIn();
    if (signal?.aborted) {
      throw new Failure('conflict', `Cannot ${doing}: the step's time was over`, { wayOut: 'The next step does it.' });
    }
    if (body !== undefined) headers.set('content-type', 'application/json');
    try {
      const response = await client.transporter.request<string>({
        url,
        method,
        headers,
        body: typeof body === 'string' ? body : JSON.stringify(body),
        responseType: 'text',
        validateStatus: () => true,
        retry: false,
        timeout: TIMEOUT_MS,
        signal,
      });
      return { status: response.status, text: response.data, headers: response.headers };
    } catch (error) {
      throw new Failure('unanswered', `Cannot ${doing}: ${libraryError.parse(error).message}`, { wayOut: CHECK_ROUTE });
    }
  }

  /** Never sent twice. */
  async write<T>(call: Call, schema: z.ZodType<T>): Promise<T> {
    return parseReply(await this.send(call), call, schema);
  }

  /** Repeats, after a passing failure, a call that is safe to repeat. */
  async retrying<T>(call: Call, take: (reply: Reply) => T): Promise<T> {
    for (let round = 0; ; round += 1) {
      try {
        return take(await this.send(call));
      } catch (error) {
        const pauseMs = READ_PAUSES_MS[round];
        if (isTransient(error) && pauseMs !== undefined && !call.signal?.aborted) await this.clock.sleep(pauseMs);
        // A call with a signal is a read on the way to a write. `unanswered` would say that the write may have been
        // applied, when it was never sent.
        else if (isTransient(error) && error.kind === 'unanswered' && call.signal)
          throw new Failure('conflict', error.message, { wayOut: error.wayOut });
        else throw error;
      }
    }
  }

  read<T>(call: Call, schema: z.ZodType<T>): Promise<T> {
    return this.retrying(call, (reply) => parseReply(reply, call, schema));
  }

  /** `page` turns one page into its items. */
  list<T>(call: Call, page: z.ZodType<T[]>): Promise<T[]> {
    const schema = pagedSchema.transform((reply) => ({ items: page.parse(reply), next: reply.nextPageToken }));
    return everyPage(call.doing, (pageToken) => this.read({ ...call, query: { ...call.query, pageToken } }, schema));
  }

  async token(): Promise<{ value: string; expiresAt: number }> {
    const { client, headers } = await this.#signIn();
    const value = headers.get('authorization')?.replace(/^Bearer /, '') ?? '';
    return { value, expiresAt: client.credentials.expiry_date ?? this.clock.now() + 5 * 60_000 };
  }

  /** The project of the environment, the credentials or gcloud. */
  async project(): Promise<string> {
    return (await this.#auth()).getProjectId().catch(() => {
      throw new Failure('invalid', 'No Google Cloud project is set.', {
        wayOut: 'Give --scope PROJECT, or set GOOGLE_CLOUD_PROJECT.',
      });
    });
  }

  #auth(): Promise<GoogleAuth<AuthClient>> {
    const options = { scopes: SCOPES, ...this.#options };
    this.#loading ??= import('google-auth-library').then((library) => new library.GoogleAuth(options));
    return this.#loading;
  }

  async #signIn(): Promise<{ client: AuthClient; headers: Headers }> {
    const auth = await this.#auth();
    try {
      const client = await auth.getClient();
      return { client, headers: await client.getRequestHeaders() };
    } catch (error) {
      throw signInFailure(error);
    }
  }
}

/** A page whose list is named `items`, as most are. */
export function itemsOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.object({ items: z.array(item).default([]) }).transform(({ items }) => items);
}
