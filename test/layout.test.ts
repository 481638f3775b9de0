import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const root = fileURLToPath(new URL('..', import.meta.url));
const sourceOf = (file) => readFileSync(join(root, file), 'utf8');
const files = ['src', 'functions', 'workflows']
  .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((file) => join(top, file)))
  .filter((file) => file.endsWith('.ts'));

/** Every import, of a type or a value, static or on demand. `target` is set for a file of ours. */
const imports = files.flatMap((file) =>
  [...sourceOf(file).matchAll(/(?:from |import\(|^import )'([^']+)'/gm)].map(([, name]) => ({
    file,
    name,
    target: name.startsWith('.') ? relative(root, join(root, dirname(file), name)) : undefined,
  })),
);
const local = imports.filter(({ target }) => target);

/** Each folder of the core may import those before it. */
const CORE_ORDER = ['model', 'state', 'health', 'revisions', 'planner', 'lifecycle', 'forecast'];
const CORE_ENTRIES = ['src/rollout/index.ts', 'src/rollout/decide.ts'];
const PORTS = ['src/rollout/model/', 'src/ports/'];
const BESIDE_ADAPTERS = files.filter((file) => dirname(file) === 'src/adapters');
const CLOUDLESS_ADAPTERS = ['src/adapters/http/', 'src/adapters/kubernetes/', 'src/adapters/local/'];

/** The beginnings of the paths that a file may import. */
function allowed(file) {
  const [top, second, third] = file.split('/');
  if (top === 'workflows') return [...PORTS, `workflows/${second}/`];
  if (top === 'functions') {
    const own = ['functions/shared/', `functions/${second}/`, `workflows/${second}/`, `src/adapters/${second}/`];
    return [...PORTS, 'src/engine/', 'src/config/', 'src/wiring/', ...BESIDE_ADAPTERS, ...CLOUDLESS_ADAPTERS, ...own];
  }
  if (CORE_ENTRIES.includes(file)) return ['src/rollout/'];
  const engine = [...CORE_ENTRIES, 'src/ports/', 'src/engine/'];
  const config = [...PORTS, 'src/adapters/', 'src/engine/store/newer-format.ts', 'src/config/'];
  const rest = ['adapters', 'config', 'import', 'infra', 'wiring', 'simulator', 'cli'].map(
    (folder) => `src/${folder}/`,
  );
  return {
    rollout: CORE_ORDER.slice(0, CORE_ORDER.indexOf(third) + 1).map((folder) => `src/rollout/${folder}/`),
    ports: PORTS,
    engine,
    adapters: [...PORTS, ...BESIDE_ADAPTERS, `src/adapters/${third}/`],
    simulator: [...PORTS, 'src/simulator/'],
    config,
    import: [...config, 'src/import/'],
    infra: [...config, 'src/infra/'],
    wiring: [...config, 'src/wiring/'],
    cli: [...engine, ...rest],
    library: [...engine, 'src/library/'],
    'index.ts': ['src/'],
  }[second];
}

it('imports only downwards, and no adapter from another', () => {
  const breaches = local.filter(({ file, target }) => !allowed(file).some((start) => target.startsWith(start)));
  expect([local.length > 500, breaches]).toEqual([true, []]);
});

it('has no circle of imports', () => {
  const clear = new Set();
  const circles = [];
  const follow = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' > '));
    if (path.includes(file) || clear.has(file)) return;
    for (const { target } of local.filter((entry) => entry.file === file)) follow(target, [...path, file]);
    clear.add(file);
  };
  for (const file of files) follow(file, []);
  expect(circles).toEqual([]);
});

it('keeps only interfaces and failures in the ports', () => {
  const withCode = files.filter(
    (file) => file.startsWith('src/ports/') && /^(export )?(async )?(const|let|function|class) /m.test(sourceOf(file)),
  );
  expect(withCode).toEqual(['src/ports/failure.ts']);
});

it("builds a rollout's lifecycle only in transition, at its start and in the migration", () => {
  const builders = files.filter((file) =>
    /\blifecycle: \{\s*(\.\.\.|direction:)|\.\.\.[\w.]*lifecycle\b(?!\.)/.test(sourceOf(file)),
  );
  expect(builders.sort()).toEqual([
    'src/rollout/lifecycle/beginning.ts',
    'src/rollout/lifecycle/moves/moved.ts',
    'src/rollout/state/migration.ts',
  ]);
});

it("makes the state machine's moves only through transition", () => {
  const users = files.filter((file) => /^import (?!type).*\/moves\//m.test(sourceOf(file)));
  expect(users).toEqual(['src/rollout/lifecycle/transition.ts']);
});

it('gives planners the judged nodes, and never the observation', () => {
  const looking = local.filter(
    ({ file, target }) => file.startsWith('src/rollout/planner/') && target.endsWith('/observation.ts'),
  );
  expect(looking).toEqual([]);
});

it('decides with no library but the schemas, and never names a cloud in the core', () => {
  const libraries = imports.filter(
    ({ file, name, target }) => file.startsWith('src/rollout') && !target && name !== 'zod',
  );
  const naming = files.filter(
    (file) =>
      /^src\/(rollout|engine)\//.test(file) &&
      /'(aws|azure|gcp|gke|aks|eks)'|Date\.now|process\.env/.test(sourceOf(file)),
  );
  expect([libraries, naming]).toEqual([[], []]);
});

it('imports only packages that it declares', () => {
  const declared = JSON.parse(sourceOf('package.json'));
  const dependencies = { ...declared.dependencies, ...declared.devDependencies };
  const packageOf = (name) =>
    name
      .split('/')
      .slice(0, name.startsWith('@') ? 2 : 1)
      .join('/');
  const used = imports.filter(
    ({ file, name, target }) => file.startsWith('src') && !target && !name.startsWith('node:'),
  );
  expect(used.filter(({ name }) => !(packageOf(name) in dependencies))).toEqual([]);
});
