import { requestFor, runLocally } from '../src/engine/index.ts';
import { defaultPolicy, MINUTE_MS } from '../src/rollout/model/policy.ts';
import type { Defect } from '../src/simulator/machine.ts';
import { EARLY, VirtualClock } from '../src/simulator/virtual-clock.ts';
import { World } from '../src/simulator/world.ts';
import { median, type Row, type Settings, upTo } from './row.ts';

const SIGMA = 0.35;

/** A pool of 10 with the default policy. After one good rollout, the next image is rolled out. */
async function secondRollout(seed: number, auto: boolean, sigma: number, defect?: Defect) {
  const clock = new VirtualClock(EARLY);
  const policy = { ...defaultPolicy, health: { ...defaultPolicy.health, learnsBootTimeout: auto } };
  const world: World = new World(clock, {
    seed,
    size: 10,
    policy,
    bootMs: () => world.random.logNormal(90_000, sigma),
  });
  world.cluster?.deploy({ name: 'agent', kind: 'daemon', replicas: 0 });
  const site = world.site();
  const roll = (name: string, flaw?: Defect) => {
    world.group.publish({ name, defect: flaw });
    return clock.run(runLocally(site, { request: requestFor(site, { kind: 'start', by: 'the benchmark' }) }));
  };
  await roll('v2');
  const began = clock.now();
  const { record } = await roll('v3', defect);
  const pinnedAt = world.lines.find(({ kind, at }) => kind === 'pinned' && at >= began)?.at ?? Number.POSITIVE_INFINITY;
  return {
    minutes: (pinnedAt - began) / MINUTE_MS,
    succeeded: record.last?.outcome === 'succeeded' && !record.rollout,
  };
}

/** How soon a bad image is pinned away, and what that costs good ones. */
export async function* verdict({ seeds }: Settings): AsyncGenerator<Row> {
  const over = async (auto: boolean, sigma: number, defect?: Defect) => {
    const runs = [];
    for (const seed of upTo(seeds)) runs.push(await secondRollout(seed, auto, sigma, defect));
    return { minutes: median(runs.map(({ minutes }) => minutes)), lost: runs.filter((run) => !run.succeeded).length };
  };
  const [fixed, learned] = [await over(false, SIGMA, 'refuses'), await over(true, SIGMA, 'refuses')];
  yield {
    what: 'From `start` to the pin, for an image that never turns healthy',
    target: '≤ 10 min with `bootTimeout: auto`',
    measured: `${learned.minutes.toFixed(1)} min; ${fixed.minutes.toFixed(1)} min without`,
    met: learned.minutes <= 10,
  };
  const { minutes } = await over(true, SIGMA, 'breaks-daemon');
  yield {
    what: 'The same where a DaemonSet crashes on it',
    target: '≤ 6 min',
    measured: `${minutes.toFixed(1)} min`,
    met: minutes <= 6,
  };
  const [before, now] = [await over(false, 4 * SIGMA), await over(true, 4 * SIGMA)];
  yield {
    what: 'Good images rolled back, with boots four times as spread',
    target: 'No more with `auto` than without',
    measured: `${now.lost} against ${before.lost}, of ${seeds}`,
    met: now.lost <= before.lost,
  };
}
