import { exitCodeAfter, resultOf } from '../../src/cli/outcome.ts';
import { pauseWholeFleet, resumeFleet } from '../../src/engine/fleet-pause.ts';
import { readRecord, runLocally } from '../../src/engine/index.ts';
import { command, requestFor } from '../../src/library/index.ts';

const BY = 'a person';

/** A person's commands, each in a process of its own, as the CLI carries them out. */
export function terminalOf({ random, referee, newProcess, background }) {
  /** As under the local runner: the command steps the pool itself, and exits with what came of it. */
  async function drive(site, order, typed) {
    const steers = order.kind !== 'start' && (await readRecord(site)).rollout !== undefined;
    const request = steers ? await command(site, order) : requestFor(site, order);
    const result = resultOf(await runLocally(site, { request }));
    typed.exits(exitCodeAfter(order.kind, result), result);
    return result;
  }

  /** Gives the result, the filed request, or the Failure. */
  async function type({ all, ...flags }, waits = random.chance(0.3)) {
    if (all) return newProcess().run((site) => (flags.kind === 'pause' ? pauseWholeFleet : resumeFleet)([site], BY));
    const order = { ...flags, by: BY };
    const typed = referee.personTypes(order);
    return newProcess()
      .run((site) => (waits ? drive(site, order, typed) : command(site, order)))
      .finally(typed.returns);
  }

  return { type, typeAndLeave: (order, waits) => background(type(order, waits)) };
}
