import { type Found, remark } from '../draft.ts';
import { Settings } from '../settings.ts';
import { type Fields, fieldsOf, isFields, itemsOf, mapFields, textOf, Unknown, type Value } from '../value.ts';
import { fromResources, isOfInterest, type Resource } from './resources.ts';

export function isPlanOrState(document: Value): boolean {
  const { format_version, terraform_version } = fieldsOf(document);
  return format_version !== undefined || terraform_version !== undefined;
}

function shownResources(module: Value | undefined): Fields[] {
  const { resources, child_modules } = fieldsOf(module);
  return [...itemsOf(resources).filter(isFields), ...itemsOf(child_modules).flatMap(shownResources)];
}

/** Those of a raw state file, as `terraform show -json` would give them. */
function storedResources(resources: Value | undefined): Fields[] {
  return itemsOf(resources)
    .filter(isFields)
    .flatMap((resource) => {
      const address = [resource.module, resource.type, resource.name].filter(textOf).join('.');
      return itemsOf(resource.instances).map((instance) => ({
        ...resource,
        address,
        index: fieldsOf(instance).index_key ?? null,
        deposed_key: fieldsOf(instance).deposed ?? null,
        values: fieldsOf(instance).attributes ?? {},
        sensitive_values: secretsOf(fieldsOf(instance).sensitive_attributes),
      }));
    });
}

/** The blocks of a plan's configuration, by their address without any index. */
function configured(module: Value | undefined, prefix = '', isRemote = false): [string, Fields][] {
  const { resources, module_calls } = fieldsOf(module);
  return [
    ...itemsOf(resources)
      .filter(isFields)
      .map((block): [string, Fields] => [prefix + textOf(block.address), { ...block, isRemote }]),
    ...Object.entries(fieldsOf(module_calls)).flatMap(([name, call]) => {
      const { module: inner, source } = fieldsOf(call);
      return configured(inner, `${prefix}module.${name}.`, isRemote || !textOf(source).startsWith('.'));
    }),
  ];
}

const SENSITIVE = new Unknown('a sensitive value');

/** `secrets` has the shape of the value, with `true` for what is sensitive. */
function withoutSecrets(value: Value, secrets: Value | undefined): Value {
  if (secrets === true) return value === null ? null : SENSITIVE;
  if (Array.isArray(value)) return value.map((item, at) => withoutSecrets(item, itemsOf(secrets)[at]));
  return isFields(value) && isFields(secrets)
    ? mapFields(value, (item, key) => withoutSecrets(item, secrets[key]))
    : value;
}

/** A state file lists the paths of what is sensitive. */
function secretsOf(paths: Value | undefined): Fields {
  return Object.fromEntries(itemsOf(paths).map((path) => [textOf(fieldsOf(itemsOf(path)[0]).value), true]));
}

/**
 * A provider's settings in a plan. It holds a constant, or else only the names that an expression refers to. A lone
 * `var.aws_region` is taken for the `region` itself, and `assumed` is told so.
 */
function providerOf(plan: Fields, key: string, assumed: Set<string>): Value | undefined {
  const { provider_config, root_module } = fieldsOf(plan.configuration);
  const configs = fieldsOf(provider_config);
  const name = key.split(':').at(-1) ?? '';
  // Before Terraform 1.2, a plan did not say which provider a module was passed.
  if (!configs[key] && Object.keys(configs).filter((other) => other.split(/[:.]/).includes(name)).length > 1)
    return new Unknown(`the provider ${name}`);
  const { expressions, module_address } = fieldsOf(configs[key] ?? configs[name]);
  const settle = (expression: Value, setting: string): Value => {
    if (Array.isArray(expression)) return expression.map((block) => mapFields(fieldsOf(block), settle));
    const { constant_value, references } = fieldsOf(expression);
    if (references === undefined) return constant_value ?? null;
    const [reference, ...more] = itemsOf(references).map(textOf);
    const variable = reference?.replace(/^var\./, '') ?? '';
    const isPlain =
      !module_address &&
      more.length === 0 &&
      new RegExp(`(^|_)${setting.replace(/_id$|\W/g, '')}(_id)?$`).test(variable);
    const value = fieldsOf(fieldsOf(plan.variables)[variable]).value;
    if (fieldsOf(fieldsOf(fieldsOf(root_module).variables)[variable]).sensitive) return SENSITIVE;
    if (!isPlain || value === undefined) return new Unknown(`${reference}, in the provider`);
    if (/^(region|zone|project|subscription_id)$/.test(setting))
      assumed.add(
        `its ${setting} refers to ${reference}, and is taken to be just that: a plan does not hold the expression`,
      );
    return value;
  };
  return expressions === undefined ? undefined : mapFields(fieldsOf(expressions), settle);
}

