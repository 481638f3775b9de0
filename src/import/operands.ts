import { type Fields, isFields, Unknown, type Value } from './value.ts';

/** An expression that its own tool surely refuses. Terraform's `try` and `can` catch it. */
export class Mistake {}

/** We cannot tell what an expression gives, nor whether it fails. */
export class Unsettled {
  readonly what: string;

  constructor(what: string) {
    this.what = what;
  }
}

/** `Mistake` and `Unsettled` are no Errors: a module throws thousands, and a stack trace would cost more than its evaluation. */
export function orUnknown(work: () => Value): Value {
  try {
    return work();
  } catch (thrown) {
    if (thrown instanceof Unsettled) return new Unknown(thrown.what);
    throw thrown;
  }
}

export function unlessMistaken(work: () => Value): Value | undefined {
  try {
    return work();
  } catch (thrown) {
    if (thrown instanceof Mistake) return undefined;
    throw thrown;
  }
}

/** Turns a mistake into an unknown value, where one wrong expression must not spoil those around it. */
export function unknownIfMistaken(work: () => Value): Value {
  const value = unlessMistaken(work);
  return value === undefined ? new Unknown('an expression that fails with these values') : value;
}

/** The value, if it is known. An unknown one throws `Unsettled`, and a missing one `Mistake`. */
export function settled(value: Value | undefined): Exclude<Value, Unknown> {
  if (value instanceof Unknown) throw new Unsettled(value.what);
  if (value === undefined) throw new Mistake();
  return value;
}

/** Terraform keeps more digits than JavaScript. Up to 15 digits and without an exponent, a number prints alike in both. */
export function checkedNumber(number: number): number {
  const text = String(Math.abs(number));
  if (!/^[\d.]{1,15}$/.test(text) || Object.is(number, -0)) throw new Unsettled('a number with too many digits');
  return number;
}

export function asText(given: Value | undefined): string {
  const value = settled(given);
  if (typeof value === 'object') throw new Mistake();
  return String(value);
}

export function asNumber(given: Value | undefined): number {
  const value = settled(given);
  if (typeof value === 'number') return value;
  if (typeof value !== 'string' || !/\d|inf/i.test(value) || /[^-+.\deinfp]/i.test(value)) throw new Mistake();
  if (!/^[-+]?\d{1,15}(\.\d{1,15})?$/.test(value)) throw new Unsettled('a number that is spelled unusually');
  return checkedNumber(Number(value));
}

export function asInteger(value: Value | undefined): number {
  const number = asNumber(value);
  if (!Number.isInteger(number)) throw new Mistake();
  return number;
}

export function asFlag(given: Value | undefined): boolean {
  const value = settled(given);
  if (value === true || value === 'true' || value === '1') return true;
  if (value === false || value === 'false' || value === '0') return false;
  throw new Mistake();
}

export function asList(given: Value | undefined): Value[] {
  const value = settled(given);
  if (!Array.isArray(value)) throw new Mistake();
  return value;
}

export function asFields(given: Value | undefined): Fields {
  const value = settled(given);
  if (!isFields(value)) throw new Mistake();
  return value;
}

/** For what counts letters or changes their case: beyond ASCII, each tool has rules of its own. */
export function asPlainText(value: Value | undefined): string {
  const text = asText(value);
  if (/[^\t\n -~]/.test(text)) throw new Unsettled('text beyond ASCII');
  return text;
}
