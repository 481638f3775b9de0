import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The licence and notices of each package that has a file among `inputs`, which are paths from `root`. */
export function licencesOf(root: string, inputs: readonly string[]): string {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const entries = [...folders].map((folder) => {
    const read = (file: string): string => readFileSync(join(root, folder, file), 'utf8');
    const { name, version, license }: Record<string, string> = JSON.parse(read('package.json'));
    const texts = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join('\n\n');
  });
  return [...new Set(entries)].sort().join(`\n${'-'.repeat(80)}\n`);
}
