import { harmless } from '../terminal.ts';

/** Markup that we wrote. Anything else that goes into `html` is text, and is escaped. */
export interface Markup {
  readonly source: string;
}

type Part = Markup | readonly Markup[] | string | number;

function render(part: Part): string {
  if (typeof part === 'number') return String(Math.round(part * 100) / 100);
  if (typeof part === 'string')
    return harmless(part).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  return 'source' in part ? part.source : part.map(render).join('');
}

export function html(pieces: TemplateStringsArray, ...parts: readonly Part[]): Markup {
  return { source: pieces.map((piece, index) => piece + render(parts[index] ?? '')).join('') };
}
