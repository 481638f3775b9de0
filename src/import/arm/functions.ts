import { isDeepStrictEqual } from 'node:util';
import type { Budget } from '../budget.ts';
import { asFields, asInteger, asList, Mistake, settled, Unsettled } from '../operands.ts';
import { firstUnknown, isFields, parseEmbeddedJson, Unknown, type Value } from '../value.ts';

/** Names in a template are not case-sensitive. */
export function member(owner: Value | undefined, key: Value | undefined): Value | undefined {
  if (Array.isArray(owner)) return typeof key === 'number' ? owner[key] : undefined;
  if (!isFields(owner) || typeof key !== 'string') return undefined;
  if (Object.hasOwn(owner, key)) return owner[key];
  return Object.entries(owner).find(([name]) => name.toLowerCase() === key.toLowerCase())?.[1];
}

/** ARM writes true as True. */
function asText(given: Value | undefined): string {
  const value = settled(given);
  if (typeof value === 'object') throw new Mistake();
  return typeof value === 'boolean' ? (value ? 'True' : 'False') : String(value);
}

export function asFlag(given: Value | undefined): boolean {
  if (!/^(true|false)$/i.test(asText(given))) throw new Mistake();
  return asText(given).toLowerCase() === 'true';
}

/** For a comparison, which an unknown part anywhere would spoil. */
function whollyKnown(given: Value | undefined, budget: Budget): Value {
  const value = settled(given);
  budget.spendOnMembers(value);
  if (typeof value === 'object' && value !== null) for (const part of Object.values(value)) whollyKnown(part, budget);
  return value;
}

function areEqual(a: Value | undefined, b: Value | undefined, budget: Budget): boolean {
  const isSame = isDeepStrictEqual(whollyKnown(a, budget), whollyKnown(b, budget));
  if (!isSame && typeof a !== 'object' && typeof a !== typeof b && String(a) === String(b))
    throw new Unsettled('a number or flag compared with text');
  return isSame;
}

/** Of text with an unknown part, what follows that part is still known: it often names a pool or a probe. */
function joined(parts: readonly Value[], budget: Budget): Value {
  const last = parts.findLastIndex((part) => part instanceof Unknown);
  const unknown = parts[last];
  const texts = parts.slice(last + 1).map(asText);
  const start = unknown instanceof Unknown ? (unknown.clues.ending ?? '') : '';
  budget.spendOnText(texts.reduce((sum, { length }) => sum + length, start.length));
  return unknown instanceof Unknown ? new Unknown(unknown.what, { ending: start + texts.join('') }) : texts.join('');
}

function format([pattern, ...args]: readonly Value[], budget: Budget): Value {
  const parts = asText(pattern)
    .split(/(\{\{|\}\}|\{[^}]*\})/)
    .map((piece, at): Value => {
      if (at % 2 === 0) return piece;
      if (piece === '{{' || piece === '}}') return piece.slice(1);
      return (/^\{\d+\}$/.test(piece) ? args[Number(piece.slice(1, -1))] : undefined) ?? new Unknown('format()');
    });
  return joined(parts, budget);
}

function union(args: readonly Value[], budget: Budget): Value {
  for (const arg of args) budget.spendOnMembers(arg);
  if (args.every(Array.isArray)) {
    const kept: Value[] = [];
    for (const item of args.flatMap(asList)) if (!kept.some((other) => areEqual(item, other, budget))) kept.push(item);
    return kept;
  }
  const merged = new Map<string, [string, Value]>();
  for (const [key, value] of args.flatMap((arg) => Object.entries(asFields(arg)))) {
    const earlier = merged.get(key.toLowerCase())?.[1];
    const both = isFields(value) && earlier !== undefined ? (firstUnknown([earlier]) ?? earlier) : null;
    merged.set(key.toLowerCase(), [
      key,
      isFields(both) ? union([both, value], budget) : both instanceof Unknown ? both : value,
    ]);
  }
  return Object.fromEntries(merged.values());
}

