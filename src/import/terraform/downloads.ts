import { join, resolve } from 'node:path';
import { type Fields, fieldsOf, itemsOf, parseEmbeddedJson, textOf } from '../value.ts';
import { type Folders, isWithin, realPathOf } from './folders.ts';

/** `terraform init` spells a source out: `github.com/a/b` becomes `git::https://github.com/a/b.git`. */
function plainSource(source: string): string {
  return source
    .toLowerCase()
    .replace(/^(\w+::)?(\w+:\/\/)?([^@/]+@)?(registry\.(terraform\.io|opentofu\.org)\/)?/, '')
    .replace(/\.git\b/, '')
    .split(/[:/?&]+/)
    .filter((part) => part !== '' && part !== '.')
    .sort()
    .join('/');
}

/** Whether 5.2.1 is allowed by such as `~> 5.1, != 5.2.0`. */
function satisfies(version: string, constraints: string): boolean {
  const partsOf = (text: string): number[] => (/\d+(\.\d+)*/.exec(text)?.[0] ?? '').split('.').map(Number);
  const have = partsOf(version);
  return constraints.split(',').every((constraint) => {
    const want = partsOf(constraint);
    const order = Math.sign([0, 1, 2].map((at) => (have[at] ?? 0) - (want[at] ?? 0)).find(Boolean) ?? 0);
    const operator = /^\s*([<>=!~]*)/.exec(constraint)?.[1] || '=';
    if (operator === '~>') return order >= 0 && want.slice(0, -1).every((part, at) => part === have[at]);
    return operator === '!=' ? order !== 0 : operator.includes('<=>'.charAt(order + 1));
  });
}

/** The folder of a call such as `eks.kms`, or why there is none. */
export type Downloads = (key: string, call: Fields) => { folder: string } | { why: string };

/** The modules that `terraform init` fetched into `dataFolder`, which is `.terraform` as a rule. */
export function downloadsOf(root: string, dataFolder: string, folders: Folders): Downloads {
  const home = join(dataFolder, 'modules');
  const manifest = parseEmbeddedJson(textOf(folders.read(join(home, 'modules.json'))).replace(/^\uFEFF/, ''));
  const records = new Map(itemsOf(fieldsOf(manifest).Modules).map((one) => [fieldsOf(one).Key, fieldsOf(one)]));
  return (key, { source, version }) => {
    const record = records.get(key);
    // A manifest that was written on Windows has backslashes.
    const folder = record && resolve(root, textOf(record.Dir).replaceAll('\\', '/'));
    const real = folder && realPathOf(folder);
    if (!record || !folder || !real) return { why: 'it has not been downloaded' };
    if (!isWithin(realPathOf(home) ?? home, real))
      return { why: 'modules.json puts it outside the downloaded modules' };
    const isSame =
      plainSource(textOf(record.Source)) === plainSource(textOf(source)) &&
      (!textOf(version) || !textOf(record.Version) || satisfies(textOf(record.Version), textOf(version)));
    return isSame ? { folder } : { why: 'its source or version has changed since it was downloaded' };
  };
}
