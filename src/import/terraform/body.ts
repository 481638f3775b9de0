import { asFields, asInteger, asText, orUnknown, unknownIfMistaken, unlessMistaken } from '../operands.ts';
import {
  type Fields,
  fieldsOf,
  firstUnknown,
  isFields,
  itemsOf,
  knownPartOf,
  ownField,
  PartlyKnown,
  textOf,
  Unknown,
  type Value,
} from '../value.ts';
import { pairsOf } from './conversion.ts';
import { evaluate } from './expression.ts';
import { bind, type Scope } from './scope.ts';

/** A name that the JSON form writes as an expression, such as `${aws.sydney}`. */
export const bareName = (written: Value | undefined): string => textOf(written).replace(/^\$\{(.*)\}$/s, '$1');

/** An attribute of the JSON form. One that Terraform would refuse is unknown. Its text is not shown: it may be secret. */
export function evaluateAttribute(written: Value, scope: Scope): Value {
  scope.budget.spend(2);
  if (Array.isArray(written)) return written.map((item) => evaluateAttribute(item, scope));
  if (isFields(written)) {
    const entries = Object.entries(written).map((entry) => entry.map((part) => evaluateAttribute(part, scope)));
    const keys = entries.map(([key]) => key);
    // The JSON form has lost the order that decides between two equal keys.
    if (new Set(keys.map(String)).size < keys.length || keys.some((key) => typeof key === 'object'))
      return firstUnknown(keys) ?? new Unknown('an object with a key that is null or repeated');
    return Object.fromEntries(entries.map(([key, value = null]) => [asText(key), value]));
  }
  const expression =
    typeof written === 'string' ? scope.templates.of(written) : ({ kind: 'constant', value: written } as const);
  return unknownIfMistaken(() => evaluate(expression, scope));
}

/** Unknown blocks come last, as one unknown item. */
function expandDynamic(name: string, block: Fields, scope: Scope): Value[] {
  const source = evaluateAttribute(block.for_each ?? [], scope);
  const collection = knownPartOf(source);
  const uncertainty = itemsOf(firstUnknown([source]));
  if (!Array.isArray(collection) && !isFields(collection)) return uncertainty;
  const iterator = bareName(block.iterator) || name;
  const content = fieldsOf(itemsOf(block.content)[0]);
  const blocks = pairsOf(collection).map(([key, value]) =>
    evaluateBody(content, bind(scope, [[iterator, { key: uncertainty[0] ?? key, value }]])),
  );
  return [...blocks, ...uncertainty];
}

/** The names of a block's attributes and nested blocks. */
export function keysOf(body: Fields): string[] {
  const keys = new Set([...Object.keys(body), ...Object.keys(fieldsOf(body.dynamic))]);
  return [...keys].filter((key) => key !== 'dynamic' && key !== '//');
}

/** One attribute of a block, or its nested blocks of one type, the `dynamic` ones included. */
export function evaluateKey(body: Fields, key: string, scope: Scope): Value {
  const written = ownField(body, key) ?? null;
  const inner = (item: Value): Value =>
    hasDynamic(item) ? evaluateBody(fieldsOf(item), scope) : evaluateAttribute(item, scope);
  const own = Array.isArray(written) ? written.map(inner) : inner(written);
  const dynamic = itemsOf(ownField(fieldsOf(body.dynamic), key));
  if (dynamic.length === 0) return own;
  return [...itemsOf(own), ...dynamic.flatMap((block) => expandDynamic(key, fieldsOf(block), scope))];
}

function hasDynamic(written: Value): boolean {
  if (Array.isArray(written)) return written.some(hasDynamic);
  return isFields(written) && (isFields(written.dynamic) || Object.values(written).some(hasDynamic));
}

export function evaluateBody(body: Fields, scope: Scope): Fields {
  return Object.fromEntries(keysOf(body).map((key) => [key, evaluateKey(body, key, scope)]));
}

export interface Instance {
  /** Of `count` or `for_each`. */
  readonly key: Value | undefined;
  readonly scope: Scope;
}

export interface Instances {
  /** Those that surely exist. */
  readonly sure: readonly Instance[];
  /** Set where there may be others. */
  readonly uncertainty?: Unknown;
  /** What would hold for the first of them, where none is sure. */
  readonly standIn?: Instance;
}

const STEPS_IN_AN_INSTANCE = 100;

/** A resource or module block, once for each of its `count` or `for_each`. */
export function instancesOf(block: Fields, scope: Scope): Instances {
  scope.budget.spend(STEPS_IN_AN_INSTANCE);
  if (block.for_each === undefined && block.count === undefined) return { sure: [{ key: undefined, scope }] };
  const isCounted = block.for_each === undefined;
  const written = evaluateAttribute(block.for_each ?? block.count ?? null, scope);
  const known = knownPartOf(written);
  const members = unlessMistaken(() =>
    orUnknown(() => {
      if (!isCounted)
        return Array.isArray(known) ? Object.fromEntries(known.map((key) => [asText(key), key])) : asFields(known);
      scope.budget.spend(STEPS_IN_AN_INSTANCE * Math.max(0, asInteger(written)));
      return Array.from({ length: asInteger(written) }, () => null);
    }),
  );
  const pairs = Array.isArray(members) || isFields(members) ? pairsOf(members) : [];
  if (!isCounted) scope.budget.spend(STEPS_IN_AN_INSTANCE * pairs.length);
  const instanceOf = (key: Value, value: Value): Instance => ({
    key,
    scope: bind(scope, [isCounted ? ['count', { index: key }] : ['each', { key, value }]]),
  });
  const sure = pairs.map(([key, value]) => instanceOf(key, value));
  const uncertainty = firstUnknown([
    written,
    members === undefined ? new Unknown('a count or for_each that fails') : members,
  ]);
  if (!uncertainty) return { sure };
  return {
    sure,
    uncertainty,
    ...(sure.length === 0 && { standIn: instanceOf(isCounted ? 0 : uncertainty, uncertainty) }),
  };
}

/** What a reference to the block gives: its one instance, or a list or a map of them. */
export function referenceTo(
  block: Fields,
  { sure, uncertainty }: Instances,
  valueFor: (instance: Instance) => Value,
): Value {
  if (block.for_each === undefined) {
    const values = sure.map(valueFor);
    return uncertainty ?? (block.count === undefined ? (values[0] ?? null) : values);
  }
  const byKey = Object.fromEntries(sure.map((instance) => [textOf(instance.key), valueFor(instance)]));
  return uncertainty ? new PartlyKnown(uncertainty.what, byKey) : byKey;
}
