/** What we can still tell about an unknown value. */
export interface Clues {
  /** The resource of which it is a computed attribute, such as an `id`. */
  readonly owner?: Fields | undefined;
  /** How the text ends, such as `/probes/ready`. */
  readonly ending?: string;
  /** What it holds, where it is JSON text with unknown parts. */
  readonly decoded?: Value;
  /** A number that differs from it only by rounding. */
  readonly near?: number;
}

/** A value that the files do not settle. */
export class Unknown {
  /** As the user wrote it, such as `var.queue_soak`. */
  readonly what: string;
  readonly clues: Clues;

  constructor(what: string, clues: Clues = {}) {
    this.what = what;
    this.clues = clues;
  }
}

/**
 * A map or a list that surely has these members, and may have more: `merge({a = 1}, var.unset)`. The members of such a
 * list have no known position. Code that does not look for it takes it for any other unknown value, which is safe.
 */
export class PartlyKnown extends Unknown {
  readonly known: Fields | Value[];
  /** The only other keys that it can have, where those are known. */
  readonly otherKeys: readonly string[] | undefined;

  constructor(what: string, known: Fields | Value[], otherKeys?: readonly string[]) {
    super(what);
    this.known = known;
    this.otherKeys = otherKeys;
  }
}

export type Value = null | boolean | number | string | Unknown | Value[] | Fields;
export interface Fields {
  readonly [key: string]: Value;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Unknown);
}

export const fieldsOf = (value: Value | undefined): Fields => (isFields(value) ? value : {});
export const itemsOf = (value: Value | undefined): Value[] =>
  Array.isArray(value) ? value : value == null ? [] : [value];
export const textOf = (value: Value | undefined): string => (typeof value === 'string' ? value : '');
export const knownPartOf = (value: Value): Value => (value instanceof PartlyKnown ? value.known : value);
export const ownField = (fields: Fields, key: string): Value | undefined =>
  Object.hasOwn(fields, key) ? fields[key] : undefined;

export function mapFields(fields: Fields, change: (value: Value, key: string) => Value): Fields {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
}

/** Fields that are worked out when they are read. */
export function lazyFields(keys: Iterable<string>, workOut: (key: string) => Value): Fields {
  const fields: Fields = {};
  for (const key of keys) Object.defineProperty(fields, key, { enumerable: true, get: () => workOut(key) });
  return fields;
}

/** Parsed JSON or YAML, with each string as `readText` takes it. */
export function valueFrom(data: unknown, readText: (text: string) => Value = (text) => text): Value {
  if (typeof data === 'string') return readText(data);
  if (typeof data === 'number' || typeof data === 'boolean' || data instanceof Unknown) return data;
  if (Array.isArray(data)) return data.map((item) => valueFrom(item, readText));
  return isFields(data) ? mapFields(data, (item) => valueFrom(item, readText)) : null;
}

/** It drops the clues, since they do not hold for a result that is computed from that value. */
export function firstUnknown(values: readonly (Value | undefined)[]): Unknown | undefined {
  const unknown = values.find((value) => value instanceof Unknown);
  return unknown && new Unknown(unknown.what);
}

/** For a message: `, such as a, b` where the keys that a value may have besides its known ones can be named. */
export function otherKeysText(value: Value | undefined): string {
  return value instanceof PartlyKnown && value.otherKeys ? `, such as ${value.otherKeys.join(', ')}` : '';
}

export function parseEmbeddedJson(text: string): Value {
  try {
    return valueFrom(JSON.parse(text));
  } catch {
    return new Unknown('text that is not JSON');
  }
}
