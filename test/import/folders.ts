import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { importEstate } from '../../src/import/estate.ts';

export const fixture = (name) => fileURLToPath(new URL(`../fixtures/import/${name}`, import.meta.url));

/** A folder with these files, until the test ends. An object is written as JSON. */
export function folderOf(files) {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-import-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, body] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), body.constructor === Object ? JSON.stringify(body) : body);
  }
  return folder;
}

/** The config's pools as they are written, and all that is said beside them. */
export async function imported(path, options) {
  const { yaml, report, advice } = await importEstate(path, options);
  return { pools: parse(yaml).pools, yaml, said: [...report, ...advice].join('\n') };
}
