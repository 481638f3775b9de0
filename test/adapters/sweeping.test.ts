import { expect, it, onTestFinished } from 'vitest';
import { FLEET_KINDS, idleFleet } from '../rigs/idle-fleets.ts';

const busy = ({ results }) =>
  results.filter(({ result }) => result !== 'ignored').map(({ pool, result }) => `${pool} ${result}`);

it.each(FLEET_KINDS)('sweeps 12 pools of the kind %s by lists, and sees the one that has changed', async (kind) => {
  const { pools, rig, sweep } = await idleFleet(kind, 12);
  onTestFinished(() => rig.stop());
  const idle = await sweep();
  expect([busy(idle), idle.calls <= 4], JSON.stringify(rig.calls.slice(-5))).toEqual([[], true]);
  await rig.clock.sleep(60_000);
  pools[7].change();
  expect(busy(await sweep())).toEqual(['pool-7 dispatched']);
});

it('reads pool by pool under a role that may not list', async () => {
  const { rig, sweep } = await idleFleet('gcp', 12);
  onTestFinished(() => rig.stop());
  rig.fail(/GET .*(instanceTemplates|instanceGroupManagers)$/, { status: 403, reason: 'forbidden', message: 'no' }, 2);
  const swept = await sweep();
  expect([busy(swept), swept.calls > 24]).toEqual([[], true]);
});
