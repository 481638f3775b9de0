/** A value that the files do not settle. */
export class Unknown {
  /** As the user wrote it, such as `var.queue_soak`. */
  readonly what: string;
  /** The resource of which it is a computed attribute, such as an `id`. */
  readonly owner: Fields | undefined;

  constructor(what: string, owner?: Fields) {
    this.what = what;
    this.owner = owner;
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

export function mapFields(fields: Fields, change: (value: Value, key: string) => Value): Fields {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
}

/** Parsed JSON or YAML, with each string as `readText` takes it. */
export function valueFrom(data: unknown, readText: (text: string) => Value = (text) => text): Value {
  if (typeof data === 'string') return readText(data);
  if (typeof data === 'number' || typeof data === 'boolean' || data instanceof Unknown) return data;
  if (Array.isArray(data)) return data.map((item) => valueFrom(item, readText));
  return isFields(data) ? mapFields(data, (item) => valueFrom(item, readText)) : null;
}

export function firstUnknown(values: readonly (Value | undefined)[]): Unknown | undefined {
  return values.find((value) => value instanceof Unknown);
}

/** An expression that its own tool would refuse. `try` and `can` catch it; anywhere else the value is unresolved. */
export class Mistake extends Error {}

const MAX_LENGTH = 1_000_000;

/** A few nested expressions can double a value until memory runs out. */
export function bounded(value: Value): Value {
  const long = (typeof value === 'string' || Array.isArray(value)) && value.length > MAX_LENGTH;
  return long ? new Unknown('a value too large to work out') : value;
}

export function asText(value: Value | undefined): string {
  if (value === undefined || typeof value === 'object') throw new Mistake();
  return String(value);
}

export function asNumber(value: Value | undefined): number {
  const number = Number(asText(value) || Number.NaN);
  if (Number.isNaN(number)) throw new Mistake();
  return number;
}

export function asFlag(value: Value | undefined): boolean {
  if (!/^(true|false)$/i.test(asText(value))) throw new Mistake();
  return asText(value).toLowerCase() === 'true';
}

export function asList(value: Value | undefined): Value[] {
  if (!Array.isArray(value)) throw new Mistake();
  return value;
}

export function asFields(value: Value | undefined): Fields {
  if (!isFields(value)) throw new Mistake();
  return value;
}

export function parseEmbeddedJson(text: string): Value {
  try {
    return valueFrom(JSON.parse(text));
  } catch {
    return new Unknown('text that is not JSON');
  }
}
