import { explain, isTransient } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import type { Turn } from '../../ports/workflow.ts';
import type { Next } from '../../rollout/decide.ts';
import { awaitsEvidence, FORMAT, haltsOf, type Payload, type PoolRecord, SECOND_MS } from '../../rollout/index.ts';
import { requestFor } from '../command.ts';
import { type Run, step } from '../step/step.ts';
import { refuseNewer } from '../store/newer-format.ts';
import { updateRecord } from '../store/records.ts';
import { backOff, MOST_SETBACKS } from './backoff.ts';
import { startExecution } from './dispatch.ts';
import { haltForFailingSteps } from './giving-up.ts';

/** A shorter wait costs less inside the function than as state transitions. */
const HOT_WAIT_MS = 10 * SECOND_MS;
/** A webhook's time, and a step to store its answer. */
const HOOKS_MS = 20 * SECOND_MS;
const LONGEST_WAIT_SECONDS = 60;

function ended(payload: Payload, summary: string): Turn {
  return { next: 'done', phase: 'clean-up', waitSeconds: 0, payload, summary };
}

function summaryOf({ rollout, last, answers }: PoolRecord): string {
  if (!rollout)
    return [last && `last rollout: ${last.outcome}`, answers.at(-1)?.outcome].filter(Boolean).join('; ') || 'idle';
  const { done, total } = rollout.progress;
  const [halt] = haltsOf(rollout);
  return `${rollout.id}: ${done} of ${total} nodes${halt ? `, halted (${halt.reason})` : ''}`;
}

/** The workflow's retries ran out. The rollout halts, a person hears of it, and the sweep starts another execution. */
async function giveUp(site: Site, payload: Payload, error: string): Promise<Turn> {
  await haltForFailingSteps(site, error, payload.generation);
  return { ...ended(payload, 'gave up: the step kept failing'), phase: 'halted' };
}

/** An execution that a person started by hand stands for their `start`, and takes over from any other. */
async function takeOver(site: Site, handle: string | undefined): Promise<number> {
  const request = requestFor(site, { kind: 'start', by: 'the console' });
  const record = await updateRecord(site, (current) => ({
    ...current,
    generation: current.generation + 1,
    driver: { at: request.at, handle },
    requests: [...current.requests, request],
  }));
  return record.generation;
}

/** One call of a cloud workflow to its function. It keeps stepping for up to `budgetMs` while work is hot. */
export async function turn(site: Site, given: Payload, { budgetMs }: { budgetMs: number }): Promise<Turn> {
  refuseNewer(given, "The workflow's payload");
  if (given.op === 'give-up') return giveUp(site, given, given.error ?? 'an unknown error');
  const generation = given.generation ?? (await takeOver(site, given.handle));
  const payload: Payload = { format: FORMAT, pool: site.name, generation, turns: (given.turns ?? 0) + 1 };
  if (given.op === 'hand-over') {
    await startExecution(site, generation);
    return ended(payload, 'handed over to a new execution');
  }

  const deadline = site.clock.now() + budgetMs;
  const run: Run = { generation, sending: [] };
  let setbacks = given.setbacks ?? 0;
  let next: Next;
  try {
    for (;;) {
      try {
        ({ next } = await step(site, run));
        setbacks = 0;
      } catch (error) {
        if (!isTransient(error)) throw error;
        setbacks += 1;
        if (setbacks >= MOST_SETBACKS) return await giveUp(site, payload, explain(error));
        next = {
          kind: 'step',
          phase: run.loaded?.record.rollout?.progress.phase ?? 'preflight',
          waitMs: backOff(site, error, setbacks),
        };
      }
      if (next.kind === 'done') break;
      const isOver = next.waitMs > HOT_WAIT_MS || site.clock.now() + next.waitMs >= deadline;
      // A function is frozen once it has answered, so it steps on until its hooks have answered and its evidence is taken.
      const { rollout } = run.loaded?.record ?? {};
      const isBusy = run.hooks?.isBusy || (rollout && awaitsEvidence(rollout, site.clock.now()));
      if (isOver && (!isBusy || site.clock.now() > deadline + HOOKS_MS)) break;
      if (isOver) run.hooks?.close();
      if (next.waitMs > 0) await site.clock.sleep(isOver ? Math.min(next.waitMs, SECOND_MS) : next.waitMs);
    }
  } finally {
    run.hooks?.stop();
    await Promise.all(run.sending);
  }

  const summary = run.loaded ? summaryOf(run.loaded.record) : 'the state store does not answer';
  if (next.kind === 'done') return ended(payload, summary);
  const { phase } = next;
  const maxTurns = (await site.workflow?.())?.maxTurns ?? Number.POSITIVE_INFINITY;
  if ((payload.turns ?? 0) >= maxTurns) {
    return { next: 'hand-over', phase, waitSeconds: 0, payload: { ...payload, op: 'hand-over', turns: 0 }, summary };
  }
  const waitSeconds = Math.min(LONGEST_WAIT_SECONDS, Math.ceil(next.waitMs / SECOND_MS));
  return { next: 'wait', phase, waitSeconds, payload: setbacks > 0 ? { ...payload, setbacks } : payload, summary };
}
