import { asText, type Fields, fieldsOf, isFields, itemsOf, textOf, Unknown, type Value } from '../value.ts';
import { bind, evaluate, evaluateText, membersOf, pairsOf, type Scope, templateOf } from './expression.ts';
import { setOf } from './functions.ts';
import type { Syntax } from './syntax.ts';

/** Keys whose values are names or instructions, and those that are long and never ours to read. */
const SKIPPED = /^(lifecycle|depends_on|providers?|provisioner|count|for_each|user_data\w*|custom_data)$/;

async function expandDynamic(name: string, block: Fields, scope: Scope): Promise<Value[]> {
  const collection = await evaluateValue(block.for_each ?? [], scope);
  if (!Array.isArray(collection) && !isFields(collection)) return collection instanceof Unknown ? [collection] : [];
  const iterator = textOf(block.iterator).replace(/^\$\{|\}$/g, '') || name;
  const blocks: Value[] = [];
  for (const [key, value] of pairsOf(collection)) {
    blocks.push(await evaluateValue(itemsOf(block.content)[0] ?? {}, bind(scope, { [iterator]: { key, value } })));
  }
  return blocks;
}

/** Works out every expression and `dynamic` block in a part of a file. */
export async function evaluateValue(value: Value, scope: Scope): Promise<Value> {
  if (typeof value === 'string') return evaluateText(value, scope);
  if (Array.isArray(value)) {
    const items: Value[] = [];
    for (const item of value) items.push(await evaluateValue(item, scope));
    return items;
  }
  if (!isFields(value)) return value;
  const fields = new Map<string, Value>();
  for (const [key, item] of Object.entries(value)) {
    if (key === 'dynamic' && isFields(item)) continue;
    const name = await evaluateText(key, scope);
    fields.set(typeof name === 'object' ? key : asText(name), await evaluateValue(item, scope));
  }
  for (const [name, blocks] of Object.entries(fieldsOf(value.dynamic))) {
    for (const block of itemsOf(blocks)) {
      fields.set(name, [...itemsOf(fields.get(name)), ...(await expandDynamic(name, fieldsOf(block), scope))]);
    }
  }
  return Object.fromEntries(fields);
}

export interface Instance {
  /** Of `count` or `for_each`. */
  readonly key: Value | undefined;
  readonly values: Fields;
  /** Set when the number of instances is not known, and this one stands for all. */
  readonly doubt: Unknown | undefined;
}

const MAX_COUNT = 5000;

/** A resource or module block, once for each of its `count` or `for_each`. */
export async function instancesOf(block: Fields, scope: Scope): Promise<Instance[]> {
  const body = Object.fromEntries(Object.entries(block).filter(([key]) => !SKIPPED.test(key)));
  const instance = async (key: Value | undefined, names: Fields, doubt?: Unknown): Promise<Instance> => {
    return { key, doubt, values: fieldsOf(await evaluateValue(body, bind(scope, names))) };
  };
  if (block.for_each === undefined && block.count === undefined) return [await instance(undefined, {})];
  const many = await evaluateValue(block.for_each ?? block.count ?? null, scope);
  const counted = block.for_each === undefined && !(many instanceof Unknown) && Number(many) <= MAX_COUNT;
  const collection = counted ? Array.from({ length: Number(many) }, () => null) : many;
  if (!Array.isArray(collection) && !isFields(collection)) {
    const doubt = many instanceof Unknown ? many : new Unknown('count or for_each');
    return [await instance(0, { each: doubt, count: { index: 0 } }, doubt)];
  }
  const instances: Instance[] = [];
  for (const [key, value] of pairsOf(collection)) {
    instances.push(await instance(key, counted ? { count: { index: key } } : { each: { key, value } }));
  }
  return instances;
}

async function conform(value: Value, type: Syntax | undefined, scope: Scope): Promise<Value> {
  const [inner, usual] = type?.children ?? [];
  const name = type?.meta.name || type?.meta.value;
  if (name === 'optional')
    return conform(value ?? (usual ? await evaluate(usual, scope).catch(() => null) : null), inner, scope);
  if (name === 'number' && typeof value === 'string') return Number(value);
  if (name === 'bool' && typeof value === 'string') return value === 'true';
  if (name === 'string' && typeof value !== 'object') return String(value);
  if ((name === 'list' || name === 'set') && Array.isArray(value)) {
    const items = await Promise.all(value.map((item) => conform(item, inner, scope)));
    return name === 'set' ? setOf(items) : items;
  }
  if (!isFields(value) || !inner) return value;
  const members =
    name === 'object' ? await membersOf(inner, scope) : Object.keys(value).map((key) => ({ key, syntax: inner }));
  const fields = new Map(Object.entries(value));
  for (const { key, syntax } of members)
    fields.set(textOf(key), await conform(value[textOf(key)] ?? null, syntax, scope));
  return Object.fromEntries(fields);
}

/** A variable's value as its `type` makes it, with the defaults of `optional` attributes. */
export async function typed(value: Value, type: Value | undefined, scope: Scope): Promise<Value> {
  const text = textOf(type);
  return conform(
    value,
    text ? (await templateOf(text.startsWith('${') ? text : `\${${text}}`, scope))?.[0] : undefined,
    scope,
  );
}
