import { describe, expect, it } from 'vitest';
import { command, requestFor, runLocally } from '../../src/engine/index.ts';
import { probeNodes } from '../../src/engine/step/probing.ts';
import { Failure } from '../../src/ports/failure.ts';
import { SCALE_SET } from '../../src/simulator/group-view.ts';
import { MINUTE, SECOND, stage } from '../rigs/stage.ts';

const health = { bootTimeoutMs: 30 * SECOND };
const startOn = (site, flags) =>
  runLocally(site, { request: requestFor(site, { kind: 'start', by: 'ada', ...flags }) });

function setUp({ image, policy, ...options }) {
  const scene = stage({
    size: 3,
    zones: ['a'],
    bootMs: () => 9 * SECOND,
    kubernetes: { startMs: SECOND, stopMs: () => SECOND },
    policy: { maxSurge: 2, health, ...policy },
    ...options,
  });
  scene.cluster.deploy({ name: 'cart', replicas: 3, budgets: [2] });
  if (image) scene.publish(image);
  return scene;
}

/** Starts, and dies at one side effect without running another line. False if the rollout has fewer than that. */
function dieAt(scene, nth, when, flags) {
  let count = 0;
  return new Promise((resolve, reject) => {
    const die = () => new Promise(() => resolve(true));
    const site = scene.world.site({}, async (call, perform) => {
      if (count >= nth) return die();
      if (!call.writes || ++count < nth) return perform();
      if (when === 'after') await perform();
      return die();
    });
    startOn(site, flags).then(() => resolve(false), reject);
  });
}

describe('a crash before or after any one side effect, and then start,', () => {
  it.each([
    ['a good image', { image: {} }, 'succeeded', 'v2'],
    ['a bad image', { image: { defect: 'answers-503' } }, 'rolled-back', 'v1'],
    [
      'an image that fails late',
      { image: { defect: 'hangs', afterMs: 15 * SECOND }, policy: { poolSoakMs: MINUTE } },
      'rolled-back',
      'v1',
    ],
    ['blue-green', { image: {}, policy: { strategy: 'blue-green', poolSoakMs: 10 * SECOND } }, 'succeeded', 'v2'],
    ['a scale set', { image: {}, traits: SCALE_SET }, 'succeeded', 'v2'],
    ['a refresh', { flags: { refresh: true } }, 'succeeded', 'v1'],
  ])('leaves the same pool and one rollout, with %s', async (_name, { flags, ...options }, outcome, image) => {
    let nth = 1;
    for (let died = true; died; nth += 1) {
      for (const when of ['before', 'after']) {
        const scene = setUp(options);
        died = await scene.run(dieAt(scene, nth, when, flags));
        // To ask for a refresh again once it has ended is to ask for a second one.
        await scene.start((await scene.record()).last ? {} : flags);
        const { group } = scene;
        const outcomes = (await scene.history()).map(({ summary }) => summary.outcome);
        expect(
          [outcomes, scene.images(), group.desired, group.maximum, group.image().name],
          `${when} ${nth}\n${scene.story()}`,
        ).toEqual([[outcome], [image, image, image], 3, 3, image]);
        if (outcome === 'succeeded') expect(group.launches, `${when} ${nth}`).toBe(3);
      }
    }
    expect(nth).toBeGreaterThan(30);
  });
});

describe('a runner', () => {
  it('shares one rollout with another that starts at once', async () => {
    const scene = setUp({ image: {} });
    await scene.run(Promise.all([startOn(scene.site), startOn(scene.world.site(), { by: 'grace' })]));
    expect([(await scene.history()).length, scene.group.launches, scene.images()]).toEqual([1, 3, ['v2', 'v2', 'v2']]);
  });

  it('serves a request once, though it was filed before the runner was given it', async () => {
    const scene = setUp({ image: {} });
    scene.after(5 * SECOND, () => scene.send('pause'));
    await scene.start();
    const request = await scene.run(command(scene.site, { kind: 'resume', by: 'ada' }));
    const { record } = await scene.run(runLocally(scene.site, { request }));
    expect(record.answers.filter((one) => one.request === request.id)).toMatchObject([{ outcome: 'done' }]);
  });

  it('slows down under sustained throttling, and finishes with no storm of retries', async () => {
    const scene = setUp({ image: {}, policy: { health: {} } });
    let [tokens, filledAt, refused, served] = [2, scene.clock.now(), 0, 0];
    // One call to the pool in ten seconds, with a burst of three.
    const site = scene.world.site({}, async (call, perform) => {
      if (call.port !== 'pool') return perform();
      [tokens, filledAt] = [Math.min(3, tokens + (scene.clock.now() - filledAt) / (10 * SECOND)), scene.clock.now()];
      if (tokens < 1) {
        refused += 1;
        throw new Failure('throttled', 'Rate exceeded.');
      }
      [tokens, served] = [tokens - 1, served + 1];
      return perform();
    });
    const { record } = await scene.run(startOn(site));
    expect(record.last?.outcome, scene.story()).toBe('succeeded');
    expect(refused).toBeGreaterThan(0);
    expect(refused).toBeLessThan(2 * served);
  });

  it('is held up by no receiver of notices, and tells each once', async () => {
    const heard = [];
    const notifiers = [() => Promise.reject(new Error('down')), async ({ kind }) => heard.push(kind)];
    const scene = setUp({ image: { defect: 'refuses' }, site: { notifiers } });
    expect([(await scene.start()).outcome, heard]).toEqual([
      'rolled-back',
      ['started', 'rolling-back', 'pinned', 'rolled-back'],
    ]);
  });

  it('probes a thousand settled nodes a step, and all of them once one fails', async () => {
    const { site, world } = stage({ size: 3000, kubernetes: false });
    const asked = [];
    const probe = (target, policy) => asked.push(target.address) && site.probe(target, policy);
    const round = () =>
      probeNodes({ ...site, probe }, world.view().nodes, undefined, site.policy.health, ({ id }) => id !== 'old-7');
    expect([(await round()).size, asked.length, asked.includes('old-7')]).toEqual([3000, 1001, true]);
    for (let steps = 0; steps < 15; steps += 1) await site.clock.run(site.clock.sleep(MINUTE).then(round));
    expect(new Set(asked).size).toBe(3000);
    world.outage = 'failing';
    expect([...(await round()).values()].filter(({ kind }) => kind === 'failing')).toHaveLength(3000);
  });

  it('probes 5,000 hanging nodes a few at a time, and gives up in time', async () => {
    let [open, most] = [0, 0];
    const probe = async (_target, { timeoutMs }) => {
      most = Math.max(most, ++open);
      await scene.clock.sleep(timeoutMs);
      open -= 1;
      return { kind: 'silent', detail: 'no answer' };
    };
    const scene = stage({ size: 5000, kubernetes: false, site: { probe } });
    const began = scene.clock.now();
    expect(await scene.roll()).toEqual({ outcome: 'refused', reason: expect.stringContaining('firewall') });
    expect([most, scene.clock.now() - began < 30 * SECOND]).toEqual([256, true]);
  });
});
