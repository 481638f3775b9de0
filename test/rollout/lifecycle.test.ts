import { describe, expect, it } from 'vitest';
import { policyOf } from '../../src/config/written-policy.ts';
import { pauseWholeFleet, resumeFleet } from '../../src/engine/fleet-pause.ts';
import { sweep } from '../../src/engine/sweep.ts';
import { Failure } from '../../src/ports/failure.ts';
import { anyTime } from '../../src/rollout/model/schedule.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { DAY, HOUR, MINUTE, SECOND, stage } from '../rigs/stage.ts';

// Halts, checks and triggers that must not interfere with each other.

const all = (image, count = 4) => Array(count).fill(image);
const saying = (...words) => expect.stringMatching(new RegExp(words.join('.*'), 's'));
const causes = async (scene) => (await scene.record()).rollout.halts.map(({ cause }) => cause);
const newNodes = (scene) => scene.group.live().filter(({ id }) => id.startsWith('new'));
const approval = [{ at: 1, soakMs: 0, approve: true }];

/** Denies each write for which the returned object's `when` holds. */
function denying(scene, when) {
  const rule = { when };
  const denied = scene.world.site({}, async (call, perform) => {
    if (call.writes && call.port !== 'store' && rule.when?.(call))
      throw new Failure('denied', `Not allowed to ${call.verb}.`);
    return perform();
  });
  Object.assign(scene.site, { pool: denied.pool, cluster: denied.cluster });
  return rule;
}

describe('several checks', () => {
  it('get distinct names by default, which leave the written ones alone', () => {
    const prometheus = { url: 'http://prometheus', query: 'up' };
    const checks = [
      { webhook: { url: 'https://ops.example/a' } },
      { webhook: { url: 'https://ops.example/b' } },
      { prometheus: { ...prometheus, min: 1 } },
      { prometheus: { ...prometheus, max: 9 } },
      { prometheus: { ...prometheus, max: 5, name: 'up (2)' } },
    ];
    expect(policyOf({ checks }).checks.map(({ name }) => name)).toEqual([
      'ops.example',
      'ops.example (2)',
      'up',
      'up (3)',
      'up (2)',
    ]);
  });

  const twoOfOneName = (verdictOf) => {
    const checks = ['a', 'b'].map((path) => ({ kind: 'webhook', name: 'ops', url: `http://127.0.0.1/${path}` }));
    const check = async ({ url }) => ({ verdict: verdictOf(url.at(-1)), detail: url.at(-1) });
    return stage({ refereed: false, policy: { checks }, site: { check } });
  };

  it('of one name all count before the start', async () => {
    const scene = twoOfOneName((path) => (path === 'a' ? 'fail' : 'pass'));
    expect(await scene.roll()).toEqual({ outcome: 'refused', reason: saying('Check ops fails') });
  });

  it.each([
    ['a', 'pass', 'check ops fails: a'],
    ['b', 'pass', 'check ops (2) fails: b'],
    ['a', 'unknown', 'check ops fails: a'],
  ])('of one name roll back when %s fails, and the other gives %s', async (failing, other, reason) => {
    const scene = twoOfOneName((path) => (scene.group.launches === 0 ? 'pass' : path === failing ? 'fail' : other));
    expect(await scene.roll()).toEqual({ outcome: 'rolled-back', reason });
  });
});

describe('a check that begins to fail in the soak of blue-green with no batches', () => {
  it.each([10, 40])('rolls back at minute %i', async (minute) => {
    const clock = new VirtualClock();
    const failsAt = clock.now() + minute * MINUTE;
    const check = async () => ({ verdict: clock.now() > failsAt ? 'fail' : 'pass', detail: 'errors' });
    const checks = [{ kind: 'webhook', name: 'errors', url: 'http://127.0.0.1/' }];
    const policy = { strategy: 'blue-green', batchSize: 0, poolSoakMs: HOUR, checks };
    const scene = stage({ clock, refereed: false, policy, site: { check } });
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
  });
});

