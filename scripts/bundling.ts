import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, build, type Metafile, type Plugin } from 'esbuild';
import { licencesOf } from './licences.ts';

// What the functions' bundles and the package's have in common.

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Some dependencies are CommonJS, and `require` Node's own modules. */
const REQUIRE =
  "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);";
/**
 * In a chunk of its own, a CommonJS package has only a default export. So where our code imports a package on demand,
 * it gets a module that re-exports the names that Node would find.
 */
function namedExports(external: string[]): Plugin {
  return {
    name: 'named-exports',
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /^[@a-z][^:]*$/ }, ({ kind, path, importer }) =>
        kind === 'dynamic-import' && !importer.includes('node_modules') && !external.includes(path)
          ? { path, namespace: 'on-demand' }
          : undefined,
      );
      onLoad({ filter: /./, namespace: 'on-demand' }, async ({ path }) => {
        const names = Object.keys(await import(path)).filter((name) => /^[a-z]\w*$/i.test(name));
        return { contents: `export { ${names.join(', ')} } from '${path}';`, resolveDir: root };
      });
    },
  };
}

/**
 * The AWS SDK writes its schemas with computed keys, which esbuild must assume to have effects, so it would keep all
 * of EC2's. With each constant spelled out, those of unused commands go.
 */
const shakeableAwsSchemas: Plugin = {
  name: 'shakeable-aws-schemas',
  setup({ onLoad }) {
    onLoad({ filter: /@aws-sdk.*schemas_0\.js$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const constants = new Map([...source.matchAll(/^const (_\w+) = ("\w+");$/gm)].map(([, id, text]) => [id, text]));
      return {
        contents: source.replace(/\[(_\w+)\]:/g, (key, id) => (constants.has(id) ? `${constants.get(id)}:` : key)),
      };
    });
  },
};

/** Our code with the parts of its dependencies that it uses, and their licences, in a folder of its own. */
export async function bundleInto(folder: string, options: BuildOptions & { external: string[] }): Promise<Metafile> {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const { metafile } = await build({
    absWorkingDir: root,
    outdir: folder,
    bundle: true,
    // What is imported on demand, such as each SDK client, is then also parsed on demand.
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    // The SDKs' ES modules shed unused commands; their CommonJS builds do not.
    mainFields: ['module', 'main'],
    plugins: [namedExports(options.external), shakeableAwsSchemas],
    banner: { js: REQUIRE },
    logLevel: 'error',
    ...options,
    metafile: true,
  });
  writeFileSync(join(folder, 'THIRD-PARTY-LICENSES.txt'), licencesOf(root, Object.keys(metafile.inputs)));
  return metafile;
}
