import { turn } from '../../src/library/index.ts';
import { explain, Failure } from '../../src/ports/failure.ts';
import { KILLED } from './processes.ts';

/** A cloud's workflow engine: it retries a failed step, may deliver one twice, and hands over when told to. */
export function simulatedWorkflow(world, weather, random, newProcess, background) {
  const { clock } = world;
  const running = new Set();
  const call = (payload) => newProcess().run((site) => turn(site, payload, { budgetMs: 120_000 }));

  async function execute(name, first) {
    let payload = first;
    let failures = 0;
    while (running.has(name)) {
      if (clock.now() < weather.until && random.chance(weather.twice)) background(call(payload));
      const answer = await call(payload);
      if (answer === KILLED || answer instanceof Failure) {
        failures += 1;
        if (payload.op === 'give-up') break;
        if (failures > 6)
          payload = {
            ...payload,
            op: 'give-up',
            error: answer === KILLED ? 'the function keeps dying' : explain(answer),
          };
        await clock.sleep(2000);
      } else if (answer.next === 'done') break;
      else {
        [payload, failures] = [answer.payload, 0];
        await clock.sleep(answer.waitSeconds * 1000);
      }
    }
    running.delete(name);
  }

  return {
    running,
    maxTurns: random.pick([2, 1000]),
    async start(name, payload) {
      if (running.has(name)) return name;
      running.add(name);
      background(execute(name, payload));
      return name;
    },
    isRunning: async (name) => running.has(name),
    link: (name) => name,
  };
}
