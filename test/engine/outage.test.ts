import { describe, expect, it } from 'vitest';
import { Failure } from '../../src/ports/failure.ts';
import { MINUTE, SECOND, stage } from '../rigs/stage.ts';

describe('after an outage', () => {
  // A cluster that is away for a minute halts the rollout as blind.
  const lengths = { pool: [20, 61, 600], store: [20, 61, 600], cluster: [20, 50] };
  const cases = Object.entries(lengths).flatMap(([port, all]) => all.map((seconds) => [port, seconds]));

  it.each(cases)('of the %s that lasted %i s, a step gets through within 15 s', async (port, seconds) => {
    const scene = stage();
    const { clock, world } = scene;
    const [from, until] = [clock.now() + MINUTE, clock.now() + MINUTE + seconds * SECOND];
    let answeredAt;
    const { pool, cluster, store } = world.site({}, async (call, perform) => {
      if (call.port !== port || clock.now() < from) return perform();
      if (clock.now() < until) throw new Failure('unanswered', 'No answer.');
      answeredAt ??= clock.now();
      return perform();
    });
    Object.assign(scene.site, { pool, cluster, store });
    expect((await scene.roll()).outcome, scene.story()).toBe('succeeded');
    expect(answeredAt - until).toBeLessThanOrEqual(15 * SECOND);
  });
});
