import {
  asFlag,
  asList,
  asNumber,
  asText,
  bounded,
  type Fields,
  firstUnknown,
  isFields,
  itemsOf,
  Mistake,
  Unknown,
  type Value,
} from '../value.ts';
import { applyOperator, callFunction, sets } from './functions.ts';
import { parseTemplate, type Syntax } from './syntax.ts';

export interface Scope {
  /** `each`, `count` and iterators. */
  readonly names: ReadonlyMap<string, Value>;
  /** A variable, local or resource, with the number of the path's parts that name it. */
  readonly resolve: (path: readonly string[]) => Promise<[Value, number]>;
  readonly templates: Map<string, Syntax[] | undefined>;
  /** Resources by their values. An attribute that one does not set is computed, not wrong. */
  readonly resources: WeakMap<Fields, string>;
  /** Inside quotes, where a backslash escapes. */
  readonly quoted?: boolean;
}

const SPLAT_ITEM = '*';

export function bind(scope: Scope, names: Readonly<Record<string, Value>>): Scope {
  return { ...scope, names: new Map([...scope.names, ...Object.entries(names)]) };
}

/** Keys and values, as `for` and `for_each` see them. */
export function pairsOf(collection: Value): [Value, Value][] {
  if (isFields(collection)) return Object.entries(collection).sort(([a], [b]) => (a < b ? -1 : 1));
  const items = asList(collection);
  return items.map((item, index) => [sets.has(items) ? item : index, item]);
}

async function inTurn<T>(items: readonly T[], work: (item: T) => Promise<Value>): Promise<Value[]> {
  const values: Value[] = [];
  for (const item of items) values.push(await work(item));
  return values;
}

async function unlessMistaken(work: Promise<Value>): Promise<Value | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Mistake) return undefined;
    throw error;
  }
}

function step(owner: Value, key: Value, scope: Scope): Value {
  const unknown = firstUnknown([owner, key]);
  if (unknown) return unknown;
  const found = Array.isArray(owner)
    ? owner[asNumber(key)]
    : isFields(owner) && Object.hasOwn(owner, asText(key))
      ? owner[asText(key)]
      : undefined;
  if (found !== undefined) return found;
  if (isFields(owner) && scope.resources.has(owner))
    return new Unknown(`${scope.resources.get(owner)}.${asText(key)}`, owner);
  throw new Mistake();
}

const unquote = (text: string): string =>
  text.replace(/\\(u[\da-f]{4}|.)/gi, (_, code: string) =>
    code.length > 1
      ? String.fromCharCode(Number.parseInt(code.slice(1), 16))
      : ({ n: '\n', t: '\t', r: '\r' }[code] ?? code),
  );
