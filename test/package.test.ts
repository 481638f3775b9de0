import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { BUNDLES } from '../scripts/bundle.ts';
import { clearWorkspaces, workspace } from './rigs/cli.ts';
import { moto, startMoto } from './rigs/moto/index.ts';
import { installInto } from './rigs/tarball.ts';

const root = fileURLToPath(new URL('..', import.meta.url));
const run = (program, args, options) => promisify(execFile)(program, args, options).catch((error) => error);
const POOL = { aws: { autoScalingGroup: 'workers' }, health: { interval: '1s', healthyAfter: 1 }, maxSurge: 3 };

let aws;
beforeAll(async () => {
  aws = moto && (await startMoto());
});
afterAll(() => {
  clearWorkspaces();
  return aws?.stop();
});

describe.concurrent('the packed package, with its run-time dependencies alone,', () => {
  const { folder, path, write } = workspace({ pools: { workers: POOL } });
  const node = (args, env) => run(process.execPath, args, { cwd: folder, env });
  const bin = path('node_modules/noderoll/dist/package/cli.js');

  beforeAll(() => installInto(folder));

  it('holds what a deployment needs', ({ expect }) => {
    const needed = [
      'serverless.yml',
      'workflows/aws/rollout.asl.json',
      'infra/kubernetes/role.yaml',
      'dist/src/index.d.ts',
    ];
    const files = [...needed, ...Object.keys(BUNDLES).map((name) => `build/${name}.zip`)];
    expect(files.filter((file) => !existsSync(path(`node_modules/noderoll/${file}`)))).toEqual([]);
  });

  it('runs the demo', async ({ expect }) => {
    const { stdout } = await node([bin, 'demo', '--json'], {});
    expect(JSON.parse(stdout).map(({ outcome }) => outcome)).toEqual(['succeeded', 'rolled-back']);
  });

  it.skipIf(!moto)("rolls a pool, which the docs' library example then reads", async ({ expect }) => {
    const group = await aws.group({ name: 'workers' });
    const { image } = await group.publish();
    await node([bin, 'start', 'workers'], aws.env);
    expect((await group.instances()).map((instance) => instance.image)).toEqual([image, image, image]);
    write('example.mjs', /```js\n(.*?)```/s.exec(readFileSync(join(root, 'docs/architecture.md'), 'utf8'))[1]);
    expect((await node(['example.mjs'], aws.env)).stdout).toBe('workers succeeded\n');
  });
});

describe.skipIf(!moto)('npm run test:live', () => {
  it('does nothing unconfirmed; confirmed, it passes on moto and puts the pool back', async () => {
    const group = await aws.group({ name: 'live', maximum: 6, version: '1' });
    await group.publish();
    const { path } = workspace({ pools: { scratch: { aws: { autoScalingGroup: 'live' } } } });
    const named = { NODEROLL_CONFIG: path('noderoll.yaml'), NODEROLL_POOL: 'scratch', NODEROLL_OTHER_REVISION: '2' };
    const env = { PATH: process.env.PATH, NO_COLOR: '1', NODEROLL_POLL_SECONDS: '0.05', ...aws.env, ...named };
    const live = (more) => run('npm', ['run', 'test:live'], { cwd: root, env: { ...env, ...more } });
    const before = await group.look();
    expect([(await live()).stderr, await group.look()]).toEqual([
      expect.stringContaining("='delete nodes of scratch'"),
      before,
    ]);

    const { stdout, stderr } = await live({ NODEROLL_CONFIRM: 'delete nodes of scratch' });
    expect(stdout, stderr).toMatch(/Tests +11 passed \(11\)/);
    const { desired, maximum, instances } = await group.look();
    expect([desired, maximum, instances.map(({ image }) => image)]).toEqual([3, 6, Array(3).fill(group.image)]);
  });
});
