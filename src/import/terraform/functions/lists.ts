import type { Budget } from '../../budget.ts';
import {
  asFlag,
  asInteger,
  asList,
  asNumber,
  asPlainText,
  asText,
  Mistake,
  settled,
  Unsettled,
} from '../../operands.ts';
import { firstUnknown, isFields, knownPartOf, PartlyKnown, Unknown, type Value } from '../../value.ts';
import { areEqual, holdTheSame, kindOf, listOf, setOf, unify, withKind } from '../conversion.ts';
import { calculate } from '../operators.ts';
import type { Functions } from './signature.ts';

const MAX_RANGE = 1024;

/** A set has no positions, unless a type that we do not see has made it a list. */
function asSequence(value: Value | undefined): Value[] {
  if (kindOf(value) === 'set') throw new Unsettled('a position in a set');
  return asList(value);
}

/** Works on the members that the lists surely have. If they may have more, so may the result. */
function ofKnownMembers(lists: readonly Value[], work: (known: Value[][]) => Value): Value {
  const uncertainty = firstUnknown(lists);
  const result = work(lists.map(knownPartOf).map((list) => (list instanceof Unknown ? [] : asList(list))));
  const known = knownPartOf(result);
  return uncertainty && Array.isArray(known) ? new PartlyKnown(uncertainty.what, known) : result;
}

function flatten(list: Value, budget: Budget): Value {
  const items: Value[] = [];
  let uncertainty: Unknown | undefined;
  const visit = (member: Value): void => {
    const known = knownPartOf(member);
    budget.spend(2);
    // What is unknown may be a list of any length.
    if (!isFields(known)) uncertainty ??= firstUnknown([member]);
    if (known === null) throw new Unsettled('flatten() of a null');
    if (Array.isArray(known)) for (const inner of known) visit(inner);
    else if (!(known instanceof Unknown)) items.push(member);
  };
  asList(knownPartOf(list));
  visit(list);
  return uncertainty ? new PartlyKnown(uncertainty.what, items) : items;
}

function has(items: readonly Value[], wanted: Value, budget: Budget): boolean {
  const answers = items.map((item) => holdTheSame(item, wanted, budget));
  return answers.includes(true) || Boolean(settled(firstUnknown(answers) ?? false));
}

/** The members of the first set for which `keeps` holds, given whether each other set has them. */
function filterSet(args: readonly Value[], budget: Budget, keeps: (inOthers: boolean[]) => boolean): Value {
  const sets = args.map((arg) => asList(setOf(asList(arg), budget)));
  const [first = [], ...others] = unify(sets, budget).map(asList);
  return setOf(
    first.filter((item) => keeps(others.map((other) => has(other, item, budget)))),
    budget,
  );
}

function product(args: readonly Value[], budget: Budget): Value {
  if (args.length < 2) throw new Mistake();
  const lists = args.map((arg) => listOf(asList(arg), budget));
  budget.spend(lists.reduce((size, { length }) => size * Math.max(1, length), 4 * lists.length));
  const rows = lists.reduce<Value[][]>((made, list) => made.flatMap((row) => list.map((item) => [...row, item])), [[]]);
  return args.some((arg) => kindOf(arg) === 'set') ? setOf(rows, budget) : withKind(rows, 'list');
}

function range(args: readonly Value[], budget: Budget): Value {
  const numbers = (args.length === 1 ? [0, ...args] : args).map(asNumber);
  const [from = 0, to = 0, step = to < from ? -1 : 1] = numbers;
  if (!numbers.every(Number.isInteger) || step === 0) throw new Unsettled('an unusual range()');
  const length = Math.ceil((to - from) / step);
  if ((to - from) * step < 0 || length > MAX_RANGE) throw new Mistake();
  budget.spend(length);
  return withKind(
    Array.from({ length }, (_, index) => from + index * step),
    'list',
  );
}

/** `alltrue` and `anytrue`: one member that is `decisive` settles it, and a null counts as false. */
function isAny(list: Value | undefined, decisive: boolean): boolean {
  const flags = asList(list).map((item) => (item instanceof Unknown ? item : asFlag(item ?? false)));
  return flags.includes(decisive) || Boolean(settled(firstUnknown(flags) ?? false));
}

