import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { type Fields, fieldsOf, valueFrom } from '../value.ts';

const text = z.string().default('');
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
      traversal: z.array(z.object({ type: z.string(), segment: z.string() })).default([]),
      keyVar: text,
      valVar: text,
      keyExpression: text,
      groupedValue: z.boolean().default(false),
    })
    .prefault({}),
  range: z.object({ start: z.object({ byte: z.number() }), end: z.object({ byte: z.number() }) }),
  children: z.array(z.unknown()).nullish(),
});

export type Syntax = Omit<z.infer<typeof nodeSchema>, 'children'> & { children: Syntax[]; source: string };

const END = 'NODEROLL_END_OF_TEXT';

/** HashiCorp's own parser, as WebAssembly. It takes a third of a second to start, so only Terraform files load it. */
const parser = () => import('@cdktf/hcl2json');

/** A file in Terraform's JSON form: every expression is a string such as `${var.size + 3}`. */
export async function parseHcl(contents: string, file: string): Promise<Fields> {
  const { parse } = await parser();
  try {
    return fieldsOf(valueFrom(await parse('file', `${contents}\n`)));
  } catch (cause) {
    const message = cause instanceof Error ? cause.message : String(cause);
    const [, line, words] = /file:(\d+),[\d,-]+: (.*?)(?: file:\d|\]$|$)/m.exec(message) ?? [];
    throw new Failure('invalid', `${file}${line ? `:${line}` : ''}: not valid Terraform: ${words ?? message}`, {
      wayOut: 'Correct it; terraform validate shows more.',
      cause,
    });
  }
}

/** The parts of one such string: literal text and expressions. Undefined if it is no template. */
export async function parseTemplate(template: string): Promise<Syntax[] | undefined> {
  // Only a heredoc takes quotes and line ends as they are. Its own last line end is dropped again.
  const source = Buffer.from(`<<${END}\n${template}\n${END}\n`);
  const syntaxOf = (data: unknown): Syntax => {
    const { children, ...node } = nodeSchema.parse(data);
    return {
      ...node,
      children: (children ?? []).map(syntaxOf),
      source: source.toString('utf8', node.range.start.byte, node.range.end.byte),
    };
  };
  const root = await (await parser()).getExpressionAst('file', source.toString()).catch(() => null);
  if (!root) return undefined;
  const parts = syntaxOf(root).children;
  const last = parts.at(-1);
  if (last) last.meta.value = last.meta.value.replace(/\n$/, '');
  return last?.meta.value === '' ? parts.slice(0, -1) : parts;
}
