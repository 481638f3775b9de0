import { afterAll, describe, expect, it } from 'vitest';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';

afterAll(clearWorkspaces);

describe.skipIf(!moto)('pools whose fleet records are in different stores', () => {
  it("are each shown their own fleet's pause, which resume --all lifts", async ({ onTestFinished }) => {
    const aws = await startMoto();
    onTestFinished(() => aws.stop());
    for (const name of ['first', 'second']) await aws.group({ name, size: 1, zones: 1 });
    const second = { aws: { autoScalingGroup: 'second' }, runner: 'aws', state: await aws.bucket('second-state') };
    const both = workspace({ pools: { first: { aws: { autoScalingGroup: 'first' } }, second } }, aws.env);
    const status = async () => (await both('status', '--json')).json;

    expect((await workspace({ pools: { second } }, aws.env)('pause', '--all')).code).toBe(0);
    expect(await status()).toMatchObject({
      pausedBy: 'ada',
      pools: { first: { fleetPausedBy: null }, second: { fleetPausedBy: 'ada' } },
    });
    await both('resume', '--all');
    expect((await status()).pausedBy).toBe(null);
  });
});
