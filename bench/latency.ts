import { DAY_MS, MINUTE_MS, SECOND_MS } from '../src/rollout/model/policy.ts';
import { type Random, seeded } from '../src/simulator/random.ts';
import type { World } from '../src/simulator/world.ts';

// The seeded series of the compare benchmark: each node's latency, as Prometheus would have it.

export const USUAL_MS = 100;
export const PODS_A_NODE = 4;
const SCRAPE_MS = 15 * SECOND_MS;
/** The sigma of a node's own speed. Of 20 nodes, the slowest is about 1.75 times the fastest. */
const SPREAD = 0.15;
const NOISE = 0.15;
/** How much of one scrape's noise is left in the next. */
const MEMORY = 0.8;
const SPIKE_CHANCE = 0.02;
const DAILY_SWING = 0.4;
/** A node is twice as slow when its first pod arrives, and that fades with this time constant. */
const COOLING_MS = MINUTE_MS;

const normal = (random: Random): number => Math.log(random.logNormal(1, 1));

/** Student's t with 3 degrees of freedom, scaled to a variance of 1. */
function heavyTailed(random: Random): number {
  return normal(random) / Math.hypot(normal(random), normal(random), normal(random));
}

interface NodeState {
  readonly speed: number;
  readonly loadedAt: number;
  noise: number;
  spike: number;
  scrapedAt: number;
}

/** Gives the latency of each Node that has pods. On the image `v2` it is `slowdown` times as much. */
export function latencies(world: World, seed: number, slowdown: number): () => Map<string, number> {
  const random = seeded(-seed);
  const began = world.clock.now();
  const timeOfDay = random.next();
  const states = new Map<string, NodeState>();

  return () => {
    world.catchUp();
    const now = world.clock.now();
    const daily = 1 + DAILY_SWING * Math.sin(2 * Math.PI * (timeOfDay + (now - began) / DAY_MS));
    const series = new Map<string, number>();
    for (const { name, pods, machine } of world.cluster?.nodes.values() ?? []) {
      const load = [...pods].filter(({ ready }) => ready).length / PODS_A_NODE;
      if (load === 0) continue;
      const state = states.get(name) ?? {
        speed: random.logNormal(1, SPREAD),
        loadedAt: machine.launchedAt < began ? Number.NEGATIVE_INFINITY : now,
        noise: NOISE * heavyTailed(random),
        spike: 1,
        scrapedAt: now,
      };
      states.set(name, state);
      for (; state.scrapedAt + SCRAPE_MS <= now; state.scrapedAt += SCRAPE_MS) {
        state.noise = MEMORY * state.noise + NOISE * Math.sqrt(1 - MEMORY ** 2) * heavyTailed(random);
        state.spike = random.chance(SPIKE_CHANCE) ? random.int(3, 10) : 1;
      }
      const cold = 1 + Math.exp((state.loadedAt - now) / COOLING_MS);
      const own = state.speed * Math.exp(state.noise) * state.spike * cold * (0.7 + 0.3 * load);
      series.set(name, USUAL_MS * daily * own * (machine.image.name === 'v2' ? slowdown : 1));
    }
    return series;
  };
}
