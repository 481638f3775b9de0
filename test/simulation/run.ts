import { adoptPool } from '../../src/engine/adoption.ts';
import { command } from '../../src/engine/command.ts';
import { sweep } from '../../src/engine/sweep.ts';
import { trigger } from '../../src/engine/trigger.ts';
import { seeded } from '../../src/simulator/random.ts';
import { transcript } from '../../src/simulator/transcript.ts';
import { EARLY, VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { mishapsOf } from './mishaps.ts';
import { serveStaleReads, spawn } from './processes.ts';
import { referee as refereeOf } from './referee.ts';
import { randomImage, randomWorld } from './scenario.ts';
import { simulatedWorkflow } from './workflows.ts';

const STORM_MS = 90_000;
const PATIENCE_MS = 40 * 60_000;

/** One seeded run: a change, a storm of faults, then calm, in which a person mends what halts and the run must end. */
export async function simulate(seed) {
  const random = seeded(seed);
  const clock = new VirtualClock(EARLY);
  const start = clock.now();
  const world = randomWorld(clock, random, seed);
  const { group, cluster } = world;
  const size = group.desired;
  const referee = refereeOf(world);
  const faults = {};
  const sometimes = (rate) => (random.chance(0.35) ? rate : 0);
  const weather = {
    until: start + STORM_MS,
    calls: 0,
    crash: sometimes(0.04),
    silence: sometimes(0.03),
    throttle: sometimes(0.02),
    slow: sometimes(0.1),
    twice: sometimes(0.7),
    skew: random.chance(0.3),
    note(kind, text, name = kind) {
      faults[name] = (faults[name] ?? 0) + 1;
      world.lines.push({ at: clock.now(), kind: `* ${kind}`, text });
    },
  };
  const beforeChange = random.chance(0.4) ? serveStaleReads(world, weather, random) : () => undefined;
  const background = (work) => void work.catch((error) => referee.breach(3, `the engine threw: ${error.stack}`));
  const newProcess = () => spawn(world, weather, random, { workflow: async () => workflow });
  const workflow = simulatedWorkflow(world, weather, random, newProcess, background);
  const mishaps = Object.entries(mishapsOf({ world, random, referee, workflow, newProcess, background }));
  const sweepOnce = () => newProcess().run((site) => sweep([site], { budgetMs: 60_000 }));
  const isIdle = () =>
    !referee.record().rollout && referee.record().requests.length === 0 && workflow.running.size === 0;

  async function storm() {
    const times = Array.from(
      { length: random.pick([0, 1, 1, 2, 2, 3, 5]) },
      () => random.int(1, STORM_MS) * random.next(),
    );
    for (const at of times.sort((a, b) => a - b)) {
      await clock.sleep(start + at - clock.now());
      world.catchUp();
      beforeChange();
      const [name, happen] = random.pick(mishaps);
      const words = happen();
      if (words) weather.note('mishap', words, name);
    }
    await clock.sleep(weather.until - clock.now());
  }

  async function calm() {
    world.catchUp();
    group.quota = Number.POSITIVE_INFINITY;
    if (group.launchError) referee.disturbed();
    group.reconcile();
    for (const workload of cluster?.workloads.values() ?? []) {
      if (workload.budgets) workload.budgets = [Math.min(workload.budgets[0], workload.replicas - 1)];
    }
    const resumed = new Map();
    let quietSweeps = 0;
    while (quietSweeps < 2 && referee.breaches.length === 0) {
      if (clock.now() - weather.until > PATIENCE_MS)
        return referee.breach('end', 'the faults stopped, and the run did not end');
      const rollouts = referee.record().rollouts;
      const wasIdle = isIdle();
      await sweepOnce();
      const { rollout, requests } = referee.record();
      if (rollout?.halt && requests.length === 0) {
        const times = (resumed.get(rollout.id) ?? 0) + 1;
        resumed.set(rollout.id, times);
        const kind = rollout.halt.reason === 'approval' ? 'approve' : times > 2 ? 'abort' : 'resume';
        if (kind === 'abort') referee.givesUp(rollout.halt);
        await newProcess().run((site) => command(site, { kind, by: 'a person' }));
      }
      await clock.sleep(20_000);
      quietSweeps = wasIdle && isIdle() && rollouts === referee.record().rollouts ? quietSweeps + 1 : 0;
    }
    const { quarantined, good } = referee.record();
    if (!world.roller && good && quarantined.some(({ id }) => id === group.image().name && id !== good.id)) {
      referee.breach(7, `the pool was left launching quarantined ${group.image().name}`);
    }
  }

  async function story() {
    await adoptPool(world.site());
    const image = randomImage(random, 'v2', 0.35, cluster !== undefined);
    group.publish(image);
    weather.note(
      'change',
      `image v2 is published (${image.defect ?? 'good'}${image.afterMs ? ` after ${image.afterMs / 1000}s` : ''})`,
    );
    background(newProcess().run((site) => trigger(site, 'an event')));
    await storm();
    await calm();
  }
  await clock.run(story());

  const setting = { size, zones: group.zones, traits: world.traits, policy: world.policy };
  const breaches = referee.breaches.map(({ rule, at, text }) => ({ at, kind: `! rule ${rule}`, text }));
  return {
    seed,
    breaches: referee.breaches,
    faults,
    outcomes: world.lines
      .map(({ kind }) => kind)
      .filter((kind) => ['succeeded', 'rolled-back', 'aborted', 'halted'].includes(kind)),
    kind: world.roller ? 'supervised' : world.policy.strategy,
    story: () =>
      `${JSON.stringify({ ...setting, kubernetes: cluster !== undefined })}\n${transcript(
        [...world.lines, ...breaches].sort((a, b) => a.at - b.at),
        start,
      )}`,
  };
}
