import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The first release, with which some figures are compared in the same run. */
export const BASELINE = '6f67455';

const root = fileURLToPath(new URL('..', import.meta.url));

export interface Build {
  readonly cli: string;
  readonly library: string;
}

export const current: Build = { cli: join(root, 'dist/package/cli.js'), library: join(root, 'dist/package/index.js') };

/** Built once, from this repository's history. That needs the npm registry. */
export function baseline(): Build {
  const folder = join(root, '.rig', BASELINE);
  const built = { cli: join(folder, 'dist/src/cli/main.js'), library: join(folder, 'dist/src/index.js') };
  if (existsSync(built.cli)) return built;
  mkdirSync(folder, { recursive: true });
  execFileSync('tar', ['-x', '-C', folder], {
    input: execFileSync('git', ['archive', BASELINE], { cwd: root, maxBuffer: 1e8 }),
  });
  execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: folder });
  execFileSync('npm', ['run', 'build'], { cwd: folder });
  return built;
}
