import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import * as noderoll from 'noderoll';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import * as consumer from './fixtures/library-0.1/consumer.ts';
import { clearWorkspaces, workspace } from './rigs/cli.ts';

// `noderoll` is the built package, by its own `exports`: what a user gets.

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));
const VALUES = `Failure adoptPool anyTime clouds command connect defaultPolicy directProbe fileStore forget listHistory
  loadConfig readHistory readRecord requestFor runLocally step sweep systemClock trigger turn`.split(/\s+/);

async function adopted(policy) {
  const rack = consumer.rack(pathToFileURL(workspace().folder).href, policy);
  expect(await consumer.adopt(rack.site)).toMatchObject({ good: 'v1', rollout: undefined });
  return { ...rack, images: () => rack.state.nodes.map(({ revision }) => revision) };
}

afterAll(clearWorkspaces);

describe('a program written for the library of 0.1', () => {
  it('finds every value that was exported', () => {
    expect(Object.keys(noderoll)).toEqual(expect.arrayContaining(VALUES));
  });

  it('type-checks against the declarations', async () => {
    const args = [pathOf('../node_modules/typescript/bin/tsc'), '-p', pathOf('fixtures/library-0.1')];
    const { code = 0, stdout } = await promisify(execFile)(process.execPath, args).catch((error) => error);
    expect([stdout, code]).toEqual(['', 0]);
  });

  it('rolls its own pool to a checkpoint, reads the halt, and approves', async () => {
    const { site, state, images } = await adopted(consumer.spelledOut);
    state.image = 'v2';
    const rollout = {
      cause: 'change',
      to: 'v2',
      wanted: 'v2',
      direction: 'forward',
      stage: 'replace',
      halt: 'approval',
      why: expect.stringContaining('noderoll approve rack'),
      phase: 'await-approval',
      done: '1 of 2',
      surge: 0,
      replaced: 1,
      draining: [],
    };
    expect(await consumer.drive(site, 'start')).toMatchObject({ answer: 'started', rollout });
    expect(await consumer.look(site)).toMatchObject({ good: 'v1', rollout });
    const [listed, read] = await consumer.stories(site);
    expect([listed.entries.at(-1).kind, read]).toEqual(['needs-approval', listed]);
    expect(await consumer.drive(site, 'approve')).toMatchObject({ good: 'v2', last: 'succeeded', rollout: undefined });
    expect(images()).toEqual(['v2', 'v2']);
  });

  it('sees each step of a rollback, hears of it, and then leaves the pool', async () => {
    const { site, state, notices, lines, images } = await adopted();
    state.image = 'bad';
    const { steps, ...end } = await consumer.drive(site, 'start');
    expect(end).toMatchObject({ last: 'rolled-back', good: 'v1', quarantined: ['bad'], pinnedTo: 'v1' });
    expect(steps.map(({ rollout }) => rollout)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ direction: 'forward', surge: 1 }),
        expect.objectContaining({ direction: 'back', stage: 'close' }),
      ]),
    );
    expect(notices.map(({ kind }) => kind)).toEqual(['started', 'rolling-back', 'pinned', 'rolled-back']);
    expect([images(), lines.at(-1).kind]).toEqual([['v1', 'v1'], 'rolled-back']);
    await consumer.leave(site);
    expect([state.image, await site.store.list('pools/')]).toEqual(['bad', []]);
  });

  it('drives the steps by itself', async () => {
    const { site, state } = await adopted(consumer.spelledOut);
    state.image = 'v2';
    expect(await consumer.stepByStep(site)).toMatchObject({ rollout: { direction: 'forward', halt: 'approval' } });
  });

  it('runs an event through a workflow of its own, and sweeps', async () => {
    const { site, state, images } = await adopted();
    state.image = 'v2';
    expect(await consumer.onEvent(site)).toMatchObject({
      triggered: { pool: 'rack', result: 'dispatched' },
      phases: expect.arrayContaining(['check-health', 'clean-up']),
      swept: [{ pool: 'rack', result: 'ignored' }],
    });
    expect(images()).toEqual(['v2', 'v2']);
  });

  it('hands a record that it read back to trigger, in mid-rollout', async () => {
    const { site, state } = await adopted(consumer.spelledOut);
    state.image = 'v2';
    await consumer.drive(site, 'start');
    await noderoll.command(site, { kind: 'approve', by: 'ada' });
    expect((await consumer.onEvent(site)).triggered.text).toContain('going on with rollout');
    expect(await consumer.look(site)).toMatchObject({ last: 'succeeded' });
  });

  it('joins a config to a cloud of its own', async () => {
    const { site } = await adopted();
    const { path } = workspace({ pools: { workers: { aws: { autoScalingGroup: 'workers' }, maxSurge: 2 } } });
    const { pools, sites } = await consumer.connectTo(path('noderoll.yaml'), site);
    expect([pools.length, sites[0].name, sites[0].policy.maxSurge]).toEqual([1, 'workers', 2]);
    expect(await consumer.adopt(sites[0])).toMatchObject({ good: 'v1' });
  });

  it('probes a port', async () => {
    const server = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, 'listening');
    expect(await consumer.probePort(server.address().port)).toMatchObject({ kind: 'ok' });
  });

  it('tells a refusal by its class and kind', async () => {
    const { site } = await adopted();
    const error = await noderoll.command(site, { kind: 'resume', by: 'ada' }).catch((failure) => failure);
    expect([error instanceof noderoll.Failure, error.kind]).toEqual([true, 'refused']);
  });
});
