import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** False under `npm run test:quick`, where no server program is given out, so the tests that ask for one are skipped. */
export const withServers = process.env.TEST_WITHOUT_SERVERS !== 'true';

// Each set is a conda environment of its own, so that one missing package does not take the others with it.
const SETS = {
  moto: {
    programs: ['moto_server'],
    // The rig corrects moto's internals, which differ from release to release.
    neverFromPath: true,
    packages: [
      'python=3.12',
      'moto=5.1.22',
      'antlr4-python3-runtime',
      'jsonpath-ng',
      'docker-py',
      'cfn-lint',
      'pyyaml',
      'setuptools',
    ],
  },
  kubernetes: {
    programs: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl', 'etcd'],
    packages: ['kubernetes-server', 'kubernetes-client', 'etcd'],
  },
  awscli: { programs: ['aws'], packages: ['awscli'], neverFromPath: true },
  prometheus: { programs: ['prometheus'], packages: ['prometheus'] },
  tofu: { programs: ['tofu'], packages: ['opentofu', 'terraform-provider-google'], neverFromPath: true },
  'tofu-aws': { programs: ['tofu'], packages: ['opentofu', 'terraform-provider-aws'], neverFromPath: true },
  // Only for the Discovery documents that it ships.
  discovery: { programs: [], packages: ['--no-deps', 'google-api-python-client'], neverFromPath: true },
  bicep: { programs: ['bicep'], packages: ['bicep'] },
};

export function onPath(program) {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

function whileLocked(lock, work) {
  for (;;) {
    try {
      mkdirSync(lock);
      break;
    } catch {
      const since = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
      if (Date.now() - since > 600_000) rmSync(lock, { recursive: true, force: true });
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
    }
  }
  try {
    return work();
  } finally {
    rmSync(lock, { recursive: true, force: true });
  }
}

function install(name, prefix) {
  const done = join(prefix, '.installed');
  if (existsSync(done)) return undefined;
  if (!onPath('micromamba')) return 'it is not on PATH, and neither is micromamba';
  mkdirSync(join(root, '.rig'), { recursive: true });
  return whileLocked(join(root, '.rig', 'lock'), () => {
    if (existsSync(done)) return undefined;
    rmSync(prefix, { recursive: true, force: true });
    const args = ['create', '-q', '-y', '-p', prefix, '-c', 'conda-forge', ...SETS[name].packages];
    const run = spawnSync('micromamba', args, { encoding: 'utf8' });
    if (run.status !== 0) return `micromamba could not install it: ${run.stderr.trim().slice(-500)}`;
    writeFileSync(done, '');
    return undefined;
  });
}

/** Says loudly that tests are skipped. Under CI that is a failure. */
export function skipBecause(what, why) {
  const message = `SKIPPING every test that needs ${what}: ${why}`;
  if (process.env.CI) throw new Error(message);
  process.stderr.write(`\n${'!'.repeat(100)}\n${message}\n${'!'.repeat(100)}\n`);
  return undefined;
}

/**
 * A set of real programs, from PATH or installed into `.rig`: a function from a program's name to its path, or
 * undefined if they cannot be had. Use it as `describe.skipIf(!programs('moto'))`.
 */
export function programs(name) {
  const set = SETS[name];
  if (!withServers && set.programs.length > 0) return undefined;
  if (!set.neverFromPath && set.programs.every(onPath)) {
    const home = join(onPath(set.programs[0]), '..');
    return (program) => (existsSync(join(home, program)) ? join(home, program) : onPath(program));
  }
  const prefix = join(root, '.rig', name);
  const problem = install(name, prefix);
  return problem ? skipBecause(name, problem) : (program) => join(prefix, 'bin', program);
}

/** Chromium or Chrome, from `CHROMIUM` or PATH. It is too large to install unasked, so only `.ci/run` does. */
export function browser() {
  if (!withServers) return undefined;
  const found = process.env.CHROMIUM ?? ['chromium', 'chromium-browser', 'google-chrome'].map(onPath).find(Boolean);
  return found ?? skipBecause('a browser', 'install chromium, or set CHROMIUM to the path of one');
}

/** From PATH, or where `.ci/run` unpacks it. */
export function promtool() {
  if (!withServers) return undefined;
  const found = onPath('promtool') ?? [join(root, '.rig/promtool/usr/bin/promtool')].find(existsSync);
  return found ?? skipBecause('promtool', 'put it on PATH, or run .ci/run once');
}
