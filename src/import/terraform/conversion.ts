import type { Budget } from '../budget.ts';
import { Unsettled } from '../operands.ts';
import { type Fields, fieldsOf, isFields, itemsOf, knownPartOf, PartlyKnown, Unknown, type Value } from '../value.ts';

// Terraform tells a tuple from a list and a set, and an object from a map. The members of the latter three have one
// type, to which Terraform converts them: tolist([1, "a"]) is ["1", "a"].

const kinds = new WeakMap<object, 'list' | 'set' | 'map'>();

/** Undefined for a tuple, an object and a scalar. */
export function kindOf(value: Value | undefined): 'list' | 'set' | 'map' | undefined {
  return typeof value === 'object' && value !== null ? kinds.get(value) : undefined;
}

/** Notes a collection's kind, for `kindOf`. */
export function withKind<T extends Value[] | Fields>(collection: T, kind: ReturnType<typeof kindOf>): T {
  if (kind) kinds.set(collection, kind);
  return collection;
}

export const sortedKeys = (fields: Fields): string[] => Object.keys(fields).sort();

/** Keys and values, as `for` and `for_each` see them. The members of a set are their own keys. */
export function pairsOf(collection: Value[] | Fields): [Value, Value][] {
  if (!Array.isArray(collection)) return sortedKeys(collection).map((key) => [key, collection[key] ?? null]);
  const isSet = kindOf(collection) === 'set';
  return collection.map((item, index) => [isSet ? item : index, item]);
}

/** Members that must share a type: those at one key if all are tuples or objects of one shape, or else all of them. */
function unifyMembers(collections: readonly (Value[] | Fields)[], budget: Budget): Value[] {
  const entries = collections.map((one) =>
    Array.isArray(one) ? Object.entries(one) : sortedKeys(one).map((key): [string, Value] => [key, one[key] ?? null]),
  );
  budget.spend(4 * entries.reduce((sum, { length }) => sum + length, 0));
  const [model = []] = entries;
  const isAlike =
    !collections.some(kindOf) &&
    entries.every((one) => one.length === model.length && one.every(([key], at) => key === model[at]?.[0]));
  const all = entries.flat();
  const groups = isAlike ? model.map((_, at) => entries.flatMap((one) => one.slice(at, at + 1))) : [all];
  for (const group of groups) {
    const values = unify(
      group.map(([, value]) => value),
      budget,
    );
    for (const [at, entry] of group.entries()) entry[1] = values[at] ?? null;
  }
  const found = collections.map(kindOf);
  const isSet = found.includes('set') && !found.includes('list');
  return entries.map((one, at) => {
    if (!Array.isArray(collections[at])) return withKind(Object.fromEntries(one), isAlike ? undefined : 'map');
    const items = one.map(([, value]) => value);
    return isSet ? orderedSet(items, budget) : withKind(items, isAlike ? undefined : 'list');
  });
}

/** Values as they are once Terraform has given them one type. Where they seem to have none, we cannot tell what it does. */
export function unify(values: readonly Value[], budget: Budget): Value[] {
  budget.spend(1 + values.length);
  const typed = values.filter((value) => value !== null && !(value instanceof Unknown));
  if (typed.length < 2) return [...values];
  const types = new Set(typed.map((value) => (Array.isArray(value) ? 'array' : typeof value)));
  if (types.size === 1 && typeof typed[0] !== 'object') return [...values];
  if (types.has('string') && !types.has('array') && !types.has('object'))
    return values.map((value) => (typeof value === 'object' ? value : String(value)));
  if (types.size > 1) throw new Unsettled('values of different types');
  const collections = typed.map((value) => (Array.isArray(value) ? value : fieldsOf(value)));
  const unified = unifyMembers(collections, budget).reverse();
  return values.map((value) => (value === null || value instanceof Unknown ? value : (unified.pop() ?? null)));
}

export function listOf(items: readonly Value[], budget: Budget): Value[] {
  return withKind(unify(items, budget), 'list');
}

