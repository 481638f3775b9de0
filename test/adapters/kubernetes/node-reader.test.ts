import pMap from 'p-map';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { kubernetesCluster, openApi } from '../../../src/adapters/kubernetes/index.ts';
import { systemClock } from '../../../src/adapters/local/clock.ts';
import { startKubernetes } from '../../rigs/kubernetes/index.ts';
import { programs } from '../../rigs/programs.ts';

const { signal } = new AbortController();

describe.skipIf(!programs('kubernetes'))('a small pool in a large cluster', () => {
  let rig;
  let front;
  beforeAll(async () => {
    rig = await startKubernetes({ controllers: false });
    front = await rig.front();
    const others = Array.from({ length: 40 }, (_, index) => `other-${index}`);
    await pMap(others, (name) => rig.join({ name, providerId: name, labels: { tier: 'db' } }), { concurrency: 8 });
  });
  afterAll(() => rig?.stop());

  let count = 0;
  const machine = () => ({ id: `vm-${++count}`, name: `Host-${count}.internal`, providerId: `cloud://vm-${count}` });
  const join = ({ name, providerId }, nodeName = name.toLowerCase()) => rig.join({ name: nodeName, providerId });

  /** `read` gives the names of the pool's Nodes, and whether it took a list of all. */
  async function pool() {
    let [aheadMs, lists] = [0, 0];
    const clock = { ...systemClock, now: () => systemClock.now() + aheadMs };
    front.intercept = ({ url }) => void (url.startsWith('/api/v1/nodes?limit=500') && ++lists);
    const cluster = kubernetesCluster(
      await openApi({ kind: 'file', path: front.kubeconfig }, { clock, env: {} }),
      `pool-${count}`,
      clock,
    );
    return {
      cluster,
      pass(ms) {
        aheadMs += ms;
      },
      async read(machines, othersSince = 0) {
        const before = lists;
        const view = await cluster.nodes(machines, [], othersSince);
        return { ...view, names: [...view.nodes.values()].map(({ name }) => name), listed: lists > before };
      },
    };
  }

  it('lists once, however long a machine boots, and then finds its Node by name', async () => {
    const [old, booting] = [machine(), machine()];
    await join(old);
    const { read, pass } = await pool();
    expect(await read([old])).toMatchObject({ listed: true });
    pass(3_600_000);
    expect(await read([old, booting])).toMatchObject({ listed: false, names: [old.name.toLowerCase()] });
    await join(booting, `host-${count}`);
    const view = await read([old, booting]);
    expect([view.listed, view.names.length, view.foreignLabels.has('tier=db')]).toEqual([false, 2, true]);
    expect(await read([old, booting], Date.now() + 1)).toMatchObject({ listed: true });
  });

  it('finds a Node that has an unexpected name within a minute, and the next at once', async () => {
    const [old, first, second] = [machine(), machine(), machine()];
    await join(old);
    const { read, pass } = await pool();
    await read([old]);
    await join(first, 'renamed-1');
    pass(61_000);
    expect((await read([old, first])).names).toContain('renamed-1');
    await join(second, 'renamed-2');
    expect((await read([old, first, second])).names).toContain('renamed-2');
  });

  it('finds such a Node though another pool has lost one meanwhile', async () => {
    const [old, young, foreign] = [machine(), machine(), machine()];
    await join(old, 'renamed-3');
    await join(foreign, 'foreign');
    const { read, pass } = await pool();
    await read([old]);
    await join(young, 'renamed-4');
    await rig.remove('foreign');
    pass(31_000);
    expect((await read([old, young])).names).toContain('renamed-4');
  });

  it('shows our own last write, and a Node that keeps a mark after its machine has gone', async () => {
    const own = machine();
    const { metadata } = await join(own);
    const { read, cluster } = await pool();
    await read([own]);
    await cluster.mark(metadata, ['cordon'], signal);
    expect((await read([own])).nodes.get(own.id).marks).toEqual(['cordon']);
    expect(await read([])).toMatchObject({ listed: false, strays: [{ name: metadata.name }] });
    await rig.remove(metadata.name);
    expect(await read([])).toMatchObject({ listed: false, strays: [] });
  });
});
