import { RE2JS } from 're2js';
import { asInteger, asList, asPlainText, asText, Mistake, settled, Unsettled } from '../../operands.ts';
import type { Value } from '../../value.ts';
import { withKind } from '../conversion.ts';
import type { Scope } from '../scope.ts';
import type { Functions } from './signature.ts';

function format([pattern, ...args]: readonly Value[], { budget }: Scope): string {
  let used = 0;
  const text = asText(pattern).replace(/%(?:(0?)([1-9]\d?)?([sdv])|(%)|.?)/gs, (_, zero, width, verb, percent) => {
    if (percent) return '%';
    const value = verb ? settled(args[used++]) : null;
    const isUsual =
      verb === 'd' ? !String(value).startsWith('-') : !zero && (verb === 's' || typeof value === 'string');
    if (!verb || (typeof value !== 'object' && !isUsual) || (verb === 'v' && typeof value === 'object'))
      throw new Unsettled('an unusual verb of format()');
    const written = verb === 'd' ? String(asInteger(value)) : width ? asPlainText(value) : asText(value);
    budget.spendOnText(Number(width ?? 0));
    return written.padStart(Number(width ?? 0), zero || ' ');
  });
  if (used < args.length) throw new Mistake();
  return text.normalize();
}

function formatList([pattern = null, ...args]: readonly Value[], scope: Scope): Value {
  const [length = 1, ...others] = args.map(settled).flatMap((arg) => (Array.isArray(arg) ? [arg.length] : []));
  if (others.some((other) => other !== length)) throw new Mistake();
  const lines = Array.from({ length }, (_, at) => {
    const line = format([pattern, ...args.map((arg) => (Array.isArray(arg) ? (arg[at] ?? null) : arg))], scope);
    scope.budget.spendOnText(line.length + args.length);
    return line;
  });
  return withKind(lines, 'list');
}

function joined(texts: readonly string[], separator: string, { budget }: Scope): string {
  budget.spendOnText(texts.reduce((sum, { length }) => sum + length + separator.length, 0));
  return texts.join(separator).normalize();
}

interface Match {
  readonly start: number;
  readonly end: number;
  /** As `regex` gives it: the text, or its groups. */
  readonly value: Value;
  readonly group: (name: string) => string;
}

const MAX_PATTERN = 1000;

/** With Go's own dialect, RE2, which takes linear time whatever the pattern. */
function matchesOf(pattern: string, text: string, { budget }: Scope): Match[] {
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(pattern.length > MAX_PATTERN ? '(' : pattern);
  } catch {
    throw new Unsettled('a pattern that we cannot read');
  }
  const names = Object.keys(compiled.namedGroups());
  const count = compiled.groupCount();
  if (names.length > 0 && names.length < count) throw new Unsettled('a pattern with two kinds of groups');
  const matcher = compiled.matcher(text);
  const cost = (compiled.programSize() * (text.length + 100)) / 10;
  const matches: Match[] = [];
  for (budget.spend(100 + cost); matcher.find(); budget.spend(cost)) {
    const [start, end] = [matcher.start(), matcher.end()];
    // Go takes no empty match right after another.
    if (start === end && matches.at(-1)?.end === start) continue;
    const numbered = Array.from({ length: count + 1 }, (_, index) => matcher.group(index));
    const named = Object.fromEntries(names.map((name) => [name, matcher.group(name)]));
    const value = names.length > 0 ? named : count > 0 ? numbered.slice(1) : (numbered[0] ?? '');
    const group = (name: string): string =>
      (names.includes(name) ? named[name] : /^(0|[1-9]\d*)$/.test(name) ? numbered[Number(name)] : '') ?? '';
    matches.push({ start, end, value, group });
  }
  return matches;
}

function replace(args: readonly Value[], scope: Scope): string {
  const [text, from, to] = [asText(args[0]), asText(args[1]), asText(args[2])];
  if (from === '') return joined(['', ...asPlainText(text), ''], to, scope);
  if (!/^\/.*\/$/s.test(from)) return joined(text.split(from), to, scope);
  const matches = matchesOf(from.slice(1, -1), text, scope);
  const pieces = matches.flatMap(({ start, group }, at) => {
    scope.budget.spendOnText(to.length * (1 + (to.includes('$') ? text.length : 0)));
    const filled = to.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (all, bare, braced) =>
      all === '$$' ? '$' : group(bare ?? braced),
    );
    return [text.slice(matches[at - 1]?.end ?? 0, start), filled];
  });
  return joined([...pieces, text.slice(matches.at(-1)?.end ?? 0)], '', scope);
}

function trim(text: string, isCut: (character: string) => boolean): string {
  const characters = [...text];
  const isKept = (character: string): boolean => !isCut(character);
  return characters.slice(Math.max(0, characters.findIndex(isKept)), characters.findLastIndex(isKept) + 1).join('');
}

export const TEXT: Functions = {
  chomp: ([text]) => asText(text).slice(0, [...asPlainText(text)].findLastIndex((last) => last !== '\n') + 1),
  endswith: ([text, end]) => asText(text).endsWith(asText(end)),
  format,
  formatlist: formatList,
  join([separator, ...lists], scope) {
    if (lists.length === 0) throw new Mistake();
    return joined(lists.flatMap(asList).map(asText), asText(separator), scope);
  },
  lower: ([text]) => asPlainText(text).toLowerCase(),
  regex([pattern, text], scope) {
    const [first] = matchesOf(asText(pattern), asText(text), scope);
    return settled(first?.value);
  },
  regexall: ([pattern, text], scope) =>
    withKind(
      matchesOf(asText(pattern), asText(text), scope).map(({ value }) => value),
      'list',
    ),
  replace,
  split([separator, text], { budget }) {
    budget.spend(asText(text).length);
    return withKind(asText(separator) === '' ? [...asText(text)] : asText(text).split(asText(separator)), 'list');
  },
  startswith: ([text, start]) => asText(text).startsWith(asText(start)),
  strcontains: ([text, part]) => asText(text).includes(asText(part)),
  substr([text, offset, length]) {
    const rest = asPlainText(text).slice(asInteger(offset));
    // Terraform has a rule of its own for this one.
    if (asInteger(offset) < 0 && asInteger(length) === 0) throw new Unsettled('substr() of no length');
    return asInteger(length) < 0 ? rest : rest.slice(0, asInteger(length));
  },
  title: ([text]) => asPlainText(text).replace(/\b[a-z]/g, (letter) => letter.toUpperCase()),
  trim([text, cut]) {
    const characters = new Set(asText(cut));
    return trim(asText(text), (character) => characters.has(character));
  },
  trimprefix: ([text, start]) => asText(text).slice(asText(text).startsWith(asText(start)) ? asText(start).length : 0),
  trimspace: ([text]) => asPlainText(text).trim(),
  trimsuffix: ([text, end]) =>
    asText(text).slice(0, asText(text).length - (asText(text).endsWith(asText(end)) ? asText(end).length : 0)),
  upper: ([text]) => asPlainText(text).toUpperCase(),
};