const unescapeMarkers = (text: string): string => text.replace(/([$%])\1\{/g, '$1{');

function literal({ meta }: Syntax, scope: Scope): Value {
  if (meta.type === 'string') return unescapeMarkers(scope.quoted ? unquote(meta.value) : meta.value);
  return meta.type === 'number' ? Number(meta.value) : meta.type === 'bool' ? meta.value === 'true' : null;
}

async function join(parts: readonly Syntax[], scope: Scope): Promise<Value> {
  const values = await inTurn(parts, (part) => evaluate(part, scope));
  return firstUnknown(values) ?? bounded(values.map(asText).join(''));
}

async function traverse({ type, meta, children: [source] }: Syntax, scope: Scope): Promise<Value> {
  const path = meta.traversal.map(({ segment }) => (segment.startsWith('"') ? unquote(segment.slice(1, -1)) : segment));
  const named = scope.names.get(path[0] ?? '');
  const [start, used]: [Value, number] =
    type === 'relativeTraversal'
      ? [await evaluate(source, scope), 0]
      : named === undefined
        ? await scope.resolve(path)
        : [named, 1];
  return path.slice(used).reduce<Value>((owner, key) => step(owner, key, scope), start);
}

async function call({ meta, children }: Syntax, scope: Scope): Promise<Value> {
  if (meta.name === 'try' || meta.name === 'can') {
    for (const candidate of children) {
      const value = await unlessMistaken(evaluate(candidate, scope));
      if (value !== undefined) return meta.name === 'try' || value instanceof Unknown ? value : true;
    }
    if (meta.name === 'can') return false;
    throw new Mistake();
  }
  const args = await inTurn(children, (child) => evaluate(child, scope));
  const spread = meta.expandedFinalArgument === true && !firstUnknown(args.slice(-1));
  return callFunction(meta.name, spread ? [...args.slice(0, -1), ...asList(args.at(-1))] : args);
}

async function loop({ meta, children: [over, ...rest] }: Syntax, outer: Scope): Promise<Value> {
  const collection = await evaluate(over, outer);
  if (collection instanceof Unknown) return collection;
  const [keySyntax, valueSyntax, condition] = meta.keyExpression ? rest : [undefined, ...rest];
  const made: [string, Value][] = [];
  for (const [key, item] of pairsOf(collection)) {
    const scope = bind(outer, { [meta.keyVar]: key, [meta.valVar]: item });
    const wanted = condition ? await evaluate(condition, scope) : true;
    if (wanted instanceof Unknown) return wanted;
    if (!asFlag(wanted)) continue;
    const name = keySyntax ? await evaluate(keySyntax, scope) : '';
    if (name instanceof Unknown) return name;
    made.push([asText(name), await evaluate(valueSyntax, scope)]);
  }
  if (!keySyntax) return made.map(([, value]) => value);
  const groupOf = (name: string): Value[] => made.filter(([other]) => other === name).map(([, value]) => value);
  return Object.fromEntries(made.map(([name, value]) => [name, meta.groupedValue ? groupOf(name) : value]));
}

/** An object's keys and values alternate. A key with nothing inside is a bare word. */
export async function membersOf(
  { children }: Syntax,
  scope: Scope,
): Promise<{ key: Value; syntax: Syntax | undefined }[]> {
  const keys = children.filter((_, index) => index % 2 === 0);
  const names = await inTurn(keys, async (key) => (key.children.length === 0 ? key.source : evaluate(key, scope)));
  return names.map((key, index) => ({ key, syntax: children[index * 2 + 1] }));
}

async function object(syntax: Syntax, scope: Scope): Promise<Value> {
  const members = await membersOf(syntax, scope);
  const values = await inTurn(members, (member) => evaluate(member.syntax, scope));
  return (
    firstUnknown(members.map(({ key }) => key)) ??
    Object.fromEntries(members.map(({ key }, index) => [asText(key), values[index] ?? null]))
  );
}

async function operate({ meta: { operator }, children: [left, right] }: Syntax, scope: Scope): Promise<Value> {
  const first = await evaluate(left, scope);
  const settled = (operator === 'logicalAnd' && first === false) || (operator === 'logicalOr' && first === true);
  return applyOperator(operator, right && !settled ? [first, await evaluate(right, scope)] : [first]);
}

export async function evaluate(syntax: Syntax | undefined, scope: Scope): Promise<Value> {
  if (!syntax) throw new Mistake();
  const { children, meta } = syntax;
  const [first, second, third] = children;
  switch (syntax.type) {
    case 'literalValue':
      return literal(syntax, scope);
    case 'template':
      return join(children, {
        ...scope,
        quoted: meta.value.startsWith('"') || (!meta.value.startsWith('<<') && scope.quoted),
      });
    case 'scopeTraversal':
    case 'relativeTraversal':
      return traverse(syntax, scope);
    case 'index':
      return step(await evaluate(first, scope), await evaluate(second, scope), scope);
    case 'splat': {
      const source = await evaluate(first, scope);
      return (
        firstUnknown([source]) ??
        inTurn(itemsOf(source), (item) => evaluate(second, bind(scope, { [SPLAT_ITEM]: item })))
      );
    }
    case 'conditional': {
      const condition = await evaluate(first, scope);
      return firstUnknown([condition]) ?? evaluate(asFlag(condition) ? second : third, scope);
    }
    case 'unaryOp':
    case 'binaryOp':
      return operate(syntax, scope);
    case 'function':
      return call(syntax, scope);
    case 'for':
      return loop(syntax, scope);
    case 'tuple':
      return inTurn(children, (child) => evaluate(child, scope));
    case 'object':
      return object(syntax, scope);
    default:
      return first ? evaluate(first, scope) : (scope.names.get(SPLAT_ITEM) ?? new Unknown(syntax.source));
  }
}

export async function templateOf(text: string, { templates }: Scope): Promise<Syntax[] | undefined> {
  if (!templates.has(text)) templates.set(text, await parseTemplate(text));
  return templates.get(text);
}

/** A string of the JSON form. One that is a single expression has that expression's type. */
export async function evaluateText(text: string, scope: Scope): Promise<Value> {
  if (!/[$%]\{/.test(text)) return text;
  const parts = await templateOf(text, scope);
  const within = { ...scope, quoted: false };
  const value = parts && (await unlessMistaken(parts.length === 1 ? evaluate(parts[0], within) : join(parts, within)));
  return value === undefined
    ? new Unknown(
        text
          .replace(/^\$\{(.*)\}$/s, '$1')
          .replace(/\s+/g, ' ')
          .slice(0, 100),
      )
    : value;
}