export const LISTS: Functions = {
  alltrue: ([list]) => !isAny(list, false),
  anytrue: ([list]) => isAny(list, true),
  coalesce(args, { budget, mightFail }) {
    const found = unify(args, budget).find((value) => value !== null && value !== '');
    if (typeof found === 'object' && args.includes(null)) mightFail?.('a null that may be of another type');
    // An unknown one may be null, so its clues do not hold for the result.
    return found instanceof PartlyKnown ? found : settled(found);
  },
  coalescelist(args) {
    if (args.includes(null)) throw new Unsettled('coalescelist() of a null');
    for (const arg of args) if (!(arg instanceof Unknown)) asSequence(arg);
    return settled(args.find((list) => asList(list).length > 0));
  },
  compact: (args) =>
    ofKnownMembers(
      [args[0] ?? null, ...asList(knownPartOf(args[0] ?? null)).filter((item) => item instanceof Unknown)],
      ([items = []]) =>
        withKind(
          items.filter((item) => item !== null && item !== '' && !(item instanceof Unknown)).map(asText),
          'list',
        ),
    ),
  concat: (args, { budget }) =>
    ofKnownMembers(args, (lists) => {
      if (lists.length === 0) throw new Mistake();
      const items = lists.flatMap(asSequence);
      return lists.every((list) => kindOf(list) === 'list') ? listOf(items, budget) : items;
    }),
  contains([list, wanted = null], { budget }) {
    if (wanted === null) throw new Unsettled('contains() of a null');
    const answers = asList(list).map((item) => areEqual(item, wanted, budget));
    return answers.includes(true) || (firstUnknown(answers) ?? false);
  },
  distinct: (args, { budget }) =>
    ofKnownMembers(args, ([list = []]) => {
      const kept: Value[] = [];
      for (const item of listOf(list, budget)) if (!has(kept, item, budget)) kept.push(item);
      return withKind(kept, 'list');
    }),
  element([list, index]) {
    const items = asSequence(list);
    if (asInteger(index) < 0) throw new Unsettled('element() at a negative index');
    if (items.length === 0) throw new Mistake();
    return items[asInteger(index) % items.length] ?? null;
  },
  flatten: ([list = null], { budget }) => flatten(list, budget),
  index([list, wanted], { budget }) {
    const at = asSequence(list).findIndex((item) => settled(areEqual(item, settled(wanted ?? undefined), budget)));
    if (at < 0) throw new Mistake();
    return at;
  },
  length([given]) {
    const value = settled(given);
    if (typeof value === 'string') return asPlainText(value).length;
    return isFields(value) ? Object.keys(value).length : asList(value).length;
  },
  one([list]) {
    if (asList(list).length > 1) throw new Mistake();
    return asList(list)[0] ?? null;
  },
  range: (args, { budget }) => range(args, budget),
  reverse: ([list]) => withKind(asList(list).toReversed(), kindOf(list) && 'list'),
  setintersection: (args, { budget }) => filterSet(args, budget, (inOthers) => inOthers.every(Boolean)),
  setproduct: (args, { budget }) => product(args, budget),
  setsubtract: (args, { budget }) => filterSet(args, budget, (inOthers) => !inOthers.some(Boolean)),
  setunion: (args, { budget }) =>
    ofKnownMembers(args, (lists) =>
      setOf(
        lists.flatMap((list) => listOf(list, budget)),
        budget,
      ),
    ),
  slice([list, from, to]) {
    const [items, start, end] = [asSequence(list), asInteger(from), asInteger(to)];
    if (start < 0 || start > end || end > items.length) throw new Mistake();
    return withKind(items.slice(start, end), kindOf(list));
  },
  sort([list], { budget }) {
    budget.spend(10 * asList(list).length);
    return withKind(asList(list).map(asText).sort(), 'list');
  },
  sum([list]) {
    const [first, ...rest] = asList(list).map(asNumber);
    return rest.reduce<Value>((total, item) => calculate('add', total, item), settled(first));
  },
  tolist: (args, { budget }) => (args[0] === null ? null : ofKnownMembers(args, ([list = []]) => listOf(list, budget))),
  toset: (args, { budget }) => (args[0] === null ? null : ofKnownMembers(args, ([list = []]) => setOf(list, budget))),
};
