import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  parseAllDocuments,
  type YAMLMap,
} from 'yaml';
import { Failure } from '../ports/failure.ts';

/** A YAML value with its line. Aliases and merge keys are resolved; an alias shares its anchor's tree. */
export type Tree = { readonly line: number; readonly size: number } & (
  | { readonly kind: 'map'; readonly entries: ReadonlyMap<string, Tree> }
  | { readonly kind: 'list'; readonly items: readonly Tree[] }
  | { readonly kind: 'scalar'; readonly value: unknown; readonly source: string }
);

const MAX_DEPTH = 64;
const MAX_ALIASED_VALUES = 200_000;

export function mapOf(entries: ReadonlyMap<string, Tree>, line: number): Tree {
  return { kind: 'map', entries, line, size: [...entries.values()].reduce((sum, { size }) => sum + size, 1) };
}

/** The library builds a document by recursion, so its depth is checked before that. Gives the offset of what is too deep. */
function tooDeepAt(text: string): number | undefined {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > 2 * MAX_DEPTH) return parser.offset;
  }
  return undefined;
}

/** The documents of a file, less the empty ones. */
export function parseYaml(text: string, file: string): Tree[] {
  const lineCounter = new LineCounter();
  const anchors = new Map<string, Tree>();
  let aliased = 0;
  const lineOf = (node: unknown): number => lineCounter.linePos((isNode(node) && node.range?.[0]) || 0).line;
  const refuse = (line: number, message: string, wayOut: string): Failure =>
    new Failure('invalid', `${file}:${line}: ${message}`, { wayOut });

  const tooDeep = (line: number): Failure => refuse(line, `is nested over ${MAX_DEPTH} deep.`, 'Check its brackets.');

  function readMap(node: YAMLMap, depth: number): Tree {
    const own = new Map<string, Tree>();
    const merged: [string, Tree][] = [];
    for (const pair of node.items) {
      const key = read(pair.key, depth);
      const line = lineOf(pair.key);
      if (key.kind !== 'scalar') {
        throw refuse(line, 'a key must be plain text.', 'If this is a {{ template }}, render the file first.');
      }
      const value = read(pair.value, depth);
      const earlier = own.get(key.source);
      if (earlier) throw refuse(line, `${key.source} is given twice, first on line ${earlier.line}.`, 'Keep one.');
      if (key.source !== '<<') {
        own.set(key.source, { ...value, line });
        continue;
      }
      for (const source of value.kind === 'list' ? value.items : [value]) {
        if (source.kind !== 'map') throw refuse(line, '<< can only merge a map.', 'Point it at an anchor with keys.');
        for (const entry of source.entries) merged.push(entry);
      }
    }
    for (const [key, value] of merged) if (!own.has(key)) own.set(key, value);
    return mapOf(own, lineOf(node));
  }

  function readValue(node: unknown, depth: number): Tree {
    const line = lineOf(node);
    if (isMap(node)) return readMap(node, depth);
    if (isSeq(node)) {
      const items = node.items.map((item) => read(item, depth));
      return { kind: 'list', items, line, size: items.reduce((sum, { size }) => sum + size, 1) };
    }
    if (!isScalar(node)) return { kind: 'scalar', value: null, source: '', line, size: 1 };
    return { kind: 'scalar', value: node.value, source: node.source ?? String(node.value), line, size: 1 };
  }

  function read(node: unknown, depth: number): Tree {
    if (depth > MAX_DEPTH) throw tooDeep(lineOf(node));
    if (!isAlias(node)) {
      const tree = readValue(node, depth + 1);
      if (isNode(node) && node.anchor) anchors.set(node.anchor, tree);
      return tree;
    }
    const tree = anchors.get(node.source);
    if (!tree) throw refuse(lineOf(node), `*${node.source} has no anchor above it.`, `Define &${node.source} first.`);
    aliased += tree.size;
    if (aliased <= MAX_ALIASED_VALUES) return tree;
    throw refuse(lineOf(node), `aliases expand to over ${MAX_ALIASED_VALUES} values.`, 'Use fewer nested aliases.');
  }

  // The library's own check for repeated keys takes quadratic time, and its alias limit refuses honest files.
  const options = { lineCounter, uniqueKeys: false, prettyErrors: false, schema: 'core', merge: false } as const;
  // Text copied from a web page has no-break spaces where YAML needs plain ones.
  const spaced = text.replace(/(^|[:-])[ \u00a0]+/gm, (gap) => gap.replaceAll('\u00a0', ' '));
  if (text.trimStart().startsWith('```')) throw refuse(1, 'begins with a Markdown fence.', 'Remove the ``` lines.');
  const deepAt = tooDeepAt(spaced);
  if (deepAt !== undefined) throw tooDeep(spaced.slice(0, deepAt).split('\n').length);
  const documents = parseAllDocuments(spaced, options).map((document) => {
    const [error] = document.errors;
    if (!error) return read(document.contents, 0);
    const wayOut = 'Check the indentation (spaces, not tabs), quotes and brackets there.';
    throw refuse(lineCounter.linePos(error.pos[0]).line, `not valid YAML: ${error.message}.`, wayOut);
  });
  return documents.filter((tree) => tree.kind !== 'scalar' || tree.value !== null);
}

/** The plain data, with each scalar as `scalar` reads it. */
export function dataOf(
  tree: Tree,
  scalar: (leaf: Tree & { kind: 'scalar' }) => unknown = ({ value }) => value,
): unknown {
  if (tree.kind === 'scalar') return scalar(tree);
  if (tree.kind === 'list') return tree.items.map((item) => dataOf(item, scalar));
  return Object.fromEntries([...tree.entries].map(([key, value]) => [key, dataOf(value, scalar)]));
}

export function childOf(tree: Tree | undefined, key: PropertyKey): Tree | undefined {
  if (tree?.kind === 'list') return tree.items[Number(key)];
  // A single item may stand for a list of one.
  if (key === 0) return tree;
  return tree?.kind === 'map' ? tree.entries.get(String(key)) : undefined;
}
