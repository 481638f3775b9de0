import { expect } from 'vitest';
import { plan } from '../../src/engine/plan.ts';
import { adoptPool, command, listHistory, readRecord, requestFor, runLocally, sweep } from '../../src/library/index.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { transcript } from '../../src/simulator/transcript.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World } from '../../src/simulator/world.ts';
import { referee as refereeOf } from '../simulation/referee.ts';

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

/**
 * The shipped engine on a simulated pool of four nodes, in virtual time. The simulation's referee watches, and each
 * command fails the test if a rule was broken. `policy` is laid over the defaults, and `site` over the site.
 */
export function stage({ policy = {}, site: more = {}, clock = new VirtualClock(), refereed = true, ...options } = {}) {
  const health = { ...defaultPolicy.health, ...policy.health };
  const drain = { ...defaultPolicy.drain, ...policy.drain };
  const world = new World(clock, { size: 4, ...options, policy: { ...defaultPolicy, ...policy, health, drain } });
  const referee = refereeOf(world);
  const site = world.site(more);
  const began = clock.now();
  const { group, cluster } = world;

  async function run(work) {
    const result = await clock.run(work);
    world.catchUp();
    if (refereed && referee.breaches.length > 0) expect(referee.breaches, scene.story()).toEqual([]);
    return result;
  }
  async function drive(work) {
    const before = (await readRecord(site)).last?.id;
    const { record, answer } = await run(work());
    const ended = record.last?.id === before ? undefined : record.last;
    const refusal = answer?.outcome === 'refused' || answer?.outcome === 'up-to-date' ? answer : undefined;
    const { halt } = record.rollout ?? {};
    const { outcome = 'idle', reason } =
      refusal ?? (halt ? { outcome: `halted: ${halt.reason}`, reason: halt.text } : (ended ?? {}));
    return { outcome, reason };
  }

  const scene = {
    world,
    group,
    cluster,
    clock,
    site,
    referee,
    run,
    /** Carries out a command to its end or halt: `{outcome, reason}`. */
    async order(kind, flags) {
      await scene.pass(1);
      const typed = referee.personTypes({ kind, ...flags });
      const request = () => requestFor(site, { kind, by: 'ada', ...flags });
      return drive(() => runLocally(site, { request: request() }).finally(typed.returns));
    },
    start: (flags) => scene.order('start', flags),
    roll(image = {}) {
      scene.publish(image);
      return scene.start();
    },
    publish: (image = {}) => group.publish({ name: `v${group.versions.length + 1}`, ...image }),
    adopt: () => run(adoptPool(site)),
    /** One sweep, and whatever it starts. */
    sweep: () => drive(() => sweep([site], { budgetMs: MINUTE }).then(() => runLocally(site))),
    plan: (flags = {}) => run(plan(site, flags)),
    record: () => readRecord(site),
    history: () => listHistory(site, 100),
    pass: (ms) => run(clock.sleep(ms)),
    /** Does something this long from now, while a command runs. */
    after: (ms, happen) =>
      void clock.sleep(ms).then(() => {
        world.catchUp();
        return happen();
      }),
    /** A command from another terminal. */
    send: (kind) => command(site, { kind, by: 'grace' }),
    images: () => group.live().map(({ image }) => image.name),
    ids: () => group.live().map(({ id }) => id),
    said: (kind) => world.lines.filter((line) => line.kind === kind),
    story: () => transcript(world.lines, began),
    /** Every write to the pool and the cluster from now on. */
    writes() {
      const writes = [];
      world.observers.push((call) => void (call.port !== 'store' && writes.push({ ...call, at: clock.now() })));
      return writes;
    },
  };
  return scene;
}
