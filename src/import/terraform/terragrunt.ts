import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { type Found, remark } from '../draft.ts';
import { fromInputs } from '../inputs.ts';
import {
  type Fields,
  fieldsOf,
  isFields,
  itemsOf,
  knownPartOf,
  mapFields,
  textOf,
  Unknown,
  type Value,
} from '../value.ts';
import { evaluateAttribute } from './body.ts';
import { isWithin } from './folders.ts';
import { isSource, Loader } from './loader.ts';
import { ModuleInstance } from './module.ts';
import { fromTerraformFolder, type TerraformOptions } from './root.ts';

export const TERRAGRUNT_FILE = 'terragrunt.hcl';

const holdsModule = async (folder: string): Promise<boolean> => (await readdir(folder).catch(() => [])).some(isSource);

/** `terragrunt init` copies the module to .terragrunt-cache/HASH/HASH, with what it generates. Two would be ambiguous. */
async function cachedModule(folder: string, source: string): Promise<string | undefined> {
  let cache = join(folder, '.terragrunt-cache');
  for (const _level of ['of the folder', 'of the source']) {
    const [only, ...more] = (await readdir(cache, { withFileTypes: true }).catch(() => [])).filter((one) =>
      one.isDirectory(),
    );
    if (!only || more.length > 0) return undefined;
    cache = join(cache, only.name);
  }
  const inner = join(cache, source.replace(/^(\w+::)?\w+:\/\/\/?|\?.*/g, '').split('//')[1] ?? '');
  return isWithin(cache, inner) && (await holdsModule(inner)) ? inner : undefined;
}

/** An included file lies outside the folder, so it is not read. It may add inputs, and in a deep merge add to ours. */
function layersOf(inputs: Value, include: Value | undefined): (Fields | Unknown)[] {
  const included = new Unknown('a file that terragrunt.hcl includes');
  const known = fieldsOf(knownPartOf(inputs));
  const isDeep = JSON.stringify(include ?? null).includes('"deep"');
  const own = mapFields(known, (value) => (isDeep && typeof value === 'object' ? included : value));
  return [...(include === undefined ? [] : [included]), ...(inputs instanceof Unknown ? [inputs] : []), own];
}

/** A unit of Terragrunt: its inputs, given to its module where that is at hand. */
export async function fromTerragrunt(path: string, text: string, options: TerraformOptions): Promise<Found[]> {
  const folder = dirname(path);
  const loader = new Loader(folder, options.budget);
  const { locals = [], inputs: written = {}, terraform, include } = await loader.parse(text, path);
  const writtenSource = fieldsOf(itemsOf(terraform)[0]).source ?? '';
  await loader.templates.learn([written, writtenSource]);
  const declared = await loader.declare([{ isOverride: false, contents: { locals } }]);
  const module = { ...declared, folder, isRemote: false, children: new Map() };
  const { scope } = new ModuleInstance(module, { loader, name: undefined }, () => undefined);
  const [inputs, source] = [evaluateAttribute(written, scope), textOf(evaluateAttribute(writtenSource, scope))];
  options.budget.spendOnAll(inputs);
  const layers = layersOf(inputs, include);

  const cached = await cachedModule(folder, source);
  if (cached) {
    const found = await fromTerraformFolder(cached, options, layers);
    const line = "its module was read from Terragrunt's cache; if its source has changed since, run terragrunt init";
    return [...found.map((one) => ({ ...one, isRemote: !source.startsWith('.') })), remark(TERRAGRUNT_FILE, line)];
  }
  const local = resolve(folder, source);
  if ((writtenSource === '' || source.startsWith('.')) && (await holdsModule(local)))
    return fromTerraformFolder(local, options, layers);
  const drafts = fromInputs(layers.findLast(isFields) ?? {}, { label: basename(folder), source });
  return [
    ...drafts.map((draft) => ({ draft, block: 'its module', isRemote: true })),
    remark(
      TERRAGRUNT_FILE,
      'its module was not read: it has not been downloaded; run terragrunt init, which runs terraform init',
    ),
  ];
}
