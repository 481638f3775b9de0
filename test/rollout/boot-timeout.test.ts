import { describe, expect, it } from 'vitest';
import { readRecord } from '../../src/engine/store/records.ts';
import { timeoutAfter } from '../../src/rollout/health/boot-timeout.ts';
import { MINUTE, SECOND, stage } from '../rigs/stage.ts';

it('allows more for boots that are more scattered', () => {
  const after = (...seconds) => timeoutAfter(seconds.map((one) => one * SECOND)) / SECOND;
  expect([after(80, 90, 100), after(40, 90, 200), after(900, 1000, 1100)]).toEqual([225, 671, 1800]);
});

describe('bootTimeout: auto', () => {
  const AUTO = { health: { learnsBootTimeout: true } };

  /** The minutes from `start` to the pin, for an image whose port never opens. */
  async function minutesToPin(pool) {
    const began = pool.clock.now();
    expect((await pool.roll({ defect: 'refuses' })).outcome).toBe('rolled-back');
    return Math.ceil((pool.said('pinned').at(-1).at - began) / MINUTE);
  }

  it('is the fixed time-out until the pool has a history, and then finds a bad image in half the time', async () => {
    const pool = stage({ policy: AUTO, refereed: false });
    const first = await minutesToPin(pool);
    await pool.roll();
    expect([first, await minutesToPin(pool)]).toEqual([21, 9]);
    expect(pool.said('unhealthy').at(-1).text).toMatch(/3m5\ds after its launch/);
  });

  it('learns while it is off, and is not used then', async () => {
    const pool = stage();
    await pool.roll();
    expect([await minutesToPin(pool), (await readRecord(pool.site)).pastBoots.ms]).toEqual([
      21,
      Array(4).fill(expect.any(Number)),
    ]);
  });

  it('does not go by the boots of another type of machine', async () => {
    const pool = stage({ policy: AUTO });
    await pool.roll();
    const began = pool.clock.now();
    await pool.roll({ defect: 'refuses', size: 'metal' });
    expect(pool.said('pinned').at(-1).at - began).toBeGreaterThan(20 * MINUTE);
  });

  it('gives slow nodes the fixed time-out, once one of their revision has been healthy', async () => {
    let launches = 0;
    let isSlow = false;
    const pool = stage({ policy: AUTO, bootMs: () => (isSlow && ++launches > 1 ? 8 * MINUTE : 90 * SECOND) });
    await pool.roll();
    isSlow = true;
    expect([(await pool.roll()).outcome, pool.said('unhealthy')]).toEqual(['succeeded', []]);
  });
});
