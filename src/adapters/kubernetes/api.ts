import * as z from 'zod';
import type { Clock } from '../../ports/clock.ts';
import type { ClusterAccess } from '../../ports/cloud.ts';
import type { Env } from '../../ports/env.ts';
import { Failure } from '../../ports/failure.ts';
import { jsonIn } from '../parsing.ts';
import { bearer, type Credential, issueCredential, renewing } from './credentials.ts';
import { readContext } from './kubeconfig.ts';
import { proxyFor } from './proxy.ts';
import { failureOf } from './status.ts';
import { type Call, openTransport, type Reply } from './transport.ts';

/** One API server. Objects are parsed with schemas that keep only what we use. */
export interface Api {
  /** For messages. */
  readonly name: string;
  /** Its host and port, and its path behind a proxy. */
  readonly server: string;
  /** Gives any answer, an error status too. */
  call(call: Call): Promise<Reply>;
  /** Fails unless it succeeds, or gets one of the `harmless` statuses. */
  write(call: Call, harmless?: readonly number[]): Promise<Reply>;
  /** Undefined if there is no such object. */
  get<T>(path: string, schema: z.ZodType<T>, signal?: AbortSignal): Promise<T | undefined>;
  list<T>(path: string, schema: z.ZodType<T>, selectors?: Readonly<Record<string, string>>): Promise<T[]>;
  /** As `list`, but it holds one page at a time, and asks for no more once the caller stops. */
  scan<T>(path: string, schema: z.ZodType<T>, selectors?: Readonly<Record<string, string>>): AsyncIterable<T>;
}

/** Reads of one kind that may be under way together. */
export const CONCURRENCY = 16;
const PAGE_SIZE = 500;

const pageSchema = z.object({
  metadata: z.object({ continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});

async function targetOf(access: ClusterAccess, env: Env, clock: Clock) {
  if (access.kind === 'token') {
    const { name, caData } = access;
    const issue = async (): Promise<Credential> => {
      const { value, expiresAt } = await access.token();
      return { headers: bearer(value), expiresAt };
    };
    return { name, cluster: { name, caData, server: access.server.replace(/\/$/, ''), skipTLSVerify: false }, issue };
  }
  const context = await readContext(access, env);
  // Read afresh, so that signing in again, which rewrites the file, reaches a rollout that is running.
  const issue = async (): Promise<Credential> => {
    const { user, cluster } = await readContext({ ...access, context: context.name }, env);
    return issueCredential(cluster.server === context.cluster.server ? { ...context, user } : context, env, clock);
  };
  return { name: context.name, cluster: context.cluster, issue };
}

function unreachable(name: string, server: string, cause: unknown): Failure {
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  const words = (cause instanceof Error && cause.message.trim()) || code;
  const message = `Cannot reach Kubernetes (${name}) at ${new URL(server).host}: ${words}`;
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY|OSSL/.test(code)) {
    return new Failure('credentials', message, { wayOut: "Check the kubeconfig's certificates.", cause });
  }
  return new Failure('unanswered', message, { wayOut: 'Check that the API server is up and open to us.', cause });
}

export async function openApi(access: ClusterAccess, { clock, env }: { clock: Clock; env: Env }): Promise<Api> {
  const { name, cluster, issue } = await targetOf(access, env, clock);
  const transport = await openTransport({
    ...cluster,
    proxyUrl: ('proxyUrl' in cluster && cluster.proxyUrl) || proxyFor(cluster.server, env),
  });
  const credential = renewing(issue, clock);
  const send = (call: Call, as: Credential): Promise<Reply> =>
    transport(call, as).catch((cause: unknown) => {
      throw unreachable(name, cluster.server, cause);
    });

  async function call(request: Call): Promise<Reply> {
    const first = await credential();
    const reply = await send(request, first);
    return reply.status === 401 ? send(request, await credential(first)) : reply;
  }

  async function checked(request: Call, harmless: readonly number[] = []): Promise<Reply> {
    const reply = await call(request);
    if (reply.status < 300 || harmless.includes(reply.status)) return reply;
    throw failureOf(reply, request, name);
  }

  function parse<T>(schema: z.ZodType<T>, value: unknown, path: string): T {
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    const field = parsed.error.issues[0]?.path.join('.') || 'its body';
    throw new Failure(
      'unanswered',
      `Kubernetes (${name}) gave an answer to ${path} that cannot be read, at ${field}.`,
      {
        wayOut: 'Check that the kubeconfig points at an API server.',
      },
    );
  }

  async function* scan<T>(path: string, schema: z.ZodType<T>, selectors = {}): AsyncIterable<T> {
    let next: string | undefined;
    do {
      const query = new URLSearchParams({ ...selectors, limit: String(PAGE_SIZE), ...(next && { continue: next }) });
      const page = parse(pageSchema, jsonIn((await checked({ method: 'GET', path: `${path}?${query}` })).body), path);
      for (const item of page.items ?? []) yield parse(schema, item, path);
      next = page.metadata.continue;
    } while (next);
  }

  return {
    name,
    server: `${new URL(cluster.server).host}${new URL(cluster.server).pathname.replace(/\/$/, '')}`,
    call,
    write: checked,
    async get(path, schema, signal) {
      const reply = await checked({ method: 'GET', path, signal }, [404]);
      return reply.status === 404 ? undefined : parse(schema, jsonIn(reply.body), path);
    },
    scan,
    async list<T>(path: string, schema: z.ZodType<T>, selectors = {}) {
      const items: T[] = [];
      for await (const item of scan(path, schema, selectors)) items.push(item);
      return items;
    },
  };
}
