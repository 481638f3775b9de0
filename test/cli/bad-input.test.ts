import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { reportPage } from '../../src/cli/report/page.ts';
import { harmless } from '../../src/cli/terminal.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';
import { stage } from '../rigs/stage.ts';

const POOL = 'pools:\n  workers:\n    aws: {autoScalingGroup: workers}\n';

function expectRefusal({ code, stdout, stderr }, words) {
  expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(words)]);
  expect(stderr).not.toMatch(/^\s+at |unexpected/m);
  expect(stderr.trim().split('\n').length).toBeLessThan(5);
}

afterAll(clearWorkspaces);

describe('a bad config or command line', () => {
  it.each([
    ['no config', undefined, ['start', 'workers'], /noderoll\.yaml.*noderoll init/s],
    ['broken YAML', 'pools: [\n', ['start', 'workers'], /noderoll\.yaml:\d/],
    [
      'no room to roll',
      `${POOL}    maxSurge: 0\n    maxUnavailable: 0\n`,
      ['start', 'workers'],
      /maxSurge.*maxUnavailable|maxUnavailable.*maxSurge/s,
    ],
    ['an unknown key', `${POOL}    maxSurg: 2\n`, ['apply'], /:4.*maxSurge/s],
    ['a bad duration', `${POOL}    batchSoak: soon\n`, ['validate', '--json'], /batchSoak.*10m|batchSoak.*90s/s],
    ['a soak over 7 days', `${POOL}    poolSoak: 8d\n`, ['validate'], /poolSoak.*7/s],
    [
      'checkpoints out of order',
      `${POOL}    checkpoints: [{at: 50%, soak: 1m}, {at: 10%, soak: 1m}]\n`,
      ['validate'],
      /checkpoints/,
    ],
    ['an unknown pool', POOL, ['start', 'worker'], /Did you mean workers/],
    ['an unknown flag', POOL, ['start', 'workers', '--fast'], /--fast.*--help/s],
    ['an event that is not one', POOL, ['event', 'noderoll.yaml'], /not JSON/],
  ])('is refused, with %s', async (_name, config, args, words) => {
    const cli = workspace(config);
    expectRefusal(await cli(...args), words);
    expect(existsSync(cli.path('.noderoll'))).toBe(false);
  });
});

describe.skipIf(!moto)('a start that cannot go on', () => {
  let aws;
  let group;
  beforeAll(async () => {
    aws = await startMoto();
    group = await aws.group({ name: 'workers' });
    await group.publish();
  });
  afterAll(() => aws?.stop());

  async function expectNoChange(cli, words) {
    const before = await group.look();
    expectRefusal(await cli('start', 'workers'), words);
    expect(await group.look()).toEqual(before);
  }

  it('has no credentials', async () => {
    const { AWS_ACCESS_KEY_ID: _, AWS_SECRET_ACCESS_KEY: __, ...env } = aws.env;
    await expectNoChange(workspace(POOL, env), /credentials/i);
  });

  it('may not read the pool', async () => {
    const lift = aws.fault({ action: 'DescribeAutoScalingGroups', times: 9, code: 'AccessDenied', status: 403 });
    await expectNoChange(workspace(POOL, aws.env), /DescribeAutoScalingGroups/);
    lift();
  });

  it('may not write to the pool, and takes back what it began', async () => {
    const lift = aws.fault({ action: 'SetDesiredCapacity', times: 9, code: 'AccessDenied', status: 403 });
    const before = await group.look();
    expect(await workspace(POOL, aws.env)('start', 'workers')).toMatchObject({
      code: 4,
      stdout: expect.stringContaining('SetDesiredCapacity'),
    });
    expect(await group.look()).toEqual(before);
    lift();
  });

  it('finds corrupt state, and leaves it', async () => {
    const cli = workspace(POOL, aws.env);
    mkdirSync(cli.path('.noderoll/pools'), { recursive: true });
    cli.write('.noderoll/pools/workers.json', '{"format":1,"secret');
    await expectNoChange(cli, /pools\/workers\.json is corrupt.*Restore/s);
    expect(readFileSync(cli.path('.noderoll/pools/workers.json'), 'utf8')).toBe('{"format":1,"secret');
  });
});

describe('the terminal', () => {
  it("is not steered by a cloud's words", () => {
    expect(harmless('a\x1b[2J\r\u202eb\nc')).toBe('a\uFFFD[2J\uFFFD\uFFFDb\nc');
  });

  it('gets one line for a NODEROLL_USER of several', async () => {
    const cli = workspace(POOL, { NODEROLL_USER: 'ada\n12:00 succeeded\x1b[2J' });
    await cli('pause', '--all');
    expect(JSON.parse(readFileSync(cli.path('.noderoll/fleet.json'), 'utf8')).pausedBy).toBe('ada 12:00 succeeded [2J');
  });

  it('gets no control character from a report', async () => {
    const scene = stage({ size: 1 });
    await scene.roll({ name: 'v2\x1b[2J\x07' });
    const [history] = await scene.history();
    expect(reportPage(history)).toContain('v2');
    expect(reportPage(history).replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  });

  it("is not shown the tokens in a check's URL", async () => {
    const cli = workspace(`${POOL}    checks: [{webhook: {url: "https://example.com/ok?token=hush"}}]\n`);
    const { stdout, stderr } = await cli('validate', '--json');
    expect([stdout.includes('hush'), stdout], stderr).toEqual([
      false,
      expect.stringContaining('example.com/ok?REDACTED'),
    ]);
  });

  it('completes commands, flags and pools in bash', async () => {
    const cli = workspace(POOL);
    cli.write('completion', (await cli('completion', 'bash')).stdout);
    cli.write('pools.json', (await cli('validate', '--json')).stdout);
    const complete = (...words) => {
      const script = `noderoll() { cat pools.json; }; . ./completion; COMP_WORDS=(noderoll "$@"); COMP_CWORD=$#; _noderoll; echo "\${COMPREPLY[*]}"`;
      return execFileSync('bash', ['-c', script, 'bash', ...words], { cwd: cli.folder, encoding: 'utf8' }).trim();
    };
    expect([complete('sta'), complete('start', '--r'), complete('start', 'w')]).toEqual([
      'start status',
      '--refresh',
      'workers',
    ]);
  });
});
