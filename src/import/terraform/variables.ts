import { join } from 'node:path';
import type { Env } from '../../ports/env.ts';
import { readImported } from '../files.ts';
import { type Fields, isFields, mapFields, ownField, Unknown, type Value } from '../value.ts';
import { evaluateAttribute } from './body.ts';
import type { Declarations } from './declarations.ts';
import type { Loader } from './loader.ts';
import type { Scope } from './scope.ts';
import { typeTemplateOf } from './types.ts';

/** The value that a module is given for a variable. Undefined where it is given none. */
export type Inputs = (name: string) => Value | undefined;

export const isVariablesFile = (name: string): boolean => /\.(tf|tofu)vars(\.json)?$/i.test(name);

/** Those that Terraform reads unasked, the weakest first. */
export function automaticAmong(names: readonly string[]): string[] {
  const patterns = [/^terraform\.tfvars$/, /^terraform\.tfvars\.json$/, /\.auto\.tfvars(\.json)?$/];
  return patterns.flatMap((pattern) => names.filter((name) => pattern.test(name)).sort());
}

/** For values that can refer to nothing, such as those of a tfvars file. */
function bareScope({ templates, budget }: Loader): Scope {
  return {
    names: new Map(),
    resolve: (path) => [new Unknown(path.join('.')), path.length],
    readFile: () => new Unknown('file()'),
    templates,
    budget,
  };
}

/** In a `.tfvars.json` file, `${` is only text. */
export async function valuesOf(contents: Fields | Unknown, path: string, loader: Loader): Promise<Fields | Unknown> {
  if (contents instanceof Unknown || /\.json$/i.test(path)) return contents;
  await loader.templates.learn(contents);
  return mapFields(contents, (written) => evaluateAttribute(written, bareScope(loader)));
}

/** `TF_VAR_zones='["a"]'` is an expression if the variable is a collection, and otherwise text. */
async function fromEnvironment({ variables }: Declarations, env: Env, loader: Loader): Promise<Fields> {
  const values = new Map<string, Value>();
  for (const [name, { type }] of variables) {
    const text = env[`TF_VAR_${name}`];
    if (text === undefined) continue;
    const isText = type === undefined || /^\$\{(string|number|bool)\}$/.test(typeTemplateOf(type));
    if (!isText) await loader.templates.learn(`\${${text}}`);
    values.set(name, isText ? text : evaluateAttribute(`\${${text}}`, bareScope(loader)));
  }
  return Object.fromEntries(values);
}

export interface VariableSources {
  /** What Terragrunt passes. Unknown if it may pass anything. */
  readonly passed?: readonly (Fields | Unknown)[];
  readonly env: Env;
  /** The files in the root module's folder. */
  readonly beside: readonly string[];
  readonly varFiles: readonly string[];
}

/** A root module's inputs in Terraform's order. A file that cannot be read may set whatever no later one does. */
export async function rootInputs(root: Declarations, sources: VariableSources, loader: Loader): Promise<Inputs> {
  const layers = [...(sources.passed ?? []), await fromEnvironment(root, sources.env, loader)];
  for (const path of automaticAmong(sources.beside).map((name) => join(loader.root, name)))
    layers.push(await valuesOf(await loader.read(path), path, loader));
  for (const path of sources.varFiles)
    layers.push(await valuesOf(await loader.parse(await readImported(path), path), path, loader));
  return (name) => {
    const layer = layers.findLast((one) => one instanceof Unknown || Object.hasOwn(one, name));
    return isFields(layer) ? ownField(layer, name) : layer && new Unknown(`var.${name}, for ${layer.what}`);
  };
}
