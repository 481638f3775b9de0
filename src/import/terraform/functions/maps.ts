import { asFields, asList, asText, Mistake, orUnknown, settled, Unsettled } from '../../operands.ts';
import { firstUnknown, knownPartOf, ownField, PartlyKnown, Unknown, type Value } from '../../value.ts';
import { kindOf, mapOf, sortedKeys, unify, withKind } from '../conversion.ts';
import type { Functions } from './signature.ts';

/** `merge({a = 1}, var.unset, {b = 2})` surely has `a` and `b`, but only `b` is sure to keep its value. */
function merge(args: readonly Value[]): Value {
  const merged = new Map<string, Value>();
  let otherKeys: string[] | undefined = [];
  for (const arg of args) {
    if (arg instanceof Unknown) {
      const possible = arg instanceof PartlyKnown ? arg.otherKeys : undefined;
      for (const key of possible ?? merged.keys()) if (merged.has(key)) merged.set(key, new Unknown(arg.what));
      otherKeys = possible && otherKeys?.concat(possible);
    }
    const known = knownPartOf(arg);
    if (known !== null && !(known instanceof Unknown))
      for (const [key, value] of Object.entries(asFields(known))) merged.set(key, value);
  }
  const uncertainty = firstUnknown(args);
  const fields = Object.fromEntries(merged);
  if (uncertainty) return new PartlyKnown(uncertainty.what, fields, otherKeys);
  const isMap =
    args.every((arg) => kindOf(arg) === 'map') && new Set([...merged.values()].map((v) => typeof v)).size < 2;
  return withKind(fields, isMap ? 'map' : undefined);
}

export const MAPS: Functions = {
  keys(args) {
    const [map = null] = args;
    const keys = withKind(sortedKeys(asFields(knownPartOf(map))), kindOf(map) && 'list');
    return map instanceof Unknown ? new PartlyKnown(map.what, keys) : keys;
  },
  lookup([map = null, key, usual], { budget, mightFail }) {
    const [fields, name] = [asFields(knownPartOf(map)), asText(key)];
    const found = ownField(fields, name);
    if (found === undefined && map instanceof PartlyKnown && map.otherKeys?.includes(name) !== false)
      return new Unknown(map.what);
    if (found === undefined && usual === undefined) throw new Mistake();
    if (kindOf(map) !== 'map' || usual === undefined) return found === undefined ? (usual ?? null) : found;
    // The default takes the type of the map's members: "1", not 1, in a map of strings.
    const model = Object.values(fields).find((member) => member !== null && !(member instanceof Unknown)) ?? null;
    if (typeof model !== typeof usual && typeof model !== 'string') mightFail?.('a default of another type');
    const both = orUnknown(() => unify([usual, model], budget));
    if (!Array.isArray(both)) mightFail?.('a default of another type');
    if (found !== undefined) return found;
    return Array.isArray(both) ? (both[0] ?? null) : usual;
  },
  merge,
  tomap([map = null], { budget }) {
    return map === null || map instanceof PartlyKnown ? map : mapOf(asFields(map), budget);
  },
  values([map = null]) {
    const fields = asFields(knownPartOf(map));
    const values = sortedKeys(fields).map((key) => fields[key] ?? null);
    return map instanceof Unknown ? new PartlyKnown(map.what, values) : withKind(values, kindOf(map) && 'list');
  },
  zipmap([keys, values]) {
    const [names, items] = [asList(keys).map(settled), asList(values)];
    if (names.includes(null)) throw new Unsettled('a key that is null');
    if (names.length !== items.length || kindOf(values) === 'set') throw new Mistake();
    return withKind(
      Object.fromEntries(names.map((name, at) => [asText(name), items[at] ?? null])),
      kindOf(values) && 'map',
    );
  },
};
