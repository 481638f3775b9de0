import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { CloudManifest } from '../ports/cloud.ts';
import type { Env } from '../ports/env.ts';
import { Failure } from '../ports/failure.ts';
import { clouds as everyCloud } from './clouds.ts';
import { type Config, MAX_POOLS } from './config.ts';
import { problemsOf } from './problem.ts';
import { refusal } from './refusal.ts';
import { resolveFile } from './resolve.ts';
import { fileSchema, jsonSchemaOf } from './schema.ts';
import { MIB, readText } from './text-file.ts';
import { unresolvedProblems } from './unresolved.ts';
import { childOf, dataOf, mapOf, parseYaml, type Tree } from './yaml-tree.ts';

/** Several documents make one config, as long as they do not disagree. */
function combine([first, ...rest]: readonly [Tree, ...Tree[]], file: string, path: readonly string[]): Tree {
  if (rest.length === 0) return first;
  const content = first.kind === 'map' ? undefined : JSON.stringify(dataOf(first));
  const second = rest.find((tree) =>
    first.kind === 'map' ? tree.kind !== 'map' : JSON.stringify(dataOf(tree)) !== content,
  );
  if (!second && first.kind !== 'map') return first;
  if (!second) {
    const values = new Map<string, [Tree, ...Tree[]]>();
    for (const [key, value] of [first, ...rest].flatMap((tree) => (tree.kind === 'map' ? [...tree.entries] : []))) {
      const earlier = values.get(key);
      if (earlier) earlier.push(value);
      else values.set(key, [value]);
    }
    return mapOf(new Map([...values].map(([key, trees]) => [key, combine(trees, file, [...path, key])])), first.line);
  }
  const message = `${file}:${second.line}: ${path.join('.') || 'this document'} disagrees with line ${first.line}.`;
  throw new Failure('invalid', message, { wayOut: 'The documents of a file make one config. Keep one of the two.' });
}

function rootOf(text: string, file: string): Tree {
  const [first, ...rest] = parseYaml(text, file);
  const whole = first && combine([first, ...rest], file, []);
  if (whole?.kind !== 'map') {
    throw new Failure('invalid', `${file}:${whole?.line ?? 1}: holds no config.`, {
      wayOut: 'The smallest is: pools: {workers: {aws: {autoScalingGroup: NAME}}}',
    });
  }
  return mapOf(new Map([...whole.entries].filter(([key]) => !key.startsWith('x-'))), whole.line);
}

/** Reads `noderoll.yaml`. Whatever is wrong with it fails as `invalid`, with its line. */
export async function loadConfig(
  path: string,
  env: Env,
  clouds: readonly CloudManifest[] = everyCloud,
): Promise<Config> {
  const root = rootOf(await readText(path, MIB, 'Name the config with -c FILE, or write one: noderoll init'), path);
  const pools = childOf(root, 'pools');
  if (pools?.kind === 'map' && pools.entries.size > MAX_POOLS) {
    const message = `names ${pools.entries.size} pools; the limit is ${MAX_POOLS}.`;
    throw refusal([{ path: ['pools'], message, wayOut: 'Split them between several configs.' }], root, path);
  }
  if (childOf(pools, '__proto__')) {
    throw refusal([{ path: ['pools', '__proto__'], message: 'is not a safe name.', wayOut: 'Rename it.' }], root, path);
  }
  const unresolved = unresolvedProblems(pools, clouds);
  if (unresolved.length > 0) throw refusal(unresolved, root, path);
  // Every scalar is taken as typed, so that quotes change nothing and a group named 007 keeps its zeros.
  const data = dataOf(root, ({ value, source }) => (value === null ? null : source));
  const parsed = fileSchema(clouds).safeParse(data, { reportInput: true });
  if (!parsed.success) throw refusal(problemsOf(parsed.error.issues.slice(0, 100), jsonSchemaOf(clouds)), root, path);
  const home = env.HOME ?? env.USERPROFILE ?? homedir();
  const { config, problems } = resolveFile(parsed.data, { clouds, folder: dirname(resolve(path)), home });
  if (problems.length > 0) throw refusal(problems, root, path);
  return config;
}
