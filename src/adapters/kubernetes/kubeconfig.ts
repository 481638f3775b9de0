import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The package's index and its KubeConfig load every generated model, which takes several times longer than Node itself.
import {
  ActionOnInvalid,
  type Cluster,
  newClusters,
  newContexts,
  newUsers,
  type User,
} from '@kubernetes/client-node/dist/config_types.js';
import * as z from 'zod';
import type { ClusterAccess } from '../../ports/cloud.ts';
import type { Env } from '../../ports/env.ts';
import { Failure } from '../../ports/failure.ts';

/** The fields of a user that the client library drops. */
const unparsedSchema = z.looseObject({
  tokenFile: z.string().optional(),
  'as-uid': z.coerce.string().nullish(),
  'as-groups': z.array(z.string()).nullish(),
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
});
type Unparsed = Pick<z.infer<typeof unparsedSchema>, 'tokenFile' | 'as-uid' | 'as-groups' | 'as-user-extra'>;

/** One context of a kubeconfig, with its paths made absolute. */
export interface Context {
  readonly name: string;
  readonly cluster: Cluster;
  readonly user: User & Unparsed & { readonly folder: string };
}

const entries = z.array(z.unknown()).nullish();
const fileSchema = z.object({
  'current-context': z.string().nullish(),
  clusters: entries,
  contexts: entries,
  users: z.array(z.object({ name: z.string(), user: unparsedSchema.nullish() })).nullish(),
});

const WAY_OUT = 'Check kubernetes.kubeconfig and kubernetes.context; kubectl config get-contexts lists the contexts.';

async function parse(text: string, source: string, folder: string) {
  const { parse: parseYaml } = await import('yaml');
  const absolute = (path: string | undefined) => (path ? resolve(folder, path) : undefined);
  const options = { onInvalidEntry: ActionOnInvalid.FILTER };
  try {
    const file = fileSchema.parse(parseYaml(text, { merge: true, logLevel: 'error' }) ?? {});
    return {
      current: file['current-context'],
      contexts: newContexts(file.contexts, options),
      clusters: newClusters(file.clusters, options).map((cluster) => ({
        ...cluster,
        caFile: absolute(cluster.caFile),
      })),
      users: newUsers(file.users, options).map((user) => {
        const written = file.users?.find(({ name }) => name === user.name)?.user;
        return {
          ...written,
          ...user,
          folder,
          certFile: absolute(user.certFile),
          keyFile: absolute(user.keyFile),
          tokenFile: absolute(written?.tokenFile),
        };
      }),
    };
  } catch {
    // The parser's message quotes the file, which holds keys.
    throw new Failure('invalid', `${source} is not a valid kubeconfig.`, { wayOut: WAY_OUT });
  }
}

async function parseFile(path: string) {
  const text = await readFile(path, 'utf8').catch((cause: NodeJS.ErrnoException) => {
    throw new Failure('invalid', `Cannot read the kubeconfig ${path} (${cause.code}).`, { wayOut: WAY_OUT, cause });
  });
  return parse(text, path, dirname(path));
}

function usualPaths(env: Env): string[] {
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  if (listed.length === 0) return [join(env.HOME ?? homedir(), '.kube', 'config')];
  return listed.some(existsSync) ? listed.filter(existsSync) : listed;
}

/** As kubectl reads it: of several files, the first to name something wins. */
export async function readContext(access: ClusterAccess & { kind: 'file' | 'text' }, env: Env): Promise<Context> {
  const paths = access.kind === 'text' ? [] : access.path ? [access.path] : usualPaths(env);
  const source = paths.join(delimiter) || 'The stored kubeconfig';
  const files =
    access.kind === 'text' ? [await parse(access.kubeconfig, source, '.')] : await Promise.all(paths.map(parseFile));
  const name = access.context ?? files.find((file) => file.current)?.current;
  const contexts = files.flatMap((file) => file.contexts);
  const context = contexts.find((candidate) => candidate.name === name);
  if (!context) {
    const known = contexts.map((candidate) => candidate.name).join(', ') || 'none';
    const lack = name ? `no context ${name}` : 'no current context';
    throw new Failure('invalid', `${source} has ${lack}. Its contexts are: ${known}.`, { wayOut: WAY_OUT });
  }
  const cluster = files.flatMap((file) => file.clusters).find((candidate) => candidate.name === context.cluster);
  if (!cluster || !URL.canParse(cluster.server)) {
    throw new Failure('invalid', `${source} gives no server's URL for the context ${name}.`, { wayOut: WAY_OUT });
  }
  const user = files.flatMap((file) => file.users).find((candidate) => candidate.name === context.user);
  return { name: context.name, cluster, user: user ?? { name: '', folder: '.' } };
}

/** A certificate or key, given in a file or as base64. */
export async function readPem(file: string | undefined, data: string | undefined): Promise<string | undefined> {
  if (data) return Buffer.from(data, 'base64').toString();
  if (!file) return undefined;
  return readFile(file, 'utf8').catch((cause: NodeJS.ErrnoException) => {
    throw new Failure('invalid', `Cannot read ${file}, which the kubeconfig names (${cause.code}).`, {
      wayOut: 'Write the kubeconfig again.',
      cause,
    });
  });
}
