import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { zipSync } from 'fflate';
import { bundleInto, root } from './bundling.ts';

/** Google's build installs the framework, which then loads the function. */
const CLOUD_FUNCTION = { external: ['@google-cloud/functions-framework'], files: 'functions/gcp/package' };

/** Each becomes `build/NAME/index.mjs` with its chunks, and `build/NAME.zip`. */
export const BUNDLES: Record<string, { entry: string; external?: string[]; files?: string }> = {
  'aws-trigger': { entry: 'functions/aws/trigger.ts' },
  'aws-step': { entry: 'functions/aws/step.ts' },
  'aws-sweep': { entry: 'functions/aws/sweep.ts' },
  // One app holds every function. The worker supplies the core module.
  azure: { entry: 'functions/azure/app.ts', external: ['@azure/functions-core'], files: 'functions/azure/package' },
  'gcp-trigger': { entry: 'functions/gcp/trigger.ts', ...CLOUD_FUNCTION },
  'gcp-step': { entry: 'functions/gcp/step.ts', ...CLOUD_FUNCTION },
  'gcp-sweep': { entry: 'functions/gcp/sweep.ts', ...CLOUD_FUNCTION },
};

/** Fixed, so that the same sources give the same archive and a deployment sees no change. */
const MODIFIED = new Date(2020, 0, 1);

export async function bundle(name: string, into = join(root, 'build')) {
  const described = BUNDLES[name];
  if (!described) throw new Error(`There is no bundle ${name}.`);
  const { entry, external = [], files: beside } = described;
  const folder = join(into, name);
  const options = { entryPoints: { index: entry }, outExtension: { '.js': '.mjs' }, minify: true, external };
  const metafile = await bundleInto(folder, options);
  if (beside) cpSync(join(root, beside), folder, { recursive: true });
  const files = readdirSync(folder).map((file) => [file, readFileSync(join(folder, file))]);
  const zip = zipSync(Object.fromEntries(files), { mtime: MODIFIED, os: 3, attrs: 0o100644 << 16 });
  writeFileSync(`${folder}.zip`, zip);
  const chunks = Object.entries(metafile.outputs).flatMap(([file, { entryPoint }]) =>
    entryPoint ? [{ source: entryPoint, file: resolve(root, file) }] : [],
  );
  const inputs = Object.keys(metafile.inputs);
  return { name, entry: join(folder, 'index.mjs'), zippedBytes: zip.length, inputs, chunks };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const prefix = process.argv[2] ?? '';
  for (const name of Object.keys(BUNDLES).filter((one) => one.startsWith(prefix))) {
    const { zippedBytes } = await bundle(name);
    console.log(`build/${name}.zip  ${(zippedBytes / 1e6).toFixed(2)} MB`);
  }
}