describe('a denied write', () => {
  /** The image fails an hour after a node's boot, and the write is denied well before. */
  async function haltedByDenial(when, policy) {
    const scene = stage({ policy });
    const rule = denying(scene, (call) => when(call, scene));
    expect((await scene.roll({ defect: 'answers-503', afterMs: HOUR })).outcome).toBe('halted: failed');
    expect(await causes(scene)).toEqual(['write-denied']);
    rule.when = undefined;
    await scene.pass(2 * HOUR);
    return scene;
  }
  const thirdRemoval = ({ verb }, scene) => verb === 'replace' && newNodes(scene).length === 3;
  const cleanUp = ({ verb }) => verb === 'unprotect';

  it.each([
    ['in mid-rollout', thirdRemoval],
    ['in the clean-up', cleanUp],
  ])('%s does not keep the gates from rolling back', async (_name, when) => {
    const scene = await haltedByDenial(when);
    await scene.sweep();
    expect([scene.images(), await scene.record()]).toMatchObject([
      all('v1'),
      { good: { id: 'v1' }, quarantined: [{ id: 'v2' }] },
    ]);
  });

  it.each([
    ['in mid-rollout', thirdRemoval],
    ['in the clean-up', cleanUp],
  ])('%s, resumed with nobody watching, still ends in a rollback', async (_name, when) => {
    const scene = await haltedByDenial(when);
    expect([(await scene.order('resume')).outcome, (await scene.record()).good.id]).toEqual(['rolled-back', 'v1']);
  });

  it('is lifted by a resume that leaves a failed gate for the next', async () => {
    const scene = await haltedByDenial(thirdRemoval, { onFailure: 'pause' });
    await scene.sweep();
    expect(await causes(scene)).toEqual(['gate-failed', 'write-denied']);
    await scene.order('resume');
    expect(await causes(scene)).toEqual(['gate-failed']);
  });

  it.each([
    ['resume', () => undefined],
    ['a newer revision and resume', (scene) => scene.publish()],
  ])('half way with no surge halts again after %s, and goes on once it is allowed', async (_name, meanwhile) => {
    const scene = stage({ policy: { maxSurge: 0, maxUnavailable: 1 } });
    const rule = denying(scene, ({ verb }) => verb === 'replace' && newNodes(scene).length === 2);
    expect((await scene.roll()).outcome).toBe('halted: failed');
    await scene.pass(HOUR);
    meanwhile(scene);
    expect(await scene.order('resume')).toEqual({
      outcome: 'halted: failed',
      reason: saying('Not allowed to replace'),
    });
    rule.when = undefined;
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it('of every kind leaves the command at once, though the pool cannot be tidied', async () => {
    const scene = stage();
    denying(scene, () => scene.said('remove').length > 1);
    expect((await scene.roll()).outcome).toBe('halted: failed');
    expect(scene.clock.now() - scene.said('halted')[0].at).toBeLessThan(10 * SECOND);
  });

  it('before anything has changed takes the rollout back', async () => {
    const scene = stage();
    denying(scene, ({ verb }) => verb === 'resize');
    expect([await scene.roll(), scene.images()]).toEqual([{ outcome: 'aborted', reason: saying('resize') }, all('v1')]);
  });
});

describe('a paused fleet', () => {
  const pauseAll = (scene) => scene.run(pauseWholeFleet([scene.site], 'grace'));
  const resumeAll = (scene) => scene.run(resumeFleet([scene.site], 'grace'));

  it.each([
    ['under onFailure: pause', { onFailure: 'pause' }, { defect: 'refuses' }, 'succeeded'],
    ['at an approval', { checkpoints: approval }, {}, 'halted: approval'],
  ])('holds a newer revision that takes over a rollout halted %s', async (_name, policy, image, outcome) => {
    const scene = stage({ refereed: false, policy });
    await scene.roll(image);
    await pauseAll(scene);
    const before = scene.ids();
    scene.publish();
    await scene.sweep();
    expect([await causes(scene), scene.ids()]).toEqual([['fleet-paused'], before]);
    expect(await scene.order('resume')).toEqual({ outcome: 'refused', reason: saying('noderoll resume --all') });
    await resumeAll(scene);
    expect((await scene.start()).outcome).toBe(outcome);
  });

  it('holds a rollout that is approved meanwhile', async () => {
    const scene = stage({ refereed: false, policy: { checkpoints: approval } });
    await scene.roll();
    await pauseAll(scene);
    expect([(await scene.order('approve')).outcome, scene.group.launches]).toEqual(['halted: paused', 1]);
    await resumeAll(scene);
    expect((await scene.start()).outcome).toBe('succeeded');
  });

  it.each(['before', 'after'])('leaves alone a pool that was paused by itself %s it', async (order) => {
    const scene = stage({ refereed: false });
    scene.after(3 * MINUTE, () => (order === 'before' ? scene.send('pause') : pauseWholeFleet([scene.site], 'grace')));
    await scene.roll();
    await (order === 'before' ? pauseAll(scene) : scene.order('pause'));
    expect(await resumeAll(scene)).toMatchObject([{ text: saying('stays halted', 'noderoll resume workers') }]);
    await scene.start();
    expect(await causes(scene)).toEqual(['paused']);
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it('still rolls back a revision that fails', async () => {
    const scene = stage({ refereed: false, policy: { maxUnhealthyUpgraded: 0 } });
    scene.after(3 * MINUTE, () => pauseWholeFleet([scene.site], 'grace'));
    await scene.roll({ defect: 'answers-503', afterMs: HOUR });
    await scene.pass(HOUR);
    await scene.sweep();
    expect([scene.images(), (await scene.record()).last.outcome]).toEqual([all('v1'), 'rolled-back']);
  });

  it('halts a rollback that was running, which can be resumed by itself', async () => {
    const scene = stage({ refereed: false });
    await scene.roll();
    scene.after(MINUTE, () => pauseWholeFleet([scene.site], 'grace'));
    expect((await scene.order('rollback')).outcome).toBe('halted: paused');
    expect((await scene.order('resume')).outcome).toBe('rolled-back');
  });
});

describe('a pool that launches a revision which waits', () => {
  const repair = { gracePeriodMs: 30 * MINUTE, maxAtOnce: 1 };
  const freeze = { ...anyTime, freezes: [{ from: 0, to: Date.UTC(2030, 0) }] };
  const WAITS = {
    'since it was adopted with drift': async (policy) => {
      const scene = stage({ policy });
      scene.publish({ defect: 'answers-503' });
      await scene.adopt();
      return scene;
    },
    'under automatic: false': (policy) => published(stage({ policy: { ...policy, automatic: false } })),
    'for a freeze to end': (policy) => published(stage({ policy, site: { schedule: freeze } })),
    'after an abort': async (policy) => {
      const scene = await published(stage({ policy }));
      scene.after(MINUTE, () => scene.send('abort'));
      await scene.start();
      return scene;
    },
  };
  async function published(scene) {
    await scene.adopt();
    scene.publish({ defect: 'answers-503' });
    return scene;
  }
  async function withDeadNode(scene) {
    scene.group.afflict(scene.group.machines.get('old-1'), 'dead');
    await scene.sweep();
    await scene.pass(31 * MINUTE);
    return scene;
  }

  it.each(['since it was adopted with drift', 'after an abort'])(
    '%s replaces no node for its age, and says why once',
    async (why) => {
      const scene = await WAITS[why]({ maxNodeAgeMs: 2 * DAY });
      await scene.pass(2 * DAY);
      await scene.sweep();
      await scene.sweep();
      expect([scene.images(), scene.said('refused')]).toMatchObject([
        all('v1'),
        [{ text: saying('maxNodeAge', 'noderoll start workers') }],
      ]);
      expect([(await scene.start()).outcome, (await scene.record()).quarantined]).toMatchObject([
        'rolled-back',
        [{ id: 'v2' }],
      ]);
      expect([(await scene.sweep()).outcome, scene.ids().filter((id) => id.startsWith('old'))]).toEqual([
        'succeeded',
        [],
      ]);
    },
  );

  it.each(Object.keys(WAITS))('%s is repaired with the good one, and is left without a pin', async (why) => {
    const scene = await withDeadNode(await WAITS[why]({ repair }));
    expect([(await scene.sweep()).outcome, scene.images(), scene.ids().includes('old-1')]).toEqual([
      'succeeded',
      all('v1'),
      false,
    ]);
    expect([scene.group.definition, (await scene.record()).pin]).toEqual(['latest', undefined]);
  });

  it('says why it is not repaired, when the good one is gone', async () => {
    const scene = await withDeadNode(await WAITS['for a freeze to end']({ repair }));
    scene.group.versions[0].deleted = true;
    await scene.sweep();
    expect([scene.group.launches, (await scene.record()).told]).toEqual([
      0,
      saying('a freeze lasts', 'No node is repaired', 'v1 was deleted'),
    ]);
  });

  it('finishes a repair that the revision appears in the middle of', async () => {
    const scene = stage({ policy: { repair }, site: { schedule: freeze } });
    await scene.adopt();
    await withDeadNode(scene);
    scene.after(MINUTE, () => scene.publish());
    expect([(await scene.sweep()).outcome, scene.images(), scene.group.definition]).toEqual([
      'succeeded',
      all('v1'),
      'latest',
    ]);
  });
});

describe('a large pool that is scaled to 0 in mid-rollout', () => {
  it.each([
    ['abort', 'aborted'],
    ['rollback', 'rolled-back'],
  ])('ends on %s', async (command, outcome) => {
    const scene = stage({ size: 30, policy: { maxSurge: 3 } });
    scene.after(4 * MINUTE, () => {
      scene.referee.ownerResizes(0, () => scene.group.resize(0));
      return scene.send(command);
    });
    expect([(await scene.roll()).outcome, scene.ids()]).toEqual([outcome, []]);
  });
});

describe('the sweep', () => {
  it("goes by each pool's own fleet store", async () => {
    const clock = new VirtualClock();
    const [first, second] = ['first', 'second'].map((name) => stage({ name, clock }));
    for (const scene of [first, second]) await scene.adopt();
    // An image that failed in the first pool's fleet is nothing to the second's.
    await first.roll({ defect: 'refuses' });
    second.publish();
    const swept = await second.run(sweep([first.site, second.site], { budgetMs: MINUTE }));
    expect(swept[1]).toMatchObject({ pool: 'second', text: 'it is to launch image v2' });
  });
});

describe('a soak that began on an empty pool', () => {
  it('starts over with the first node', async () => {
    const scene = stage({ policy: { poolSoakMs: HOUR } });
    const resize = (to) => () => scene.referee.ownerResizes(to, () => scene.group.resize(to));
    scene.after(5 * SECOND, resize(0));
    scene.after(50 * MINUTE, resize(4));
    expect((await scene.roll()).outcome).toBe('succeeded');
    const soaked = scene.said('healthy').find(({ at }) => at > scene.said('soak')[0].at);
    expect(scene.clock.now() - soaked.at).toBeGreaterThanOrEqual(HOUR);
  });
});

describe('a zone that dies just before every probe falls silent', () => {
  it('is not blamed on the revision', async () => {
    const scene = stage({ size: 6, policy: { poolSoakMs: HOUR } });
    scene.after(30 * MINUTE, () => {
      for (const machine of scene.group.live()) if (machine.zone === 'c') scene.group.afflict(machine, 'dead');
      scene.world.outage = 'silent';
    });
    expect([(await scene.roll()).outcome, (await scene.record()).quarantined]).toEqual(['halted: blind', []]);
  });
});

describe('a new node that fails while it is drained as one too many', () => {
  it('counts against its revision', async () => {
    const scene = stage({ size: 2, refereed: false, policy: { poolSoakMs: HOUR, maxUnhealthyUpgraded: 0 } });
    scene.after(20 * MINUTE, () => {
      for (const id of scene.ids())
        scene.cluster.deploy({ name: `on-${id}`, replicas: 1, doNotDisrupt: true, on: [id] });
      scene.group.resize(0);
    });
    await scene.roll({ defect: 'answers-503', afterMs: 25 * MINUTE });
    expect((await scene.record()).quarantined).toMatchObject([{ id: 'v2' }]);
  });
});
