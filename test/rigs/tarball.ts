import { execFile } from 'node:child_process';
import { chmodSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { read, root } from './docs.ts';

const run = promisify(execFile);

/** What `npm install` of the packed package and of `tools` gives. Tests reach no registry, so dependencies are linked from this checkout. */
export async function installInto(folder, tools = []) {
  const modules = (name) => join(folder, 'node_modules', name);
  const { stdout } = await run('npm', ['pack', '--ignore-scripts', '--json', '--pack-destination', folder], {
    cwd: root,
  });
  await run('tar', ['xzf', JSON.parse(stdout)[0].filename], { cwd: folder });
  mkdirSync(modules('.bin'), { recursive: true });
  renameSync(join(folder, 'package'), modules('noderoll'));
  const { dependencies, bin } = JSON.parse(read('package.json'));
  for (const name of [...Object.keys(dependencies), ...tools]) {
    mkdirSync(dirname(modules(name)), { recursive: true });
    symlinkSync(join(root, 'node_modules', name), modules(name));
  }
  chmodSync(modules(`noderoll/${bin.noderoll}`), 0o755);
  symlinkSync(modules(`noderoll/${bin.noderoll}`), modules('.bin/noderoll'));
  for (const name of tools) symlinkSync(join(root, 'node_modules/.bin', name), modules(`.bin/${name}`));
  writeFileSync(join(folder, 'package.json'), '{}');
}
