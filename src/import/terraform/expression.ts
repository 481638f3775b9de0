import {
  asFields,
  asFlag,
  asInteger,
  asList,
  asText,
  checkedNumber,
  Mistake,
  orUnknown,
  settled,
  unlessMistaken,
} from '../operands.ts';
import { firstUnknown, isFields, knownPartOf, ownField, PartlyKnown, Unknown, type Value } from '../value.ts';
import { holdTheSame, kindOf, pairsOf, unify, withKind } from './conversion.ts';
import { callFunction } from './functions/index.ts';
import { applyOperator } from './operators.ts';
import { bind, type Scope } from './scope.ts';
import type { Expression, Loop } from './syntax.ts';

type Of<Kind extends Expression['kind']> = Extract<Expression, { kind: Kind }>;

const SPLAT_ITEM = '*';

function memberOf(owner: Value, key: Value): Value {
  if (owner instanceof PartlyKnown && isFields(owner.known)) {
    const name = asText(key);
    const found = ownField(owner.known, name);
    if (found !== undefined) return found;
    if (owner.otherKeys?.includes(name) === false) throw new Mistake();
    return new Unknown(`${owner.what}.${name}`);
  }
  if (kindOf(owner) === 'set') return new Unknown('a position in a set');
  const found = Array.isArray(owner) ? owner[asInteger(key)] : ownField(asFields(owner), asText(key));
  if (found === undefined) throw new Mistake();
  return found;
}

/** The value of the first argument of `try` that does not fail. Undefined if all do. */
function attempt(candidates: readonly Expression[], scope: Scope): Value | undefined {
  for (const candidate of candidates) {
    const uncertainties: string[] = [];
    const value = unlessMistaken(() =>
      evaluate(candidate, { ...scope, mightFail: (what) => uncertainties.push(what) }),
    );
    if (value === undefined) continue;
    const [uncertainty] = uncertainties;
    return uncertainty === undefined || knownPartOf(value) instanceof Unknown ? value : new Unknown(uncertainty);
  }
  return undefined;
}

function call({ name, args, spreads }: Of<'call'>, scope: Scope): Value {
  if (name === 'try' || name === 'can') {
    const value = spreads ? new Unknown(`${name}()`) : attempt(args, scope);
    if (name === 'can') return value !== undefined && (firstUnknown([knownPartOf(value)]) ?? true);
    return value instanceof Unknown ? value : settled(value);
  }
  const values = args.map((arg) => evaluate(arg, scope));
  return callFunction(name, spreads ? [...values.slice(0, -1), ...asList(values.at(-1))] : values, scope);
}

/** What is sure of a value that is one of two: `{a = 1, b = 2}` or `{a = 1}` has `a`, and may have `b`. */
function eitherOf(a: Value, b: Value, what: string, scope: Scope): Value {
  if (kindOf(a) === kindOf(b) && holdTheSame(a, b, scope.budget) === true) return a;
  if (Array.isArray(a) && Array.isArray(b)) return new PartlyKnown(what, []);
  if (!isFields(a) || !isFields(b)) return new Unknown(what);
  const keys = [...new Set([...Object.keys(a), ...Object.keys(b)])];
  const inBoth = (key: string): boolean => Object.hasOwn(a, key) && Object.hasOwn(b, key);
  const known = Object.fromEntries(
    keys.filter(inBoth).map((key) => [key, eitherOf(a[key] ?? null, b[key] ?? null, what, scope)]),
  );
  const others = keys.filter((key) => !inBoth(key));
  return others.length > 0 ? new PartlyKnown(what, known, others) : withKind(known, kindOf(a));
}

/** The branch that is not taken may fail, but its type counts: `true ? 1 : "a"` is "1". */
function choose({ test, yes, no }: Of<'conditional'>, scope: Scope): Value {
  const condition = evaluate(test, scope);
  const aside = (branch: Expression) => unlessMistaken(() => evaluate(branch, { ...scope, mightFail: undefined }));
  if (condition instanceof Unknown) {
    const [a, b] = [aside(yes), aside(no)];
    const both = a === undefined || b === undefined ? condition : orUnknown(() => unify([a, b], scope.budget));
    if (!Array.isArray(both)) return new Unknown(condition.what);
    return eitherOf(both[0] ?? null, both[1] ?? null, condition.what, scope);
  }
  const [taken, other] = asFlag(condition) ? [yes, no] : [no, yes];
  const value = evaluate(taken, scope);
  const passedOver = aside(other) ?? null;
  const both = orUnknown(() => unify([value, passedOver], scope.budget));
  // Terraform fails if the two have no common type, and a null, an empty list or an unknown value hides its own.
  const showsType = (result: Value, branch: Expression): boolean =>
    typeof result !== 'object' || branch.kind === 'constant';
  if (!Array.isArray(both) || !showsType(value, taken) || !showsType(passedOver, other))
    scope.mightFail?.('a condition whose results may differ in type');
  return Array.isArray(both) ? (both[0] ?? null) : value;
}

