import { exitCodeAfter, resultOf } from '../../src/cli/outcome.ts';
import { pauseWholeFleet, resumeFleet } from '../../src/engine/fleet-pause.ts';
import { readRecord, runLocally } from '../../src/engine/index.ts';
import { lift } from '../../src/engine/lifting.ts';
import { releasePool } from '../../src/engine/release.ts';
import { recoverFor } from '../../src/engine/store/recovery.ts';
import { command, requestFor } from '../../src/library/index.ts';

const BY = 'a person';

async function stepFor(site, order) {
  const steers = order.kind !== 'start' && (await readRecord(site)).rollout !== undefined;
  return runLocally(site, { request: steers ? await command(site, order) : requestFor(site, order) });
}

/** A person's commands, each in a process of its own, as the CLI carries them out. */
export function terminalOf({ random, referee, newProcess, background }) {
  /** As under the local runner: the command steps the pool itself, and exits with what came of it. */
  async function drive(site, order, meant, typed) {
    const result = resultOf(await stepFor(site, meant));
    typed.exits(exitCodeAfter(order.kind, result), result);
    return result;
  }

  /** Gives the result, the filed request, or the Failure. */
  async function type({ all, ...flags }, waits = random.chance(0.3)) {
    if (all) return newProcess().run((site) => (flags.kind === 'pause' ? pauseWholeFleet : resumeFleet)([site], BY));
    const order = { ...flags, by: BY };
    const typed = referee.personTypes(order);
    async function carryOut(site) {
      if (order.kind === 'release') return releasePool(site, BY, (release) => stepFor(site, release));
      if (order.kind === 'lift') return lift([site], [site], order.image, BY);
      const meant = await recoverFor(site, order);
      return waits ? drive(site, order, meant, typed) : command(site, meant);
    }
    return newProcess().run(carryOut).finally(typed.returns);
  }

  return { type, typeAndLeave: (order, waits) => background(type(order, waits)) };
}
