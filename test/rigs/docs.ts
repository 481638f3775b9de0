import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const read = (file) => readFileSync(join(root, file), 'utf8');
export const inFolder = (folder) => readdirSync(join(root, folder)).map((file) => `${folder}/${file}`);
export const pages = ['README.md', 'CONTRIBUTING.md', ...inFolder('docs').filter((file) => file.endsWith('.md'))];
export const blocksOf = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);

/** The rows of the first table under a heading, as plain cells. */
export function tableIn(text, heading) {
  const [table] = /(^\|.*\n)+/m.exec(text.slice(text.indexOf(`${heading}\n`)));
  const cells = (line) =>
    line
      .replaceAll('`', '')
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim());
  return table.trim().split('\n').slice(2).map(cells);
}
