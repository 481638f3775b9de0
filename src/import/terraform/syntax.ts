import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Budget } from '../budget.ts';
import { type Fields, fieldsOf, isFields, type Value, valueFrom } from '../value.ts';

export interface Loop {
  readonly kind: 'for';
  readonly over: Expression;
  readonly keyName: string;
  readonly valueName: string;
  /** Set where it makes an object. */
  readonly key: Expression | undefined;
  readonly value: Expression;
  readonly condition: Expression | undefined;
  readonly isGrouped: boolean;
}

export type Expression =
  | { readonly kind: 'constant'; readonly value: Value }
  | { readonly kind: 'template' | 'tuple'; readonly parts: readonly Expression[] }
  | { readonly kind: 'object'; readonly members: readonly (readonly [key: Expression, value: Expression])[] }
  | { readonly kind: 'reference'; readonly path: readonly string[] }
  | { readonly kind: 'index'; readonly of: Expression; readonly key: Expression }
  | { readonly kind: 'splat'; readonly of: Expression; readonly each: Expression }
  | { readonly kind: 'splat-item' }
  | { readonly kind: 'conditional'; readonly test: Expression; readonly yes: Expression; readonly no: Expression }
  | { readonly kind: 'operator'; readonly name: string; readonly args: readonly Expression[] }
  | { readonly kind: 'call'; readonly name: string; readonly args: readonly Expression[]; readonly spreads: boolean }
  | Loop
  | { readonly kind: 'unread'; readonly what: string };

const text = z.string().default('');
const position = z.object({ byte: z.number() });
const nodeSchema = z.object({
  /** Empty for parentheses, an object's key and the item of a splat. */
  type: text,
  meta: z
    .object({
      value: text,
      type: text,
      name: text,
      operator: text,
      expandedFinalArgument: z.unknown().optional(),
      traversal: z.array(z.object({ segment: z.string().optional() })).default([]),
      keyVar: text,
      valVar: text,
      keyExpression: text,
      groupedValue: z.boolean().default(false),
    })
    .prefault({}),
  range: z.object({ start: position, end: position }),
  children: z.array(z.unknown()).nullish(),
});

const unread = (what: string): Expression => ({ kind: 'unread', what });
const constant = (value: Value): Expression => ({ kind: 'constant', value });

const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r' };

