import { isDeepStrictEqual } from 'node:util';
import {
  asFields,
  asFlag,
  asList,
  asNumber,
  asText,
  bounded,
  firstUnknown,
  isFields,
  Mistake,
  parseEmbeddedJson,
  Unknown,
  type Value,
} from '../value.ts';

type Implementation = (args: readonly Value[]) => Value;

const MAX_RANGE = 1024;

/** A set, whose members are their own keys in `for_each` and `for`. */
export const sets = new WeakSet<Value[]>();

export function setOf(items: readonly Value[]): Value[] {
  const set = [...new Set(items)];
  sets.add(set);
  return set;
}

function first(candidates: readonly Value[], counts: (value: Value) => boolean): Value {
  const found = candidates.find((value) => value instanceof Unknown || counts(value));
  if (found === undefined) throw new Mistake();
  return found;
}

function flatten(items: readonly Value[]): Value[] {
  return items.flatMap((item) => (Array.isArray(item) ? flatten(item) : [item]));
}

function format([pattern, ...args]: readonly Value[]): string {
  let next = 0;
  return asText(pattern).replace(/%(0\d)?(.)/g, (_, width = '0', verb) => {
    if (verb === '%') return '%';
    return asText('sdv'.includes(verb) ? args[next++] : undefined).padStart(Number(width), '0');
  });
}

/** Those that can look past an argument that is not known. */
const PATIENT: Record<string, Implementation> = {
  coalesce: (args) => first(args, (value) => value !== null && value !== ''),
  coalescelist: (args) => first(args, (value) => asList(value).length > 0),
  lookup([map, key, ...usual]) {
    const unknown = firstUnknown([map, key]);
    if (unknown) return unknown;
    return first(
      [...(Object.hasOwn(asFields(map), asText(key)) ? [asFields(map)[asText(key)] ?? null] : []), ...usual],
      () => true,
    );
  },
};

const same: Implementation = ([value = null]) => value;
/** For a function of a whole list, which is not known while one item is not. */
const ofItems =
  (work: (items: Value[], rest: readonly Value[]) => Value): Implementation =>
  ([list, ...rest]) =>
    firstUnknown(asList(list)) ?? work(asList(list), rest);

const STRICT: Record<string, Implementation> = {
  // The settings that we read out of JSON are wanted as values, and may hold unknown parts.
  jsonencode: same,
  sensitive: same,
  nonsensitive: same,
  tomap: same,
  tolist: ([list]) => (list === null ? null : [...asList(list)]),
  toset: ([list]) => setOf(asList(list)),
  tostring: ([value]) => (value === null ? null : asText(value)),
  tonumber: ([value]) => (value === null ? null : asNumber(value)),
  tobool: ([value]) => (value === null ? null : asFlag(value)),
  jsondecode: ([text = null]) => (typeof text === 'string' ? parseEmbeddedJson(text) : text),
  merge: (args) => Object.fromEntries(args.flatMap((map) => Object.entries(asFields(map ?? {})))),
  keys: ([map]) => Object.keys(asFields(map)).sort(),
  values: ([map]) =>
    Object.keys(asFields(map))
      .sort()
      .map((key) => asFields(map)[key] ?? null),
  zipmap: ([keys, values]) =>
    Object.fromEntries(asList(keys).map((key, index) => [asText(key), asList(values)[index] ?? null])),
  length: ([value]) => (isFields(value) ? Object.keys(value) : Array.isArray(value) ? value : asText(value)).length,
  concat: (args) => args.flatMap(asList),
  flatten: ([list]) => firstUnknown(flatten(asList(list))) ?? flatten(asList(list)),
  element: ([list, index]) => first(asList(list).slice(asNumber(index) % asList(list).length), () => true),
  one: ([list]) => asList(list)[0] ?? null,
  slice: ([list, from, to]) => asList(list).slice(asNumber(from), asNumber(to)),
  compact: ofItems((items) => items.filter((item) => item !== null && item !== '')),
  distinct: ofItems((items) => [...new Set(items)]),
  contains: ofItems((items, [wanted]) => items.some((item) => isDeepStrictEqual(item, wanted))),
  alltrue: ofItems((items) => items.every(asFlag)),
  anytrue: ofItems((items) => items.some(asFlag)),
  range(args) {
    const [from = 0, to = 0, step = 1] = (args.length === 1 ? [0, ...args] : args).map(asNumber);
    const length = Math.ceil((to - from) / step);
    if (!(length >= 0 && length <= MAX_RANGE)) throw new Mistake();
    return Array.from({ length }, (_, index) => from + index * step);
  },
  format,
  join: ([by, list]) => firstUnknown(asList(list)) ?? asList(list).map(asText).join(asText(by)),
  split: ([by, text]) => asText(text).split(asText(by)),
  lower: ([text]) => asText(text).toLowerCase(),
  upper: ([text]) => asText(text).toUpperCase(),
  trimspace: ([text]) => asText(text).trim(),
  trimprefix: ([text, start]) => asText(text).slice(asText(text).startsWith(asText(start)) ? asText(start).length : 0),
  trimsuffix: ([text, end]) =>
    asText(text).slice(0, (asText(text).endsWith(asText(end)) && -asText(end).length) || undefined),
  startswith: ([text, start]) => asText(text).startsWith(asText(start)),
  endswith: ([text, end]) => asText(text).endsWith(asText(end)),
  substr: ([text, from, length]) =>
    asText(text)
      .slice(asNumber(from))
      .slice(0, asNumber(length) < 0 ? undefined : asNumber(length)),
  replace: ([text, from, to]) =>
    /^\/.+\/$/.test(asText(from))
      ? new Unknown('replace() with a pattern')
      : asText(text).split(asText(from)).join(asText(to)),
  min: (args) => Math.min(...args.map(asNumber)),
  max: (args) => Math.max(...args.map(asNumber)),
  ceil: ([value]) => Math.ceil(asNumber(value)),
  floor: ([value]) => Math.floor(asNumber(value)),
  abs: ([value]) => Math.abs(asNumber(value)),
};

/** Terraform's functions that need no file and no provider. Any other gives an unknown value. */
export function callFunction(name: string, args: readonly Value[]): Value {
  const patient = Object.hasOwn(PATIENT, name) ? PATIENT[name] : undefined;
  const strict = Object.hasOwn(STRICT, name) ? STRICT[name] : undefined;
  if (patient) return patient(args);
  return firstUnknown(args) ?? (strict ? bounded(strict(args)) : new Unknown(`${name}()`));
}

const OPERATORS: Record<string, (a: number, b: number) => Value> = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  modulo: (a, b) => a % b,
  greaterThan: (a, b) => a > b,
  greaterThanOrEqual: (a, b) => a >= b,
  lessThan: (a, b) => a < b,
  lessThanOrEqual: (a, b) => a <= b,
};

export function applyOperator(name: string, operands: readonly Value[]): Value {
  const [a, b] = operands;
  if (name === 'logicalAnd' && operands.includes(false)) return false;
  if (name === 'logicalOr' && operands.includes(true)) return true;
  const unknown = firstUnknown(operands);
  if (unknown) return unknown;
  if (name === 'logicalAnd') return operands.every(asFlag);
  if (name === 'logicalOr') return operands.some(asFlag);
  if (name === 'logicalNot') return !asFlag(a);
  if (name === 'negate') return -asNumber(a);
  if (name === 'equal' || name === 'notEqual') return isDeepStrictEqual(a, b) === (name === 'equal');
  return OPERATORS[name]?.(asNumber(a), asNumber(b)) ?? new Unknown(`the operator ${name}`);
}
