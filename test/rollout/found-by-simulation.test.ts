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
    expect(reason).toMatch(/than maxUnhealthy allows.*To give up: noderoll abort workers/s);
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

describe('an emptied node', () => {
  it('does not take the pods that a later drain has yet to evict for its own successors', async () => {
    const scene = stage({ size: 3, zones: ['a'], policy: { maxSurge: 3 } });
    scene.cluster.deploy({ name: 'web', replicas: 3, budgets: [2] });
    expect((await scene.roll({ defect: 'no-pull' })).outcome).toBe('rolled-back');
    expect(scene.ids()).toEqual(['old-1', 'old-2', 'old-3']);
  });

  it("nor an earlier drain's pods, which arrived while a budget held its own", async () => {
    const bootMs = (id) => (id === 'new-1' ? 90_000 : 95_000);
    const scene = stage({ size: 2, zones: ['a'], policy: { maxSurge: 2 }, bootMs, kubernetes: { startMs: 30_000 } });
    const web = scene.cluster.deploy({ name: 'web', replicas: 2, budgets: [1] });
    const readyAtRemoval = [];
    scene.group.listeners.push({ leaving: () => readyAtRemoval.push(scene.cluster.readyPods(web)) });
    expect([(await scene.roll()).outcome, readyAtRemoval.at(-1)]).toEqual(['succeeded', 2]);
  });

  it('goes if a volume that we may not read keeps its pod from every other node', async () => {
    const policy = { drain: { localVolumes: 'evict' } };
    const scene = stage({ size: 1, policy, kubernetes: { forbidden: ['persistentvolumes'] } });
    const db = scene.cluster.deploy({ name: 'db', kind: 'stateful', replicas: 1, volumes: 'local' });
    scene.group.listeners.push({ leaving: () => scene.after(MINUTE, () => scene.cluster.undeploy(db)) });
    expect((await scene.roll()).outcome).toBe('succeeded');
  });
});

describe('a revision on which no pod has started', () => {
  it('is not called good because the last old node was taken away', async () => {
    const scene = stage({ size: 1, zones: ['a'] });
    scene.cluster.deploy({ name: 'web', replicas: 2 });
    scene.after(80_000, () => scene.group.remove([scene.group.machines.get('old-1')], 'reclaimed', false));
    expect((await scene.roll({ defect: 'no-sandbox' })).outcome).toBe('halted: blind');
    expect((await scene.record()).good.id).toBe('v1');
  });
});

describe('a DaemonSet pod that cannot be pulled', () => {
  it('is no evidence against a revision on which it has run, though that node is gone', async () => {
    const scene = stage({ size: 2, zones: ['a'], policy: { maxUnhealthyUpgraded: 0 } });
    scene.cluster.deploy({ name: 'agent', kind: 'daemon', replicas: 0 });
    scene.after(2.5 * MINUTE, () => {
      scene.cluster.registryDown = true;
      scene.group.remove([scene.group.machines.get('new-1')], 'reclaimed', false);
    });
    expect([(await scene.roll()).outcome, (await scene.record()).quarantined]).toEqual(['halted: blind', []]);
  });
});

describe("a halt for an operator's member whose node is gone", () => {
  it('is lifted by resume once the operator no longer wants that member', async () => {
    const scene = stage({ size: 1, policy: { drain: { localVolumes: 'evict' } } });
    const db = scene.cluster.deploy({ name: 'db', kind: 'operator', replicas: 1, volumes: 'local' });
    expect((await scene.roll()).outcome).toBe('halted: drain');
    scene.cluster.undeploy(db);
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });
});

describe('the load balancer gate', () => {
  it('holds though one old node ails, and is healthy in no balancer', async () => {
    const scene = stage({ size: 6, balancers: { names: ['web'], afterMs: MINUTE } });
    scene.group.afflict(scene.group.machines.get('old-2'), 'answers-503');
    expect((await scene.roll({ defect: 'out-of-balancer' })).outcome).toBe('rolled-back');
  });
});

describe('a machine that Spot took, and that the group still counts', () => {
  it('keeps our protection on, so that the group scales in no sound one', async () => {
    const scene = stage({ size: 2, zones: ['a'], policy: { maxSurge: 2 } });
    scene.cluster.deploy({ name: 'web', replicas: 4 });
    scene.after(80_000, () => scene.group.reclaim(scene.group.machines.get('old-2'), 2 * MINUTE));
    expect((await scene.roll()).outcome).toBe('succeeded');
    await scene.pass(2 * MINUTE);
    expect(scene.ids()).toEqual(['new-1', 'new-2']);
  });
});

describe('a node from a warm pool', () => {
  it('must boot before a rollback drains another on the strength of it', async () => {
    const warmedMs = (id) => (['new-1', 'new-2'].includes(id) ? 0 : 20 * MINUTE);
    const scene = stage({ size: 2, zones: ['a'], policy: { poolSoakMs: 60 * MINUTE }, warmedMs });
    scene.after(10 * MINUTE, () => scene.send('rollback'));
    expect((await scene.roll()).outcome).toBe('rolled-back');
    expect(scene.said('healthy').map(({ node }) => node)).toEqual(['new-1', 'new-2', 'new-3', 'new-4']);
  });
});

describe('blue-green with a zonal volume', () => {
  it('gets a second node into its zone by the maxSurge that its halt advises', async () => {
    const scene = stage({ size: 1, zones: ['a', 'b'], policy: { strategy: 'blue-green' } });
    scene.cluster.deploy({ name: 'db', kind: 'stateful', replicas: 1, volumes: 'zonal' });
    // With one node in each zone, the cloud may pick b once more before it must pick a.
    expect((await scene.roll()).reason).toContain('Set maxSurge: 3');
    expect(scene.group.launches).toBe(1);
    scene.world.policy.maxSurge = 3;
    expect((await scene.order('resume', { reconfigure: true })).outcome).toBe('succeeded');
  });
});

