import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { BUGS } from './bugs.ts';

const pathOf = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url));

function planting({ file, from, to }) {
  const source = readFileSync(pathOf(file), 'utf8');
  if (source.split(from).length !== 2) throw new Error(`${file} no longer holds this once: ${from}`);
  const load = ({ path }) => (path === pathOf(file) ? { contents: source.replace(from, to), loader: 'ts' } : undefined);
  return { name: 'bug', setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) };
}

/** `simulate(seed)` on the engine's source, with one of `BUGS` in it if named. Bundled, it runs several times as fast. */
export async function loadSimulation(bug) {
  if (bug && !(bug in BUGS)) throw new Error(`There is no bug ${bug}. Choose from: ${Object.keys(BUGS).join(', ')}`);
  const { outputFiles } = await build({
    entryPoints: [pathOf('test/simulation/run.ts')],
    bundle: true,
    write: false,
    platform: 'node',
    format: 'iife',
    globalName: 'simulation',
    plugins: bug ? [planting(BUGS[bug])] : [],
  });
  return new Function(`${outputFiles[0].text}; return simulation.simulate`)();
}

/** The first seed at which the simulation catches a bug as its rule, if there is one up to `most`. */
export async function seedThatCatches(bug, most, from = 1) {
  const simulate = await loadSimulation(bug);
  for (let seed = from; seed <= most; seed += 1) {
    const withExtras = BUGS[bug].rule === 'application';
    if ((await simulate(seed, { withExtras })).breaches.some(({ rule }) => rule === BUGS[bug].rule)) return seed;
  }
  return undefined;
}
