import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, stage } from '../rigs/stage.ts';

function blocked(drain, spec = { budgets: [1] }, policy = {}) {
  const scene = stage({ policy: { drain, ...policy } });
  const pinned = scene.cluster.deploy({ name: 'ledger', replicas: 1, on: ['old-1'], ...spec });
  return { ...scene, pinned };
}
const old = (scene) => scene.ids().filter((id) => id.startsWith('old'));

describe('a drain that cannot finish', () => {
  it('halts with the pod and its budget, after the other nodes, and resume finishes it', async () => {
    const scene = blocked({});
    expect(await scene.roll()).toEqual({
      outcome: 'halted: drain',
      reason: expect.stringMatching(/shop\/ledger allows 0 disruptions of pod shop\/ledger-1/),
    });
    expect(old(scene)).toEqual(['old-1']);
    scene.pinned.budgets = [0];
    expect([(await scene.order('resume')).outcome, old(scene)]).toEqual(['succeeded', []]);
  });

  it('is skipped, uncordoned, and ends halted', async () => {
    const scene = blocked({ onTimeout: 'skip' });
    expect([(await scene.roll()).outcome, old(scene)]).toEqual(['halted: drain', ['old-1']]);
    expect(scene.cluster.nodes.get('old-1').marks).toEqual([]);
  });

  it('spends no checkpoint where every node is skipped', async () => {
    const checkpoints = [{ at: 1, soakMs: MINUTE, approve: true }];
    const scene = stage({
      size: 2,
      policy: { drain: { onTimeout: 'skip' }, maxSurge: 0, maxUnavailable: 1, checkpoints },
    });
    const web = scene.cluster.deploy({ name: 'web', replicas: 2, on: ['old-1', 'old-2'], budgets: [2] });
    expect((await scene.roll()).outcome, scene.story()).toBe('halted: drain');
    web.budgets = [1];
    expect((await scene.order('resume')).reason).toContain('1 of 2 nodes are replaced and healthy');
  });

  it('is forced only once its time is up', async () => {
    const scene = blocked({ onTimeout: 'force' });
    const writes = scene.writes();
    expect((await scene.roll()).outcome).toBe('succeeded');
    expect(writes.find(({ verb }) => verb === 'deletePod').at - scene.said('drain').at(-1).at).toBeGreaterThan(
      15 * MINUTE,
    );
  });

  it('holds up no other slot', async () => {
    const scene = blocked({}, { replicas: 1, webhook: 'not yet', graceMs: HOUR }, { maxSurge: 2 });
    expect([(await scene.roll()).outcome, scene.said('drain')[0].node, old(scene)]).toEqual([
      'halted: drain',
      'old-1',
      ['old-1'],
    ]);
  });

  it.each([
    [{ doNotDisrupt: true }, 'karpenter.sh/do-not-disrupt'],
    [{ kind: 'bare' }, 'no controller'],
  ])('waits for a pod that is %o', async (spec, words) => {
    const scene = blocked({}, spec);
    expect([await scene.roll(), scene.cluster.evictions]).toEqual([
      { outcome: 'halted: drain', reason: expect.stringContaining(words) },
      0,
    ]);
  });

  it('moves a single replica by starting its successor first', async () => {
    const scene = blocked({ singleReplica: 'restart' });
    const ready = [];
    scene.world.observers.push(() => () => ready.push(scene.cluster.readyPods(scene.pinned)));
    expect([(await scene.roll()).outcome, Math.min(...ready), scene.pinned.made]).toEqual(['succeeded', 1, 2]);
  });
});

describe('a node with a zonal volume', () => {
  it('is drained only when its zone has another node', async () => {
    const scene = stage({ size: 3, policy: { maxSurge: 3 } });
    const db = scene.cluster.deploy({ name: 'db', replicas: 1, zone: 'b', detachMs: 1000, on: ['old-2'] });
    const homes = new Set();
    scene.world.observers.push(() => () => homes.add([...db.pods].every(({ node }) => node !== undefined)));
    expect([(await scene.roll()).outcome, [...homes]]).toEqual(['succeeded', [true]]);
  });
});
