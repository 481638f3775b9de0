import { describe, expect, it } from 'vitest';
import { Failure } from '../../src/ports/failure.ts';
import { MINUTE, stage } from '../rigs/stage.ts';

// Faults with workloads that the simulation found, each cut down to its story.

describe('a blue node whose drain begins in the step that scans its pods', () => {
  it('is still kept until they run elsewhere', async () => {
    const policy = { strategy: 'blue-green', batchSize: 0, poolSoakMs: 10 * MINUTE };
    const scene = stage({ size: 1, zones: ['a'], policy });
    scene.cluster.deploy({ name: 'db', kind: 'stateful', replicas: 1, startMs: 2 * MINUTE });
    scene.after(5 * MINUTE, () => scene.send('pause'));
    await scene.roll();
    await scene.pass(10 * MINUTE);
    expect((await scene.order('resume')).outcome).toBe('succeeded');
    expect(scene.said('remove')[0].at - scene.said('drain')[0].at).toBeGreaterThan(2 * MINUTE);
  });
});

describe('a DaemonSet that was Ready on no old node', () => {
  it('does not halt a rollout that more than doubles its pods', async () => {
    const scene = stage({ size: 1, zones: ['a'], policy: { poolSoakMs: 30 * MINUTE } });
    scene.cluster.deploy({ name: 'agent', kind: 'daemon', replicas: 0, ailment: 'never-ready' });
    await scene.pass(5 * MINUTE);
    scene.after(10 * MINUTE, () => {
      scene.group.maximum = 4;
      scene.referee.ownerResizes(4, () => scene.group.resize(4));
    });
    expect((await scene.roll()).outcome).toBe('succeeded');
  });
});

describe('a pod that had not become Ready when the rollout began', () => {
  it('does not halt it, though it was evicted before that was plain', async () => {
    const scene = stage({ size: 1, bootMs: () => 10_000, policy: { poolSoakMs: 30 * MINUTE } });
    scene.cluster.deploy({ name: 'app', replicas: 1, ailment: 'never-ready' });
    expect((await scene.roll()).outcome).toBe('succeeded');
  });
});

describe('a pod that cannot be pulled on a new node, and finds no room on an old one', () => {
  it('blames nothing, since nothing shows that it could start anywhere', async () => {
    const scene = stage({ size: 2, zones: ['a'], policy: { maxUnhealthyUpgraded: 0, maxSurge: 0, maxUnavailable: 1 } });
    scene.cluster.deploy({ name: 'apart', replicas: 2, onePer: 'host' });
    scene.cluster.registryDown = true;
    const { outcome } = await scene.roll();
    expect([outcome, (await scene.record()).quarantined]).toEqual([expect.stringMatching(/^halted/), []]);
  });
});

describe('an abort that a denied write brought about', () => {
  it('does not take the old nodes for new ones', async () => {
    const scene = stage({ size: 2 });
    scene.site.pool = scene.world.site({}, async (call, perform) => {
      if (call.verb === 'resize') throw new Failure('denied', 'Not allowed.');
      return perform();
    }).pool;
    expect([(await scene.roll()).outcome, scene.said('healthy')]).toEqual(['aborted', []]);
  });
});

describe('a revision whose last old nodes are unhealthy', () => {
  it('is not its own way back', async () => {
    const scene = stage({ size: 2, zones: ['a'], maximum: 3 });
    await scene.adopt();
    scene.publish();
    scene.group.remove([scene.group.machines.get('old-1')], 'reclaimed', false);
    await scene.pass(5 * MINUTE);
    scene.group.afflict(scene.group.machines.get('old-2'), 'dead');
    expect(await scene.plan()).toMatchObject({ from: 'image v1', to: 'image v2' });
  });
});

describe('an old node that is healthy in no balancer', () => {
  it('does not excuse the new ones, if its own revision was never proved', async () => {
    const scene = stage({ zones: ['a'], balancers: { names: ['web'], afterMs: 10_000 } });
    await scene.adopt();
    scene.publish({ defect: 'out-of-balancer' });
    scene.group.remove([scene.group.machines.get('old-1')], 'reclaimed', false);
    await scene.pass(30 * MINUTE);
    expect((await scene.roll({ defect: 'out-of-balancer' })).outcome).toBe('rolled-back');
  });
});

