import { describe, expect, it } from 'vitest';
import { SCALE_SET, SCALING_GROUP } from '../../src/simulator/group-view.ts';
import { HOUR, MINUTE, SECOND, stage } from '../rigs/stage.ts';

const all = (image, count = 4) => Array(count).fill(image);

describe('a surge', () => {
  it('reads as a story', async () => {
    const scene = stage({ size: 3, policy: { maxSurge: 2 }, zones: ['a'] });
    scene.cluster.deploy({ name: 'cart', replicas: 6, budgets: [4] });
    await scene.roll();
    expect(scene.story()).toMatchInlineSnapshot(`
      "00:00 started   3 nodes from image v1 to image v2, by ada
      00:00 grow      +2 (2 of 2 surge slots, for image v2)
      00:02 launched  new-1 in a
      00:02 launched  new-2 in a
      01:35 healthy   new-1 after 1m35s
      01:35 healthy   new-2 after 1m35s
      01:35 drain     old-1 in a: its replacement is healthy
      01:35 drain     old-2 in a: its replacement is healthy
      01:45 remove    old-1 drained; a new node takes its place
      01:47 launched  new-3 in a
      01:55 remove    old-2 drained
      03:20 healthy   new-3 after 1m36s
      03:20 drain     old-3 in a: its replacement is healthy
      03:31 remove    old-3 drained
      03:35 succeeded 3 nodes replaced with image v2 in 3m35s"
    `);
  });

  it.each([
    [1, 0, 11, 10],
    ['25%', 0, 13, 10],
    [0, '25%', 10, 8],
    [0, '5%', 10, 9],
    [2, 1, 12, 9],
  ])('of %s with %s unavailable uses its limits, and no more', async (maxSurge, maxUnavailable, most, least) => {
    const scene = stage({ size: 10, policy: { maxSurge, maxUnavailable } });
    const seen = [];
    scene.world.observers.push(() => () => {
      const open = [...scene.cluster.nodes.values()].filter(({ ready, marks }) => ready && !marks.includes('cordon'));
      seen.push([scene.group.live().length, open.length]);
    });
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(scene.images()).toEqual(all('v2', 10));
    expect([Math.max(...seen.map(([n]) => n)), Math.min(...seen.map(([, n]) => n))]).toEqual([most, least]);
    expect([scene.group.desired, scene.group.maximum]).toEqual([10, 10]);
  });

  it.each([
    ['a scaling group', SCALING_GROUP],
    ['a scale set', SCALE_SET],
  ])('moves each pod once on %s', async (_name, traits) => {
    const scene = stage({ size: 12, traits, policy: { maxSurge: 3 } });
    scene.cluster.deploy({ name: 'cart', replicas: 120, budgets: [100] });
    await scene.roll();
    expect(scene.cluster.evictions / 120).toBeGreaterThanOrEqual(1);
    expect(scene.cluster.evictions / 120).toBeLessThanOrEqual(1.05);
  });

  it('keeps to the rate at which the pool takes writes', async () => {
    const scene = stage({ size: 9, traits: SCALE_SET, policy: { maxSurge: 3 } });
    const writes = scene.writes();
    await scene.roll();
    const times = writes.filter(({ port }) => port === 'pool').map(({ at }) => at);
    expect(Math.min(...times.slice(1).map((at, index) => at - times[index]))).toBeGreaterThanOrEqual(15 * SECOND);
  });

  it('works without Kubernetes', async () => {
    const scene = stage({ kubernetes: false });
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v2')]);
  });

  it('drains an unhealthy node first, then a slow one', async () => {
    const scene = stage({ zones: ['a'] });
    scene.cluster.deploy({ name: 'slow', replicas: 1, graceMs: 5 * MINUTE, on: ['old-4'] });
    scene.group.afflict(scene.group.machines.get('old-3'), 'dead');
    await scene.roll();
    expect(scene.said('drain').map(({ node }) => node)).toEqual(['old-3', 'old-4', 'old-1', 'old-2']);
  });

  it('calls off the drain of a node that recovers before the pool takes its removal', async () => {
    const scene = stage({ traits: { ...SCALE_SET, writeEveryMs: MINUTE }, kubernetes: false });
    const afflict = (mishap) => scene.group.afflict(scene.group.machines.get('old-1'), mishap);
    scene.after(SECOND, () => afflict('answers-503'));
    scene.after(40 * SECOND, () => afflict(undefined));
    await scene.roll();
    expect(scene.said('drain')[0]).toMatchObject({ node: 'old-1', text: expect.stringContaining('503') });
    expect(scene.said('remove')[0].at).toBeGreaterThanOrEqual(scene.said('healthy')[0].at);
  });

  it('spends the writes that a pool has saved up, and then keeps to its rate', async () => {
    const traits = { ...SCALE_SET, writeEveryMs: 10 * MINUTE, writeBurst: 4 };
    const scene = stage({ size: 4, traits, kubernetes: false, policy: { maxSurge: 1 } });
    await scene.roll();
    const times = [...scene.said('grow'), ...scene.said('remove')].map(({ at }) => at).sort((a, b) => a - b);
    expect(times.map((at) => Math.floor((at - times[0]) / (10 * MINUTE)))).toEqual([0, 0, 0, 0, 1, 2, 3, 4]);
  });

  it('soaks between batches', async () => {
    const scene = stage({ zones: ['a'], policy: { maxSurge: 2, batchSoakMs: 10 * MINUTE } });
    await scene.roll();
    const [, second, third] = scene.said('drain').map(({ at }) => at);
    expect([scene.said('soak').length, third - second > 10 * MINUTE]).toEqual([2, true]);
  });

  it('leaves a node that someone protected, and ends halted', async () => {
    const scene = stage({ refereed: false });
    scene.group.machines.get('old-2').protected = true;
    expect(await scene.roll()).toEqual({
      outcome: 'halted: drain',
      reason: expect.stringContaining('old-2: someone protected'),
    });
    await scene.order('abort');
    expect(scene.group.live().filter((machine) => machine.protected)).toMatchObject([{ id: 'old-2' }]);
  });

  it('refuses a pool past the limit before it probes a node', async () => {
    let probes = 0;
    const probe = async () => ({ kind: 'ok', detail: String(probes++) });
    const scene = stage({ size: 5001, kubernetes: false, site: { probe } });
    expect(await scene.roll()).toEqual({ outcome: 'refused', reason: expect.stringContaining('the limit is 5000') });
    expect(probes).toBe(0);
  });

  it('is foreseen by plan, within 20% once a rollout has been timed', async () => {
    const scene = stage({
      size: 24,
      policy: { maxSurge: 3 },
      bootMs: () => scene.world.random.logNormal(4 * MINUTE, 0.35),
    });
    await scene.roll();
    scene.publish();
    const [{ expectedSeconds }, began] = [await scene.plan(), scene.clock.now()];
    await scene.start();
    expect(Math.abs((expectedSeconds * SECOND) / (scene.clock.now() - began) - 1)).toBeLessThan(0.2);
  });

  it('takes an empty pool for up to date, and for no proof', async () => {
    const scene = stage({ size: 0 });
    expect([(await scene.roll()).outcome, (await scene.record()).good]).toEqual(['up-to-date', undefined]);
  });
});

