import { it } from 'vitest';
import { adoptPool, readRecord, requestFor, runLocally, sweep } from '../../src/engine/index.ts';
import { checkPin } from '../../src/engine/pin-check.ts';
import { releasePool } from '../../src/engine/release.ts';
import { memoryOf } from '../../src/engine/step/owner.ts';
import { outdatedNodes, PLAIN_QUESTION } from '../../src/rollout/index.ts';

async function driving(pool) {
  const told = [];
  const { readEveryMs = 0 } = pool;
  const site = () => ({ ...pool.site(), notifiers: [async ({ kind }) => void told.push(kind)] });
  const { clock } = site();
  const order = async (kind, flags) => {
    await clock.sleep(1000);
    return runLocally(site(), { request: requestFor(site(), { kind, by: 'ada', ...flags }) });
  };
  const view = async () => {
    await clock.sleep(readEveryMs);
    return (await site().pool()).observe({ ...PLAIN_QUESTION, ...memoryOf(await readRecord(site())) });
  };
  await adoptPool(site());
  const good = (await view()).target;
  return {
    good,
    told,
    order,
    view,
    record: () => readRecord(site()),
    release: () => releasePool(site(), 'ada', ({ kind }) => order(kind)),
    /** Lets a change of the owner's show in every read. */
    settle: async () => clock.sleep((await view()).traits.lagMs + 1000),
    looks: {
      start: () => order('start'),
      sweep: () => sweep([site()], { budgetMs: 60_000 }).then(() => runLocally(site())),
      status: () => checkPin(site(), 'ada'),
    },
  };
}

/**
 * What must hold of a pin, however the owner names a revision. `open()` gives a pool of good nodes:
 *
 *   site()            as a new process has it
 *   publish(isBad)    the owner's next image
 *   reapply()         points the pool where its owner's code says, as an unrelated `terraform apply` does
 *   revert()          the owner goes back to the first image
 *   fixed             its definition names one revision, and nothing in it floats
 *   hidesChanges      a write of the definition may hold a change that cannot be read back, so `start` replaces older nodes
 *   readEveryMs       how far apart the test's own reads must be, to stay within the cloud's rate limit
 */
export function pinContract(open, { looks = ['start', 'sweep', 'status'] } = {}) {
  async function rolledBack(expect) {
    const pool = await open();
    const runner = await driving(pool);
    await pool.publish(true);
    const bad = await runner.view();
    expect((await runner.order('start')).record.last.outcome).toBe('rolled-back');
    expect((await runner.view()).target.id).toBe(runner.good.id);
    return { pool, bad, ...runner };
  }

  it.for(looks)(
    '%s pins again after an unrelated apply, and lifts the pin after a revert',
    async (look, { expect }) => {
      const { pool, good, told, view, record, settle, order, release, looks } = await rolledBack(expect);
      for (const times of [2, 3]) {
        await pool.reapply();
        await settle();
        await looks[look]();
        expect([(await view()).target.id, told.filter((kind) => kind === 'pinned').length]).toEqual([good.id, times]);
      }

      await pool.revert();
      await settle();
      await looks[look]();
      const lifted = await view();
      await pool.reapply();
      expect([(await record()).pin, lifted.definition]).toEqual([undefined, (await view()).definition]);

      const forced = await order('start', { force: true });
      expect(['up-to-date', ...(pool.hidesChanges ? ['started'] : [])]).toContain(forced.answer.outcome);
      await release();
      expect(await view()).toMatchObject({ definition: lifted.definition, target: { id: good.id } });
    },
  );

  it('a fixed image lifts the pin, and is rolled out', async ({ expect }) => {
    const { pool, good, bad, view, record, settle, looks } = await rolledBack(expect);
    await pool.publish(false);
    await settle();
    await looks.sweep();
    const after = await view();
    await pool.reapply();
    expect(await record()).toMatchObject({ last: { outcome: 'succeeded' }, quarantined: [{ id: bad.target.id }] });
    expect([(await record()).pin, outdatedNodes(after, after.target), after.definition]).toEqual([
      undefined,
      [],
      (await view()).definition,
    ]);
    expect([good.id, bad.target.id]).not.toContain(after.target.id);
  });

  it('release gives back a definition that floats, and never one that names the bad revision', async ({ expect }) => {
    const { pool, good, bad, view, release } = await rolledBack(expect);
    const notes = await release();
    expect([(await view()).target.id, notes]).toEqual(
      pool.fixed
        ? [good.id, [expect.stringMatching(/stays on .* quarantined/)]]
        : [bad.target.id, [expect.stringContaining('the revision that was kept out')]],
    );
  });
}
