import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import * as z from 'zod';
import type { Clock } from '../../ports/clock.ts';
import type { Env } from '../../ports/env.ts';
import { Failure } from '../../ports/failure.ts';
import { type Context, readPem } from './kubeconfig.ts';

export interface Credential {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly expiresAt: number;
}

export const SIGN_IN = 'Sign in again. If a rollout was running, noderoll start resumes it.';

const PLUGIN_TIMEOUT_MS = 30_000;
/** Files can be rotated under us. */
const REREAD_MS = 60_000;

const pluginSchema = z.object({
  apiVersion: z.string().default('client.authentication.k8s.io/v1beta1'),
  command: z.string(),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).nullish(),
  provideClusterInfo: z.boolean().nullish(),
});
const issuedSchema = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

export const bearer = (token: string | undefined): Record<string, string> =>
  token ? { authorization: `Bearer ${token.trim()}` } : {};

/** The client library's own runner has no time limit, and leaves out the `KUBERNETES_EXEC_INFO` that plugins read. */
async function runPlugin({ name, user, cluster }: Context, env: Env): Promise<Credential> {
  const refuse = (why: string): Failure =>
    new Failure('credentials', `The credential plugin of the context ${name} ${why}`, { wayOut: SIGN_IN });
  const plugin = pluginSchema.safeParse(user.exec).data;
  if (!plugin) throw refuse('names no command.');
  const about = { server: cluster.server, 'certificate-authority-data': cluster.caData };
  const spec = { interactive: false, cluster: plugin.provideClusterInfo ? about : undefined };
  const variables = {
    ...env,
    ...Object.fromEntries((plugin.env ?? []).map((variable) => [variable.name, variable.value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: plugin.apiVersion, kind: 'ExecCredential', spec }),
  };
  const command = /[/\\]/.test(plugin.command) ? resolve(user.folder, plugin.command) : plugin.command;
  const output = await new Promise<string>((done, fail) => {
    const options = { env: variables, timeout: PLUGIN_TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
    execFile(command, plugin.args ?? [], options, (error, stdout, stderr) => {
      if (!error) done(stdout);
      else if (error.code === 'ENOENT') fail(refuse(`is not installed: ${plugin.command}`));
      else fail(refuse(error.killed ? 'gave no answer in time.' : `failed: ${stderr.trim().slice(-300)}`));
    }).stdin?.end();
  });
  try {
    const { token, clientCertificateData, clientKeyData, expirationTimestamp } = issuedSchema.parse(
      JSON.parse(output),
    ).status;
    const expiresAt = Date.parse(expirationTimestamp ?? '') || Number.POSITIVE_INFINITY;
    return { headers: bearer(token), cert: clientCertificateData, key: clientKeyData, expiresAt };
  } catch {
    throw refuse('printed no ExecCredential.');
  }
}

async function providerToken({ name, user }: Context): Promise<Record<string, string>> {
  if (user.authProvider.name !== 'oidc') {
    const message = `The context ${name} uses the auth-provider ${user.authProvider.name}, which Kubernetes has removed.`;
    throw new Failure('credentials', message, { wayOut: "Write the kubeconfig again with your cloud's CLI." });
  }
  const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
  const headers: Record<string, string> = {};
  await new OpenIDConnectAuth().applyAuthentication(user, { headers }).catch((cause: unknown) => {
    throw new Failure('credentials', `The OIDC token of ${name} cannot be renewed.`, { wayOut: SIGN_IN, cause });
  });
  return headers;
}

function impersonation(user: Context['user']): Credential['headers'] {
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(([key, values]) => [
    `impersonate-extra-${encodeURIComponent(key)}`,
    values,
  ]);
  return {
    ...(user.impersonateUser && { 'impersonate-user': user.impersonateUser }),
    ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
    ...(user['as-groups'] && { 'impersonate-group': user['as-groups'] }),
    ...Object.fromEntries(extras),
  };
}

export async function issueCredential(context: Context, env: Env, clock: Clock): Promise<Credential> {
  const { user } = context;
  const token = user.token ?? (await readPem(user.tokenFile, undefined));
  const issued = user.exec && !token ? await runPlugin(context, env) : undefined;
  const basic = Buffer.from(`${user.username}:${user.password}`).toString('base64');
  return {
    headers: {
      ...(user.username && { authorization: `Basic ${basic}` }),
      ...(user.authProvider && (await providerToken(context))),
      ...(issued?.headers ?? bearer(token)),
      ...impersonation(user),
    },
    cert: issued?.cert ?? (await readPem(user.certFile, user.certData)),
    key: issued?.key ?? (await readPem(user.keyFile, user.keyData)),
    expiresAt: issued?.expiresAt ?? clock.now() + REREAD_MS,
  };
}

/** Keeps a credential until shortly before it expires, or until it is `rejected`. Callers share one renewal. */
export function renewing(
  issue: () => Promise<Credential>,
  clock: Clock,
): (rejected?: Credential) => Promise<Credential> {
  let cached: { credential: Credential; renewAt: number } | undefined;
  let renewal: Promise<Credential> | undefined;
  async function renew(): Promise<Credential> {
    try {
      const credential = await issue();
      const lifeMs = credential.expiresAt - clock.now();
      cached = { credential, renewAt: credential.expiresAt - Math.min(lifeMs / 5, 60_000) };
      return credential;
    } finally {
      renewal = undefined;
    }
  }
  return async (rejected) => {
    if (cached && cached.credential !== rejected && clock.now() < cached.renewAt) return cached.credential;
    renewal ??= renew();
    return renewal;
  };
}
