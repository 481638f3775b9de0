import { describe, expect, it } from 'vitest';
import { SCALING_GROUP } from '../../src/simulator/group-view.ts';
import { DAY, HOUR, MINUTE, SECOND, stage } from '../rigs/stage.ts';

const all = (image, count = 4) => Array(count).fill(image);
const blueGreen = (policy) => stage({ zones: ['a'], policy: { strategy: 'blue-green', poolSoakMs: HOUR, ...policy } });

describe('blue-green', () => {
  it('brings up all of green, drains blue in batches, and keeps it through the soak', async () => {
    const scene = blueGreen({ batchSize: '50%', batchSoakMs: 5 * MINUTE });
    scene.cluster.deploy({ name: 'cart', replicas: 8 });
    await scene.roll();
    expect(scene.story()).toMatchInlineSnapshot(`
      "00:00 started   4 nodes from image v1 to image v2, by ada
      00:00 grow      +4 (4 of 4 surge slots, for image v2)
      00:02 launched  new-1 in a
      00:02 launched  new-2 in a
      00:02 launched  new-3 in a
      00:02 launched  new-4 in a
      01:35 healthy   new-1 after 1m35s
      01:35 healthy   new-2 after 1m35s
      01:35 healthy   new-3 after 1m35s
      01:35 healthy   new-4 after 1m35s
      01:35 drain     old-1 in a: its replacement is healthy
      01:35 drain     old-2 in a: its replacement is healthy
      01:45 soak      5m, with 2 nodes done
      06:45 drain     old-3 in a: its replacement is healthy
      06:45 drain     old-4 in a: its replacement is healthy
      06:56 soak      5m, with 4 nodes done
      11:56 soak      1h, with the whole pool
      71:56 remove    old-1 drained
      71:56 remove    old-2 drained
      71:56 remove    old-3 drained
      71:56 remove    old-4 drained
      72:00 succeeded 4 nodes replaced with image v2 in 1h12m"
    `);
    expect([scene.images(), scene.cluster.evictions]).toEqual([all('v2'), 8]);
  });

  it('rolls back from the soak with no launch', async () => {
    const scene = blueGreen();
    scene.cluster.deploy({ name: 'cart', replicas: 8 });
    expect((await scene.roll({ defect: 'answers-503', afterMs: 30 * MINUTE })).outcome).toBe('rolled-back');
    expect([scene.ids(), scene.group.launches]).toEqual([['old-1', 'old-2', 'old-3', 'old-4'], 4]);
  });

  it('evicts nothing before the soak is over, with a batch size of 0', async () => {
    const scene = blueGreen({ batchSize: 0 });
    scene.cluster.deploy({ name: 'cart', replicas: 8 });
    const writes = scene.writes();
    await scene.roll();
    expect(writes.find(({ verb }) => verb === 'evict').at - scene.said('soak')[0].at).toBeGreaterThanOrEqual(HOUR);
  });

  it.each([30 * SECOND, 100 * SECOND, 30 * MINUTE])(
    'lets a newer revision take over after %i ms, and keeps blue for it',
    async (ms) => {
      const scene = blueGreen();
      scene.cluster.deploy({ name: 'cart', replicas: 8, budgets: [7] });
      scene.after(ms, () => scene.publish());
      expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v3')]);
      const blueRemoved = scene.said('remove').find(({ node }) => node.startsWith('old'));
      expect(blueRemoved.at - scene.said('soak').at(-1).at).toBeGreaterThanOrEqual(HOUR);
    },
  );

  it('replaces a green node that failed by its pods, and looks well once it is drained', async () => {
    const scene = blueGreen({ batchSoakMs: 5 * MINUTE });
    scene.cluster.deploy({ name: 'cart', replicas: 16 });
    scene.after(3 * MINUTE, () => {
      scene.group.afflict(Object.assign(scene.group.machines.get('new-1'), { defect: 'crashes-pods' }), undefined);
    });
    expect([(await scene.roll()).outcome, scene.ids()]).toEqual(['succeeded', ['new-2', 'new-3', 'new-4', 'new-5']]);
  });

  it('lets blue serve while it replaces a green node that failed in a pause, and recovered', async () => {
    const scene = blueGreen();
    const afflict = (mishap) => scene.group.afflict(scene.group.machines.get('new-1'), mishap);
    scene.after(30 * MINUTE, () => scene.send('pause'));
    await scene.roll();
    afflict('answers-503');
    for (let look = 0; look < 4; look += 1) await scene.pass(MINUTE).then(() => scene.start());
    afflict(undefined);
    await scene.pass(MINUTE);
    expect([(await scene.order('resume')).outcome, scene.ids()]).toEqual([
      'succeeded',
      ['new-2', 'new-3', 'new-4', 'new-5'],
    ]);
  });

  it('gives its second set back on abort, though no probe passes', async () => {
    const scene = blueGreen();
    scene.after(30 * MINUTE, () => {
      scene.world.outage = 'refused';
    });
    expect((await scene.roll()).outcome).toBe('halted: blind');
    expect([(await scene.order('abort')).outcome, scene.ids().length]).toEqual(['aborted', 4]);
  });

  it('puts blue back to work when the pool goes to zero and returns too small for green', async () => {
    const scene = blueGreen({ batchSize: 0 });
    scene.cluster.deploy({ name: 'cart', replicas: 8, budgets: [7] });
    const resize = (to) => () => scene.referee.ownerResizes(to, () => scene.group.resize(to));
    scene.after(30 * SECOND, resize(0));
    scene.after(MINUTE, resize(2));
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v2', 2)]);
  });

  it('ends a soak of seven days on approve', async () => {
    const scene = blueGreen({ poolSoakMs: 7 * DAY });
    const began = scene.clock.now();
    scene.after(HOUR, () => scene.send('approve'));
    expect([(await scene.roll()).outcome, scene.clock.now() - began < HOUR + 3 * MINUTE]).toEqual(['succeeded', true]);
  });
});

