import { command, type Order, requestFor, senseCheck } from '../engine/command.ts';
import { type Ending, runLocally } from '../engine/runners/local-runner.ts';
import { awaitAnswer, awaitRollout } from '../engine/runners/remote.ts';
import { readRecord } from '../engine/store/records.ts';
import { recoverFor } from '../engine/store/recovery.ts';
import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import type { PoolRecord, Request } from '../rollout/index.ts';
import { liveView } from './live-view.ts';
import { storyLine } from './story.ts';
import type { Terminal } from './terminal.ts';

const REDRAW_MS = 1000;

/** Shows the live view while `work` runs. Its clocks tick on between the records that `work` hands in. */
async function showing<T>(
  site: Site,
  terminal: Terminal,
  work: (show: (record: PoolRecord) => void) => Promise<T>,
): Promise<T> {
  let latest: PoolRecord | undefined;
  const draw = (): void => terminal.live(latest ? liveView(latest, site.clock.now()) : []);
  const timer = setInterval(draw, REDRAW_MS);
  try {
    return await work((record) => {
      latest = record;
      draw();
    });
  } finally {
    clearInterval(timer);
    terminal.live([]);
  }
}

/** Steps the pool in this process. */
export function driveHere(site: Site, terminal: Terminal, request?: Request): Promise<Ending> {
  let rolling = false;
  return showing(site, terminal, async (show) => {
    try {
      return await runLocally(site, {
        request,
        onStep: ({ record }) => {
          rolling = record.rollout !== undefined;
          show(record);
        },
      });
    } catch (error) {
      // A failure that advises `release` means that the record or the pool is gone, so the rollout cannot go on.
      if (!rolling || !(error instanceof Failure) || error.wayOut?.includes('noderoll release')) throw error;
      const wayOut = `${error.wayOut ?? ''} The rollout is kept; to go on, run: noderoll start ${site.name}`.trim();
      throw new Failure(error.kind, error.message, { wayOut, cause: error });
    }
  });
}

/** Says at once that a command is safe in the store, since the step that takes it may be slow. */
function file(site: Site, terminal: Terminal, order: Order): Promise<Request> {
  const taker = site.workflow ? 'the deployed workflow' : 'a step, which must first read the pool';
  const text = `${order.kind} is recorded, and holds even if you stop this command. It waits for ${taker}`;
  return command(site, order, () =>
    terminal.say(...storyLine({ at: site.clock.now(), pool: site.name, kind: 'recorded', text })),
  );
}

/** Has an order carried out by the pool's runner. A cloud runner is followed past its answer only with `wait`. */
export async function carryOut(site: Site, terminal: Terminal, typed: Order, wait: boolean): Promise<Ending> {
  const order = await recoverFor(site, typed);
  if (!site.workflow) {
    const record = await readRecord(site);
    (await senseCheck(site, order))(record);
    // A `pause` must reach another process's rollout even if this one cannot see the pool.
    const steers = record.rollout !== undefined && order.kind !== 'start' && order.kind !== 'examine';
    return driveHere(site, terminal, steers ? await file(site, terminal, order) : requestFor(site, order));
  }
  const { record, answer } = await awaitAnswer(site, await file(site, terminal, order));
  const id = answer.rollout;
  if (!wait || id === undefined || answer.outcome === 'refused') return { record, answer };
  return { answer, record: await showing(site, terminal, (show) => awaitRollout(site, id, show)) };
}
