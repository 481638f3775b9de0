import { describe, expect, it } from 'vitest';
import { Failure } from '../../src/ports/failure.ts';
import { MINUTE, stage } from '../rigs/stage.ts';

// Faults that the simulation found, each cut down to its story.

const checks = [{ kind: 'webhook', name: 'errors', url: 'http://errors' }];
const answering = (fails) => async () => ({ verdict: fails() ? 'fail' : 'pass', detail: 'the error rate' });

describe('a failing check', () => {
  it('rolls back even while a node cannot be judged', async () => {
    let fails = false;
    const scene = stage({ size: 6, zones: ['a', 'b'], policy: { checks }, site: { check: answering(() => fails) } });
    const inZoneA = () => scene.group.live().filter(({ zone }) => zone === 'a');
    scene.after(5 * MINUTE, () => {
      fails = true;
      for (const machine of inZoneA()) scene.group.afflict(machine, 'answers-503');
    });
    scene.after(7 * MINUTE, () => {
      for (const machine of inZoneA()) scene.group.afflict(machine, undefined);
    });
    expect(await scene.roll()).toMatchObject({
      outcome: 'rolled-back',
      reason: expect.stringContaining('check errors'),
    });
  });
});

describe('a halt for lack of sight', () => {
  it('names a way out that needs no sight of the bad nodes', async () => {
    const scene = stage({ size: 1, kubernetes: false, policy: { maxSurge: 0, maxUnavailable: 1 } });
    const { outcome, reason } = await scene.roll({ defect: 'hangs' });
    expect(outcome).toBe('halted: blind');
    expect(reason).toContain('To give up: noderoll rollback workers');
    expect((await scene.order('rollback')).outcome).toBe('rolled-back');
    expect(scene.images()).toEqual(['v1']);
  });
});

describe('a halt because too many old nodes are unhealthy', () => {
  it('names a way out for nodes that nobody can mend', async () => {
    const scene = stage({ size: 3, zones: ['a'], policy: { maxSurge: 0, maxUnavailable: 1 } });
    scene.after(1000, () => {
      for (const machine of scene.group.live())
        if (machine.id.startsWith('old')) scene.group.afflict(machine, 'answers-503');
    });
    const { reason } = await scene.roll();
    expect(reason).toMatch(/more than maxUnhealthy.*To give up: noderoll abort workers/s);
    expect((await scene.order('abort')).outcome).toBe('aborted');
  });
});

describe('a workload that crashed on a new node while it did well on the old ones', () => {
  it('counts against the next new node too, though by then it does well nowhere', async () => {
    const scene = stage({ size: 1, kubernetes: { startMs: 1000 } });
    scene.cluster.deploy({ name: 'web', replicas: 2 });
    expect((await scene.roll({ defect: 'crashes-pods' })).outcome).toBe('rolled-back');
    expect((await scene.record()).good.id).toBe('v1');
  });

  it('is remembered even if the old nodes then failed for a reason of their own', async () => {
    const scene = stage({ size: 1, kubernetes: { startMs: 1000 }, policy: { maxUnhealthyUpgraded: 0 } });
    const [old] = scene.group.live();
    // The new node has just booted.
    scene.after(91_000, () => {
      scene.cluster.deploy({ name: 'web', replicas: 2, on: ['old-1', 'new-1'] });
      scene.group.afflict(old, 'answers-503');
    });
    expect((await scene.roll({ defect: 'crashes-pods' })).outcome).toBe('halted: blind');
    scene.referee.ownerResizes(1, () => scene.group.remove([old], 'reclaimed', true));
    expect((await scene.order('resume')).outcome).toBe('rolled-back');
  });
});

describe('a revision that the cloud itself brought to every node', () => {
  async function replacedByCloud(image, options) {
    const scene = stage({ size: 1, ...options });
    await scene.adopt();
    scene.publish(image);
    scene.group.remove(scene.group.live(), 'reclaimed', false);
    await scene.pass(5 * MINUTE);
    expect((await scene.start()).outcome).toBe('up-to-date');
    return scene;
  }

  it('is last known good if it passes the gates', async () => {
    expect((await (await replacedByCloud({})).record()).good.id).toBe('v2');
  });

  it('is not while a check fails', async () => {
    const scene = await replacedByCloud({}, { policy: { checks }, site: { check: answering(() => true) } });
    expect((await scene.record()).good.id).toBe('v1');
  });

  it('is not with a kubelet ahead of the API server, nor is it the way back from the next', async () => {
    const scene = await replacedByCloud({ defect: 'kubelet-ahead' });
    expect((await scene.roll({ defect: 'answers-503' })).outcome).toBe('rolled-back');
    expect(scene.group.image().name).toBe('v1');
  });
});

describe('a repair', () => {
  it('does not take a revision that waits for a person as good because a scale-out launched it', async () => {
    const repair = { gracePeriodMs: MINUTE, maxAtOnce: 1 };
    const scene = stage({ size: 1, maximum: 3, policy: { automatic: false, repair } });
    await scene.adopt();
    scene.publish();
    scene.referee.ownerResizes(3, () => scene.group.resize(3));
    scene.group.afflict(scene.group.machines.get('old-1'), 'dead');
    await scene.pass(5 * MINUTE);
    await scene.sweep();
    await scene.pass(2 * MINUTE);
    expect((await scene.sweep()).outcome).toBe('succeeded');
    expect(scene.images()).toEqual(['v2', 'v2', 'v1']);
    expect((await scene.record()).good.id).toBe('v1');
  });
});

describe('a denied write', () => {
  it('halts a rollout whose only removal so far got no answer', async () => {
    const scene = stage({ zones: ['a'], kubernetes: false, policy: { maxSurge: 0, maxUnavailable: 2 } });
    let removals = 0;
    const { pool } = scene.world.site({}, async (call, perform) => {
      if (call.verb !== 'replace') return perform();
      removals += 1;
      if (removals > 2) throw new Failure('denied', 'Not allowed to replace.');
      if (removals === 1) await perform();
      throw new Failure('unanswered', 'It timed out.');
    });
    scene.site.pool = pool;
    expect((await scene.roll()).outcome).toBe('halted: failed');
  });
});
