import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { MAX_POOLS } from '../config/config.ts';
import { type Description, describeConfig } from '../config/describe.ts';
import { dataOf, parseYaml } from '../config/yaml-tree.ts';
import { Failure } from '../ports/failure.ts';
import { fromArm, isArmTemplate } from './arm/template.ts';
import { fromClusterApi } from './cluster-api.ts';
import { fromDescribed } from './described.ts';
import { Draft } from './draft.ts';
import { parseJsonDocuments, readImported } from './files.ts';
import { fromInputs } from './inputs.ts';
import { fromTerraform, fromTerraformFolder, isSource } from './terraform/module.ts';
import type { Found } from './terraform/resources.ts';
import { fromPlanOrState, isPlanOrState } from './terraform/state.ts';
import { parseHcl } from './terraform/syntax.ts';
import { fieldsOf, type Value, valueFrom } from './value.ts';
import { adviceFor, poolsOf, printable, yamlOf } from './write.ts';

export interface Estate {
  /** A `noderoll.yaml`. */
  readonly yaml: string;
  /** What `validate --json` would print for it. */
  readonly description: Description;
  /** What could not be resolved or has no equivalent, a line each. */
  readonly report: readonly string[];
  /** What to change in Terraform, a line each. */
  readonly advice: readonly string[];
}

const COMMENTS = /^(?:\s|#.*|\/\/.*|\/\*[\s\S]*?\*\/)*/;

/** By its name where that tells, else by its first words: a pipe has no name. */
function formatOf(path: string, text: string): 'hcl' | 'json' | 'yaml' {
  if (/\.(tf|tofu|tfvars|hcl)$/i.test(path)) return 'hcl';
  if (/\.ya?ml$/i.test(path)) return 'yaml';
  const start = text.slice(0, 100_000).replace(COMMENTS, '');
  if (/\.jsonc?$/i.test(path) || /^[{[]/.test(start)) return 'json';
  return /^[\w-]+[ \t]*(=|\{|")/.test(start) ? 'hcl' : 'yaml';
}

function fromDocuments(documents: readonly Value[], label: string): Found[] {
  const rest = documents.filter((document) => !isPlanOrState(document) && !isArmTemplate(document));
  const known = [
    ...documents.filter(isArmTemplate).flatMap((template) => fromArm(template, label)),
    ...fromClusterApi(rest),
    ...fromDescribed(
      rest.filter((document) => !('apiVersion' in fieldsOf(document) && 'kind' in fieldsOf(document))),
      label,
    ),
  ];
  const drafts = known.length > 0 ? known : fromInputs(rest, { label }, () => undefined);
  return [...documents.filter(isPlanOrState).flatMap(fromPlanOrState), ...drafts.map((draft) => ({ draft }))];
}

/** Terraform's files give pools at once. The others give documents, which may refer to those of another file. */
async function readFile(path: string): Promise<{ found: Found[]; documents: Value[] }> {
  const text = await readImported(path);
  const format = formatOf(path, text);
  if (format === 'yaml') return { found: [], documents: parseYaml(text, path).map((tree) => valueFrom(dataOf(tree))) };
  if (format === 'hcl')
    return { found: await fromTerraform([await parseHcl(text, path)], dirname(path)), documents: [] };
  const documents = parseJsonDocuments(text, path);
  const terraform = isSource(path) || /\.tfvars\.json$/i.test(path) || 'resource' in fieldsOf(documents[0]);
  return terraform
    ? { found: await fromTerraform(documents.map(fieldsOf), dirname(path)), documents: [] }
    : { found: [], documents };
}

async function findPools(path: string): Promise<Found[]> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => undefined);
  const names = entries
    ?.filter((entry) => !entry.isDirectory())
    .map(({ name }) => name)
    .sort();
  const isModule = names?.some(isSource) ?? false;
  const found = names && isModule ? await fromTerraformFolder(path, names) : [];
  const others = isModule ? /(?<!\.(tf|tofu|tfvars))\.(jsonc?|ya?ml)$/i : /\.(jsonc?|ya?ml|tfvars|hcl|tfstate)$/i;
  const documents: Value[] = [];
  for (const file of names?.filter((name) => others.test(name)).map((name) => join(path, name)) ?? [path]) {
    try {
      const read = await readFile(file);
      for (const entry of read.found) found.push(entry);
      for (const document of read.documents) documents.push(document);
    } catch (error) {
      // Beside Terraform's own files lie templates, which are not yet JSON or YAML.
      if (!isModule || !(error instanceof Failure)) throw error;
      const draft = new Draft(basename(file));
      draft.report.add(`not read: ${error.message}`);
      found.push({ draft });
    }
  }
  return [...found, ...fromDocuments(documents, basename(path).split('.')[0] ?? '')];
}

/** The config that says the same as a Terraform, ARM, Cluster API or cloud CLI file, or a folder of them. */
export async function importEstate(path: string): Promise<Estate> {
  const found = await findPools(path);
  const placed = found.filter(({ draft }) => draft.address).length;
  if (placed > MAX_POOLS) {
    throw new Failure('invalid', `${path}: holds ${placed} pools; the limit of a config is ${MAX_POOLS}.`, {
      wayOut: 'Import it in parts.',
    });
  }
  const pools = poolsOf(found);
  const leftOut = found.filter(({ draft }) => !draft.address).map(({ draft }) => ({ name: draft.name, draft }));
  const lines = [...pools, ...leftOut].flatMap(({ name, draft }) =>
    [...draft.report].map((line) => printable(`${name}: ${line}`)),
  );
  const report = [...new Set(lines)];
  if (pools.length === 0) {
    throw new Failure('invalid', [`${path}: holds no pool that noderoll can import.`, ...report].join('\n  '), {
      wayOut: 'docs/import.md lists what it reads. To find the pools in an account, run: noderoll init',
    });
  }
  return { yaml: yamlOf(pools), description: describeConfig({ pools }), report, advice: pools.flatMap(adviceFor) };
}
