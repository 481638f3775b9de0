import type { Budget } from '../budget.ts';
import { type Fields, fieldsOf, firstUnknown, isFields, itemsOf, textOf, Unknown, type Value } from '../value.ts';
import { evaluateArm, type TemplateScope } from './expression.ts';
import { member } from './functions.ts';

/** Azure's own limit. */
const MAX_COPIES = 800;

/** A scope in which `copyIndex()` gives `index`. A call that names no loop means the loop of the resource. */
function counting(scope: TemplateScope, loop: string, index: number, isResource: boolean): TemplateScope {
  const call: TemplateScope['call'] = (name, args) => {
    const named = args.find((arg) => typeof arg === 'string');
    const isOurs = named === undefined ? isResource : named.toLowerCase() === loop.toLowerCase();
    if (name !== 'copyindex' || !isOurs) return scope.call(name, args);
    return firstUnknown(args) ?? index + (args.find((arg) => typeof arg === 'number') ?? 0);
  };
  return { ...scope, call };
}

/** A scope for each copy that a `copy` loop makes. */
export function copiesOf(loop: Fields, scope: TemplateScope, isResource: boolean): TemplateScope[] | Unknown {
  const count = evaluate(member(loop, 'count') ?? null, scope);
  if (count instanceof Unknown) return count;
  if (typeof count === 'object' || !(Number(count) <= MAX_COPIES))
    return new Unknown(`a copy.count that is not 0 to ${MAX_COPIES}`);
  scope.budget.spend(10 * Math.abs(Number(count)));
  return Array.from({ length: Number(count) }, (_, index) =>
    counting(scope, textOf(member(loop, 'name')), index, isResource),
  );
}

export function evaluate(value: Value, scope: TemplateScope): Value {
  scope.budget.spendOnMembers(value);
  if (typeof value === 'string') return evaluateArm(value, scope);
  if (Array.isArray(value)) return value.map((item) => evaluate(item, scope));
  if (!isFields(value)) return value;
  const { copy, ...rest } = value;
  const loops = (Array.isArray(copy) ? copy : []).filter(isFields).map((loop) => {
    const copies = copiesOf(loop, scope, false);
    const made =
      copies instanceof Unknown ? copies : copies.map((inner) => evaluate(member(loop, 'input') ?? null, inner));
    return [textOf(member(loop, 'name')), made];
  });
  const own = Object.entries(rest).map(([key, item]) => [
    textOf(evaluateArm(key, scope)) || key,
    evaluate(item, scope),
  ]);
  return Object.fromEntries([...own, ...loops]);
}

/** A parameter that is secret, or that a quickstart's pipeline is to fill in, is as good as not given. */
function parameterOf(name: string, declared: Value | undefined, given: Value, scope: TemplateScope): Value | undefined {
  if (/^secure/i.test(textOf(member(declared, 'type')))) return new Unknown(`parameters('${name}'), which is secure`);
  const passed = given instanceof Unknown ? given : member(given, name);
  if (passed instanceof Unknown) return passed;
  if (passed !== undefined && member(passed, 'value') !== null) {
    const value = member(passed, 'value');
    return /^GEN-[A-Z]/.test(textOf(value)) ? undefined : value;
  }
  const usual = member(declared, 'defaultValue');
  if (usual === undefined) return member(declared, 'nullable') ? null : undefined;
  return evaluate(usual, scope);
}

/** `given` is the `parameters` of a parameter file or of a nested deployment. */
export function scopeOf(template: Fields, given: Value, budget: Budget): TemplateScope {
  const settled = new Map<string, Value>();
  const variables = fieldsOf(member(template, 'variables'));
  const lookUp = (kind: string, name: string): Value | undefined => {
    if (kind === 'parameters') return parameterOf(name, member(member(template, 'parameters'), name), given, scope);
    const variable = member(variables, name);
    if (variable !== undefined) return evaluate(variable, scope);
    const loops = itemsOf(variables.copy).filter(
      (loop) => textOf(member(loop, 'name')).toLowerCase() === name.toLowerCase(),
    );
    return member(evaluate({ copy: loops }, scope), name);
  };
  const call: TemplateScope['call'] = (kind, [name]) => {
    if (kind !== 'variables' && kind !== 'parameters') return undefined;
    const written = `${kind}('${textOf(name)}')`;
    const key = written.toLowerCase();
    if (!settled.has(key)) {
      // Set first, so that a variable that refers to itself ends.
      settled.set(key, new Unknown(written));
      const value = lookUp(kind, textOf(name));
      if (value !== undefined) settled.set(key, value);
    }
    return settled.get(key);
  };
  const scope = { call, budget };
  return scope;
}