describe('checkpoints', () => {
  const checkpoints = [
    { at: 1, soakMs: 10 * MINUTE, approve: false },
    { at: '50%', soakMs: 0, approve: true },
  ];

  it('soak a canary, wait for approval, and record who gave it', async () => {
    const scene = stage({ size: 6, policy: { maxSurge: 3, checkpoints } });
    expect([(await scene.roll()).outcome, scene.images().sort()]).toEqual([
      'halted: approval',
      [...all('v1', 3), ...all('v2', 3)],
    ]);
    expect(await scene.order('resume')).toEqual({
      outcome: 'refused',
      reason: expect.stringContaining('noderoll approve'),
    });
    await scene.pass(DAY);
    const approvedAt = scene.clock.now() + 1;
    expect((await scene.order('approve')).outcome).toBe('succeeded');
    const [{ entries }] = await scene.history();
    expect(entries.filter(({ kind }) => kind === 'command')).toMatchObject([
      { text: 'approve by ada', at: approvedAt },
    ]);
  });

  it('fail on one bad canary', async () => {
    const scene = stage({ size: 6, policy: { maxSurge: 3, checkpoints } });
    expect(await scene.roll({ defect: 'hangs', afterMs: 5 * MINUTE })).toEqual({
      outcome: 'rolled-back',
      reason: expect.stringContaining('1 node of'),
    });
  });
});