describe('a new node whose bootTimeout ran out in an outage of its zone', () => {
  it('gets a moment to start its DaemonSet pods', async () => {
    const health = { bootTimeoutMs: 2 * MINUTE };
    const scene = stage({ size: 2, zones: ['a'], policy: { maxSurge: 2, health } });
    scene.cluster.deploy({ name: 'agent', kind: 'daemon', replicas: 0 });
    const afflictAll = (mishap) => () => scene.group.live().map((machine) => scene.group.afflict(machine, mishap));
    scene.after(MINUTE, afflictAll('dead'));
    scene.after(2 * MINUTE + 10_000, afflictAll(undefined));
    expect((await scene.roll()).outcome).toBe('succeeded');
  });
});

describe('a member that was crashing on a node that has since died', () => {
  it('fails no new node', async () => {
    const scene = stage({ size: 6, zones: ['a'] });
    scene.cluster.deploy({ name: 'db', kind: 'stateful', replicas: 3, brokenMember: 0, ailment: 'crashes' });
    scene.group.afflict(scene.group.machines.get('old-1'), 'dead');
    expect([(await scene.roll()).outcome, scene.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});

describe('a registry that is down for every node', () => {
  function outage(options) {
    const scene = stage({ size: 2, zones: ['a'], policy: { maxUnhealthyUpgraded: 0 }, ...options });
    scene.cluster.deploy({ name: 'web', replicas: 4 });
    scene.cluster.registryDown = true;
    return scene;
  }

  it('is not blamed on the image because a pause kept its pods from being tried on an old node', async () => {
    const scene = outage();
    scene.after(2 * MINUTE, () => scene.send('pause'));
    expect((await scene.roll()).outcome).toBe('halted: paused');
    await scene.pass(5 * MINUTE);
    await scene.sweep();
    await scene.sweep();
    expect((await scene.record()).quarantined).toEqual([]);
  });

  it('nor because our own cordon never landed', async () => {
    const scene = outage();
    const mendedAt = scene.clock.now() + 20 * MINUTE;
    scene.site.cluster = scene.world.site({}, async (call, perform) => {
      if (call.verb === 'cordon' && call.subjects[0] === 'new-1' && scene.clock.now() < mendedAt)
        throw new Failure('conflict', 'It has changed.');
      return perform();
    }).cluster;
    expect([(await scene.roll()).outcome, (await scene.record()).quarantined]).toEqual([
      expect.stringMatching(/^halted/),
      [],
    ]);
  });
});

describe('a successor that a second drain evicts before it is Ready', () => {
  it('still keeps the first node', async () => {
    const policy = { maxSurge: 1, maxUnavailable: 1 };
    const scene = stage({ size: 2, zones: ['a'], bootMs: () => 20_000, policy });
    const members = { name: 'db', kind: 'operator', replicas: 2, startMs: 2 * MINUTE, on: ['old-1', 'old-2'] };
    scene.cluster.deploy(members);
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(scene.said('remove')[0].at - scene.said('drain')[1].at).toBeGreaterThan(2 * MINUTE);
  });
});

describe('a new node that Spot takes while it cannot be judged', () => {
  it('is not blamed for the probe that fails just after the pool was read', async () => {
    const scene = stage({
      refereed: false,
      zones: ['a'],
      policy: { maxUnhealthyUpgraded: 0, health: { bootTimeoutMs: 2 * MINUTE } },
    });
    const { clock, group, world } = scene;
    const began = clock.now();
    scene.site.cluster = world.site({}, async (call, perform) => {
      const elapsed = clock.now() - began;
      if (call.port !== 'cluster' || elapsed < MINUTE) return perform();
      const machine = group.machines.get('new-1');
      if (elapsed > 10 * MINUTE && machine && !machine.reclaimed) group.reclaim(machine);
      throw new Failure('unanswered', 'No answer.');
    }).cluster;
    expect((await scene.roll()).outcome).toBe('halted: blind');
    for (const wait of [MINUTE, 10 * MINUTE, MINUTE]) await scene.pass(wait).then(() => scene.start());
    expect([group.machines.get('new-1')?.reclaimed ?? true, (await scene.record()).quarantined]).toEqual([true, []]);
  });
});

describe('a cordon that keeps failing while the other marks go through', () => {
  it('halts the rollout, and is named', async () => {
    const scene = stage({ size: 9, policy: { drain: { onTimeout: 'skip', timeoutMs: MINUTE } } });
    scene.site.cluster = scene.world.site({}, async (call, perform) => {
      if (call.verb === 'cordon') throw new Failure('throttled', 'The cordon was throttled.');
      return perform();
    }).cluster;
    expect(await scene.roll()).toEqual({
      outcome: 'halted: failed',
      reason: expect.stringContaining('cordon was throttled'),
    });
  });
});

describe('a revert that is taken back while the cluster is slow to answer', () => {
  it('does not lift the pin', async () => {
    const scene = stage({ size: 1 });
    expect((await scene.roll({ defect: 'answers-503' })).outcome).toBe('rolled-back');
    const [good, bad] = scene.group.versions;
    scene.group.publish(good);
    scene.site.cluster = scene.world.site({}, async (_call, perform) => {
      if (scene.group.versions.at(-1) === good) scene.group.publish(bad);
      return perform();
    }).cluster;
    await scene.sweep();
    expect([scene.group.versions.at(-1), scene.group.image()]).toEqual([bad, good]);
  });
});
