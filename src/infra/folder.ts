import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type ParseError, parse } from 'jsonc-parser';
import * as z from 'zod';
import { MIB, readText } from '../config/text-file.ts';
import { Failure } from '../ports/failure.ts';
import { jsonSchema } from '../rollout/model/json.ts';
import { asFile, type Deployment, type Parameters } from './deployment.ts';

// The folder that `noderoll infra` writes. Its index has the hash of each file as we last wrote it, which tells our
// own earlier version from a person's edit.

const INDEX = '.noderoll-infra.json';
const OVERRIDES = 'overrides.json';
const OTHER_FOLDER = 'Name a new or empty folder with --out.';

const parametersSchema = z.record(z.string(), jsonSchema);
const pathWithin = z.string().regex(/^(?!.*\.\.)[\w.][\w./-]*$/);
const indexSchema = z.object({
  cloud: z.string(),
  files: z.record(pathWithin, z.string()),
  parameters: parametersSchema,
});

export interface Folder extends z.infer<typeof indexSchema> {
  readonly path: string;
  readonly overrides: Parameters;
}

export interface Changes {
  readonly written: string[];
  readonly removed: string[];
  /** Edited by a person, and left as they are. */
  readonly kept: string[];
  /** Those of the kept that have our newer version beside them, as `NAME.new`. */
  readonly toMerge: string[];
}

const hashOf = (content: string | Buffer): string => createHash('sha256').update(content).digest('hex');

async function readJson<T>(path: string, schema: z.ZodType<T>, wayOut: string): Promise<T> {
  const errors: ParseError[] = [];
  const parsed = schema.safeParse(
    parse(await readText(path, MIB, wayOut), errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {},
  );
  if (parsed.success && errors.length === 0) return parsed.data;
  throw new Failure('invalid', `${path} is not the JSON object that it should be.`, { wayOut });
}

/** Refuses a folder that is not ours. It writes nothing. */
export async function openFolder(path: string, cloud: string): Promise<Folder> {
  if (existsSync(path) && !(await stat(path)).isDirectory())
    throw new Failure('invalid', `${path} is no folder.`, { wayOut: OTHER_FOLDER });
  const names = existsSync(path) ? await readdir(path) : [];
  if (!names.includes(INDEX) && names.some((name) => name !== OVERRIDES)) {
    throw new Failure('invalid', `${path} holds files that noderoll infra did not write.`, { wayOut: OTHER_FOLDER });
  }
  const index = names.includes(INDEX)
    ? await readJson(join(path, INDEX), indexSchema, `Restore it. ${OTHER_FOLDER}`)
    : { cloud, files: {}, parameters: {} };
  if (index.cloud !== cloud)
    throw new Failure('invalid', `${path} holds the deployment for ${index.cloud}.`, { wayOut: OTHER_FOLDER });
  const example = 'Write parameters by name, such as: {"email": "ops@example.com"}';
  return {
    ...index,
    path,
    overrides: names.includes(OVERRIDES) ? await readJson(join(path, OVERRIDES), parametersSchema, example) : {},
  };
}

/** Whole or not at all, since half a file would pass for an edit. */
async function put(path: string, content: string | Buffer): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.partial`, content, { mode: /\.sh(\.new)?$/.test(path) ? 0o755 : 0o644 });
  await rename(`${path}.partial`, path);
}

export async function writeFolder(
  folder: Folder,
  { files, parameters }: Pick<Deployment, 'files' | 'parameters'>,
): Promise<Changes> {
  const { cloud, path: root } = folder;
  const onDisk = async (name: string): Promise<string | undefined> =>
    existsSync(join(root, name)) ? hashOf(await readFile(join(root, name))) : undefined;
  const changes: Changes = { written: [], removed: [], kept: [], toMerge: [] };
  // First of all, so that a run which is cut short leaves a folder that is ours.
  if (!existsSync(join(root, INDEX))) await put(join(root, INDEX), asFile({ cloud, files: {}, parameters: {} }));

  for (const [name, content] of Object.entries(files)) {
    const [is, was, shouldBe] = [await onDisk(name), folder.files[name], hashOf(content)];
    if (is === shouldBe) continue;
    if (is === undefined || is === was) {
      await put(join(root, name), content);
      changes.written.push(name);
      continue;
    }
    changes.kept.push(name);
    if (was !== shouldBe) await put(join(root, `${name}.new`), content);
    if (existsSync(join(root, `${name}.new`))) changes.toMerge.push(name);
  }
  for (const [name, was] of Object.entries(folder.files)) {
    if (name in files || (await onDisk(name)) !== was) continue;
    await rm(join(root, name));
    changes.removed.push(name);
  }
  const hashes = Object.fromEntries(Object.entries(files).map(([name, content]) => [name, hashOf(content)]));
  const index = asFile({ cloud, files: hashes, parameters });
  if ((await onDisk(INDEX)) !== hashOf(index)) await put(join(root, INDEX), index);
  return changes;
}