/**
 * A plan leaves out what is known only after apply. Where the configuration sets it, that is an unknown value; where it
 * does not, it is the provider's default, and stays absent.
 */
function withUnknowns(
  value: Value | undefined,
  unknown: Value | undefined,
  written: Value | undefined,
  owner: (references: Value[]) => Fields | undefined,
): Value {
  if (unknown === true) {
    const references = itemsOf(fieldsOf(written).references);
    return written === undefined
      ? null
      : new Unknown(`${textOf(references[0]) || 'a value'}, known after apply`, { owner: owner(references) });
  }
  if (Array.isArray(unknown))
    return unknown.map((item, index) =>
      withUnknowns(itemsOf(value)[index], item, Array.isArray(written) ? written[index] : (written ?? {}), owner),
    );
  if (!isFields(unknown)) return value ?? null;
  // A dynamic block is missing from the configuration, so inside one every unknown counts.
  const inner = (key: string): Value | undefined =>
    Object.keys(fieldsOf(written)).length > 0 ? fieldsOf(written)[key] : written;
  return {
    ...fieldsOf(value),
    ...mapFields(unknown, (item, key) => withUnknowns(fieldsOf(value)[key], item, inner(key), owner)),
  };
}

const unindexed = (address: Value | undefined): string => textOf(address).replace(/\[("(\\.|[^"\\])*"|\d+)\]/g, '');

/** `terraform show -json` of a plan or a state, or a state file itself. */
export function fromPlanOrState(document: Value): Found[] {
  const plan = fieldsOf(document);
  const blocks = new Map(configured(fieldsOf(plan.configuration).root_module));
  const changes = new Map(
    itemsOf(plan.resource_changes)
      .filter(isFields)
      .filter(({ deposed }) => !deposed)
      .map(({ address, change }) => [address, fieldsOf(change)]),
  );
  const listed = [
    ...shownResources(fieldsOf(plan.planned_values ?? plan.values).root_module),
    ...storedResources(plan.resources),
  ]
    // A deposed object has been replaced, and the next apply destroys it.
    .filter(({ mode, deposed_key }) => mode !== 'data' && !deposed_key);

  // Each resource's values are filled in below, since they may refer to each other. Undefined where there are several.
  const filled = listed.map((): Record<string, Value> => ({}));
  const byAddress = new Map<string, Fields | undefined>();
  for (const [at, { address }] of listed.entries()) {
    const block = textOf(address).replace(/\[[^[]*\]$/, '');
    byAddress.set(block, byAddress.has(block) ? undefined : filled[at]).set(textOf(address), filled[at]);
  }
  const assumed = new Map<string, Set<string>>();
  const all = listed.map((resource, at): Resource => {
    const address = unindexed(resource.address);
    const [type, name] = [textOf(resource.type), textOf(resource.name)];
    const block = blocks.get(address);
    const module = textOf(resource.address).slice(0, textOf(resource.address).lastIndexOf(`${type}.${name}`));
    const owner = (references: Value[]): Fields | undefined => {
      const owners = new Set(references.map((reference) => byAddress.get(module + textOf(reference))).filter(isFields));
      return owners.size === 1 ? [...owners][0] : undefined;
    };
    const shown = withoutSecrets(resource.values ?? null, resource.sensitive_values);
    const known = withUnknowns(shown, changes.get(resource.address)?.after_unknown, block?.expressions, owner);
    const key = textOf(block?.provider_config_key) || (type.split('_')[0] ?? '');
    const notes = assumed.get(key) ?? new Set();
    const provider = new Settings(isOfInterest(type, fieldsOf(known)) ? providerOf(plan, key, notes) : undefined);
    assumed.set(key, notes);
    const values = Object.assign(filled[at] ?? {}, fieldsOf(known));
    // A state does not say where a module came from.
    const isRemote = block ? block.isRemote === true : module !== '';
    return { type, name: textOf(resource.index) || name, address, values, provider, isRemote };
  });
  const lines = [...assumed].flatMap(([key, notes]) => [...notes].map((note) => remark(`provider ${key}`, note)));
  const isApplied = plan.planned_values === undefined;
  return [...fromResources(all).map((found) => ({ ...found, isApplied })), ...lines];
}