const asSequence = (value: Value | undefined): string | Value[] => (Array.isArray(value) ? value : asText(value));
const sizeOf = (value: Value | undefined): number =>
  value === null ? 0 : isFields(value) ? Object.keys(value).length : asSequence(value).length;
const lower = (value: Value | undefined): string => asText(value).toLowerCase();

type Implementation = (args: readonly Value[], budget: Budget) => Value;

export const FUNCTIONS = new Map(
  Object.entries<Implementation>({
    add: ([a, b]) => asInteger(a) + asInteger(b),
    and: (args) => args.every(asFlag),
    array: ([value]) => (Array.isArray(value) ? value : [settled(value)]),
    bool: ([value]) => (typeof value === 'number' ? value !== 0 : asFlag(value)),
    coalesce: (args) => settled(args.find((value) => value !== null) ?? null),
    concat: (args, budget) => (args.some(Array.isArray) ? args.flatMap(asList) : joined(args, budget)),
    contains([within, item], budget) {
      if (Array.isArray(within)) return within.some((other) => areEqual(other, item, budget));
      return isFields(within) ? member(within, asText(item)) !== undefined : asText(within).includes(asText(item));
    },
    createarray: (args) => [...args],
    createobject: (args) =>
      Object.fromEntries(args.flatMap((key, at) => (at % 2 === 0 ? [[asText(key), args[at + 1] ?? null]] : []))),
    div: ([a, b]) => asInteger(Math.trunc(asInteger(a) / asInteger(b))),
    empty: ([value]) => sizeOf(value) === 0,
    endswith: ([text, end]) => lower(text).endsWith(lower(end)),
    equals: ([a, b], budget) => areEqual(a, b, budget),
    false: () => false,
    first: ([value]) => settled(asSequence(value)[0]),
    format,
    greater: ([a, b]) => asInteger(a) > asInteger(b),
    greaterorequals: ([a, b]) => asInteger(a) >= asInteger(b),
    if: ([condition, yes = null, no = null]) => (asFlag(condition) ? yes : no),
    int: ([value]) => asInteger(value),
    json: ([text]) => parseEmbeddedJson(asText(text)),
    last: ([value]) => settled(asSequence(value).at(-1)),
    length: ([value]) => sizeOf(value),
    less: ([a, b]) => asInteger(a) < asInteger(b),
    lessorequals: ([a, b]) => asInteger(a) <= asInteger(b),
    mod: ([a, b]) => asInteger(asInteger(a) % asInteger(b)),
    mul: ([a, b]) => asInteger(a) * asInteger(b),
    not: ([value]) => !asFlag(value),
    null: () => null,
    or: (args) => args.some(asFlag),
    range([from, count], budget) {
      budget.spend(Math.abs(asInteger(count)));
      return Array.from({ length: asInteger(count) }, (_, at) => asInteger(from) + at);
    },
    replace: ([text, from, to = null], budget) =>
      joined(
        asText(text)
          .split(asText(from))
          .flatMap((piece, at) => (at > 0 ? [to, piece] : [piece])),
        budget,
      ),
    // Its subscription and group are those of the deployment, so only its last name is known.
    resourceid: (args, budget) => joined([new Unknown('resourceId()'), '/', args.at(-1) ?? null], budget),
    skip: ([from, count]) => asSequence(from).slice(Math.max(0, asInteger(count))),
    split: ([text, by]) => asText(text).split(asText(by)),
    startswith: ([text, start]) => lower(text).startsWith(lower(start)),
    string: ([value]) => asText(value),
    sub: ([a, b]) => asInteger(a) - asInteger(b),
    substring: ([text, from, length]) =>
      asText(text).slice(asInteger(from), length === undefined ? undefined : asInteger(from) + asInteger(length)),
    take: ([from, count]) => asSequence(from).slice(0, Math.max(0, asInteger(count))),
    tolower: ([text]) => lower(text),
    toupper: ([text]) => asText(text).toUpperCase(),
    trim: ([text]) => asText(text).trim(),
    true: () => true,
    tryget: ([owner = null, ...keys]) =>
      keys.reduce((inner, key) => member(settled(inner), settled(key)) ?? null, owner),
    union,
  }),
);
