import { stripVTControlCharacters } from 'node:util';

/** Outside text as one short line with no control characters. */
export function excerpt(text: string, most = 200): string {
  const line = stripVTControlCharacters(text.slice(0, 5 * most))
    .replace(/[\p{C}\s]+/gu, ' ')
    .trim();
  return line.length > most ? `${line.slice(0, most)}…` : line;
}
