import { readdir } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import type { Env } from '../../ports/env.ts';
import type { Budget } from '../budget.ts';
import { type Found, remark } from '../draft.ts';
import { fromInputs } from '../inputs.ts';
import { type Fields, fieldsOf, textOf, type Unknown } from '../value.ts';
import { evaluateBody } from './body.ts';
import type { SourceFile } from './declarations.ts';
import { downloadsOf } from './downloads.ts';
import { isOverride, isSource, Loader, sourcesAmong } from './loader.ts';
import { ModuleInstance } from './module.ts';
import { poolsUnder } from './pools.ts';
import { automaticAmong, isVariablesFile, rootInputs, type VariableSources, valuesOf } from './variables.ts';

export interface TerraformOptions {
  readonly env: Env;
  readonly varFiles: readonly string[];
  readonly budget: Budget;
}

const LANGUAGE = ['terraform', 'provider', 'variable', 'locals', 'resource', 'data', 'module', 'output'];
const LOOSE_INPUTS = 'the module that takes these inputs';

export async function openRoot(
  files: readonly SourceFile[],
  sources: VariableSources,
  loader: Loader,
): Promise<ModuleInstance> {
  const { root, folders } = loader;
  const { env } = sources;
  const dataFolder = resolve(root, env.TF_DATA_DIR || '.terraform');
  if (env.TF_DATA_DIR) folders.add(dataFolder);
  const declared = await loader.declare(files);
  const module = await loader.withChildren(
    { ...declared, folder: root, isRemote: false },
    downloadsOf(root, dataFolder, folders),
  );
  // Without either, the workspace may be chosen only when Terraform runs.
  const name = env.TF_WORKSPACE || textOf(folders.read(join(dataFolder, 'environment'))).trim() || undefined;
  return new ModuleInstance(module, { loader, name }, await rootInputs(declared, sources, loader));
}

/** With no resource and no module, the settings themselves may be all that there is: variables, or a fragment. */
async function fromLooseSettings(root: ModuleInstance, files: readonly SourceFile[]): Promise<Found[]> {
  const { scope, module } = root;
  const entries = files.flatMap(({ contents }) => Object.entries(fieldsOf(contents)));
  const loose = Object.fromEntries(entries.filter(([key]) => !LANGUAGE.includes(key)));
  await scope.templates.learn(loose);
  const named = (kind: string, names: Iterable<string>) =>
    [...names].map((name) => [name, scope.resolve([kind, name])[0]] as const);
  const values = {
    ...evaluateBody(loose, scope),
    ...Object.fromEntries([...named('var', module.variables.keys()), ...named('local', module.locals.keys())]),
  };
  scope.budget.spendOnAll(values);
  return fromInputs(values, { label: 'pool' }).map((draft) => ({ draft, block: LOOSE_INPUTS }));
}

async function fromRoot(files: readonly SourceFile[], sources: VariableSources, loader: Loader): Promise<Found[]> {
  const root = await openRoot(files, sources, loader);
  const isLoose = root.module.resources.size + root.module.calls.size === 0;
  const taken = [...automaticAmong(sources.beside), ...sources.varFiles.map((path) => basename(path))];
  const passedOver = sources.beside.filter((name) => isVariablesFile(name) && !taken.includes(name));
  return [
    ...(isLoose ? await fromLooseSettings(root, files) : poolsUnder(root)),
    ...[...loader.unread].map(([name, why]) => remark(name, `not read: ${why}`)),
    ...passedOver.map((name) => remark(name, `not read: Terraform takes it only when told to; add --var-file ${name}`)),
  ];
}

/** A folder as Terraform takes it. `passed` is what Terragrunt gives its variables. */
export async function fromTerraformFolder(
  folder: string,
  { budget, ...sources }: TerraformOptions,
  passed: readonly (Fields | Unknown)[] = [],
): Promise<Found[]> {
  const loader = new Loader(folder, budget);
  const beside = await readdir(folder);
  return fromRoot(await loader.sourceFiles(folder, sourcesAmong(beside)), { ...sources, beside, passed }, loader);
}

/** One file of a module, with the variables and overrides `beside` it. */
export async function fromTerraformFile(
  { path, text, beside }: { path: string; text: string; beside: readonly string[] },
  { budget, ...sources }: TerraformOptions,
): Promise<Found[]> {
  const [name, loader] = [basename(path), new Loader(resolve(path, '..'), budget)];
  const contents = await loader.parse(text, path);
  if (isVariablesFile(name)) {
    const values = await valuesOf(contents, path, loader);
    budget.spendOnAll(values);
    return fromInputs(values, { label: 'pool' }).map((draft) => ({ draft, block: LOOSE_INPUTS }));
  }
  const others = sourcesAmong(beside).filter((other) => other !== name);
  const overrides =
    isSource(name) && !isOverride(name) ? await loader.sourceFiles(loader.root, others.filter(isOverride)) : [];
  const found = await fromRoot([{ isOverride: false, contents }, ...overrides], { ...sources, beside }, loader);
  if (others.length === overrides.length) return found;
  const isShadowed = isSource(name) && !sourcesAmong(beside).includes(name);
  const line = isShadowed
    ? 'OpenTofu reads its namesake that ends in .tofu instead'
    : 'the other Terraform files beside it were not read';
  return [...found, remark(name, `${line}; import the folder to read what Terraform reads`)];
}