/** The parser gives a literal as it was written. A backslash escapes only between quotes. */
function literalText(written: string, isQuoted: boolean): string {
  const unmarked = written.replace(/([$%])\1\{/g, '$1{');
  if (!isQuoted) return unmarked.normalize();
  const unescaped = (_: string, code: string): string =>
    code.length > 1 ? String.fromCodePoint(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code);
  return unmarked.replace(/\\(u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)/g, unescaped).normalize();
}

function expressionOf(data: unknown, source: Buffer, isQuoted: boolean): Expression {
  const { type, meta, children } = nodeSchema.parse(data);
  const quotes = type === 'template' && /^("|<<)/.test(meta.value) ? meta.value.startsWith('"') : isQuoted;
  const parts = (children ?? []).map((child) => expressionOf(child, source, quotes));
  const [first = unread('an expression'), second = first, third = second] = parts;
  const path = meta.traversal.flatMap(({ segment }) => segment?.replace(/^"(.*)"$/s, '$1') ?? []);
  if (path.length < meta.traversal.length) return unread('an index that is neither text nor a number');
  switch (type) {
    case 'literalValue':
      if (meta.type === 'string') return constant(literalText(meta.value, isQuoted));
      if (meta.type === 'number') return constant(Number(meta.value));
      return constant(meta.type === 'bool' ? meta.value === 'true' : null);
    case 'template':
      // The parser leaves in the spaces that these forms take out.
      return /^<<-|[$%]\{~|~\}/.test(meta.value) ? unread('a template that strips spaces') : { kind: type, parts };
    case 'templateJoin':
      return { kind: 'call', name: 'join', args: [constant(''), first], spreads: false };
    case 'templateWrap':
      return first;
    case 'tuple':
      return { kind: type, parts };
    case 'object': {
      // Keys and values alternate. A key with nothing inside is a bare word.
      const keyAt = (index: number, key: Expression): Expression => {
        if (key.kind !== 'splat-item') return key;
        const { start, end } = nodeSchema.parse(children?.[index]).range;
        return constant(source.toString('utf8', start.byte, end.byte));
      };
      const members = parts.flatMap((key, at) => (at % 2 ? [] : [[keyAt(at, key), parts[at + 1] ?? key] as const]));
      return { kind: type, members };
    }
    case 'scopeTraversal':
      return { kind: 'reference', path };
    case 'relativeTraversal':
      return path.reduce<Expression>((of, key) => ({ kind: 'index', of, key: constant(key) }), first);
    case 'index':
      return { kind: type, of: first, key: second };
    case 'splat':
      return { kind: type, of: first, each: second };
    case 'conditional':
      return { kind: type, test: first, yes: second, no: third };
    case 'unaryOp':
    case 'binaryOp':
      return { kind: 'operator', name: meta.operator, args: parts };
    case 'function':
      return { kind: 'call', name: meta.name, args: parts, spreads: meta.expandedFinalArgument === true };
    case 'for': {
      const [key, value = first, condition] = meta.keyExpression ? parts.slice(1) : [undefined, ...parts.slice(1)];
      const names = { keyName: meta.keyVar, valueName: meta.valVar };
      return { kind: type, over: first, ...names, key, value, condition, isGrouped: meta.groupedValue };
    }
    case '':
      return parts.length > 0 ? first : { kind: 'splat-item' };
    default:
      return unread(`an expression of the kind ${type}`);
  }
}

/** HashiCorp's own parser, as WebAssembly. It takes a third of a second to start, so only Terraform files load it. */
const parser = () => import('@cdktn/hcl2json');

/** The parser needs about 1 kB of memory for each word or mark of a file, and recurses for each bracket and operator. */
const MAX_TOKENS = 150_000;
const MAX_NESTING = 200;
const MAX_OPERATORS = 500;
const TOKEN = /^ *#.*|"[\w ./:-]*"|[a-z_][\w-]*|\d+|\S/gim;

function measure(source: string): { tokens: number; nesting: number; operators: number } {
  const size = { tokens: 0, nesting: 0, operators: 0 };
  let depth = 0;
  for (const [token] of source.matchAll(TOKEN)) {
    size.tokens += 1;
    if (token.length > 1) continue;
    if ('([{'.includes(token)) size.nesting = Math.max(size.nesting, ++depth);
    else if (')]}'.includes(token)) depth = Math.max(0, depth - 1);
    else if ('+-*/%<>!&|?'.includes(token)) size.operators += 1;
  }
  return size;
}

const STEPS_IN_A_TOKEN = 4;

/** A file in Terraform's JSON form: every expression is a string such as `${var.size + 3}`. */
export async function parseHcl(contents: string, file: string, budget: Budget): Promise<Fields> {
  const { tokens } = measure(contents);
  if (tokens > MAX_TOKENS) {
    throw new Failure('invalid', `${file}: is past the limit of ${MAX_TOKENS} words and marks in one file.`, {
      wayOut: 'Split it.',
    });
  }
  budget.spend(tokens * STEPS_IN_A_TOKEN);
  // The JSON form would join a lone "$" to what follows it, and so make or unmake an interpolation.
  const guarded = contents.replace(/\$\{("[$%]")\}/g, '$${($1)}');
  try {
    return fieldsOf(valueFrom(await (await parser()).parse('file', `${guarded}\n`)));
  } catch (cause) {
    const message = cause instanceof Error ? cause.message : String(cause);
    const [, line, words] = /file:(\d+),[\d,-]+: (.*?)(?: file:\d|\]$|$)/m.exec(message) ?? [];
    throw new Failure('invalid', `${file}${line ? `:${line}` : ''}: not valid Terraform: ${words ?? message}`, {
      wayOut: 'Correct it; terraform validate shows more.',
      cause,
    });
  }
}

const END = 'NODEROLL_END_OF_TEXT';
const BATCH_CHARACTERS = 20_000;
const isTemplate = (value: string): boolean => /[$%]\{/.test(value);

/**
 * Takes off the line end that the heredoc in `Templates` adds. If one expression is all that is left, it stands for the
 * whole string, so that `${var.size}` gives a number and not text.
 */
function withoutLastLineEnd(template: Expression): Expression {
  if (template.kind !== 'template') return template;
  const last = template.parts.at(-1);
  const rest = last?.kind === 'constant' ? String(last.value).replace(/\n$/, '') : '';
  const parts = [...template.parts.slice(0, -1), ...(rest ? [constant(rest)] : [])];
  const [only] = parts;
  return only && parts.length === 1 ? only : { kind: 'template', parts };
}

/** The parsed strings of the JSON form. They are parsed ahead, in batches, so that evaluation never has to wait. */
export class Templates {
  readonly #parsed = new Map<string, Expression>();
  readonly #budget: Budget;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  of(written: string): Expression {
    if (!isTemplate(written)) return constant(written.normalize());
    return this.#parsed.get(written) ?? unread('an expression that could not be parsed');
  }

  /** Parses every key and string in it. */
  async learn(value: Value): Promise<void> {
    const found = new Set<string>();
    const collect = (part: Value): void => {
      if (typeof part === 'string' && isTemplate(part) && !this.#parsed.has(part)) found.add(part);
      if (Array.isArray(part)) for (const item of part) collect(item);
      if (isFields(part)) for (const entry of Object.entries(part)) collect(entry);
    };
    collect(value);
    let batch: string[] = [];
    let characters = 0;
    for (const written of found) {
      const { tokens, nesting, operators } = measure(written);
      if (nesting > MAX_NESTING || operators > MAX_OPERATORS || tokens > MAX_TOKENS / 10) continue;
      // The parser repeats an expression's text at each level of it.
      this.#budget.spend((tokens + 10) * 4 * STEPS_IN_A_TOKEN + (written.length * (nesting + operators)) / 50);
      batch.push(written);
      characters += written.length + END.length;
      if (characters < BATCH_CHARACTERS) continue;
      await this.#parse(batch);
      [batch, characters] = [[], 0];
    }
    if (batch.length > 0) await this.#parse(batch);
  }

  async #parse(batch: readonly string[]): Promise<void> {
    // Only a heredoc takes quotes and line ends as they are.
    const source = `[${batch.map((written) => `<<${END}\n${written}\n${END}\n`).join(',')}]`;
    const root = await (await parser()).getExpressionAst('file', source).catch(() => null);
    const parsed = root && expressionOf(root, Buffer.from(source), false);
    if (parsed?.kind === 'tuple' && parsed.parts.length === batch.length) {
      for (const [index, part] of parsed.parts.entries())
        this.#parsed.set(batch[index] ?? '', withoutLastLineEnd(part));
    } else if (batch.length > 1) {
      for (const written of batch) await this.#parse([written]);
    }
  }
}
