import { describe, expect, it } from 'vitest';
import { lift } from '../../src/engine/lifting.ts';
import { readEvidence } from '../../src/engine/store/evidence.ts';
import { claimSlot } from '../../src/engine/store/fleet.ts';
import { readSpare } from '../../src/engine/store/spare.ts';
import { runLocally } from '../../src/library/index.ts';
import { Failure } from '../../src/ports/failure.ts';
import { memoryStore } from '../../src/simulator/memory-store.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { DAY, HOUR, MINUTE, SECOND, stage } from '../rigs/stage.ts';

const BAD = { defect: 'answers-503' };
const evidenceOf = async (scene) => readEvidence(scene.site, (await scene.history())[0].summary.id);

describe('evidence', () => {
  it.each([{}, { kubernetes: false }])(
    'is taken while the machine runs, of five at most, and the pin does not wait for it (%o)',
    async (options) => {
      const scene = stage({ size: 8, policy: { maxSurge: 8 }, ...options });
      const { evidence } = scene.site;
      scene.site.evidence = (...subject) => scene.clock.sleep(9 * SECOND).then(() => evidence(...subject));
      const writes = scene.writes();
      expect((await scene.roll(BAD)).outcome).toBe('rolled-back');
      expect(writes.find(({ verb }) => verb === 'pin').at - scene.said('rolling-back')[0].at).toBeLessThan(SECOND);
      expect((await evidenceOf(scene)).map(({ probe, control }) => [probe, control.probe])).toEqual(
        Array(5).fill(['port 10256 answers 503', 'answers 200']),
      );
    },
  );

  it('is taken of one new node where a person found the fault', async () => {
    const scene = stage({ policy: { poolSoakMs: HOUR } });
    scene.after(30 * MINUTE, () => scene.send('rollback'));
    await scene.roll();
    expect(await evidenceOf(scene)).toMatchObject([{ node: 'new-1', why: 'it ran the revision that failed' }]);
  });

  it('that cannot be stored keeps no rollback from its end', async () => {
    const scene = stage();
    const { store } = scene.site;
    const write = (key, ...rest) =>
      key.startsWith('evidence/') ? Promise.reject(new Failure('denied', 'Not allowed.')) : store.write(key, ...rest);
    scene.site.store = { ...store, write };
    expect([(await scene.roll(BAD)).outcome, await evidenceOf(scene)]).toEqual(['rolled-back', []]);
  });
});

describe('a notice', () => {
  function told(options) {
    const scene = stage(options);
    const receivers = [0, 1].map(() => ({ isAway: false, got: [] }));
    scene.site.notifiers = receivers.map((one) => async (notice) => {
      if (one.isAway) throw new Failure('unanswered', 'HTTP 503.');
      one.got.push(notice);
    });
    return { scene, receivers, kinds: () => receivers.map(({ got }) => got.map(({ kind }) => kind).join()) };
  }
  const ALL = 'started,rolling-back,pinned,rolled-back';

  it("outlasts one receiver's outage, in its order, and reaches the other once", async () => {
    const { scene, receivers, kinds } = told();
    receivers[0].isAway = true;
    await scene.roll(BAD);
    expect(kinds()).toEqual(['', ALL]);
    receivers[0].isAway = false;
    await scene.sweep();
    expect([kinds(), await scene.site.store.list('notices/')]).toEqual([[ALL, ALL], []]);
  });

  it('is sent again while the rollout runs', async () => {
    const { scene, receivers } = told();
    receivers[0].isAway = true;
    scene.after(MINUTE, () => Object.assign(receivers[0], { isAway: false }));
    let early;
    scene.after(2 * MINUTE, () => (early = receivers[0].got.length));
    await scene.roll();
    expect(early).toBe(1);
  });

  it('outlasts a runner that dies as it sends', async () => {
    const { scene, kinds } = told();
    const { notifiers } = scene.site;
    scene.site.notifiers = notifiers.map(() => () => new Promise(() => undefined));
    scene.publish(BAD);
    void scene.send('start');
    await scene.pass(SECOND);
    void runLocally(scene.site);
    await scene.pass(HOUR);
    scene.site.notifiers = notifiers;
    await scene.sweep();
    expect(kinds()).toEqual([ALL, ALL]);
  });

  it('is given up after a week', async () => {
    const { scene, receivers } = told();
    receivers[0].isAway = true;
    await scene.roll();
    await scene.pass(8 * DAY);
    await scene.sweep();
    expect(await scene.site.store.list('notices/')).toEqual([]);
  });

  it('of a failed gate has the evidence, and the command that tells more', async () => {
    const { scene, receivers } = told({ policy: { onFailure: 'pause' } });
    await scene.roll(BAD);
    expect(receivers[0].got.find(({ kind }) => kind === 'halted')).toMatchObject({
      evidence: [expect.stringMatching(/^new-1: health port: port 10256 answers 503 \(the old old-\d: answers 200\)$/)],
      command: 'noderoll explain workers',
    });
  });
});

