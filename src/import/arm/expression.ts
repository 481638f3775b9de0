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

/** The functions that depend on the template, such as `parameters`. Undefined for any other. */
export type TemplateCall = (name: string, args: readonly Value[]) => Value | undefined;

const sizeOf = (value: Value | undefined): number =>
  value === null
    ? 0
    : typeof value === 'string'
      ? value.length
      : Object.keys(Array.isArray(value) ? value : asFields(value)).length;

/** Names in a template are not case-sensitive. */
export function member(owner: Value | undefined, key: Value | undefined): Value | undefined {
  if (Array.isArray(owner)) return owner[asNumber(key)];
  if (!isFields(owner)) return undefined;
  return Object.entries(owner).find(([name]) => name.toLowerCase() === asText(key).toLowerCase())?.[1];
}

function union(args: readonly Value[]): Value {
  if (args.every(Array.isArray)) return [...new Set(args.flatMap(asList))];
  const merged = new Map<string, Value>();
  for (const [key, value] of args.flatMap((arg) => Object.entries(asFields(arg)))) {
    const earlier = merged.get(key);
    merged.set(key, isFields(earlier) && isFields(value) ? union([earlier, value]) : value);
  }
  return Object.fromEntries(merged);
}

const FUNCTIONS = new Map<string, (args: readonly Value[]) => Value>(
  Object.entries<(args: readonly Value[]) => Value>({
    concat: (args) => (Array.isArray(args[0]) ? args.flatMap(asList) : args.map(asText).join('')),
    format: ([pattern, ...args]) =>
      asText(pattern).replace(/\{(\d+)(:[^}]*)?\}/g, (_, index, style) =>
        asText(style ? undefined : args[Number(index)]),
      ),
    tolower: ([text]) => asText(text).toLowerCase(),
    toupper: ([text]) => asText(text).toUpperCase(),
    trim: ([text]) => asText(text).trim(),
    replace: ([text, from, to]) => asText(text).split(asText(from)).join(asText(to)),
    split: ([text, by]) => asText(text).split(asText(by)),
    substring: ([text, from, length]) =>
      asText(text).slice(asNumber(from), length === undefined ? undefined : asNumber(from) + asNumber(length)),
    take: ([from, count]) => (Array.isArray(from) ? from : asText(from)).slice(0, asNumber(count)),
    first: ([list]) => asList(list)[0] ?? null,
    last: ([list]) => asList(list).at(-1) ?? null,
    string: ([value]) => asText(value),
    int: ([value]) => Math.trunc(asNumber(value)),
    bool: ([value]) => (typeof value === 'number' ? value !== 0 : asFlag(value)),
    json: ([text]) => parseEmbeddedJson(asText(text)),
    null: () => null,
    true: () => true,
    false: () => false,
    equals: ([a, b]) => isDeepStrictEqual(a, b),
    not: ([value]) => !asFlag(value),
    and: (args) => args.every(asFlag),
    or: (args) => args.some(asFlag),
    greater: ([a, b]) => asNumber(a) > asNumber(b),
    less: ([a, b]) => asNumber(a) < asNumber(b),
    add: ([a, b]) => asNumber(a) + asNumber(b),
    sub: ([a, b]) => asNumber(a) - asNumber(b),
    mul: ([a, b]) => asNumber(a) * asNumber(b),
    div: ([a, b]) => Math.trunc(asNumber(a) / asNumber(b)),
    length: ([value]) => sizeOf(value),
    empty: ([value]) => sizeOf(value) === 0,
    coalesce: (args) => args.find((value) => value !== null) ?? null,
    contains: ([within, item]) =>
      typeof within === 'string'
        ? within.includes(asText(item))
        : Array.isArray(within)
          ? within.includes(item ?? null)
          : member(within, item) !== undefined,
    tryget: ([owner, ...keys]) => keys.reduce<Value | undefined>(member, owner) ?? null,
    union,
  }),
);

function apply(name: string, args: readonly Value[], template: TemplateCall): Value {
  if (name === 'if') return firstUnknown([args[0]]) ?? args[asFlag(args[0]) ? 1 : 2] ?? null;
  if (name === 'createarray') return [...args];
  if (name === 'createobject') {
    return Object.fromEntries(
      args.flatMap((key, index) => (index % 2 === 0 ? [[asText(key), args[index + 1] ?? null]] : [])),
    );
  }
  const own = template(name, args);
  if (own !== undefined) return own;
  const known = FUNCTIONS.get(name);
  return firstUnknown(args) ?? (known ? bounded(known(args)) : new Unknown(`${name}()`));
}

/** A template's string: plain text, or an expression in square brackets. */
export function evaluateArm(text: string, template: TemplateCall): Value {
  if (!text.startsWith('[') || !text.endsWith(']')) return text;
  if (text.startsWith('[[')) return text.slice(1);
  const tokens = text.slice(1, -1).match(/'(?:[^']|'')*'|-?\d+|[\w$]+|\S/g) ?? [];
  let at = 0;
  const accept = (token: string): boolean => tokens[at] === token && ++at > 0;
  const orUnresolved = (work: () => Value | undefined): Value => {
    try {
      const value = work();
      return value === undefined ? new Unknown(text) : value;
    } catch (error) {
      if (error instanceof Mistake) return new Unknown(text);
      throw error;
    }
  };

  function primary(): Value {
    const token = tokens[at++] ?? '';
    if (token.startsWith("'")) return token.slice(1, -1).replaceAll("''", "'");
    if (/^-?\d/.test(token)) return Number(token);
    let name = token;
    while (accept('.')) name += `.${tokens[at++]}`;
    if (!accept('(')) throw new Mistake();
    const args: Value[] = [];
    while (!accept(')')) {
      args.push(expression());
      accept(',');
    }
    // The branch of an `if` that is not taken may be wrong, so a mistake is a value here.
    return orUnresolved(() => apply(name.toLowerCase(), args, template));
  }

  function expression(): Value {
    let value = primary();
    while (tokens[at] === '.' || tokens[at] === '[') {
      const owner = value;
      const key = tokens[at++] === '.' ? tokens[at++] : [expression(), accept(']')][0];
      value = firstUnknown([owner, key]) ?? orUnresolved(() => member(owner, key));
    }
    return value;
  }

  return orUnresolved(() => {
    const value = expression();
    return at === tokens.length ? value : undefined;
  });
}
