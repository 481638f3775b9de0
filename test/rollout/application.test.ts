import { describe, expect, it } from 'vitest';
import { defaultCompare, defaultSmokeTest } from '../../src/rollout/model/policy.ts';
import { HOUR, MINUTE, SECOND, stage } from '../rigs/stage.ts';

const SMOKE = { health: { smokeTest: { ...defaultSmokeTest, image: 'busybox' } } };
const hook = (host) => ({ kind: 'webhook', url: `http://${host}/`, timeoutMs: 5 * MINUTE });

function withPods(options) {
  const scene = stage(options);
  scene.cluster.deploy({ name: 'web', replicas: 8 });
  return scene;
}

/** `answer(message, spec)` gives the kind of each answer. */
function withHooks(hooks, answer, { policy, ...options } = {}) {
  const scene = withPods({ ...options, policy: { ...policy, hooks } });
  const heard = [];
  scene.site.hook = async (call) => {
    const { message, spec } = call;
    scene.referee.hookIsCalled(call);
    heard.push({ ...message, host: new URL(spec.url).host, at: scene.clock.now() });
    const kind = await answer(message, spec);
    scene.referee.hookAnswers(call, { kind });
    return { kind, words: 'its words' };
  };
  return Object.assign(scene, { heard });
}

const quarantined = async (scene) => (await scene.record()).quarantined.map(({ id }) => id);