describe('commands', () => {
  const moments = [5 * SECOND, 100 * SECOND, 4 * MINUTE, 20 * MINUTE];
  const cases = ['surge', 'blue-green'].flatMap((strategy) => moments.map((ms) => [strategy, ms]));
  const begin = (strategy, ms, kind) => {
    const scene = stage({ policy: { strategy, poolSoakMs: HOUR } });
    scene.cluster.deploy({ name: 'cart', replicas: 8, budgets: [7] });
    scene.after(ms, () => scene.send(kind));
    return scene;
  };

  it.each(cases)('pause and resume a %s rollout after %i ms', async (strategy, ms) => {
    const scene = begin(strategy, ms, 'pause');
    expect((await scene.roll()).outcome).toBe('halted: paused');
    expect([...scene.cluster.nodes.values()].filter(({ marks }) => marks.includes('taint'))).toEqual([]);
    expect([(await scene.order('resume')).outcome, scene.images()]).toEqual(['succeeded', all('v2')]);
  });

  it.each(cases)('abort a %s rollout after %i ms', async (strategy, ms) => {
    const scene = begin(strategy, ms, 'abort');
    expect([await scene.roll(), scene.ids().length]).toEqual([{ outcome: 'aborted', reason: 'aborted by grace' }, 4]);
    expect((await scene.sweep()).outcome).toBe('idle');
  });

  it.each(cases)('roll back a %s rollout after %i ms', async (strategy, ms) => {
    const scene = begin(strategy, ms, 'rollback');
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
  });

  it('roll an idle pool back, and quarantine what it ran', async () => {
    const scene = stage();
    await scene.roll();
    expect([(await scene.order('rollback')).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
    expect((await scene.start()).outcome).toBe('refused');
  });

  it('take back a surge that is filled only after an abort', async () => {
    const scene = stage({ traits: { ...SCALING_GROUP, lagMs: 20 * SECOND } });
    scene.group.quota = 4;
    scene.after(5 * SECOND, () => scene.send('abort'));
    scene.after(15 * SECOND, () => {
      scene.group.quota = 5;
      scene.group.reconcile();
    });
    expect([(await scene.roll()).outcome, scene.ids().length]).toEqual(['aborted', 4]);
  });

  it('leave the pool on the good revision when its rollback is aborted', async () => {
    const scene = stage();
    await scene.roll();
    scene.after(30 * SECOND, () => scene.send('abort'));
    expect([(await scene.order('rollback')).outcome, scene.group.image().name]).toEqual(['aborted', 'v1']);
  });

  it.each(['approve', 'pause', 'resume', 'abort', 'rollback'])(
    'refuse %s with nothing to do, and write nothing',
    async (kind) => {
      const scene = stage();
      await expect(scene.send(kind)).rejects.toMatchObject({
        kind: 'refused',
        message: expect.stringContaining('Run: noderoll'),
      });
      expect(await scene.world.store.list('')).toEqual([]);
    },
  );

  it('start a named revision, which the sweep then leaves alone', async () => {
    const scene = stage();
    scene.publish();
    scene.publish();
    expect([(await scene.start({ to: 'v2' })).outcome, scene.images()]).toEqual(['succeeded', all('v2')]);
    expect([(await scene.sweep()).outcome, scene.group.image().name]).toEqual(['idle', 'v2']);
  });
});

describe('a newer revision', () => {
  it('takes over, and a failure goes back to the one before both', async () => {
    const scene = stage();
    scene.after(4 * MINUTE, () => scene.publish({ defect: 'answers-503' }));
    expect([(await scene.roll()).outcome, scene.images()]).toEqual(['rolled-back', all('v1')]);
    expect([(await scene.history()).length, (await scene.record()).quarantined]).toMatchObject([1, [{ id: 'v3' }]]);
  });

  it('is not blamed for a node that was launched from it early, and still boots', async () => {
    const scene = stage({ traits: { ...SCALING_GROUP, lagMs: MINUTE }, policy: { maxUnhealthyUpgraded: 0 } });
    scene.after(10 * SECOND, () => {
      scene.publish();
      scene.referee.ownerResizes(6, () => scene.group.resize(6));
    });
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});

describe('a check', () => {
  const checked = (verdictAt) => {
    const checks = [{ kind: 'webhook', name: 'errors', url: 'http://127.0.0.1/' }];
    const check = async () => ({ verdict: verdictAt(scene.clock.now() - began), detail: 'measured' });
    const scene = stage({ refereed: false, policy: { checks }, site: { check } });
    const began = scene.clock.now();
    return scene;
  };

  it('that begins to fail rolls back', async () => {
    const scene = checked((ms) => (ms > 3 * MINUTE ? 'fail' : 'pass'));
    expect(await scene.roll()).toEqual({ outcome: 'rolled-back', reason: 'check errors fails: measured' });
  });

  it('that cannot be measured holds, and neither passes nor fails', async () => {
    const scene = checked((ms) => (ms > 3 * MINUTE ? 'unknown' : 'pass'));
    expect([(await scene.roll()).outcome, scene.said('drain').length]).toEqual(['halted: blind', 1]);
    expect((await scene.record()).quarantined).toEqual([]);
  });

  it('that fails before any change refuses the start', async () => {
    expect((await checked(() => 'fail').roll()).outcome).toBe('refused');
  });
});

describe('a supervised pool', () => {
  const supervised = (cancels) => stage({ roller: { cancels }, zones: ['a'] });

  it.each([true, false])(
    'goes forward, and back from an image that its provider accepts (cancels: %s)',
    async (cancels) => {
      const scene = supervised(cancels);
      expect([(await scene.roll()).outcome, scene.images()]).toEqual(['succeeded', all('v2')]);
      scene.group.definition = 'latest';
      expect([(await scene.roll({ defect: 'answers-503', afterMs: MINUTE })).outcome, scene.images()]).toEqual([
        'rolled-back',
        all('v2'),
      ]);
    },
  );

  it('keeps no pin after an upgrade to a named revision', async () => {
    const scene = supervised(true);
    scene.publish();
    scene.group.definition = 1;
    expect([(await scene.start({ to: 'v2' })).outcome, (await scene.record()).pin]).toEqual(['succeeded', undefined]);
    expect([(await scene.sweep()).outcome, scene.images()]).toEqual(['idle', all('v2')]);
  });

  it('does not succeed while a new node that failed is still in it', async () => {
    const scene = supervised(true);
    scene.after(5 * MINUTE, () => scene.group.afflict(scene.group.machines.get('new-1'), 'answers-503'));
    expect(await scene.roll()).toEqual({ outcome: 'halted: failed', reason: expect.stringContaining('new-1') });
    scene.group.remove([scene.group.machines.get('new-1')], 'reclaimed', false);
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it('of one node goes on once that node is mended', async () => {
    const scene = stage({ size: 1, roller: { cancels: true }, policy: { onFailure: 'pause', poolSoakMs: HOUR } });
    const afflict = (mishap) => scene.group.afflict(scene.group.machines.get('new-1'), mishap);
    scene.after(30 * MINUTE, () => afflict('answers-503'));
    expect((await scene.roll()).outcome).toBe('halted: failed');
    afflict(undefined);
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });
});
