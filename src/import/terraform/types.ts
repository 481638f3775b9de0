import { asFields, asFlag, asList, asNumber, asText, Mistake, orUnknown, unlessMistaken } from '../operands.ts';
import { isFields, knownPartOf, mapFields, ownField, PartlyKnown, textOf, Unknown, type Value } from '../value.ts';
import { listOf, mapOf, setOf, withKind } from './conversion.ts';
import { evaluate } from './expression.ts';
import type { Scope } from './scope.ts';
import type { Expression } from './syntax.ts';

const ANY: Expression = { kind: 'reference', path: ['any'] };
const nameOf = (type: Expression): string =>
  type.kind === 'call' ? type.name : type.kind === 'reference' ? type.path.join('.') : '';

function toObject(value: Value, type: Expression, scope: Scope): Value {
  if (type.kind !== 'object') throw new Mistake();
  const given = asFields(knownPartOf(value));
  const attributes = type.members.map(([key, attribute]): [string, Value] => {
    const name = asText(evaluate(key, scope));
    const found = ownField(given, name);
    if (found === undefined && value instanceof PartlyKnown && value.otherKeys?.includes(name) !== false)
      return [name, new Unknown(value.what)];
    if (attribute.kind !== 'call' || attribute.name !== 'optional') {
      if (found === undefined) throw new Mistake();
      return [name, convert(found, attribute, scope)];
    }
    const [inner = ANY, usual] = attribute.args;
    return [name, convert(found ?? (usual ? evaluate(usual, scope) : null), inner, scope)];
  });
  return Object.fromEntries(attributes);
}

function toCollection(value: Value, kind: string, member: Expression, scope: Scope): Value {
  const { budget } = scope;
  const known = knownPartOf(value);
  const each = (item: Value): Value => convert(item, member, scope);
  const members = kind === 'map' ? mapFields(asFields(known), each) : asList(known).map(each);
  // Members of a declared type are alike already. Those of `any` take one type, or Terraform refuses the module.
  const hasAny = kind === 'set' || JSON.stringify(member).includes('"any"');
  const alike = orUnknown(() => {
    if (isFields(members)) return hasAny ? mapOf(members, budget) : withKind(members, 'map');
    if (kind === 'set') return setOf(members, budget);
    return hasAny ? listOf(members, budget) : withKind(members, 'list');
  });
  const result = knownPartOf(alike) instanceof Unknown && kind !== 'set' ? members : alike;
  const sure = knownPartOf(result);
  const isCollection = Array.isArray(sure) || isFields(sure);
  return value instanceof PartlyKnown && isCollection ? new PartlyKnown(value.what, sure, value.otherKeys) : result;
}

function convert(value: Value, type: Expression, scope: Scope): Value {
  const name = nameOf(type);
  scope.budget.spend(3);
  if (value === null || name === 'any' || knownPartOf(value) instanceof Unknown) return value;
  const [inner = ANY] = type.kind === 'call' ? type.args : [];
  return orUnknown(() => {
    switch (name) {
      case 'string':
        return asText(value);
      case 'number':
        return asNumber(value);
      case 'bool':
        return asFlag(value);
      case 'list':
      case 'set':
      case 'map':
        return toCollection(value, name, inner, scope);
      case 'object':
        return toObject(value, inner, scope);
      case 'tuple':
        return asList(value).map((item, at) =>
          convert(item, (inner.kind === 'tuple' && inner.parts[at]) || ANY, scope),
        );
      default:
        return new Unknown('a type that we cannot read');
    }
  });
}

/** In the JSON form, and before Terraform 0.12, a type is written as plain text. */
export const typeTemplateOf = (type: Value | undefined): string =>
  textOf(type).startsWith('${') ? textOf(type) : `\${${textOf(type) || 'any'}}`;

/** A variable's value as its `type` makes it: with the defaults of `optional` attributes, and without undeclared ones. */
export function typed(value: Value, type: Value | undefined, scope: Scope): Value | undefined {
  return unlessMistaken(() => convert(value, scope.templates.of(typeTemplateOf(type)), scope));
}
