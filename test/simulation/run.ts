import { adoptPool, readRecord, sweep, trigger } from '../../src/library/index.ts';
import { explain } from '../../src/ports/failure.ts';
import { seeded } from '../../src/simulator/random.ts';
import { transcript } from '../../src/simulator/transcript.ts';
import { EARLY, VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { drawApplication, hooksOn, troubleApplication } from './application.ts';
import { mishapsOf, randomMishaps } from './mishaps.ts';
import { onCallOf } from './on-call.ts';
import { serveStaleReads, spawn } from './processes.ts';
import { referee as refereeOf } from './referee.ts';
import { checksOn, randomImage, randomWorld } from './scenario.ts';
import { randomWorkloads } from './situations.ts';
import { steerByNode } from './steering.ts';
import { terminalOf } from './terminal.ts';
import { terraformOf } from './terraform.ts';
import { simulatedWorkflow } from './workflows.ts';

const STORM_MS = 90_000;
const SWEEP_EVERY_MS = 20_000;
/** What has caused no halt by then is mended all the same. */
const UNNOTICED_MS = 100_000;
/** A grace period and a boot time-out, and some sweeps. */
const REPAIR_WITHIN_MS = 140_000;
const PATIENCE_MS = 60 * 60_000;

function randomWeather(world, random, faults) {
  const sometimes = (rate) => (random.chance(0.35) ? rate : 0);
  return {
    until: world.clock.now() + STORM_MS,
    crash: sometimes(0.04),
    silence: sometimes(0.03),
    throttle: sometimes(0.02),
    slow: sometimes(0.1),
    twice: sometimes(0.7),
    skew: random.chance(0.3),
    /** The kind of Failure that each verb meets, until a person mends it. */
    brokenWrites: new Map(),
    /** Nobody looks for those until a rollout halts. */
    noticedOnlyByHalt: false,
    /** By port: `{kind, silentMs, until}` of the Failure that every call to it meets. */
    outages: new Map(),
    recordWasLost: false,
    unmeasurable: new Set(),
    hookTrouble: undefined,
    note(kind, text, name = kind) {
      faults[name] = (faults[name] ?? 0) + 1;
      world.lines.push({ at: world.clock.now(), kind: `* ${kind}`, text });
    },
  };
}

/**
 * One seeded run: a change, a storm of faults, then calm, in which a person mends what halts and the run must end.
 * The extras are the smoke test, the hooks, the evidence, the commands of `steering.ts`, and pools like Karpenter's.
 * They have draws of their own, so `withExtras: false` leaves the others as they are.
 */
export async function simulate(seed, { withExtras = true } = {}) {
  const random = seeded(seed);
  const clock = new VirtualClock(EARLY);
  const start = clock.now();
  const world = randomWorld(clock, random, seed, withExtras);
  const { group, policy } = world;
  const situations = randomWorkloads(world, random);
  const ownRandom = seeded(-seed);
  const application = withExtras ? drawApplication(world, ownRandom) : [];
  const zones = Object.fromEntries(group.countByZone());
  const setting = {
    size: group.desired,
    zones,
    situations: situations.names,
    balancers: group.balancers,
    traits: world.traits,
    policy: structuredClone(policy),
  };
  const referee = refereeOf(world);
  const faults = {};
  const weather = randomWeather(world, random, faults);
  const beforeChange = random.chance(0.4) ? serveStaleReads(world, weather, random) : () => undefined;
  const threw = (error) => referee.breach(3, `the engine threw: ${error.stack}`);
  const background = (work) => void work.catch(threw);
  const check = checksOn(world, weather.unmeasurable);
  troubleApplication(world, weather, ownRandom);
  const hook = hooksOn(world, weather, ownRandom, referee);
  const newProcess = () =>
    spawn(world, weather, random, {
      workflow: async () => workflow,
      check,
      hook,
      ...(!withExtras && { evidence: undefined }),
    });
  const workflow = simulatedWorkflow(world, weather, random, newProcess, background);
  const event = () => background(newProcess().run((site) => trigger(site, 'an event')));
  const terminal = terminalOf({ random, referee, newProcess, background });
  const terraform = terraformOf(world, random, referee);
  const cast = { world, weather, random, referee, workflow, terminal, terraform, event, background };
  const mishaps = mishapsOf(cast);
  const onCall = onCallOf(cast);
  if (withExtras) steerByNode(cast, ownRandom);
  const status = () =>
    readRecord({ name: world.name, store: world.store }).catch((error) => {
      if (!weather.recordWasLost) throw error;
      return { lost: explain(error), requests: [] };
    });
  const isIdle = ({ lost, rollout, requests }) =>
    !lost && !rollout && requests.length === 0 && workflow.running.size === 0;

  /** Mostly a new image. It may be there before the pool is adopted, and age or repair may need none. */
  async function change() {
    const hasUpkeep = policy.maxNodeAgeMs !== undefined || policy.repair !== undefined;
    const isDrift = random.chance(hasUpkeep ? 0.3 : 0.03);
    if (!isDrift) await adoptPool(world.site());
    if (isDrift || !hasUpkeep || random.chance(0.8)) {
      const words = terraform.publish(randomImage(world, random, 0.35));
      weather.note('change', `${words}${isDrift ? ' before the pool is adopted' : ''}`);
    }
    if (isDrift) await adoptPool(world.site());
    event();
    if ((isDrift || !policy.automatic) && random.chance(hasUpkeep ? 0.3 : 0.9)) {
      weather.note('change', 'a person types start', 'start');
      terminal.typeAndLeave({ kind: 'start' });
    }
    if (hasUpkeep) background(clock.sleep(random.int(1, 30_000)).then(sweepOnce));
  }

  const sweepOnce = () => newProcess().run((site) => sweep([site], { budgetMs: 60_000 }));

  async function storm() {
    const names = randomMishaps(world, random, Object.keys(mishaps));
    const times = names.map(() => random.int(1, STORM_MS) * random.next()).sort((a, b) => a - b);
    for (const [index, name] of names.entries()) {
      await clock.sleep(start + times[index] - clock.now());
      world.catchUp();
      beforeChange();
      const words = await mishaps[name]();
      if (words) weather.note('mishap', words, name);
    }
    await clock.sleep(weather.until - clock.now());
  }

  /** A good image, and nothing amiss but what was so before. A pool of one node may have no room for its pods. */
  const isUndisturbed = () =>
    setting.size > 1 &&
    !situations.mayHalt &&
    !referee.mayHaltFor(situations.names) &&
    weather.throttle + weather.silence === 0 &&
    Object.keys(faults).every((name) => name === 'change' || name === 'start') &&
    !group.versions.some(({ defect }) => defect);

  /** Sweeps, and answers halts, until the pool has been idle for `quietMs`. */
  async function untilQuiet(quietMs) {
    for (let quietSince = clock.now(); clock.now() - quietSince < quietMs && referee.breaches.length === 0; ) {
      if (clock.now() - weather.until > PATIENCE_MS)
        return referee.breach('end', 'the faults stopped, and the run did not end');
      if (clock.now() - weather.until > (weather.noticedOnlyByHalt ? PATIENCE_MS / 3 : UNNOTICED_MS)) onCall.mend();
      referee.calmGoesOn();
      const before = await status();
      const wasIdle = isIdle(before);
      await sweepOnce();
      const { lost, rollout, pin, requests } = await status();
      if (rollout?.halt && isUndisturbed() && !['approval', 'paused'].includes(rollout.halt.reason))
        referee.breach(
          rollout.halt.reason === 'blind' ? 11 : 12,
          `nothing was in its way, and it halted: ${rollout.halt.text}`,
        );
      // Nothing can begin without the cluster, so one that is gone for good is built anew in the end.
      if (!rollout && clock.now() - weather.until > 2 * UNNOTICED_MS) weather.outages.clear();
      if (lost) await onCall.release(lost);
      else if (group.deleted && (rollout?.halt || (pin && !rollout))) await onCall.findGroupGone();
      else if (rollout?.halt && requests.length === 0) onCall.answer(rollout);
      await clock.sleep(SWEEP_EVERY_MS);
      const after = await status();
      if (!wasIdle || !isIdle(after) || before.rollouts !== after.rollouts) quietSince = clock.now();
    }
  }

  /** One dead node among sound ones, which nothing stands in the way of repairing. */
  function repairable() {
    const [sick, another] = group.live().filter(({ mishap, image }) => mishap || image.defect);
    const isRepaired = policy.repair && !world.isSupervised && group.live().length > 1;
    return isRepaired && !another && !sick?.image.defect ? sick : undefined;
  }

  async function calm() {
    await untilQuiet(SWEEP_EVERY_MS);
    onCall.mend();
    weather.outages.clear();
    await terminal.type({ kind: 'resume', all: true });
    await untilQuiet(2 * SWEEP_EVERY_MS);
    const dead = repairable();
    const { rollouts } = await status();
    if (dead) await untilQuiet(REPAIR_WITHIN_MS);
    if (dead && dead === repairable() && rollouts === (await status()).rollouts && referee.breaches.length === 0)
      referee.breach('end', `${dead.id} is dead, and is not repaired`);
    const thaw = world.schedule.freezes[0]?.to;
    if (thaw > clock.now()) await clock.sleep(thaw - clock.now()).then(() => untilQuiet(2 * SWEEP_EVERY_MS));

    if (referee.breaches.length === 0) referee.runEnds(terraform.pointer());
  }

  await clock.run(change().then(storm).then(calm).catch(threw));

  const breaches = referee.breaches.map(({ rule, at, text }) => ({ at, kind: `! rule ${rule}`, text }));
  const freezes = world.schedule.freezes.map(({ from, to }) => [from, to].map((at) => (at - start) / 1000));
  return {
    seed,
    breaches: referee.breaches,
    misjudged: referee.misjudged,
    situations: [...situations.names, ...application],
    faults,
    outcomes: world.lines
      .map(({ kind }) => kind)
      .filter((kind) => ['succeeded', 'rolled-back', 'aborted', 'halted'].includes(kind)),
    kind: world.staged ? 'staged' : world.roller ? 'supervised' : policy.strategy,
    size: setting.size,
    story: () =>
      `${JSON.stringify({ ...setting, freezes, kubernetes: world.cluster !== undefined })}\n${transcript(
        [...world.lines, ...breaches].sort((a, b) => a.at - b.at),
        start,
      )}`,
  };
}
