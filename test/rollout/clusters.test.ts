import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND, stage } from '../rigs/stage.ts';

// Rules 10 to 12 as stories, at the default times. test/cli has them on a real control plane.

const OLD = ['old-1', 'old-2', 'old-3'];
const saying = (...words) => expect.stringMatching(new RegExp(words.join('.*'), 's'));
const old = (scene) => scene.ids().filter((id) => id.startsWith('old'));
const quarantined = async (scene) => (await scene.record()).quarantined.map(({ id }) => id);

/** Three nodes with a DaemonSet, and six pods under a budget. */
function shop(options = {}, spec = {}) {
  const scene = stage({ size: 3, ...options });
  scene.cluster.deploy({ name: 'agent', kind: 'daemon', replicas: 0 });
  const cart = scene.cluster.deploy({ name: 'cart', replicas: 6, budgets: [4], ...spec });
  return Object.assign(scene, { cart, began: scene.clock.now() });
}

/** The fewest Ready pods that the workload has at any write from now on. */
function leastReady(scene, workload) {
  const seen = [];
  scene.world.observers.push(() => () => seen.push(scene.cluster.readyPods(workload)));
  return () => Math.min(...seen);
}

describe('a new node that is unfit', () => {
  it.each(['startup-taint', 'cordoned', 'breaks-daemon'])(
    '(%s) takes no eviction, and is rolled back',
    async (defect) => {
      const scene = shop();
      expect([(await scene.roll({ defect })).outcome, scene.ids(), scene.cluster.evictions]).toEqual([
        'rolled-back',
        OLD,
        0,
      ]);
    },
  );

  it('for certain fails well before bootTimeout', async () => {
    const scene = shop();
    await scene.roll({ defect: 'breaks-daemon' });
    expect(scene.said('unhealthy')[0].at - scene.began).toBeLessThan(3 * MINUTE);
  });

  it('for a while is waited for', async () => {
    const scene = shop();
    expect((await scene.roll({ settles: { from: 'startup-taint', afterMs: 4 * MINUTE } })).outcome).toBe('succeeded');
    expect(scene.said('drain')[0].at - scene.began).toBeGreaterThan(5 * MINUTE);
  });

  it('in its balancers lets no old one go until it is healthy there', async () => {
    const balancers = { names: ['ingress'], afterMs: 3 * MINUTE };
    const [slow, never] = [shop({ balancers }), shop({ balancers })];
    expect((await slow.roll()).outcome).toBe('succeeded');
    expect(slow.said('drain')[0].at - slow.began).toBeGreaterThan(4.5 * MINUTE);
    expect([await never.roll({ defect: 'out-of-balancer' }), never.ids()]).toEqual([
      { outcome: 'rolled-back', reason: saying('load balancer ingress') },
      OLD,
    ]);
  });

  it('from a warm pool has its whole bootTimeout, whatever its launch time', async () => {
    const scene = shop({ warmedMs: () => 20 * MINUTE });
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});

it('pods that begin to crash in a checkpoint’s soak roll back on that one node', async () => {
  const scene = shop({ policy: { checkpoints: [{ at: 1, soakMs: HOUR, approve: false }] } });
  const { outcome } = await scene.roll({ defect: 'crashes-pods', afterMs: 20 * MINUTE });
  expect([outcome, scene.said('unhealthy').length]).toEqual(['rolled-back', 1]);
});

describe('pods that do not start on the new image', () => {
  it('count even if they left the old node late in its drain', async () => {
    const scene = shop({ kubernetes: { stopMs: () => 6 * MINUTE } }, { kind: 'stateful', graceMs: 6 * MINUTE });
    expect([(await scene.roll({ defect: 'no-sandbox' })).outcome, scene.said('halted')]).toEqual(['rolled-back', []]);
  });

  it.each(['no-sandbox', 'no-pull', 'crashes-pods'])(
    '(%s) go back to the drained node, which is kept',
    async (defect) => {
      const scene = shop();
      expect((await scene.roll({ defect })).outcome).toBe('rolled-back');
      expect(scene.said('rolling-back')[0].at - scene.said('drain')[0].at).toBeLessThan(15 * MINUTE);
      await scene.pass(MINUTE);
      expect([scene.ids(), scene.cluster.readyPods(scene.cart)]).toEqual([OLD, 6]);
    },
  );

  it('are waited for where they are only slow', async () => {
    const scene = shop({}, { startMs: 8 * MINUTE });
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});

describe('a good image is not blamed', () => {
  it.each(['crashes', 'flaps'])('for a member that %s anywhere, and did so before', async (ailment) => {
    const scene = shop();
    scene.cluster.deploy({ name: 'db', kind: 'stateful', replicas: 3, ailment, brokenMember: 0 });
    await scene.pass(10 * MINUTE);
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });

  it('for a release that crashed before the rollout', async () => {
    const scene = shop();
    scene.cluster.release(scene.cart, 'crashes');
    await scene.pass(10 * MINUTE);
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });

  it('for a release that crashes in mid-rollout: it halts, and resume goes on beside it', async () => {
    const scene = shop();
    scene.after(2.5 * MINUTE, () => scene.cluster.release(scene.cart, 'crashes'));
    expect(await scene.roll()).toEqual({ outcome: 'halted: blind', reason: saying('shop/cart', 'no old node') });
    expect([(await scene.order('resume')).outcome, await quarantined(scene)]).toEqual(['succeeded', []]);
  });

  it.each([
    ['before any pod has moved', 10 * SECOND],
    ['after some have', 2.5 * MINUTE],
  ])('for a registry that goes down for every node %s', async (_name, ms) => {
    const scene = stage({ size: 3 });
    scene.cluster.deploy({ name: 'cart', replicas: 6, budgets: [4] });
    scene.after(ms, () => Object.assign(scene.cluster, { registryDown: true }));
    expect([(await scene.roll()).outcome, await quarantined(scene)]).toEqual(['halted: blind', []]);
    scene.cluster.registryDown = false;
    await scene.pass(10 * MINUTE);
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it('for two new nodes that Spot takes, and their group goes on listing', async () => {
    const scene = shop({ policy: { poolSoakMs: HOUR } });
    scene.after(30 * MINUTE, () => {
      for (const machine of scene.group.live().slice(0, 2)) scene.group.reclaim(machine);
    });
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});

describe('an only copy', () => {
  const withDisks = (policy) => {
    const scene = shop({ policy });
    return Object.assign(scene, {
      db: scene.cluster.deploy({ name: 'db', kind: 'operator', replicas: 3, volumes: 'local', on: OLD }),
    });
  };

  it.each(['pause', 'force'])('is named by plan, and keeps its node, under onTimeout: %s', async (onTimeout) => {
    const scene = withDisks({ drain: { onTimeout } });
    scene.publish();
    expect((await scene.plan()).blockers).toEqual(Array(3).fill(saying('pod shop/db-', 'local volume')));
    expect(await scene.start()).toEqual({
      outcome: 'halted: drain',
      reason: saying('drain.localVolumes: evict', 'noderoll resume workers --reconfigure'),
    });
    expect([scene.ids(), scene.cluster.readyPods(scene.db), scene.cluster.evictions]).toEqual([OLD, 3, 0]);
  });

  it('lets its node go once it has been moved', async () => {
    const scene = withDisks();
    await scene.roll();
    scene.cluster.undeploy(scene.db);
    expect([(await scene.order('resume')).outcome, old(scene)]).toEqual(['succeeded', []]);
  });
});

describe('a drain', () => {
  it("waits for an operator's members as for a StatefulSet's", async () => {
    const scene = shop({ bootMs: () => 5 * SECOND });
    const least = leastReady(
      scene,
      scene.cluster.deploy({ name: 'db', kind: 'operator', replicas: 3, startMs: MINUTE, on: OLD }),
    );
    expect([(await scene.roll()).outcome, least()]).toEqual(['succeeded', 2]);
  });

  it.each(['surge', 'blue-green'])('of a %s removes an emptied node that a spread still counts', async (strategy) => {
    const scene = shop({ policy: { strategy } }, { spread: { over: 'host', maxSkew: 1 } });
    expect([(await scene.roll()).outcome, scene.cluster.readyPods(scene.cart)]).toEqual(['succeeded', 6]);
  });

  it('with no surge replaces an emptied node whose pod fits nowhere else, one at a time', async () => {
    const scene = shop(
      { policy: { maxSurge: 0, maxUnavailable: 1 } },
      { replicas: 3, budgets: undefined, onePer: 'host' },
    );
    const least = leastReady(scene, scene.cart);
    expect([(await scene.roll()).outcome, least(), scene.cluster.readyPods(scene.cart)]).toEqual(['succeeded', 2, 3]);
  });

  it('waits for a pod that is protected until it is four hours old', async () => {
    const scene = shop({ policy: { drain: { timeoutMs: 6 * HOUR } } });
    scene.cluster.deploy({ name: 'training', replicas: 1, doNotDisrupt: 4 * HOUR, on: ['old-1'] });
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(scene.said('remove').at(-1).at - scene.began).toBeGreaterThan(3 * HOUR);
  });
});

describe('one node and one zonal volume in each zone', () => {
  function zonal(options) {
    const scene = stage({ size: 3, ...options });
    const db = scene.cluster.deploy({
      name: 'db',
      kind: 'stateful',
      replicas: 3,
      volumes: 'zonal',
      detachMs: SECOND,
      on: OLD,
    });
    const homeless = [];
    scene.world.observers.push(() => () => homeless.push(...[...db.pods].filter(({ node }) => !node)));
    return Object.assign(scene, { db, homeless });
  }

  it.each([1, 2, 3, 4, 5])('rolls with one surge node, wherever the cloud puts it (seed %i)', async (seed) => {
    const scene = zonal({ seed });
    expect([(await scene.roll()).outcome, scene.homeless, [...scene.group.countByZone().values()]]).toEqual([
      'succeeded',
      [],
      [1, 1, 1],
    ]);
  });

  it('halts with advice that works, where the cloud always picks the first zone', async () => {
    const scene = zonal({ refereed: false });
    scene.world.random.oneOf = ([first]) => first;
    expect(await scene.roll()).toEqual({ outcome: 'halted: capacity', reason: saying('maxSurge: 3', '--reconfigure') });
    scene.site.policy = { ...scene.site.policy, maxSurge: 3 };
    expect([(await scene.order('resume', { reconfigure: true })).outcome, scene.homeless, scene.ids().length]).toEqual([
      'succeeded',
      [],
      3,
    ]);
  });

  it('rolls with no surge, each pod waiting for its replacement', async () => {
    const scene = zonal({ policy: { maxSurge: 0, maxUnavailable: 1 } });
    const least = leastReady(scene, scene.db);
    expect([(await scene.roll()).outcome, least()]).toEqual(['succeeded', 2]);
  });
});

describe('resume --reconfigure', () => {
  it('refuses another strategy, and changes nothing', async () => {
    const scene = shop();
    scene.after(MINUTE, () => scene.send('pause'));
    await scene.roll();
    scene.site.policy = { ...scene.site.policy, strategy: 'blue-green' };
    expect(await scene.order('resume', { reconfigure: true })).toEqual({
      outcome: 'refused',
      reason: saying('strategy', 'noderoll abort'),
    });
    expect((await scene.record()).rollout).toMatchObject({ policy: { strategy: 'surge' }, halt: { reason: 'paused' } });
  });
});

describe('a pool with no kubernetes', () => {
  it('is never said to be drained', async () => {
    const scene = stage({ kubernetes: false });
    await scene.roll();
    expect([scene.said('note')[0].text, scene.said('remove')[0].text]).toEqual([
      saying('nothing is drained'),
      saying('^not drained'),
    ]);
  });
});
