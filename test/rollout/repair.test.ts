import { describe, expect, it } from 'vitest';
import { SCALING_GROUP } from '../../src/simulator/group-view.ts';
import { DAY, HOUR, MINUTE, stage } from '../rigs/stage.ts';

async function ailing(ids, options) {
  const scene = stage({ size: 6, policy: { repair: { gracePeriodMs: 30 * MINUTE, maxAtOnce: 1 } }, ...options });
  await scene.adopt();
  for (const id of ids) scene.group.afflict(scene.group.machines.get(id), 'dead');
  expect((await scene.sweep()).outcome).toBe('idle');
  await scene.pass(31 * MINUTE);
  return scene;
}

describe('repair', () => {
  it('replaces failing nodes after their grace period, one at a time', async () => {
    const scene = await ailing(['old-1', 'old-2']);
    expect((await scene.sweep()).outcome).toBe('succeeded');
    expect(scene.ids().filter((id) => id === 'old-1' || id === 'old-2')).toHaveLength(1);
    expect(scene.ids()).toHaveLength(6);
  });

  it('forgets a node that recovered', async () => {
    const scene = await ailing(['old-1']);
    scene.group.afflict(scene.group.machines.get('old-1'), undefined);
    await scene.sweep();
    scene.group.afflict(scene.group.machines.get('old-1'), 'dead');
    expect([(await scene.sweep()).outcome, scene.group.launches]).toEqual(['idle', 0]);
  });

  it('leaves a pool-wide outage alone, and says so once', async () => {
    const scene = await ailing(['old-1', 'old-2', 'old-3', 'old-4']);
    expect([(await scene.sweep()).outcome, scene.group.launches]).toEqual(['idle', 0]);
    expect(scene.said('refused')).toMatchObject([{ text: expect.stringContaining('4 of 6 nodes fail together') }]);
  });

  it('does nothing while it cannot see', async () => {
    const scene = await ailing(['old-1']);
    scene.world.outage = 'silent';
    expect([(await scene.sweep()).outcome, scene.group.launches]).toEqual(['idle', 0]);
  });

  it("stands back where the cloud's own repair is on", async () => {
    const scene = await ailing(['old-1'], { traits: { ...SCALING_GROUP, repairs: true } });
    expect([(await scene.sweep()).outcome, scene.group.launches]).toEqual(['idle', 0]);
  });

  it('stops and tells a person when the replacements fail too', async () => {
    const scene = await ailing(['old-1']);
    scene.group.versions[0].defect = 'answers-503';
    expect([(await scene.sweep()).outcome, (await scene.record()).quarantined]).toEqual(['halted: failed', []]);
    const { launches } = scene.group;
    await scene.pass(HOUR);
    await scene.sweep();
    expect(scene.group.launches).toBe(launches);
  });
});

describe('the sweep', () => {
  it('replaces nodes past maxNodeAge, and no others', async () => {
    const scene = stage({ policy: { maxNodeAgeMs: 2 * DAY } });
    await scene.adopt();
    expect((await scene.sweep()).outcome).toBe('idle');
    scene.group.remove([scene.group.machines.get('old-1')], 'reclaimed', false);
    await scene.pass(DAY + HOUR);
    expect([(await scene.sweep()).outcome, scene.ids()]).toEqual(['succeeded', ['new-1', 'new-2', 'new-3', 'new-4']]);
  });

  it('starts nothing for drift that was there when the pool was applied', async () => {
    const scene = stage();
    scene.publish();
    await scene.adopt();
    expect([(await scene.sweep()).outcome, (await scene.start()).outcome]).toEqual(['idle', 'succeeded']);
  });

  it('only reports under automatic: false', async () => {
    const scene = stage({ policy: { automatic: false } });
    await scene.adopt();
    scene.publish();
    await scene.sweep();
    await scene.sweep();
    expect([scene.group.launches, scene.said('outdated').length]).toEqual([0, 1]);
  });
});
