import { describe, expect, it } from 'vitest';
import { pauseFleet } from '../../src/engine/store/fleet.ts';
import { anyTime, closedBecause } from '../../src/rollout/model/schedule.ts';
import { memoryStore } from '../../src/simulator/memory-store.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { DAY, HOUR, MINUTE, stage } from '../rigs/stage.ts';

async function fleet({ after = [], limits = {}, policy } = {}) {
  const [clock, store] = [new VirtualClock(), memoryStore()];
  const shared = { store, maxPerCluster: 1, ...limits };
  const pool = (name, schedule) => stage({ name, clock, policy, site: { fleet: shared, schedule } });
  const pools = { staging: pool('staging', anyTime), prod: pool('prod', { ...anyTime, after }) };
  for (const scene of Object.values(pools)) await scene.adopt();
  const publish = (image) => Object.values(pools).map((scene) => scene.publish(image));
  return { ...pools, store, publish };
}

describe('a pool that comes after another', () => {
  it('is pinned while it waits, and rolls once the image has soaked there', async () => {
    const { staging, prod, publish } = await fleet({ after: ['staging'], policy: { poolSoakMs: HOUR } });
    publish();
    expect([(await prod.sweep()).outcome, prod.group.image().name]).toEqual(['idle', 'v1']);
    staging.after(30 * MINUTE, () => staging.send('pause'));
    await staging.sweep();
    expect(await prod.start()).toEqual({
      outcome: 'refused',
      reason: expect.stringContaining('has not succeeded on staging'),
    });
    await staging.order('resume');
    expect([(await prod.sweep()).outcome, prod.group.definition]).toEqual(['succeeded', 'latest']);
  });

  it.each([[['staging']], [[]]])('never launches an image that failed there (after: %j)', async (after) => {
    const { staging, prod, publish } = await fleet({ after });
    publish({ defect: 'answers-503' });
    expect((await staging.sweep()).outcome).toBe('rolled-back');
    await prod.sweep();
    expect(await prod.start()).toEqual({ outcome: 'refused', reason: expect.stringContaining('it failed on staging') });
    prod.group.resize(5);
    expect(prod.images()).toEqual(Array(5).fill('v1'));
  });
});

describe("the fleet's limits", () => {
  it.each([
    [{ maxRollouts: 1 }, 'maxRollouts'],
    [{ cluster: 'shop' }, 'maxPerCluster'],
  ])('%j let one pool roll at a time', async (limits, key) => {
    const { staging, prod, publish } = await fleet({
      limits,
      policy: { checkpoints: [{ at: 1, soakMs: 0, approve: true }] },
    });
    publish();
    await staging.start();
    expect(await prod.start()).toEqual({ outcome: 'refused', reason: expect.stringContaining(key) });
    await staging.order('approve');
    expect((await prod.sweep()).outcome).toBe('halted: approval');
  });

  it('let nothing begin while the fleet is paused', async () => {
    const { prod, store, publish } = await fleet();
    publish();
    await pauseFleet(store, 'grace');
    expect([(await prod.sweep()).outcome, prod.group.launches]).toEqual(['idle', 0]);
    await pauseFleet(store, undefined);
    expect((await prod.sweep()).outcome).toBe('succeeded');
  });
});

describe('a maintenance window', () => {
  const sundays = (fromMinute, toMinute, days = ['sun']) => ({
    ...anyTime,
    windows: [{ days, fromMinute, toMinute, timeZone: 'Europe/Berlin' }],
  });
  const openHours = (schedule, day) =>
    Array.from({ length: 12 }, (_, index) => index - 4).filter(
      (hour) => !closedBecause(schedule, Date.parse(day) + hour * HOUR),
    );

  it.each([
    ['2026-03-22', [0, 1, 2]],
    ['2026-03-29', [0, 1]],
    ['2026-04-05', [-1, 0, 1]],
    ['2026-10-25', [-1, 0, 1, 2]],
  ])('of 01:00 to 04:00 in Berlin is open on %s at the UTC hours %j', (day, hours) => {
    expect(openHours(sundays(60, 240), day)).toEqual(hours);
  });

  it('that passes midnight belongs to the day on which it opens', () => {
    expect(openHours(sundays(22 * 60, 180, ['sat']), '2026-03-29')).toEqual([-3, -2, -1, 0]);
  });

  it('holds a rollout when it closes, across a change of the clocks', async () => {
    const clock = new VirtualClock(Date.parse('2026-03-28T02:55Z'));
    const scene = stage({ clock, site: { schedule: sundays(180, 240, ['sat', 'sun']) } });
    expect((await scene.roll()).outcome).toBe('succeeded');
    const hours = scene.said('drain').map(({ at }) => new Date(at).toISOString().slice(5, 13));
    expect([...new Set(hours)]).toEqual(['03-28T02', '03-29T01']);
  });

  it('and a freeze refuse a start, and do not hold a rollback', async () => {
    const clock = new VirtualClock();
    const freezes = [{ from: clock.now() + 3 * MINUTE, to: clock.now() + DAY, reason: 'the sale' }];
    const scene = stage({ clock, policy: { maxUnhealthyUpgraded: 0 }, site: { schedule: { ...anyTime, freezes } } });
    expect((await scene.roll({ defect: 'hangs', afterMs: 5 * MINUTE })).outcome).toBe('rolled-back');
    expect(await scene.roll()).toEqual({ outcome: 'refused', reason: expect.stringContaining('the sale') });
  });
});
