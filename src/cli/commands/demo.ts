import { directProbe } from '../../adapters/http/probe.ts';
import { systemClock } from '../../adapters/local/clock.ts';
import { requestFor } from '../../engine/command.ts';
import { defaultPolicy, type Policy } from '../../rollout/index.ts';
import { SCALING_GROUP } from '../../simulator/group-view.ts';
import { serveHealth } from '../../simulator/health-servers.ts';
import type { SimImage } from '../../simulator/machine.ts';
import { World } from '../../simulator/world.ts';
import { driveHere } from '../driving.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { type CommandResult, resultLine, resultOf } from '../outcome.ts';
import { storyLine } from '../story.ts';

const POLICY: Policy = {
  ...defaultPolicy,
  maxSurge: 2,
  poolSoakMs: 2000,
  health: { ...defaultPolicy.health, intervalMs: 300, timeoutMs: 1000, bootTimeoutMs: 10_000 },
};

const ACTS: readonly { image: SimImage; title: string; expected: CommandResult['outcome'] }[] = [
  { image: { name: 'v2' }, title: '1. A good image is published.', expected: 'succeeded' },
  {
    image: { name: 'v3', defect: 'answers-503', afterMs: 3000 },
    title: '2. A bad image is published: it boots well, and a little later answers 503.',
    expected: 'rolled-back',
  },
];

export async function demo({ terminal }: Invocation): Promise<number> {
  const world: World = new World(systemClock, {
    size: 6,
    policy: POLICY,
    traits: { ...SCALING_GROUP, lagMs: 0, readEveryMs: 0 },
    bootMs: () => world.random.int(1000, 1800),
    kubernetes: { startMs: 200, stopMs: () => world.random.int(200, 700) },
  });
  world.cluster?.deploy({ name: 'cart', replicas: 12, budgets: [8] });
  const servers = serveHealth(world);
  const site = world.site({
    log: (line) => terminal.say(...storyLine(line)),
    // Only 127.0.0.1 is bound on every system, so each node has a port of its own in place of an address.
    probe: async ({ address = '' }, health) =>
      directProbe({ address: '127.0.0.1' }, { ...health, port: await servers.portOf(address) }),
  });

  terminal.say('Six simulated nodes run twelve pods under a disruption budget. Each node is a real HTTP server.');
  const results: CommandResult[] = [];
  for (const { image, title } of ACTS) {
    terminal.say();
    terminal.say(['bold', title]);
    world.group.publish(image);
    const result = resultOf(await driveHere(site, terminal, requestFor(site, { kind: 'start', by: 'the demo' })));
    results.push(result);
    terminal.say(...resultLine(result));
  }
  servers.close();

  const images = [...new Set(world.group.live().map(({ image }) => image.name))].join(', ');
  const ending = `The pool has ${world.group.live().length} nodes on image ${images}, and launches ${world.group.image().name}.`;
  terminal.result(results, ['', ending, 'For a real pool, begin with: noderoll init']);
  return ACTS.every(({ expected }, index) => results[index]?.outcome === expected) ? EXIT.done : EXIT.unexpected;
}
