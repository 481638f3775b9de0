import { expect, it } from 'vitest';
import { updateRecord } from '../../src/engine/store/records.ts';
import { adoptPool, runLocally, trigger } from '../../src/library/index.ts';
import { EARLY, VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World } from '../../src/simulator/world.ts';

it('hears of a new image while only the last lines of the journal are still to be sent', async () => {
  const clock = new VirtualClock(EARLY);
  const world = new World(clock, { size: 1 });
  const site = world.site();
  async function story() {
    await adoptPool(site);
    await updateRecord(site, (record) => ({
      ...record,
      entries: record.entries + 1,
      journal: [{ seq: record.entries + 1, at: clock.now(), kind: 'note', text: 'a last word' }],
    }));
    world.group.publish({ name: 'v2' });
    await trigger(site, 'an event');
    await runLocally(site);
  }
  await clock.run(story());
  expect(world.group.live().map(({ image }) => image.name)).toEqual(['v2']);
});
