import { asFlag, asNumber, asText } from '../../operands.ts';
import { isFields, Unknown, type Value } from '../../value.ts';
import { rounded } from '../operators.ts';
import type { Scope } from '../scope.ts';
import { ENCODINGS } from './encodings.ts';
import { LISTS } from './lists.ts';
import { MAPS } from './maps.ts';
import type { Functions } from './signature.ts';
import { TEXT } from './text.ts';

const extreme = (args: readonly Value[], pick: (a: number, b: number) => number): number =>
  args.map(asNumber).reduce((a, b) => pick(a, b), asNumber(args[0]));

const converting =
  (convert: (value: Value) => Value) =>
  ([value = null]: readonly Value[]) =>
    value === null ? null : convert(value);

const SCALARS: Functions = {
  abs: ([value]) => Math.abs(asNumber(value)),
  ceil: ([value]) => rounded(value, Math.ceil),
  floor: ([value]) => rounded(value, Math.floor),
  max: (args) => extreme(args, Math.max),
  min: (args) => extreme(args, Math.min),
  tobool: converting(asFlag),
  tonumber: converting(asNumber),
  tostring: converting(asText),
  // A secret is dropped here, so that no report can print it.
  sensitive: () => new Unknown('a sensitive value'),
  nonsensitive: ([value = null]) => value,
};

const ALL = new Map(Object.entries({ ...SCALARS, ...TEXT, ...LISTS, ...MAPS, ...ENCODINGS }));

/** These fail on a wrong type even where there is no value of it: `tonumber` of a null that was declared a map. */
const CHECKS_TYPES = /^(to\w+|set\w+|sort|compact|distinct|alltrue|anytrue)$/;
const hidesType = (value: Value): boolean =>
  value === null ||
  (Array.isArray(value) && value.length === 0) ||
  ((Array.isArray(value) || isFields(value)) && Object.values(value).includes(null));

export const FUNCTION_NAMES = [...ALL.keys()];

/** Any other of Terraform's functions gives an unknown value. */
export function callFunction(name: string, args: readonly Value[], scope: Scope): Value {
  const implementation = ALL.get(name);
  if (!implementation) return new Unknown(`${name}()`);
  // A lookup is the commonest call of all, and makes no pass over its map.
  if (name !== 'lookup') for (const arg of args) scope.budget.spendOnMembers(arg);
  const value = implementation(args, scope);
  if (CHECKS_TYPES.test(name) && [...args, value].some(hidesType))
    scope.mightFail?.(`${name}() of a value whose type is not known`);
  return value;
}
