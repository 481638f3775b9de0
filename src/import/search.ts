import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { dataOf, parseYaml } from '../config/yaml-tree.ts';
import { explain, Failure } from '../ports/failure.ts';
import { isArmParameters, isNamedFor, type ParameterFile, parametersFrom } from './arm/parameters.ts';
import { fromArm, isArmTemplate } from './arm/template.ts';
import { OverBudget } from './budget.ts';
import { fromClusterApi } from './cluster-api.ts';
import { fromDescribed } from './described.ts';
import { type Found, remark } from './draft.ts';
import { parseJsonDocuments, readImported } from './files.ts';
import { refusalOfDocuments, refuseOtherFormat } from './other-formats.ts';
import { Folders } from './terraform/folders.ts';
import { isSource } from './terraform/loader.ts';
import { fromTerraformFile, fromTerraformFolder, type TerraformOptions } from './terraform/root.ts';
import { fromPlanOrState, isPlanOrState } from './terraform/state.ts';
import { fromTerragrunt, TERRAGRUNT_FILE } from './terraform/terragrunt.ts';
import { isVariablesFile } from './terraform/variables.ts';
import { fieldsOf, Unknown, type Value, valueFrom } from './value.ts';

// Which files an import reads, and which reader takes each.

const COMMENTS = /^(?:\s|#.*|\/\/.*|\/\*[\s\S]*?\*\/)*/;

/** By its name where that tells, else by its first words: a pipe has no name. */
function syntaxOf(path: string, text: string): 'hcl' | 'json' | 'yaml' {
  if (/\.(tf|tofu|tfvars|tofuvars|hcl)$/i.test(path)) return 'hcl';
  if (/\.ya?ml$/i.test(path)) return 'yaml';
  const start = text.slice(0, 100_000).replace(COMMENTS, '');
  if (/\.jsonc?$/i.test(path) || /^[{[]/.test(start)) return 'json';
  return /^[\w-]+[ \t]*(=|\{|")/.test(start) ? 'hcl' : 'yaml';
}

/** One file. Terraform, its plans and ARM give pools at once. Other documents may refer to those of another file. */
interface Reading {
  readonly found: Found[];
  readonly documents: Value[];
}

interface Search extends TerraformOptions {
  /** The names in the file's folder. A pipe has none. */
  readonly beside: readonly string[];
  readonly folders: Folders;
}

/** One file among several that cannot be read costs a line of the report, and the import goes on. */
function lineFor(path: string, error: unknown): Found {
  if (!(error instanceof Failure) || error instanceof OverBudget) throw error;
  return remark(basename(path), `not read: ${explain(error).replace(`${path}: `, '').replace(/\n\s*/g, ' ')}`);
}

function readBeside(path: string, { folders }: Search): Promise<string> {
  const objection = folders.objectionTo(path);
  return objection ? Promise.reject(new Failure('invalid', `${path}: ${objection}.`)) : readImported(path);
}

async function fromTemplate(path: string, template: Value, search: Search): Promise<Found[]> {
  const parametersIn = (text: string, file: string) => {
    refuseOtherFormat(file, basename(file), text);
    const [document] = parseJsonDocuments(text, file);
    return { isMarked: isArmParameters(document), parameters: fieldsOf(fieldsOf(document).parameters ?? document) };
  };
  const named: ParameterFile[] = [];
  for (const file of search.varFiles) named.push({ path: file, ...parametersIn(await readImported(file), file) });
  const beside: ParameterFile[] = [];
  const problems: Found[] = [];
  for (const name of named.length > 0 ? [] : search.beside.filter((other) => isNamedFor(basename(path), other))) {
    const file = join(dirname(path), name);
    try {
      const read = parametersIn(await readBeside(file, search), file);
      if (read.isMarked) beside.push({ path: file, ...read });
    } catch (error) {
      problems.push(lineFor(file, error));
      beside.push({ path: file, parameters: new Unknown(`${name}, which was not read`) });
    }
  }
  const { parameters, remarks } = parametersFrom(named, beside);
  const drafts = fromArm(template, parameters, labelOf(path), search.budget);
  return [...drafts.map((draft) => ({ draft })), ...remarks, ...problems];
}

const labelOf = (path: string): string => basename(path).split('.')[0] ?? '';

/** Terraform's JSON form under a name that does not say so, known by the type of its first resource. */
function isTerraformJson(document: Value | undefined): boolean {
  return /^(aws|azurerm|google)_/.test(Object.keys(fieldsOf(fieldsOf(document).resource))[0] ?? '');
}

async function readFile(path: string, text: string, search: Search): Promise<Reading> {
  const name = basename(path);
  const syntax = syntaxOf(path, text);
  const isTerraform = /\.(tf|tofu)(\.json)?$/i.test(name) || isVariablesFile(name);
  if (name === TERRAGRUNT_FILE) return { found: await fromTerragrunt(path, text, search), documents: [] };
  // Terraform's files, plans and states may quote any other format, so they are not searched for one. Bicep looks like HCL.
  const isPlanOrStateText = /"terraform_version"\s*:/.test(text);
  const mayBeBicep = /\.bicep/i.test(name) || /^param /m.test(text);
  if (!isTerraform && !isPlanOrStateText && (syntax !== 'hcl' || mayBeBicep)) refuseOtherFormat(path, name, text);
  const asTerraform = async (): Promise<Reading> => ({
    found: await fromTerraformFile({ path, text, beside: search.beside }, search),
    documents: [],
  });
  if (isTerraform || syntax === 'hcl') return asTerraform();
  const all =
    syntax === 'json' ? parseJsonDocuments(text, path) : parseYaml(text, path).map((tree) => valueFrom(dataOf(tree)));
  if (syntax === 'json' && isTerraformJson(all[0])) return asTerraform();
  const found = all.filter(isPlanOrState).flatMap(fromPlanOrState);
  for (const template of all.filter(isArmTemplate)) found.push(...(await fromTemplate(path, template, search)));
  return { found, documents: all.filter((document) => !isPlanOrState(document) && !isArmTemplate(document)) };
}

function fromDocuments(documents: readonly Value[], label: string): Found[] {
  const isManifest = (document: Value): boolean => 'apiVersion' in fieldsOf(document) && 'kind' in fieldsOf(document);
  const described = documents.filter((document) => !isManifest(document));
  return [...fromClusterApi(documents), ...fromDescribed(described, label)].map((draft) => ({ draft }));
}

async function searchFile(path: string, search: Search): Promise<Found[]> {
  const { found, documents } = await readFile(path, await readImported(path), search);
  if (isArmParameters(documents[0])) {
    throw new Failure('invalid', `${path}: holds the parameters of an ARM template, and no pool.`, {
      wayOut: `Import the template, with: --var-file ${basename(path)}`,
    });
  }
  const all = [...found, ...fromDocuments(documents, labelOf(path))];
  if (all.length === 0 && documents.length > 0) throw refusalOfDocuments(path, documents);
  return all;
}

async function searchFolder(folder: string, search: Search): Promise<Found[]> {
  const { beside } = search;
  const isUnit = beside.includes(TERRAGRUNT_FILE);
  const isModule = beside.some(isSource);
  const found = isModule && !isUnit ? await fromTerraformFolder(folder, search) : [];
  const documents: Value[] = [];
  const isWanted = (name: string): boolean =>
    isModule || isUnit
      ? name === TERRAGRUNT_FILE || (/\.(jsonc?|ya?ml)$/i.test(name) && !/\.(tf|tofu)(vars)?\.json$/i.test(name))
      : /\.(jsonc?|ya?ml|tf|tfvars|hcl|tfstate|bicep)$/i.test(name);
  for (const path of beside
    .filter((name) => !name.startsWith('.') && isWanted(name))
    .map((name) => join(folder, name))) {
    try {
      const read = await readFile(path, await readBeside(path, search), search);
      for (const entry of read.found) found.push(entry);
      for (const document of read.documents) documents.push(document);
    } catch (error) {
      found.push(lineFor(path, error));
    }
  }
  const all = [...found, ...fromDocuments(documents, labelOf(folder))];
  return all.length > 0 || isModule
    ? all
    : [remark(basename(folder), 'the folders inside it are not searched; name the one that holds the pools')];
}

/** The pools in a file or a folder, and what must be said about what was not read. */
export async function findPools(path: string, options: TerraformOptions): Promise<Found[]> {
  const kind = await stat(path).catch(() => undefined);
  const folder = kind?.isDirectory() ? path : dirname(path);
  const isPipe = !kind || (!kind.isDirectory() && !kind.isFile()) || /^\/(dev|proc)\//.test(path);
  const entries = isPipe ? [] : await readdir(folder, { withFileTypes: true }).catch(() => []);
  const beside = entries.flatMap((entry) => (entry.isDirectory() ? [] : [entry.name])).sort();
  const folders = new Folders();
  folders.add(folder);
  const search = { ...options, beside, folders };
  return kind?.isDirectory() ? searchFolder(path, search) : searchFile(path, search);
}