/** `false && X` is false. If X fails, only newer versions of Terraform overlook that. */
function decide({ name, args }: Of<'operator'>, scope: Scope): Value {
  const decisive = name === 'logicalOr';
  const flags = args.map((arg) => unlessMistaken(() => orUnknown(() => asFlag(evaluate(arg, scope)))));
  if (flags.includes(decisive)) {
    if (flags.includes(undefined)) scope.mightFail?.('an operand that fails');
    return decisive;
  }
  return firstUnknown(flags) ?? (flags.includes(undefined) ? new Unknown('an operand that fails') : !decisive);
}

/** A member whose condition or key is unknown is left out, and the result is then only partly known. */
function loop({ over, keyName, valueName, key, value, condition, isGrouped }: Loop, outer: Scope): Value {
  const source = evaluate(over, outer);
  const known = knownPartOf(source);
  const collection = Array.isArray(known) ? known : asFields(known);
  let uncertainty = firstUnknown([source]);
  const unknownPosition = Array.isArray(collection) && kindOf(collection) !== 'set' ? uncertainty : undefined;
  const made: [string, Value][] = [];
  outer.budget.spendOnMembers(collection);
  for (const [index, item] of pairsOf(collection)) {
    const scope = bind(outer, [
      [keyName, unknownPosition ?? index],
      [valueName, item],
    ]);
    const isWanted = condition ? orUnknown(() => asFlag(evaluate(condition, scope))) : true;
    const name = isWanted === true && key ? orUnknown(() => asText(evaluate(key, scope))) : '';
    uncertainty ??= firstUnknown([isWanted, name]);
    if (isWanted === true && typeof name === 'string') made.push([name, evaluate(value, scope)]);
  }
  if (uncertainty) outer.mightFail?.(uncertainty.what);
  // Terraform tries the condition even where there is no member.
  if (condition && Object.keys(collection).length === 0) outer.mightFail?.('a condition on no member');
  if (uncertainty && isGrouped) return uncertainty;
  const result = key ? objectOf(made, isGrouped) : made.map(([, item]) => item);
  return uncertainty ? new PartlyKnown(uncertainty.what, result) : result;
}

function objectOf(made: readonly [string, Value][], isGrouped: boolean) {
  const groups = new Map<string, Value[]>();
  for (const [name, item] of made) {
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)?.push(item);
  }
  if (!isGrouped && groups.size < made.length) throw new Mistake();
  return Object.fromEntries<Value>(isGrouped ? groups : made);
}

function splat({ of, each }: Of<'splat'>, scope: Scope): Value {
  const source = evaluate(of, scope);
  const items = source === null ? [] : isFields(knownPartOf(source)) ? [source] : [settled(source)].flat();
  if (items.length === 0 && kindOf(source)) scope.mightFail?.('an attribute of no member');
  const values = items.map((item) => evaluate(each, bind(scope, [[SPLAT_ITEM, item]])));
  return withKind(values, Array.isArray(source) && kindOf(source) ? 'list' : undefined);
}

function workOut(expression: Expression, scope: Scope): Value {
  switch (expression.kind) {
    case 'constant':
      return typeof expression.value === 'number' ? checkedNumber(expression.value) : expression.value;
    case 'template': {
      const texts = expression.parts.map((part) => asText(evaluate(part, scope)));
      scope.budget.spendOnText(texts.reduce((sum, { length }) => sum + length, 0));
      return texts.join('').normalize();
    }
    case 'tuple':
      return expression.parts.map((part) => evaluate(part, scope));
    case 'object':
      return Object.fromEntries(
        expression.members.map(([key, value]) => [asText(evaluate(key, scope)), evaluate(value, scope)]),
      );
    case 'reference': {
      const { path } = expression;
      const named = scope.names.get(path[0] ?? '');
      const [start, used] = named === undefined ? scope.resolve(path) : [named, 1];
      return path.slice(used).reduce(memberOf, start);
    }
    case 'index':
      return memberOf(evaluate(expression.of, scope), evaluate(expression.key, scope));
    case 'splat':
      return splat(expression, scope);
    case 'splat-item':
      return scope.names.get(SPLAT_ITEM) ?? null;
    case 'conditional':
      return choose(expression, scope);
    case 'operator': {
      const { name, args } = expression;
      if (name === 'logicalAnd' || name === 'logicalOr') return decide(expression, scope);
      const operands = args.map((arg) => evaluate(arg, scope));
      return applyOperator(name, operands, scope.budget);
    }
    case 'call':
      return call(expression, scope);
    case 'for':
      return loop(expression, scope);
    case 'unread':
      return new Unknown(expression.what);
  }
}

/** The value that Terraform would arrive at, or an unknown one. It throws a Mistake only where Terraform would fail. */
export function evaluate(expression: Expression, scope: Scope): Value {
  scope.budget.spend(2);
  const value = orUnknown(() => workOut(expression, scope));
  if (value instanceof Unknown && !(value instanceof PartlyKnown)) scope.mightFail?.(value.what);
  return value;
}
