import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Draft } from '../draft.ts';
import { parseJsonDocuments, readImported } from '../files.ts';
import { fromInputs } from '../inputs.ts';
import { Settings } from '../settings.ts';
import { type Fields, fieldsOf, itemsOf, textOf, Unknown, type Value } from '../value.ts';
import { evaluateValue, type Instance, instancesOf, typed } from './body.ts';
import type { Scope } from './expression.ts';
import { ambientOf, type Found, followAmong, fromResource, isOfInterest, type Resource } from './resources.ts';
import { parseHcl } from './syntax.ts';

export const isSource = (file: string): boolean => /\.(tf|tofu)(\.json)?$/i.test(file);
const LANGUAGE = ['terraform', 'provider', 'variable', 'locals', 'resource', 'data', 'module', 'output'];

async function readTerraform(path: string): Promise<Fields> {
  const text = await readImported(path);
  return /\.json$/i.test(path) ? fieldsOf(parseJsonDocuments(text, path)[0]) : parseHcl(text, path);
}

async function readAll(folder: string, names: readonly string[]): Promise<Fields[]> {
  const files: Fields[] = [];
  for (const name of names) files.push(await readTerraform(join(folder, name)));
  return files;
}

interface Call {
  readonly folder: string;
  readonly inputs: Fields;
  /** Such as `module.pools.` */
  readonly prefix: string;
  /** The folders of the modules that led here. */
  readonly callers: readonly string[];
  readonly templates: Scope['templates'];
  readonly provider: (name: string) => Promise<Settings>;
}

/** The labelled blocks of one kind in all files. Of two with one label, the later overrides. */
function blocksOf(files: readonly Fields[], kind: string): Map<string, Fields> {
  const blocks = new Map<string, Fields>();
  for (const [label, block] of files
    .flatMap((file) => itemsOf(file[kind]))
    .flatMap((group) => Object.entries(fieldsOf(group)))) {
    const nested = kind === 'resource' || kind === 'data';
    const named = nested
      ? Object.entries(fieldsOf(block)).map(([name, inner]) => [`${label}.${name}`, inner] as const)
      : [[label, block] as const];
    for (const [name, bodies] of named) blocks.set(name, { ...blocks.get(name), ...fieldsOf(itemsOf(bodies)[0]) });
  }
  return blocks;
}

/** The names of one module. Each is worked out when it is first asked for. */
function namespaceOf(files: readonly Fields[], call: Call) {
  const variables = blocksOf(files, 'variable');
  const locals = new Map(
    files.flatMap((file) => itemsOf(file.locals)).flatMap((block) => Object.entries(fieldsOf(block))),
  );
  const resources = new Map([
    ...blocksOf(files, 'resource'),
    ...[...blocksOf(files, 'data')].map(([name, block]) => [`data.${name}`, block] as const),
  ]);
  const settled = new Map<string, Value>();
  const made = new Map<string, Instance[]>();

  async function instances(address: string): Promise<Instance[]> {
    const found = made.get(address) ?? (await instancesOf(resources.get(address) ?? {}, scope));
    made.set(address, found);
    for (const { values } of found) scope.resources.set(values, address);
    return found;
  }

  async function workOut(address: string): Promise<Value | undefined> {
    const [kind, name = ''] = address.split('.');
    if (kind === 'local') return locals.has(name) ? evaluateValue(locals.get(name) ?? null, scope) : undefined;
    if (kind === 'var') {
      const { default: usual, type } = variables.get(name) ?? {};
      const value = Object.hasOwn(call.inputs, name)
        ? call.inputs[name]
        : usual === undefined
          ? usual
          : await evaluateValue(usual, scope);
      return value === undefined ? undefined : typed(value, type, scope);
    }
    const block = resources.get(address);
    const all = block ? await instances(address) : [];
    if (block?.for_each === undefined)
      return block?.count === undefined ? all[0]?.values : all.map(({ values }) => values);
    return all[0]?.doubt ?? Object.fromEntries(all.map(({ key, values }) => [textOf(key), values]));
  }

  const scope: Scope = {
    names: new Map(),
    templates: call.templates,
    resources: new WeakMap(),
    async resolve(path) {
      const used = path[0] === 'data' || path[0] === 'module' ? 3 : 2;
      const address = path.slice(0, used).join('.');
      if (!settled.has(address)) {
        // Set first, so that a cycle ends as an unknown value.
        settled.set(address, new Unknown(address));
        const value = await workOut(address);
        if (value !== undefined) settled.set(address, value);
      }
      return [settled.get(address) ?? null, used];
    },
  };
  return { scope, instances, resources, variables, locals };
}

function doubted(found: Found[], doubt: Unknown | undefined): Found[] {
  for (const { draft } of doubt ? found : []) draft.unresolved(`how many of it there are (${doubt?.what})`);
  return found;
}

function remark(name: string, line: string): Found {
  const draft = new Draft(name);
  draft.report.add(line);
  return { draft };
}