describe('a quarantine that is lifted', () => {
  it('is so for the whole fleet, and the image comes through the gates again', async () => {
    const shared = { store: memoryStore(), clock: new VirtualClock(), refereed: false };
    const [staging, production] = ['staging', 'production'].map((name) => stage({ name, ...shared }));
    await production.adopt();
    await staging.roll(BAD);
    expect((await production.roll()).reason).toContain('it failed on staging');

    const sites = [staging.site, production.site];
    expect(await lift(sites, [production.site], 'v2', 'grace')).toEqual([{ pool: 'staging', revision: 'image v2' }]);
    expect((await production.start()).outcome).toBe('succeeded');
    expect((await staging.sweep()).outcome).toBe('rolled-back');
  });

  it('is so in the spare copy too, though another writer gets there first', async () => {
    const scene = stage({ refereed: false });
    await scene.roll(BAD);
    const { store } = scene.site;
    let races = 1;
    const write = (key, body, expected) =>
      key.startsWith('spare/') && races-- > 0 ? undefined : store.write(key, body, expected);
    const site = { ...scene.site, store: { ...store, write } };
    expect((await readSpare(site)).quarantined).toHaveLength(1);
    await lift([site], [site], 'v2', 'grace');
    expect((await readSpare(site)).quarantined).toEqual([]);
  });

  it('is refused while its rollback runs', async () => {
    const scene = stage({ policy: { onFailure: 'pause' } });
    await scene.roll(BAD);
    await expect(lift([scene.site], [scene.site], 'v2', 'grace')).rejects.toThrow('still dealing with it');
  });
});

describe('steering by node', () => {
  it('takes a skipped node up again only at the resume after the others', async () => {
    const scene = stage();
    const ledger = scene.cluster.deploy({ name: 'ledger', replicas: 1, budgets: [1], on: ['old-2'] });
    await scene.roll();
    expect((await scene.order('skip', { nodes: ['old-2'] })).reason).toContain('old-2: ada skipped it');
    ledger.budgets = [0];
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it.each([
    ['force', 'old-2', 'cannot be forced: pod shop/disk-0 keeps its data'],
    ['skip', 'new-1', 'has no drain of new-1 ahead'],
    ['skip', 'olld-2', 'Did you mean old-2?'],
    ['start', 'old-2', 'is under way'],
  ])('refuses %s of %s', async (kind, node, words) => {
    const scene = stage();
    scene.cluster.deploy({ name: 'disk', kind: 'stateful', replicas: 1, volumes: 'local', on: ['old-2'] });
    await scene.roll();
    expect(await scene.order(kind, { nodes: [node] })).toEqual({
      outcome: 'refused',
      reason: expect.stringContaining(words),
    });
  });
});

describe('a control plane', () => {
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  /** `plane.unready` is what its API server says. `plane.fewest` is the fewest members that it ever had in service. */
  function ofThree(policy) {
    const scene = stage({ size: 3, policy, refereed: false });
    const { cluster } = scene.site;
    const plane = { unready: undefined, fewest: 3 };
    const shown = (view) => {
      const nodes = new Map([...view.nodes].map(([id, node]) => [id, { ...node, labels }]));
      const out = [...nodes.values()].flatMap(({ name, ready, cordoned }) => (ready && !cordoned ? [] : [name]));
      return { ...view, nodes, controlPlane: { out, unready: plane.unready } };
    };
    scene.site.cluster = () =>
      cluster().then((api) => ({ ...api, nodes: (machines) => api.nodes(machines).then(shown) }));
    scene.world.observers.push(() => () => {
      const members = scene.group.live().map(({ id }) => scene.cluster.nodes.get(id));
      plane.fewest = Math.min(
        plane.fewest,
        members.filter((node) => node?.ready && !node.marks.includes('cordon')).length,
      );
    });
    return { scene, plane };
  }

  it.each([
    [{ maxSurge: 0, maxUnavailable: '100%' }, 2],
    [{ maxSurge: 3, maxUnavailable: 3 }, 3],
    [{ strategy: 'blue-green' }, 3],
  ])('under %o keeps %i in service', async (policy, fewest) => {
    const { scene, plane } = ofThree(policy);
    expect([(await scene.roll()).outcome, plane.fewest], scene.story()).toEqual(['succeeded', fewest]);
  });

  it('goes back one at a time, though all three fail at once', async () => {
    const { scene, plane } = ofThree({ poolSoakMs: HOUR });
    scene.after(30 * MINUTE, () => {
      for (const machine of scene.group.live()) machine.defect = 'answers-503';
    });
    expect([(await scene.roll()).outcome, plane.fewest >= 2], scene.story()).toEqual(['rolled-back', true]);
  });

  it('loses no node while etcd is not ready, and the halt says so', async () => {
    const { scene, plane } = ofThree();
    plane.unready = '/readyz answers 500 for etcd';
    expect([(await scene.roll()).reason, scene.said('drain')]).toEqual([expect.stringContaining('500 for etcd'), []]);
    plane.unready = undefined;
    expect((await scene.order('resume')).outcome).toBe('succeeded');
  });

  it('has one rollout at a time, whatever the limits of the fleet', async () => {
    const { scene } = ofThree({ checkpoints: [{ at: 1, soakMs: 0, approve: true }] });
    await scene.roll();
    const other = { ...scene.site, name: 'zone-b', fleet: { ...scene.site.fleet, maxPerCluster: 9 } };
    expect(await claimSlot(other, false, 'simulator')).toContain(
      'workers is replacing nodes of the same control plane',
    );
    expect(await claimSlot(other, false, 'another server')).toBeUndefined();
  });
});