export function mapOf(fields: Fields, budget: Budget): Fields {
  const values = unify(Object.values(fields), budget);
  return withKind(Object.fromEntries(Object.keys(fields).map((key, at) => [key, values[at] ?? null])), 'map');
}

const CUT = '\0';

/**
 * The text by which Terraform orders the lists and maps in a set, and tells them apart. It has CUT where we cannot
 * continue it. The GKE module pairs its pools with their names by this order.
 */
function fingerprintOf(value: Value, budget: Budget): string {
  budget.spendOnMembers(value);
  if (value === null) return '~';
  if (typeof value === 'boolean') return value ? 'T' : 'F';
  if (typeof value === 'number') return /^-?[\d.]{1,10}$/.test(String(value)) ? String(value) : CUT;
  if (typeof value === 'string') return /^[ -~\n\t]*$/.test(value) ? JSON.stringify(value) : CUT;
  if (value instanceof Unknown) return CUT;
  if (Array.isArray(value)) return `[${value.map((item) => `${fingerprintOf(item, budget)};`).join('')}]`;
  const members = pairsOf(value).map(([key, item]) => `${fingerprintOf(key, budget)}:${fingerprintOf(item, budget)};`);
  return `{${members.join('')}}`;
}

function orderedSet(items: readonly Value[], budget: Budget): Value {
  const nulls = items.includes(null) ? [null] : [];
  const unknown = items.find((item) => item instanceof Unknown);
  const ranked = items
    .filter((item) => item !== null && !(item instanceof Unknown))
    .map((item) => {
      const whole = typeof item === 'object' ? fingerprintOf(item, budget) : String(item);
      const isCut = typeof item === 'object' && whole.includes(CUT);
      return { item, isCut, text: isCut ? whole.slice(0, whole.indexOf(CUT)) : whole };
    });
  budget.spend(10 * ranked.length);
  ranked.sort((a, b) => {
    if (typeof a.item === 'number' && typeof b.item === 'number') return a.item - b.item;
    return a.text < b.text ? -1 : Number(a.text > b.text);
  });
  const isUndecided = ranked.some(({ isCut, text }, at) => {
    const next = ranked[at + 1];
    return next && (isCut ? next.text.startsWith(text) : next.isCut && next.text === text);
  });
  const distinct = ranked.filter(({ isCut, text }, at) => isCut || text !== ranked[at - 1]?.text);
  const set = withKind([...distinct.map(({ item }) => item), ...nulls], 'set');
  return unknown || isUndecided ? new PartlyKnown(unknown?.what ?? 'the order of a set', set) : set;
}

export function setOf(items: readonly Value[], budget: Budget): Value {
  return orderedSet(unify(items, budget), budget);
}

/** Whether two values of one type hold the same. Unknown where their known parts do not tell. */
export function holdTheSame(a: Value, b: Value, budget: Budget): boolean | Unknown {
  budget.spendOnMembers(a);
  if (a === null || b === null) {
    const other = knownPartOf(a ?? b);
    return other instanceof Unknown ? new Unknown(other.what) : other === null;
  }
  if (a instanceof Unknown) return new Unknown(a.what);
  if (b instanceof Unknown) return new Unknown(b.what);
  if (typeof a !== 'object' && typeof b !== 'object') {
    // A declared type that we do not see may have turned the number into text.
    return a !== b && String(a) === String(b) ? new Unknown('a number or flag compared with text') : a === b;
  }
  if (typeof a !== typeof b || isFields(a) !== isFields(b)) return false;
  const [left, right] = [a, b].map((one) => (isFields(one) ? pairsOf(one).flat() : itemsOf(one)));
  if (!left || left.length !== right?.length) return false;
  const answers = left.map((item, at) => holdTheSame(item, right[at] ?? null, budget));
  return !answers.includes(false) && (answers.find((answer) => answer !== true) ?? true);
}

/** Terraform's `==`, for which an empty list is not the empty tuple `[]`. We do not know every collection's type. */
export function areEqual(a: Value, b: Value, budget: Budget): boolean | Unknown {
  const same = holdTheSame(a, b, budget);
  return same === true && typeof a === 'object' && a !== null ? new Unknown('a comparison of two collections') : same;
}
