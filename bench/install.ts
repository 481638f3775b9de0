import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BUNDLES, bundle } from '../scripts/bundle.ts';
import type { Row } from './row.ts';

const root = fileURLToPath(new URL('..', import.meta.url));

/** What `npm install` of the tarball puts on the disk. That needs the npm registry. */
export async function* install(): AsyncGenerator<Row> {
  for (const name of Object.keys(BUNDLES)) await bundle(name);
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-install-'));
  const output = (program: string, args: string[], cwd = folder): string =>
    execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] });
  try {
    const [{ filename }] = JSON.parse(
      output('npm', ['pack', '--ignore-scripts', '--json', '--pack-destination', folder], root),
    );
    writeFileSync(join(folder, 'package.json'), '{}');
    output('npm', ['install', `./${filename}`]);
    const megabytes = Number.parseInt(output('du', ['-sm', 'node_modules']), 10);
    const { packages } = JSON.parse(readFileSync(join(folder, 'node_modules/.package-lock.json'), 'utf8'));
    yield {
      what: 'Installed from the tarball',
      target: '≤ 40 MB',
      measured: `${megabytes} MB, ${Object.keys(packages).length} packages`,
      met: megabytes <= 40,
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
