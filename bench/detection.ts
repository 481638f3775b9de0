import { requestFor, runLocally } from '../src/engine/index.ts';
import type { HealthProbe } from '../src/ports/health.ts';
import { defaultPolicy, HOUR_MS, MINUTE_MS } from '../src/rollout/model/policy.ts';
import { EARLY, VirtualClock } from '../src/simulator/virtual-clock.ts';
import { World } from '../src/simulator/world.ts';
import { type Row, upTo } from './row.ts';

const { intervalMs, unhealthyAfter } = defaultPolicy.health;

/** Every new node turns bad at one moment: in mid-rollout for early seeds, and deep in a soak for late ones. */
async function intervalsToDecide(seed: number): Promise<number> {
  const clock = new VirtualClock(EARLY);
  const policy = { ...defaultPolicy, maxSurge: 4, poolSoakMs: HOUR_MS };
  const world: World = new World(clock, { seed, size: 20, policy, bootMs: () => world.random.logNormal(90_000, 0.35) });
  const turnsAt = clock.now() + 3 * MINUTE_MS + seed * 97_531;
  const site = world.site();
  let firstFailure = Number.POSITIVE_INFINITY;
  const probe: HealthProbe = async (target, health) => {
    const result = await site.probe(target, health);
    if (
      clock.now() < turnsAt ||
      result.kind !== 'ok' ||
      world.group.machines.get(target.address ?? '')?.image.name !== 'v2'
    )
      return result;
    firstFailure = Math.min(firstFailure, clock.now());
    return { kind: 'failing', detail: 'port 10256 answers 503' };
  };
  world.group.publish({ name: 'v2' });
  await clock.run(
    runLocally({ ...site, probe }, { request: requestFor(site, { kind: 'start', by: 'the benchmark' }) }),
  );
  const decidedAt = world.lines.find(({ kind }) => kind === 'rolling-back')?.at ?? Number.POSITIVE_INFINITY;
  return (decidedAt - firstFailure) / intervalMs;
}

export async function* detection(): AsyncGenerator<Row> {
  const intervals: number[] = [];
  for (const seed of upTo(21)) intervals.push(await intervalsToDecide(seed));
  const worst = Math.max(...intervals);
  yield {
    what: 'First failing probe to the decision to roll back (worst of 21 moments)',
    target: `≤ ${unhealthyAfter + 1} intervals`,
    measured: `${worst.toFixed(1)} intervals`,
    met: worst <= unhealthyAfter + 1,
  };
}
