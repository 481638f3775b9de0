import { adoptPool, readRecord, sweep, trigger, turn } from '../../src/library/index.ts';
import type { Turn, Workflow } from '../../src/ports/workflow.ts';
import type { Payload } from '../../src/rollout/model/payload.ts';
import { defaultPolicy, type Policy, SECOND_MS } from '../../src/rollout/model/policy.ts';
import type { Traits } from '../../src/rollout/model/pool.ts';
import type { Gateway } from '../../src/simulator/calls.ts';
import { memoryStore } from '../../src/simulator/memory-store.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World, type WorldOptions } from '../../src/simulator/world.ts';
import { upTo } from '../row.ts';

/** As every deployment gives it to the step. */
const BUDGET_MS = 50 * SECOND_MS;
/** Simulated calls take no time. This much is assumed for the calls of one look at a pool, and for one sweep. */
const SECONDS = { look: 0.7, sweep: 2 };
const SWEEPS_A_MONTH = 30 * 24 * 12;
/** Each invocation reads the published config, and at worst the deployed format too. */
const READS_AN_INVOCATION = 2;

/** How one cloud paces a rollout. */
export interface Runner {
  readonly traits: Traits;
  readonly maxTurns: number;
  /** Otherwise a further call of the step starts the next execution. */
  readonly continuesAsNew: boolean;
  /** What the shortest invocation is billed for. */
  readonly leastSeconds: number;
}

export interface Usage {
  executions: number;
  turns: number;
  /** Of the trigger, the step and the sweep. */
  invocations: number;
  seconds: number;
  reads: number;
  writes: number;
}

function meter({ leastSeconds }: Runner, clock: VirtualClock) {
  const usage: Usage = { executions: 0, turns: 0, invocations: 0, seconds: 0, reads: 0, writes: 0 };
  let looks = 0;
  const gateway: Gateway = async (call, perform) => {
    if (call.port === 'store') usage[call.writes ? 'writes' : 'reads'] += 1;
    if (call.verb === 'observe') looks += 1;
    return perform();
  };
  async function invoke<T>(handler: () => Promise<T>, assumedSeconds = 0): Promise<T> {
    const [began, looked] = [clock.now(), looks];
    const result = await handler();
    const seconds = (clock.now() - began) / SECOND_MS + (looks - looked) * SECONDS.look + assumedSeconds;
    usage.seconds += Math.max(leastSeconds, seconds);
    usage.invocations += 1;
    usage.reads += READS_AN_INVOCATION;
    return result;
  }
  return { usage, gateway, invoke };
}

/** From the event to the end of the last execution, with the shipped engine in a workflow's loop. */
export async function rolloutUsage(runner: Runner, pool: WorldOptions, policy: Partial<Policy>) {
  const clock = new VirtualClock();
  const world = new World(clock, { ...pool, traits: runner.traits, policy: { ...defaultPolicy, ...policy } });
  const { usage, gateway, invoke } = meter(runner, clock);
  const started: Payload[] = [];
  const workflow: Workflow = {
    maxTurns: runner.maxTurns,
    async start(name, payload) {
      started.push(payload);
      return name;
    },
    isRunning: async () => true,
    link: (handle) => handle,
  };
  const site = world.site({ workflow: async () => workflow }, gateway);
  const turns: number[] = [];
  let largestPayload = 0;

  async function execute(first: Payload): Promise<void> {
    for (let payload = first, count = 1; ; count += 1) {
      const answer: Turn = await invoke(() => turn(site, payload, { budgetMs: BUDGET_MS }));
      largestPayload = Math.max(largestPayload, JSON.stringify(answer).length);
      const renews = answer.next === 'hand-over' && runner.continuesAsNew;
      if (renews) started.push({ ...answer.payload, op: undefined });
      if (renews || answer.next === 'done') return void turns.push(count);
      await clock.sleep(answer.waitSeconds * SECOND_MS);
      payload = answer.payload;
    }
  }
  async function roll(): Promise<void> {
    await adoptPool(world.site());
    world.group.publish({ name: 'v2' });
    await invoke(() => trigger(site, 'an event'), SECONDS.look);
    for (const payload of started) await execute(payload);
  }

  const began = clock.now();
  await clock.run(roll());
  const { last, rollout } = await readRecord(world.site());
  if (last?.outcome !== 'succeeded') throw new Error(`The rollout did not succeed: ${rollout?.halt?.text}`);
  return {
    usage: { ...usage, executions: turns.length, turns: turns.reduce((sum, count) => sum + count) },
    mostTurns: Math.max(...turns),
    largestPayload,
    tookMs: clock.now() - began,
    world,
  };
}

/** One sweep that finds nothing to do, times a month's sweeps. */
export async function idleUsage(runner: Runner, pools: number): Promise<Usage> {
  const clock = new VirtualClock();
  const store = memoryStore();
  const { usage, gateway, invoke } = meter(runner, clock);
  const worlds = upTo(pools).map((n) => new World(clock, { name: `pool-${n}`, size: 3, traits: runner.traits, store }));
  for (const world of worlds) await clock.run(adoptPool(world.site()));
  // As in a deployed function, the pools of one store URL share one fleet record.
  const fleet = worlds[0]?.site({}, gateway).fleet;
  const sites = worlds.map((world) => world.site(fleet && { fleet }, gateway));
  const swept = await clock.run(invoke(() => sweep(sites, { budgetMs: BUDGET_MS }), SECONDS.sweep));
  const busy = swept.find(({ result }) => result !== 'ignored');
  if (busy) throw new Error(`${busy.pool} is not idle: ${busy.text}`);
  for (const key of ['invocations', 'seconds', 'reads', 'writes'] as const) usage[key] *= SWEEPS_A_MONTH;
  return usage;
}
