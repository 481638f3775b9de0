import { type Fields, fieldsOf, isFields, itemsOf, textOf, Unknown, type Value } from '../value.ts';
import { keysOf } from './body.ts';

/** What the files of one module declare, with its override files applied. */
export interface Declarations {
  readonly variables: ReadonlyMap<string, Fields>;
  readonly locals: ReadonlyMap<string, Value>;
  /** By address, such as `aws_autoscaling_group.nodes` or `data.aws_region.here`. */
  readonly resources: ReadonlyMap<string, Fields>;
  readonly calls: ReadonlyMap<string, Fields>;
  readonly outputs: ReadonlyMap<string, Fields>;
  /** By name and alias, such as `aws` or `aws.sydney`. */
  readonly providers: ReadonlyMap<string, Fields>;
  /** Then it may declare more. */
  readonly hasUnreadFiles: boolean;
}

export interface SourceFile {
  readonly isOverride: boolean;
  /** Unknown where the file could not be read. */
  readonly contents: Fields | Unknown;
}

const labelled = (blocks: Value | undefined): [string, Value][] =>
  itemsOf(blocks)
    .flatMap((group) => Object.entries(fieldsOf(group)))
    .filter(([label]) => label !== '//');

const bodies = (blocks: Value | undefined, prefix = ''): [string, Fields][] =>
  labelled(blocks).flatMap(([label, inner]) =>
    itemsOf(inner).map((body): [string, Fields] => [prefix + label, fieldsOf(body)]),
  );

const typedBodies = (blocks: Value | undefined, prefix: string): [string, Fields][] =>
  labelled(blocks).flatMap(([type, named]) => bodies(named, `${prefix}${type}.`));

/** Each attribute replaces its namesake, and each type of nested block all of that type, dynamic or not. */
function overridden(base: Fields, override: Fields): Fields {
  const replaced = keysOf(override);
  const kept = (fields: Fields): Fields =>
    Object.fromEntries(Object.entries(fields).filter(([key]) => !replaced.includes(key)));
  const dynamic = { ...kept(fieldsOf(base.dynamic)), ...fieldsOf(override.dynamic) };
  const lifecycle = [{ ...fieldsOf(itemsOf(base.lifecycle)[0]), ...fieldsOf(itemsOf(override.lifecycle)[0]) }];
  return { ...kept(base), ...override, dynamic, ...(base.lifecycle !== undefined && { lifecycle }) };
}

/** The same keys, with unknown values. What says where a module is, or which block this is, stays. */
function unsettled(body: Fields, unknown: Unknown): Fields {
  const stays = (key: string): boolean => ['source', 'version', 'alias', 'type', 'provider', 'providers'].includes(key);
  return Object.fromEntries(keysOf(body).map((key) => [key, stays(key) ? (body[key] ?? null) : unknown]));
}

export function declarationsOf(files: readonly SourceFile[]): Declarations {
  const ordered = files.toSorted((a, b) => Number(a.isOverride) - Number(b.isOverride));

  function gather(entriesOf: (contents: Fields) => [string, Fields][]): Map<string, Fields> {
    const blocks = new Map<string, Fields>();
    for (const { isOverride, contents } of ordered) {
      // An override file that cannot be read may change anything.
      if (contents instanceof Unknown && isOverride)
        for (const [name, body] of blocks) blocks.set(name, unsettled(body, contents));
      for (const [name, body] of isFields(contents) ? entriesOf(contents) : []) {
        const earlier = blocks.get(name);
        const merged = earlier ? overridden(earlier, body) : body;
        const isTwice = earlier && !isOverride;
        blocks.set(name, isTwice ? unsettled(merged, new Unknown(`${name}, which is declared twice`)) : merged);
      }
    }
    return blocks;
  }

  const locals = gather((file) => labelled(file.locals).map(([name, value]) => [name, { value }]));
  return {
    variables: gather((file) => bodies(file.variable)),
    locals: new Map([...locals].map(([name, { value = null }]) => [name, value])),
    resources: gather((file) => [...typedBodies(file.resource, ''), ...typedBodies(file.data, 'data.')]),
    calls: gather((file) => bodies(file.module)),
    hasUnreadFiles: files.some(({ contents }) => contents instanceof Unknown),
    outputs: gather((file) => bodies(file.output)),
    providers: gather((file) =>
      bodies(file.provider).map(([name, body]) => [body.alias ? `${name}.${textOf(body.alias)}` : name, body]),
    ),
  };
}
