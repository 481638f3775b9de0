import { Failure } from '../ports/failure.ts';
import type { Path, Problem } from './problem.ts';
import { childOf, type Tree } from './yaml-tree.ts';

const PROBLEMS_SHOWN = 5;

/** Where a key was typed: in the pool, or above it if the pool inherits it. */
function locate(root: Tree, path: Path): { line: number; path: Path } {
  const find = (keys: Path): Tree | undefined => keys.reduce<Tree | undefined>(childOf, root);
  const below = path[0] === 'pools' ? path.slice(2) : [];
  const places = below.length > 0 ? [path, ['defaults', ...below], below] : [path];
  for (const place of places) {
    const tree = find(place);
    if (tree) return { line: tree.line, path: place };
  }
  return { line: locate(root, path.slice(0, -1)).line, path };
}

/** The first few problems as one failure, each with its line. A mistake that many pools inherit is told once. */
export function refusal(problems: readonly Problem[], root: Tree, file: string): Failure {
  const found = new Map<string, string>();
  const told = new Set<string>();
  for (const problem of problems) {
    const { line, path } = locate(root, problem.path);
    const key = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('');
    const pool = problem.path[0] === 'pools' && path[0] !== 'pools' ? ` (for ${String(problem.path[1])})` : '';
    const where = `${file}:${line}: ${key.slice(1, 200).replace(/\p{C}/gu, '?') || 'the file'}`;
    const mistake = `${where}: ${problem.message}`;
    if (!told.has(mistake)) found.set(`${where}${pool}: ${problem.message}`, problem.wayOut);
    told.add(mistake);
    if (found.size === PROBLEMS_SHOWN) break;
  }
  const lines = [...found].flatMap(([message, wayOut]) => [message, `  ${wayOut}`]);
  return new Failure('invalid', lines.slice(0, -1).join('\n'), { wayOut: lines.at(-1)?.trim() });
}