describe('a smoke test', () => {
  it.each([undefined, { cancels: true }])(
    'rolls back an image that nothing else shows (provider: %o)',
    async (roller) => {
      const scene = withPods({ policy: SMOKE, roller });
      expect((await scene.roll({ defect: 'fails-smoke-test' })).outcome, scene.story()).toBe('rolled-back');
      expect(scene.story()).toContain('its last lines: no servers could be reached');
      expect([await quarantined(scene), scene.cluster.smokeRuns.size]).toEqual([['v2'], 0]);
      if (!roller) expect(scene.cluster.evictions).toBe(0);
    },
  );

  it('that fails everywhere halts, and passes after resume once it is mended', async () => {
    const scene = withPods({ policy: SMOKE });
    scene.cluster.smokeTestIsBroken = true;
    expect((await scene.roll()).outcome).toBe('halted: blind');
    expect([await quarantined(scene), scene.cluster.smokeRuns.size]).toEqual([[], 0]);
    expect((await scene.order('resume')).outcome).toBe('halted: blind');
    scene.cluster.smokeTestIsBroken = false;
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it('must pass before a revision that the cloud brought to every node is called good', async () => {
    const scene = stage({ policy: SMOKE, size: 1 });
    await scene.adopt();
    scene.publish();
    scene.group.remove(scene.group.live(), 'deleted', false);
    await scene.pass(5 * MINUTE);
    expect([(await scene.start()).outcome, (await scene.record()).good.id]).toEqual(['up-to-date', 'v1']);
    await scene.start({ refresh: true, force: true });
    expect((await scene.record()).good.id).toBe('v2');
  });

  it('does not blame a node for a fault that ended before the old node was tried', async () => {
    const scene = withPods({ policy: { ...SMOKE, maxUnhealthyUpgraded: 0 } });
    scene.cluster.smokeTestIsBroken = true;
    scene.world.observers.push(({ verb, subjects }) => {
      if (verb === 'startSmokeTest' && subjects[0].startsWith('old')) scene.cluster.smokeTestIsBroken = false;
    });
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});

describe('hooks', () => {
  it('are asked in their order, and each keeps its id', async () => {
    const hooks = { afterHealthy: [hook('a')], beforeDrain: [hook('b'), hook('c')], afterRemove: [hook('d')] };
    const asked = new Set();
    const scene = withHooks(hooks, ({ id }) => (asked.has(id) ? 'done' : asked.add(id) && 'not-yet'), { size: 1 });
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(scene.heard.map(({ host, node }) => `${host} ${node.id}`)).toEqual(
      ['a new-1', 'b old-1', 'c old-1', 'd old-1'].flatMap((call) => [call, call]),
    );
  });

  it("hold no other slot while one node's is waited for", async () => {
    const answer = ({ node }) =>
      node.id === scene.heard[0].node.id && scene.images().filter((name) => name === 'v1').length > 1
        ? 'not-yet'
        : 'done';
    const scene = withHooks({ beforeDrain: [{ ...hook('ops'), timeoutMs: HOUR }] }, answer, {
      policy: { maxSurge: 2 },
    });
    expect((await scene.roll()).outcome, scene.story()).toBe('succeeded');
    const done = scene.said('hook').filter(({ node, text }) => node.startsWith('old') && text.endsWith('done'));
    expect(done.map(({ node }) => node).indexOf(scene.heard[0].node.id)).toBe(3);
  });

  it.each([
    ['afterHealthy', 'no', 'said no'],
    ['afterHealthy', 'not-yet', 'was not done in 5m'],
    ['beforeDrain', 'no', 'said no'],
    ['beforeDrain', 'not-yet', 'was not done in 5m'],
  ])('halt at %s for "%s", evict nothing and blame nothing', async (point, kind, words) => {
    const scene = withHooks({ [point]: [hook('ops')] }, () => kind);
    expect((await scene.roll()).reason).toMatch(new RegExp(`The ${point} hook ops ${words} for .*: its words`));
    expect([scene.cluster.evictions, await quarantined(scene)]).toEqual([0, []]);
  });

  it('that never answer are given their time, and no more', async () => {
    const scene = withHooks({ beforeDrain: [hook('ops')] }, () => new Promise(() => undefined));
    expect((await scene.roll()).reason).toContain('was not done in 5m');
    expect(scene.heard).toHaveLength(1);
  });

  it('go on after an afterRemove that says no', async () => {
    const scene = withHooks({ afterRemove: [hook('ops')] }, () => 'no');
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(scene.said('hook').filter(({ text }) => text.includes('The rollout goes on'))).toHaveLength(4);
  });

  it('keep a node that has failed by one pod, while another still works there', async () => {
    const answer = ({ node }) => {
      if (node.id.startsWith('new')) return 'no';
      if (!scene.cluster.workloads.has('db')) scene.cluster.deploy({ name: 'db', replicas: 1, on: ['new-1'] });
      scene.cluster.registryDown = true;
      return 'done';
    };
    const scene = withHooks({ beforeDrain: [hook('ops')] }, answer, { size: 2, policy: { maxSurge: 1 } });
    expect((await scene.roll()).reason, scene.story()).toContain('The beforeDrain hook ops said no for new-1');
    expect(scene.said('unhealthy').map(({ node }) => node)).toEqual(['new-1']);
    const [db] = scene.cluster.workloads.get('db').pods;
    expect([db.node.name, db.ready]).toEqual(['new-1', true]);
  });

  it('delay no pin, and keep no failed node, by their silence', async () => {
    const scene = withHooks({ beforeDrain: [hook('ops')] }, () => 'not-yet');
    const writes = scene.writes();
    expect((await scene.roll({ defect: 'answers-503' })).outcome, scene.story()).toBe('rolled-back');
    const [{ at: turnedAt }] = scene.said('rolling-back');
    expect(writes.findLast(({ verb }) => verb === 'pin' || verb === 'point').at - turnedAt).toBeLessThan(SECOND);
  });
});

describe('a check that compares', () => {
  /** `value(machine, index)` gives each node's series, if it has one. */
  function comparing(value, { compare, policy, ...options } = {}) {
    const checks = [
      { kind: 'prometheus', name: 'latency', url: 'http://p', query: 'q', compare: { ...defaultCompare, ...compare } },
    ];
    const scene = stage({ size: 6, refereed: false, ...options, policy: { checks, ...policy } });
    scene.site.check = async () => {
      const all = scene.group
        .live()
        .map((machine, index) => [machine.id, value(machine, scene) * (1 + (index % 3) / 20)]);
      return { verdict: 'pass', detail: '', series: new Map(all.filter(([, one]) => !Number.isNaN(one))) };
    };
    return scene;
  }
  const times =
    (factor) =>
    ({ image }) =>
      image.name === 'v2' ? 100 * factor : 100;

  it.each([
    [1, {}, 'succeeded'],
    [1.1, {}, 'succeeded'],
    [0.5, {}, 'succeeded'],
    [2, {}, 'rolled-back'],
    [2, { tolerance: 1.5 }, 'succeeded'],
    [2, { worse: 'lower' }, 'succeeded'],
    [0.5, { worse: 'lower' }, 'rolled-back'],
    [0, { worse: 'lower' }, 'rolled-back'],
  ])('takes %s times the figure, with %o, as %s', async (factor, compare, outcome) => {
    const scene = comparing(times(factor), { compare });
    expect((await scene.roll()).outcome, scene.story()).toBe(outcome);
    if (outcome === 'rolled-back') expect(scene.ids().filter((id) => id.startsWith('old'))).toHaveLength(4);
  });

  it.each([
    ['blue-green', { policy: { strategy: 'blue-green', poolSoakMs: 10 * MINUTE } }],
    ['a provider', { roller: { cancels: true } }],
    ['no surge', { policy: { maxSurge: 0, maxUnavailable: 1 } }],
    ['two nodes', { size: 2 }],
  ])('works under %s', async (_name, options) => {
    const [like, slow] = [comparing(times(1), options), comparing(times(3), options)];
    expect((await like.roll()).outcome, like.story()).toBe('succeeded');
    expect((await slow.roll()).outcome, slow.story()).toBe('rolled-back');
  });

  it('takes errors that are 0 everywhere as alike, and any on the new nodes alone as worse', async () => {
    expect((await comparing(() => 0).roll()).outcome).toBe('succeeded');
    expect((await comparing(({ image }) => Number(image.name === 'v2')).roll()).outcome).toBe('rolled-back');
  });

  it('is not misled by load that triples on all nodes', async () => {
    const scene = comparing((_machine, { images }) => (images().includes('v2') ? 300 : 100));
    expect((await scene.roll()).outcome, scene.story()).toBe('succeeded');
  });

  it('keeps its baseline for a soak after the last old node, whatever spike that one had', async () => {
    let emptiedAt;
    let spikes = 1;
    const value = ({ image }, { images, clock }) => {
      const old = images().filter((name) => name === 'v1').length;
      if (old === 0) emptiedAt ??= clock.now();
      if (image.name === 'v1') return old === 1 && spikes-- > 0 ? 1000 : 100;
      return clock.now() - emptiedAt > 5 * MINUTE ? 200 : 100;
    };
    const scene = comparing(value, { policy: { poolSoakMs: 30 * MINUTE } });
    expect((await scene.roll()).outcome, scene.story()).toBe('rolled-back');
  });

  it('halts without blame where the new nodes have no series', async () => {
    const scene = comparing(times(Number.NaN));
    expect(await scene.roll()).toMatchObject({
      outcome: 'halted: blind',
      reason: expect.stringContaining('no series for 2 of the 2'),
    });
    expect(await quarantined(scene)).toEqual([]);
  });

  it('leaves one slow node against one old one to a person', async () => {
    const scene = comparing(times(2), { size: 1 });
    expect((await scene.roll()).reason).toContain('cannot tell whether the new nodes are worse');
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });
});