describe('a bad image', () => {
  const defects = ['answers-503', 'refuses', 'hangs', 'never-joins', 'breaks-daemon'];
  it.each(defects)('that %s is rolled back with no pod evicted, pinned away and quarantined', async (defect) => {
    const scene = stage();
    scene.cluster.deploy({ name: 'agent', kind: 'daemon', replicas: 0 });
    scene.cluster.deploy({ name: 'cart', replicas: 8 });
    expect((await scene.roll({ defect })).outcome).toBe('rolled-back');
    expect([scene.ids(), scene.cluster.evictions]).toEqual([['old-1', 'old-2', 'old-3', 'old-4'], 0]);
    expect(scene.group.image().name).toBe('v1');
    expect(await scene.start()).toEqual({ outcome: 'refused', reason: expect.stringContaining('--force') });
    expect((await scene.sweep()).outcome).toBe('idle');
  });

  it('that crashes the pods moved to it is rolled back, past their budget', async () => {
    const scene = stage();
    const cart = scene.cluster.deploy({ name: 'cart', replicas: 8, budgets: [6] });
    expect(await scene.roll({ defect: 'crashes-pods' })).toEqual({
      outcome: 'rolled-back',
      reason: expect.stringContaining('CrashLoopBackOff'),
    });
    await scene.pass(MINUTE);
    expect([scene.images(), scene.cluster.readyPods(cart)]).toEqual([all('v1'), 8]);
  });

  it('that fails on every node is rolled back with no surge, though its pods fit nowhere meanwhile', async () => {
    const scene = stage({ policy: { maxSurge: 0, maxUnavailable: 1, poolSoakMs: HOUR } });
    scene.after(30 * MINUTE, () => {
      for (const id of scene.ids()) scene.cluster.deploy({ name: `on-${id}`, replicas: 1, on: [id] });
      for (const machine of scene.group.live()) scene.group.afflict(machine, 'answers-503');
    });
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
  });

  it('is caught in a soak on a node of an earlier batch', async () => {
    const scene = stage({ policy: { poolSoakMs: HOUR, maxUnhealthyUpgraded: 0 } });
    scene.after(30 * MINUTE, () => scene.group.afflict(scene.group.machines.get('new-1'), 'answers-503'));
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
  });

  it('is blamed when it fails in one zone first, and then in all', async () => {
    const scene = stage({ size: 6, zones: ['a', 'b'], policy: { poolSoakMs: HOUR } });
    const fail = (zone) => () => {
      for (const machine of scene.group.live()) if (machine.zone === zone) scene.group.afflict(machine, 'answers-503');
    };
    scene.after(40 * MINUTE, fail('a'));
    scene.after(41 * MINUTE, fail('b'));
    expect((await scene.roll()).outcome).toBe('rolled-back');
  });

  it('is pinned away again when someone points the pool at it, until a newer one floats it', async () => {
    const scene = stage();
    await scene.roll({ defect: 'answers-503' });
    scene.group.definition = 'latest';
    await scene.sweep();
    expect([scene.group.image().name, scene.said('pinned').length]).toEqual(['v1', 2]);
    scene.publish();
    expect([(await scene.sweep()).outcome, scene.group.definition, scene.images()]).toEqual([
      'succeeded',
      'latest',
      all('v3'),
    ]);
  });

  it('halts under onFailure: pause, for a person to roll back', async () => {
    const scene = stage({ policy: { onFailure: 'pause' } });
    expect((await scene.roll({ defect: 'refuses' })).outcome).toBe('halted: failed');
    expect([(await scene.order('rollback')).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
  });

  it('is not blamed for one node that fails or vanishes', async () => {
    const scene = stage({ size: 6 });
    scene.after(4 * MINUTE, () => scene.group.afflict(scene.group.machines.get('new-1'), 'dead'));
    scene.after(8 * MINUTE, () => scene.group.remove([scene.group.machines.get('new-2')], 'reclaimed', false));
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v2', 6)]);
    expect(scene.said('unhealthy')).toMatchObject([{ node: 'new-1' }]);
  });

  it.each(['silent', 'failing'])('is not blamed when every node turns %s', async (outage) => {
    const scene = stage();
    scene.after(3 * MINUTE, () => Object.assign(scene.world, { outage }));
    expect([(await scene.roll()).outcome, (await scene.record()).quarantined]).toEqual(['halted: blind', []]);
    scene.world.outage = undefined;
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it("is told by the cloud's own probe where ours is shut out", async () => {
    const scene = stage({ policy: { health: { via: 'provider' } } });
    scene.world.outage = 'silent';
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(await scene.roll({ defect: 'answers-503' })).toEqual({
      outcome: 'rolled-back',
      reason: expect.stringContaining("the cloud's probe"),
    });
  });

  it('is told by a Node condition', async () => {
    const scene = stage();
    const afflict = ({ id }) => id.startsWith('new') && scene.cluster.nodes.get(id)?.faults.push('DiskPressure');
    scene.group.listeners.push({ changed: afflict });
    scene.publish();
    scene.group.versions[1].defect = 'none that its port shows';
    expect(await scene.start()).toEqual({ outcome: 'rolled-back', reason: expect.stringContaining('DiskPressure') });
  });
});

describe('a resize by someone else', () => {
  it('stands, when it is a scale-out', async () => {
    const scene = stage({ maximum: 10 });
    scene.after(3 * MINUTE, () => scene.referee.ownerResizes(7, () => scene.group.resize(7)));
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v2', 6)]);
  });

  it('costs no undrained node, when it resets the size', async () => {
    const scene = stage({ policy: { maxSurge: 2 } });
    scene.cluster.deploy({ name: 'cart', replicas: 8 });
    const departures = new Set();
    scene.group.listeners.push({ leaving: (_machine, why) => departures.add(why) });
    scene.after(80 * SECOND, () => scene.referee.ownerResizes(4, () => scene.group.resize(4)));
    expect([(await scene.roll()).outcome, scene.images(), [...departures]]).toEqual([
      'succeeded',
      all('v2'),
      ['deleted'],
    ]);
  });

  it('stands, when it comes while we owe the pool a node', async () => {
    const scene = stage({ traits: SCALE_SET, maximum: 10, policy: { maxSurge: 0, maxUnavailable: 1 } });
    scene.after(5 * SECOND, () => scene.referee.ownerResizes(6, () => scene.group.resize(6)));
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v2', 7)]);
  });

  it('lets an abort end, when it is a scale-in and no node can be seen to serve', async () => {
    const scene = stage({ kubernetes: false });
    scene.after(30 * SECOND, () => {
      scene.world.outage = 'silent';
      scene.referee.ownerResizes(2, () => scene.group.resize(2));
    });
    scene.after(40 * SECOND, () => scene.send('abort'));
    expect((await scene.roll()).outcome).toBe('aborted');
  });

  it('may be to zero', async () => {
    const scene = stage();
    scene.after(MINUTE, () => scene.referee.ownerResizes(0, () => scene.group.resize(0)));
    expect([(await scene.roll()).outcome, scene.images(), scene.group.desired]).toEqual(['succeeded', [], 0]);
  });

  it('finds our fresh nodes marked for the cluster autoscaler to keep', async () => {
    const scene = stage();
    const marks = [];
    scene.after(100 * SECOND, () => marks.push(...scene.cluster.nodes.get('new-1').marks));
    await scene.roll();
    expect(marks).toEqual(['keep']);
  });
});
