import { readdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Failure } from '../ports/failure.ts';

const root = dirname(createRequire(import.meta.url).resolve('noderoll/package.json'));
const TEMPLATE = /\.(yml|yaml|json|bicep|tf)$/;

/** The package's own files for a cloud, at the paths by which they refer to each other. */
export async function shippedFor(cloud: string, more: readonly string[]): Promise<Record<string, Buffer>> {
  const templates = (await readdir(join(root, 'infra', cloud))).filter(
    (name) => TEMPLATE.test(name) && !name.includes('tfvars'),
  );
  const paths = [...templates.map((name) => `infra/${cloud}/${name}`), 'infra/kubernetes/role.yaml', ...more];
  const read = (path: string): Promise<Buffer> =>
    readFile(join(root, path)).catch((cause: unknown) => {
      throw new Failure('missing', `This copy of noderoll lacks ${path}.`, {
        wayOut: 'Install it again. In a clone, run: npm run bundle',
        cause,
      });
    });
  return Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await read(path)])));
}