describe('a node whose DaemonSet pod never started', () => {
  it('does not count as serving in the rollback that a person asks for', async () => {
    const scene = stage({ zones: ['a'], policy: { maxSurge: 0, maxUnavailable: 1 } });
    scene.cluster.deploy({ name: 'agent', kind: 'daemon' });
    scene.after(2.5 * MINUTE, () => Object.assign(scene.cluster, { registryDown: true }));
    expect((await scene.roll()).outcome).toBe('halted: blind');
    scene.cluster.registryDown = false;
    const before = scene.said('drain').length;
    expect([(await scene.order('rollback')).outcome, scene.said('drain')[before].node]).toEqual([
      'rolled-back',
      'new-2',
    ]);
  });
});

describe("an operator's member that could not be pulled when the rollout began", () => {
  it('is waited for like any other, once it has run', async () => {
    const scene = stage({ zones: ['a'] });
    const quorum = scene.cluster.deploy({ name: 'quorum', kind: 'operator', replicas: 3, startMs: MINUTE });
    scene.cluster.registryDown = true;
    scene.group.remove([[...quorum.pods][0].node.machine], 'reclaimed', false);
    await scene.pass(10 * MINUTE);
    scene.after(10_000, () => Object.assign(scene.cluster, { registryDown: false }));
    expect((await scene.roll()).outcome).toBe('succeeded');
  });
});

describe('under a provider,', () => {
  const supervised = (options) => stage({ size: 3, zones: ['a'], roller: { cancels: true }, ...options });

  it('a DaemonSet that was deployed just before, and never gets Ready, halts nothing', async () => {
    const scene = supervised({ size: 1 });
    scene.cluster.deploy({ name: 'agent', kind: 'daemon', ailment: 'never-ready' });
    expect((await scene.roll()).outcome).toBe('succeeded');
  });

  it('an image on which no pod starts is not good because one of its nodes once failed', async () => {
    const scene = supervised({ policy: { maxUnhealthyUpgraded: '50%' } });
    scene.cluster.deploy({ name: 'web', replicas: 6 });
    const afflict = (mishap) => () => scene.group.afflict(scene.group.machines.get('new-1'), mishap);
    scene.after(2 * MINUTE, afflict('answers-503'));
    scene.after(3 * MINUTE, afflict(undefined));
    expect((await scene.roll({ defect: 'no-sandbox' })).outcome).not.toBe('succeeded');
  });
});

describe("a StatefulSet's member that crashes every so often, wherever it runs,", () => {
  it('does not quarantine the image that it was first seen on', async () => {
    const checkpoints = [{ at: 1, soakMs: 3 * MINUTE, approve: false }];
    const health = { intervalMs: 3000, unhealthyAfter: 2 };
    const scene = stage({ size: 3, zones: ['a'], policy: { maxUnhealthyUpgraded: 0, checkpoints, health } });
    const db = scene.cluster.deploy({ name: 'db', kind: 'stateful', replicas: 3 });
    scene.world.observers.push(({ verb, subjects }) => {
      if (verb !== 'evict' || db.brokenMember !== undefined) return;
      db.brokenMember = scene.cluster.pods.get(subjects[0]).member;
      db.templates[0].ailment = 'flaps';
    });
    expect([(await scene.roll()).outcome, (await scene.record()).quarantined]).toEqual(['succeeded', []]);
  });
});

describe('a pod that begins to crash on one of many new nodes', () => {
  it('keeps its node in every look, though the others take turns', async () => {
    const scene = stage({ size: 45, zones: ['a'], policy: { maxSurge: 45, poolSoakMs: 2 * MINUTE }, refereed: false });
    scene.cluster.deploy({ name: 'agent', kind: 'daemon' });
    const reads = [];
    scene.site.cluster = async () => {
      const api = await scene.world.site().cluster();
      const pods = async (names) => {
        const read = await api.pods(names);
        reads.push(read.get('new-1')?.some(({ crashing }) => crashing));
        return read;
      };
      return { ...api, pods };
    };
    scene.after(2 * MINUTE, () => {
      const machine = Object.assign(scene.group.machines.get('new-1'), { defect: 'breaks-daemon' });
      scene.group.afflict(machine, undefined);
    });
    await scene.roll();
    expect(reads.slice(reads.indexOf(true)).slice(0, 6), JSON.stringify(reads)).toEqual(Array(6).fill(true));
  });
});
