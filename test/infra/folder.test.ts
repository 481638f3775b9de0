import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { addToConfig } from '../../src/infra/config-lines.ts';
import { openFolder, writeFolder } from '../../src/infra/folder.ts';
import { freeRange } from '../../src/infra/ranges.ts';
import { sh } from '../../src/infra/shell.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';

afterAll(clearWorkspaces);

describe('the folder', () => {
  function folder() {
    const { path, write } = workspace();
    const run = async (files, cloud = 'aws') =>
      writeFolder(await openFolder(path('out'), cloud), { files, parameters: {} });
    return { path, write, run, read: (name) => readFileSync(path(`out/${name}`), 'utf8') };
  }

  it('changes only what must change, and removes what is ours no more', async () => {
    const { run, path } = folder();
    await run({ same: '1', 'sub/changed': '1', dropped: '1' });
    expect(await run({ same: '1', 'sub/changed': '2' })).toEqual({
      written: ['sub/changed'],
      removed: ['dropped'],
      kept: [],
      toMerge: [],
    });
    expect(readdirSync(path('out')).sort()).toEqual(['.noderoll-infra.json', 'same', 'sub']);
  });

  it("never overwrites or removes a person's edit, and asks for a merge until it is done", async () => {
    const { run, write, read, path } = folder();
    await run({ main: '1', dropped: '1' });
    for (const name of ['main', 'dropped', 'theirs']) write(`out/${name}`, 'edited');
    expect(await run({ main: '1' })).toMatchObject({ kept: ['main'], toMerge: [], removed: [] });
    for (const _run of [1, 2]) expect((await run({ main: '2', theirs: '2' })).toMerge).toEqual(['main', 'theirs']);
    expect(['main', 'dropped', 'theirs', 'main.new'].map(read)).toEqual(['edited', 'edited', 'edited', '2']);
    rmSync(path('out/main.new'));
    expect((await run({ main: '2' })).toMerge).toEqual([]);
  });

  it("refuses what is not ours, another cloud's, or has an index that leads outside", async () => {
    const { run, write, path } = folder();
    write('out', 'a file');
    await expect(run({})).rejects.toThrow('is no folder');
    rmSync(path('out'));
    mkdirSync(path('out'));
    write('out/main.tf', '');
    await expect(run({ a: '1' })).rejects.toThrow('did not write');
    expect(existsSync(path('out/a'))).toBe(false);
    rmSync(path('out/main.tf'));
    await run({});
    await expect(run({}, 'gcp')).rejects.toThrow('the deployment for aws');
    write(
      'out/.noderoll-infra.json',
      JSON.stringify({ cloud: 'aws', files: { '../noderoll.yaml': '' }, parameters: {} }),
    );
    await expect(run({})).rejects.toThrow('is not the JSON object');
  });

  it('reads overrides as people save them', async () => {
    const { path } = folder();
    mkdirSync(path('out'));
    writeFileSync(
      path('out/overrides.json'),
      Buffer.from('\ufeff{\r\n// alerts\r\n"email": "ops@example.com",\r\n}', 'utf16le'),
    );
    expect((await openFolder(path('out'), 'aws')).overrides).toEqual({ email: 'ops@example.com' });
    writeFileSync(path('out/overrides.json'), '{"email": ');
    await expect(openFolder(path('out'), 'aws')).rejects.toThrow('overrides.json is not');
  });
});

describe('the config', () => {
  const POOLS = '# ours\npools:\n  "007": {aws: {autoScalingGroup: 007}} # stays\n';
  async function after(text) {
    const { path, write, folder } = workspace();
    write('noderoll.yaml', text);
    const config = await loadConfig(path('noderoll.yaml'), {});
    const deployment = { state: 's3://bucket', address: { stateMachine: 'noderoll' } };
    const { added } = await addToConfig(
      path('noderoll.yaml'),
      { config, pools: config.pools, env: {} },
      'aws',
      deployment,
    );
    expect(readdirSync(folder)).toEqual(['noderoll.yaml']);
    return {
      added,
      text: readFileSync(path('noderoll.yaml'), 'utf8'),
      config: await loadConfig(path('noderoll.yaml'), {}),
    };
  }

  it.each([
    POOLS,
    `---\n${POOLS}`,
    `deployment: {aws: {region: eu-west-1}}\n${POOLS}`,
    '{"pools": {"a": {"aws": {"autoScalingGroup": "a"}}}}',
  ])('gains its lines and loses nothing: %j', async (before) => {
    const { added, text, config } = await after(before);
    expect([added, text.endsWith(before), config.pools[0].runner, config.state]).toEqual([
      true,
      true,
      'aws',
      's3://bucket',
    ]);
  });

  it.each(['runner: local', 'state: s3://other'])('stays as it is where it says %s', async (line) => {
    expect(await after(`${line}\n${POOLS}`)).toMatchObject({ added: false, text: `${line}\n${POOLS}` });
  });
});

it.each(["it's", '$(echo no)', '`echo no`', 'a b\nc', '*', '', '"\\', '~', '#'])(
  'hands %j to a command as one word',
  (text) => {
    expect(execFileSync('bash', ['-c', sh`printf '<%s>' ${text}`], { encoding: 'utf8' })).toBe(`<${text}>`);
  },
);

it.each([
  [['10.0.0.0/16'], ['10.0.0.0/24', '10.0.1.0/27'], '10.0.1.64/26'],
  [['10.0.0.0/24', 'fd00::/48', '192.168.0.0/24'], ['10.0.0.0/8'], '192.168.0.0/26'],
  [['10.0.0.0/25'], ['10.0.0.32/27', '10.0.0.96/27'], undefined],
])('in %j, beside %j, finds the free /26 %s', (within, taken, free) => {
  expect(freeRange(within, taken, 26)).toBe(free);
});
