import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';

const root = new URL('../../', import.meta.url);
const read = (file) => readFileSync(new URL(file, root), 'utf8');
const under = (folder) => readdirSync(new URL(folder, root), { recursive: true }).map((file) => `${folder}/${file}`);

/** These must spell the field names of format 1. */
const FORMAT_1 = ['src/rollout/state/format-1.ts', 'src/rollout/state/migration.ts', 'src/library/record-view.ts'];

it('uses none of the words that the glossary replaces, in code, CLI or docs', () => {
  const [glossary] = /## Glossary.*?\n## /s.exec(read('docs/architecture.md'));
  const rows = glossary.split('\n').filter((line) => line.startsWith('| '));
  const replaced = rows.slice(1).flatMap((row) => row.split('|').at(-2).match(/\w+/g) ?? []);
  const files = [...under('src'), ...under('docs'), 'README.md'].filter(
    (file) => /\.(ts|md)$/.test(file) && !FORMAT_1.includes(file),
  );
  const uses = files.flatMap((file) => {
    const words = new Set(
      read(file)
        .replace(glossary, '')
        .replace(/([a-z])([A-Z])/g, '$1 $2')
        .toLowerCase()
        .match(/[a-z]+/g),
    );
    return replaced
      .filter((word) => ['', 's', 'es'].some((ending) => words.has(word + ending)))
      .map((word) => `${file}: ${word}`);
  });
  expect([replaced.length > 10, uses]).toEqual([true, []]);
});
