import { seeded } from '../../src/simulator/random.ts';

/** OpenTofu is told the `hidden` ones, and we are not. */
export const VARIABLES = `
variable "text" { default = "web-01.eu" }
variable "size" {
  type    = number
  default = "3"
}
variable "names" {
  type    = list(string)
  default = ["b", 10, "a", "b"]
}
variable "zones" {
  type    = set(string)
  default = ["c", "a", "c", "B"]
}
variable "labels" {
  type    = map(any)
  default = { a = 1, b = "x", c = true }
}
variable "pools" {
  type    = list(map(any))
  default = [{ name = "z", size = 2 }, { name = "a", auto = true }, { name = "m" }]
}
variable "shape" {
  type    = object({ a = optional(number, 7), b = optional(object({ c = optional(list(string), ["d"]) }), {}), c = string })
  default = { c = 5, extra = 1 }
}
variable "nothing" {
  type    = map(string)
  default = null
}
variable "hidden_text" { type = string }
variable "hidden_flag" { type = bool }
variable "hidden_size" { type = number }
variable "hidden_list" { type = list(string) }
variable "hidden_map" { type = map(string) }
`;

export const HIDDEN = {
  hidden_text: 'a',
  hidden_flag: true,
  hidden_size: 2,
  hidden_list: ['a', 'q'],
  hidden_map: { a: 'over', q: 'more' },
};

// T, N, F, L and M stand for text, a number, a flag, a list and a map; X for any of them.
const FORMS = {
  T: {
    leaves: [
      '"a"',
      '"b"',
      '""',
      '"1"',
      '"Ab c"',
      '" x-y "',
      '"é\\u0301ß"',
      '"true"',
      '"$${a}"',
      '"a\\n"',
      'var.text',
      'var.hidden_text',
    ],
    forms: [
      '"${T}-${N}"',
      '"%{if F}y%{else}${T}%{endif}"',
      '"%{for v in L}<${v}>%{endfor}"',
      '"a ${~ T} b"',
      'lower(T)',
      'upper(T)',
      'title(T)',
      'trimspace(T)',
      'chomp(T)',
      'trim(T, " ax")',
      'trimprefix(T, T)',
      'trimsuffix(T, T)',
      'substr(T, N, N)',
      'replace(T, T, T)',
      'replace(T, "/[^a-z]*/", "-")',
      'replace(T, "/(?P<k>[a-z])(?P<l>.)/", "$l$k$$")',
      'replace(T, "/(\\\\d+)/", "$1x$${1}")',
      'regex("[a-z]+", T)',
      'format("%s-%03d%%", T, N)',
      'format("%v:%4s", X, X)',
      'format("%d", X)',
      'format("%q", T)',
      'join(T, L)',
      'tostring(X)',
      'jsonencode(X)',
      'md5(T)',
      'sha1(T)',
      'sha256(T)',
      'base64encode(T)',
      'basename("x/${T}")',
      'basename(T)',
      'coalesce(T, T)',
      'lookup(M, T, T)',
      'L[N]',
      'M[T]',
      'element(L, N)',
      'one(L)',
      'nonsensitive(sensitive(T))',
    ],
  },
  N: {
    leaves: [
      '0',
      '1',
      '2',
      '3',
      '-1',
      '10',
      '0.5',
      '0.3',
      '9007199254740993',
      'var.size',
      'var.shape.a',
      'var.hidden_size',
    ],
    forms: [
      '(N + N)',
      '(N - N)',
      '(N * N)',
      '(N / N)',
      '(N % N)',
      '(N + N * N)',
      '(-N)',
      'ceil(N / N)',
      'floor(N * N)',
      'abs(N)',
      'min(N, N)',
      'max([N, N]...)',
      'sum([N, N])',
      'length(X)',
      'tonumber(X)',
      'index(L, T)',
      'lookup(M, "a", N)',
    ],
  },
  F: {
    leaves: ['true', 'false', 'var.hidden_flag'],
    forms: [
      '(X == X)',
      '(T != T)',
      '(N == N)',
      '(L == L)',
      '(X != null)',
      '(N < N)',
      '(N >= N)',
      '(F && F)',
      '(F || F && F)',
      '!F',
      'can(X)',
      'contains(L, X)',
      'startswith(T, T)',
      'endswith(T, T)',
      'strcontains(T, T)',
      'alltrue([F, F])',
      'anytrue([F, F])',
      'tobool(X)',
    ],
  },
  L: {
    leaves: [
      '[]',
      '["b", "a"]',
      '[10, 9]',
      '[1, "a"]',
      'var.names',
      'var.zones',
      'var.pools',
      'var.shape.b.c',
      'var.hidden_list',
    ],
    forms: [
      '[X, X]',
      '[T, T]',
      '[M, M]',
      'concat(L, L)',
      'flatten([L, X])',
      'distinct(L)',
      'compact(L)',
      'sort(L)',
      'reverse(L)',
      'slice(L, N, N)',
      'toset(L)',
      'tolist(L)',
      'tolist(toset([M, M]))',
      'keys(M)',
      'values(M)',
      'split(T, T)',
      'range(N)',
      'range(N, N, N)',
      'coalescelist(L, L)',
      'setunion(L, L)',
      'setsubtract(L, L)',
      'setintersection(L, L)',
      'setproduct(L, L)',
      'formatlist("%s.%s", L, T)',
      'regexall("([a-z])(\\\\d)?", T)',
      '[for v in L : v if F]',
      '[for k, v in L : [k, v]]',
      '[for k, v in M : k if v != T]',
      'X[*]',
      'L[*].name',
    ],
  },
  M: {
    leaves: [
      '{}',
      '{ a = 1 }',
      '{ b = "x", a = "y" }',
      '{ "10" = 1, "9" = 2 }',
      'var.labels',
      'var.shape',
      'var.nothing',
      'var.hidden_map',
    ],
    forms: [
      '{ a = X, b = X }',
      '{ (T) = X, a = T }',
      'merge(M, M)',
      'merge(M, M, M)',
      'tomap(M)',
      'zipmap(L, L)',
      '{ for k, v in M : k => v if F }',
      '{ for v in L : v => T }',
      '{ for k, v in L : T => v... }',
      'jsondecode(jsonencode(M))',
      'yamldecode("a: [1, no, 010, x]\\nb: ${N}")',
      'L[0]',
    ],
  },
};
const OF_ANY_TYPE = [
  '(F ? S : S)',
  '(F ? S : F ? S : X)',
  '(F ? S : null)',
  'try(S, S)',
  'coalesce(S, S)',
  '{ a = S }.a',
  'M.a',
];
const TYPES = Object.keys(FORMS);

/** Terraform expressions, of which about a third fail: now and then an operand has the wrong type, or is null. */
export function randomExpressions(seed, count) {
  const random = seeded(seed);
  const make = (wanted, depth) => {
    if (random.chance(0.015)) return 'null';
    const type = wanted === 'X' || random.chance(0.03) ? random.pick(TYPES) : wanted;
    if (depth === 0 || random.chance(0.15)) return random.pick(FORMS[type].leaves);
    const form = random.pick(random.chance(0.2) ? OF_ANY_TYPE : FORMS[type].forms);
    return form.replace(/\b[TNFLMXS]\b/g, (letter) => `(${make(letter === 'S' ? type : letter, depth - 1)})`);
  };
  return Array.from({ length: count }, () => make('X', random.int(1, 3)));
}
