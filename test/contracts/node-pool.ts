import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { isLive } from '../../src/rollout/model/pool.ts';

export const attempt = () => ({ id: randomUUID(), signal: AbortSignal.timeout(30_000) });
export const question = (revisions = []) => ({ revisions, operations: [], providerHealth: false });

/**
 * What every NodePool must do. Call it inside a `describe`. `open()` gives a harness around a new pool of three running
 * nodes of one revision, which may grow to six:
 * - `pool`: the adapter;
 * - `publish()`: as its owner, makes the pool launch a new image;
 * - `republish()`: as its owner, writes the same content again;
 * - `settle()` (optional): lets time pass, so that launches and deletions go on. It is called until they have ended.
 */
export function nodePoolContract(open) {
  async function start() {
    const harness = await open();
    const { pool } = harness;
    const remembered = [];
    const look = () => pool.observe(question(remembered));
    async function settled() {
      for (let round = 0; round < 600; round++) {
        await harness.settle?.();
        const view = await look();
        const quiet = view.nodes.every(({ state }) => state !== 'starting' && state !== 'leaving');
        if (quiet && !view.busy && view.nodes.filter(isLive).length === view.desired) return view;
      }
      throw new Error('the pool did not settle');
    }
    const before = await settled();
    remembered.push(before.target);
    /** One more node, as the next scale-out would make it. */
    async function grow() {
      const { desired, nodes } = await settled();
      await pool.resize({ from: desired, to: desired + 1 }, attempt());
      return (await settled()).nodes.find(({ id }) => !nodes.some((node) => node.id === id));
    }
    return { ...harness, look, settled, grow, before, head: () => pool.head({ revisions: remembered }) };
  }
  const ids = (view) => view.nodes.map(({ id }) => id).sort();

  it('shows its nodes, all of the revision that it launches', async () => {
    const { before, head, pool } = await start();
    expect(before.desired).toBe(3);
    expect(new Set(ids(before)).size).toBe(3);
    expect(new Set(before.nodes.map(({ providerId }) => providerId)).size).toBe(3);
    for (const node of before.nodes) {
      expect(node).toMatchObject({ state: 'running', revision: before.target.id, address: expect.any(String) });
      expect(before.zones).toContain(node.zone);
    }
    expect(before.conflict).toBeUndefined();
    expect(before.launchErrors).toEqual([]);
    expect(await head()).toEqual({ target: before.target, definition: before.definition });
    expect((await pool.resolve(before.definition)).id).toBe(before.target.id);
    expect(await pool.obstacle(before.target)).toBeUndefined();
    expect(JSON.parse(JSON.stringify(before.target))).toEqual(before.target);
  });

  it('takes the same content for the same revision', async () => {
    const { before, republish, settled } = await start();
    await republish();
    const after = await settled();
    expect([after.target.id, ...after.nodes.map(({ revision }) => revision)]).toEqual(Array(4).fill(before.target.id));
  });

  it('launches a new image as a new revision, and leaves the old nodes old', async () => {
    const { before, publish, grow, look } = await start();
    await publish();
    const added = await grow();
    const after = await look();
    expect(after.target.id).not.toBe(before.target.id);
    expect(added.revision).toBe(after.target.id);
    expect(after.nodes.filter(({ revision }) => revision === before.target.id)).toHaveLength(3);
    expect(after.revisions.map(({ id }) => id)).toEqual(expect.arrayContaining([before.target.id, after.target.id]));
  });

  it('refuses a resize from a size that it no longer has', async () => {
    const { pool, settled } = await start();
    await expect(pool.resize({ from: 2, to: 4 }, attempt())).rejects.toMatchObject({ kind: 'conflict' });
    expect((await settled()).desired).toBe(3);
  });

  it('retires the node that is named, and only once', async () => {
    const { before, pool, settled } = await start();
    const [, node] = before.nodes;
    await pool.retire([node], attempt());
    await settled();
    await expect(pool.retire([node], attempt())).rejects.toMatchObject({ kind: 'missing' });
    const after = await settled();
    expect(after.desired).toBe(2);
    expect(ids(after)).toEqual(ids(before).filter((id) => id !== node.id));
  });

  it('replaces a node and keeps its size', async ({ skip }) => {
    const { before, pool, settled } = await start();
    if (!before.traits.replaces) skip();
    await pool.replace([before.nodes[0]], attempt());
    const after = await settled();
    expect(after.desired).toBe(3);
    expect(ids(before).filter((id) => !ids(after).includes(id))).toEqual([before.nodes[0].id]);
  });

  it('keeps protected nodes through a scale-in, and passes over one that is gone', async ({ skip }) => {
    const { before, pool, settled } = await start();
    if (before.traits.protection !== 'available') skip();
    await pool.protect(before.nodes.slice(0, 2), true, attempt());
    await settled();
    await pool.resize({ from: 3, to: 2 }, attempt());
    expect((await settled()).nodes.map((node) => node.protected)).toEqual([true, true]);
    await pool.protect(before.nodes, false, attempt());
    expect((await settled()).nodes.map((node) => node.protected)).toEqual([false, false]);
  });

  it('never lowers its maximum below its size', async ({ skip }) => {
    const { before, pool, settled } = await start();
    if (before.maximum === undefined) skip();
    await pool.setMaximum(9, attempt());
    expect((await settled()).maximum).toBe(9);
    await pool.setMaximum(1, attempt());
    const after = await settled();
    expect([after.maximum, after.desired, ids(after)]).toEqual([3, 3, ids(before)]);
  });

  it('sets each setting and puts it back', async ({ skip }) => {
    const { before, pool, settled } = await start();
    if (before.settings.length === 0) skip();
    for (const { key, value, needed } of before.settings) {
      await pool.adjust(key, needed, attempt());
      expect((await settled()).settings.find((one) => one.key === key).value).toBe(needed);
      await pool.adjust(key, value, attempt());
      await settled();
    }
    expect((await settled()).settings).toEqual(before.settings);
  });

  it('launches a pinned revision, until it is pointed back', async () => {
    const { before, pool, publish, head, grow, settled } = await start();
    await publish();
    const bad = await head();
    for (const _repeat of [1, 2]) {
      await pool.pin(JSON.parse(JSON.stringify(before.target)), attempt());
      await settled();
    }
    expect((await head()).target.id).toBe(before.target.id);
    expect((await grow()).revision).toBe(before.target.id);
    expect((await pool.resolve(bad.definition)).id).toBe(bad.target.id);

    await pool.point(JSON.parse(JSON.stringify(bad.definition)), attempt());
    expect((await grow()).revision).toBe(bad.target.id);
    expect((await head()).definition).toEqual(bad.definition);
  });

  it('sends nothing once the lease is over', async () => {
    const { before, pool, settled } = await start();
    const late = { id: randomUUID(), signal: AbortSignal.abort() };
    await expect(pool.resize({ from: 3, to: 4 }, late)).rejects.toMatchObject({ name: 'Failure' });
    await expect(pool.retire([before.nodes[0]], late)).rejects.toMatchObject({ name: 'Failure' });
    expect(ids(await settled())).toEqual(ids(before));
  });
}