async function fromModuleCall(name: string, { key, values }: Instance, call: Call): Promise<Found[]> {
  const source = textOf(values.source);
  const block = `${call.prefix}module.${name}`;
  const folder = resolve(call.folder, source);
  const local = /^\.\.?\//.test(source) && !call.callers.includes(folder);
  const names = local ? (await readdir(folder).catch(() => [])).filter(isSource).sort() : [];
  const inner = { ...call, folder, inputs: values, prefix: `${block}.`, callers: [...call.callers, folder] };
  if (names.length > 0) return fromFiles(await readAll(folder, names), inner);
  const label = textOf(key) || name;
  const [aws, google, azure] = [
    await call.provider('aws'),
    await call.provider('google'),
    await call.provider('azurerm'),
  ];
  const around = {
    ...ambientOf(google, label, true),
    source,
    region: aws.text('region'),
    subscription: azure.text('subscription_id'),
  };
  const drafts = fromInputs(values, around, followAmong([]));
  if (drafts.length > 0) return drafts.map((draft) => ({ draft, block }));
  return [
    remark(
      block,
      'not looked into: its source is elsewhere and its inputs show no pool; if it has one, import terraform show -json',
    ),
  ];
}

async function fromFiles(files: readonly Fields[], outer: Call): Promise<Found[]> {
  const { scope, instances, resources, variables, locals } = namespaceOf(files, outer);
  async function provider(reference: string): Promise<Settings> {
    const [name = '', alias] = reference.split('.');
    const blocks = files.flatMap((file) => itemsOf(fieldsOf(file.provider)[name]));
    const block = blocks.find((candidate) => fieldsOf(candidate).alias === alias);
    return block ? new Settings(await evaluateValue(block, scope)) : outer.provider(reference);
  }

  const found: Found[] = [];
  const all: (Resource & Instance)[] = [];
  for (const [address, block] of resources) {
    const [type = '', name = ''] = address.split('.');
    if (!isOfInterest(type)) continue;
    const settings = await provider(textOf(block.provider).replace(/^\$\{|\}$/g, '') || (type.split('_')[0] ?? ''));
    const each = await instances(address);
    if (each.length === 0 && !outer.prefix) found.push(remark(address, 'left out: its count or for_each is empty'));
    for (const instance of each) {
      all.push({
        ...instance,
        type,
        name: textOf(instance.key) || name,
        address: outer.prefix + address,
        provider: settings,
      });
    }
  }
  for (const resource of all) found.push(...doubted(fromResource(resource, all), resource.doubt));
  for (const [name, block] of blocksOf(files, 'module')) {
    for (const instance of await instancesOf(block, scope)) {
      found.push(...doubted(await fromModuleCall(name, instance, { ...outer, provider }), instance.doubt));
    }
  }
  if (outer.prefix || all.length > 0 || found.some(({ draft }) => draft.address)) return found;

  // With no resource and no module, the settings themselves may be all that there is: tfvars, variables, a fragment.
  const loose = files.flatMap((file) => Object.entries(file).filter(([key]) => !LANGUAGE.includes(key)));
  const values = new Map(
    Object.entries({ ...outer.inputs, ...fieldsOf(await evaluateValue(Object.fromEntries(loose), scope)) }),
  );
  for (const name of variables.keys()) values.set(name, (await scope.resolve(['var', name]))[0]);
  for (const name of locals.keys()) values.set(name, (await scope.resolve(['local', name]))[0]);
  const drafts = fromInputs(Object.fromEntries(values), { label: 'pool' }, followAmong([]));
  return [...found, ...drafts.map((draft) => ({ draft, block: 'the module that takes these inputs' }))];
}

/** A root module: its files, and the values of its variables. Modules in local folders are followed. */
export function fromTerraform(files: readonly Fields[], folder: string, inputs: Fields = {}): Promise<Found[]> {
  const provider = async (): Promise<Settings> => new Settings(undefined);
  return fromFiles(files, { folder, inputs, prefix: '', callers: [resolve(folder)], templates: new Map(), provider });
}

/** A folder as Terraform takes it, with the tfvars files that it loads unasked. */
export async function fromTerraformFolder(folder: string, names: readonly string[]): Promise<Found[]> {
  const isOverride = (name: string): boolean => /(^|_)override\./.test(name);
  const sources = names.filter(isSource).sort((a, b) => Number(isOverride(a)) - Number(isOverride(b)));
  const loaded = [/^terraform\.tfvars(\.json)?$/, /\.auto\.tfvars(\.json)?$/].flatMap((pattern) =>
    names.filter((name) => pattern.test(name)),
  );
  const inputs = Object.fromEntries((await readAll(folder, loaded)).flatMap((file) => Object.entries(file)));
  const unread = names.filter((name) => /\.tfvars(\.json)?$/.test(name) && !loaded.includes(name));
  return [
    ...(await fromTerraform(await readAll(folder, sources), folder, inputs)),
    ...unread.map((name) => remark(name, 'not read: Terraform takes it only with -var-file; import the plan instead')),
  ];
}
