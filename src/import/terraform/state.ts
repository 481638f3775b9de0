import { Settings } from '../settings.ts';
import { type Fields, fieldsOf, isFields, itemsOf, mapFields, textOf, Unknown, type Value } from '../value.ts';
import { type Found, fromResource, type Resource } from './resources.ts';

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
      }));
    });
}

/** The blocks of a plan's configuration, by their address without any index. */
function configured(module: Value | undefined, prefix = ''): [string, Fields][] {
  const { resources, module_calls } = fieldsOf(module);
  return [
    ...itemsOf(resources)
      .filter(isFields)
      .map((block): [string, Fields] => [prefix + textOf(block.address), block]),
    ...Object.entries(fieldsOf(module_calls)).flatMap(([name, call]) =>
      configured(fieldsOf(call).module, `${prefix}module.${name}.`),
    ),
  ];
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
      : new Unknown(`${textOf(references[0]) || 'a value'}, known after apply`, owner(references));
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

const unindexed = (address: Value | undefined): string => textOf(address).replace(/\[[^\]]*\]/g, '');

/** `terraform show -json` of a plan or a state, or a state file itself. */
export function fromPlanOrState(document: Value): Found[] {
  const { planned_values, values, resources, resource_changes, configuration, variables } = fieldsOf(document);
  const listed = [...shownResources(fieldsOf(planned_values ?? values).root_module), ...storedResources(resources)];
  const blocks = new Map(configured(fieldsOf(configuration).root_module));
  const changes = new Map(
    itemsOf(resource_changes)
      .filter(isFields)
      .filter(({ deposed }) => !deposed)
      .map(({ address, change }) => [address, fieldsOf(change)]),
  );

  function providerOf(key: string): Settings {
    const { expressions } = fieldsOf(fieldsOf(fieldsOf(configuration).provider_config)[key]);
    return new Settings(
      mapFields(fieldsOf(expressions), (expression) => {
        const { constant_value, references } = fieldsOf(expression);
        const variable = /^var\.(.*)/.exec(textOf(itemsOf(references)[0]))?.[1] ?? '';
        return constant_value ?? fieldsOf(fieldsOf(variables)[variable]).value ?? null;
      }),
    );
  }

  const all = listed
    // A deposed object has been replaced, and the next apply destroys it.
    .filter(({ mode, deposed_key }) => mode !== 'data' && !deposed_key)
    .map((resource): Resource => {
      const address = unindexed(resource.address);
      const [type, name] = [textOf(resource.type), textOf(resource.name)];
      const block = blocks.get(address);
      const module = address.slice(0, -`${type}.${name}`.length);
      const owner = (references: Value[]): Fields | undefined => {
        const candidates = listed.filter((other) =>
          references.some((reference) => module + textOf(reference) === unindexed(other.address)),
        );
        return candidates.length === 1 ? fieldsOf(candidates[0]?.values) : undefined;
      };
      const filled = withUnknowns(
        resource.values,
        changes.get(resource.address)?.after_unknown,
        block?.expressions,
        owner,
      );
      const provider = providerOf(textOf(block?.provider_config_key).split(':').at(-1) || (type.split('_')[0] ?? ''));
      return { type, name: textOf(resource.index) || name, address, values: fieldsOf(filled), provider };
    });
  return all.flatMap((resource) => fromResource(resource, all));
}
