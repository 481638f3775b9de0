import { expect, it } from 'vitest';
import { adoptPool, listHistory, trigger, turn } from '../../src/engine/index.ts';
import { Failure } from '../../src/ports/failure.ts';
import { PHASES } from '../../src/rollout/model/phase.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World } from '../../src/simulator/world.ts';

export const turnOf = (next, payload, more = {}) => ({
  next,
  phase: 'step-batch',
  waitSeconds: 0,
  payload,
  summary: next,
  ...more,
});

/**
 * What every workflow engine and the local runner must make of the real engine. Call it inside a `describe`.
 * `drive(site, clock)` delivers an event for a simulated pool, and returns when nothing runs any more.
 */
export function runnerContract(drive) {
  async function roll(defect, faults) {
    const clock = new VirtualClock();
    const world = new World(clock, { size: 2, policy: { ...defaultPolicy, poolSoakMs: 180_000 } });
    await clock.run(adoptPool(world.site()));
    world.group.publish({ name: 'v2', defect });
    await drive(world.site({}, faults), clock);
    const outcomes = (await listHistory(world.site(), 10)).map(({ summary }) => summary.outcome);
    return { outcomes, desired: world.group.desired, images: world.group.live().map(({ image }) => image.name) };
  }

  it('takes a good image through its soak', async () => {
    expect(await roll()).toEqual({ outcomes: ['succeeded'], desired: 2, images: ['v2', 'v2'] });
  });

  it('rolls a bad image back', async () => {
    expect(await roll('answers-503')).toEqual({ outcomes: ['rolled-back'], desired: 2, images: ['v1', 'v1'] });
  });

  it('rides out a cloud that loses its answer to every other write', async () => {
    let writes = 0;
    const result = await roll(undefined, async (call, perform) => {
      const answer = await perform();
      if (call.port === 'pool' && call.writes && writes++ % 2 === 0) throw new Failure('unanswered', 'no answer');
      return answer;
    });
    expect(writes).toBeGreaterThan(3);
    expect(result).toEqual({ outcomes: ['succeeded'], desired: 2, images: ['v2', 'v2'] });
  });
}

/** Drives a pool through `run`. Executions are short, so they hand over; their waits pass on the virtual clock. */
function through(run) {
  return async (local, clock) => {
    const waiting = [];
    const start = async (name, payload) => waiting.push(payload) && name;
    const site = { ...local, workflow: async () => ({ maxTurns: 3, start, isRunning: async () => true }) };
    async function step(payload) {
      const answer = await clock.run(turn(site, payload, { budgetMs: 240_000 }));
      await clock.run(clock.sleep(answer.waitSeconds * 1000));
      return { ...answer, waitSeconds: 0 };
    }
    await clock.run(trigger(site, 'an event'));
    for (const payload of waiting) expect((await run(step, payload)).failed).toBe(false);
  };
}

/**
 * What every workflow engine must do: all that a runner must, and the protocol of turns. Call it inside a `describe`.
 *
 * `run(step, payload)` runs one execution to its end, with `step(payload)` in the engine's place. It gives
 * `{failed, waits}`: whether the execution ended as a failure, and `{phase, seconds}` for each wait that it made.
 */
export function workflowContract(run) {
  runnerContract(through(run));

  /** Answers with each of `script` in turn, throwing those that are errors, and repeats the last. */
  async function play(script, first = { pool: 'workers' }) {
    const seen = [];
    const result = await run(async ({ handle: _own, ...payload }) => {
      const answer = script[Math.min(seen.length, script.length - 1)];
      seen.push(payload);
      const given = typeof answer === 'function' ? answer(payload) : answer;
      if (given instanceof Error) throw given;
      return given;
    }, first);
    return { ...result, seen };
  }
  const payload = (turns) => ({ format: 1, pool: 'workers', generation: 3, turns });

  it('starts from a pool name alone, and ends at done', async () => {
    const { seen, failed } = await play([turnOf('done', payload(1))]);
    expect(seen).toEqual([{ pool: 'workers' }]);
    expect(failed).toBe(false);
  });

  it('passes through a state for each phase, and hands each payload on unchanged', async () => {
    const turns = PHASES.map((phase, index) => turnOf('wait', payload(index + 1), { phase }));
    const { seen, waits } = await play([...turns, turnOf('done', payload(9))], payload(0));
    expect(seen).toEqual([payload(0), ...turns.map((one) => one.payload)]);
    expect(waits.slice(0, PHASES.length).map(({ phase }) => phase)).toEqual([...PHASES]);
  });

  it('waits as long as the step says', async () => {
    const { waits } = await play([
      turnOf('wait', payload(1), { phase: 'soak', waitSeconds: 2 }),
      turnOf('done', payload(2)),
    ]);
    expect(waits[0]).toEqual({ phase: 'soak', seconds: 2 });
  });

  it('hands over, by the step or by continuing as new', async () => {
    const { seen, failed } = await play([
      turnOf('hand-over', { ...payload(0), op: 'hand-over' }),
      turnOf('done', payload(1)),
    ]);
    expect(seen).toHaveLength(2);
    expect([{ ...payload(0), op: 'hand-over' }, payload(0)]).toContainEqual(seen[1]);
    expect(failed).toBe(false);
  });

  it('retries a step that crashed, with the same payload', async () => {
    const { seen, failed } = await play([new Error('boom'), new Error('boom'), turnOf('done', payload(5))], payload(4));
    expect(seen).toEqual([payload(4), payload(4), payload(4)]);
    expect(failed).toBe(false);
  });

  it('gives up on a step that keeps crashing, tells it why, and fails', async () => {
    const step = ({ op }) => (op === 'give-up' ? turnOf('done', payload(5)) : new Error('out of memory'));
    const { seen, failed } = await play([step], payload(4));
    expect(seen.length).toBeGreaterThan(3);
    expect(seen.at(-1)).toEqual({ ...payload(4), op: 'give-up', error: expect.stringContaining('out of memory') });
    expect(failed).toBe(true);
  });
}
