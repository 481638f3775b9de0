import { explain, isTransient } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import type { Answer, PoolRecord, Request } from '../../rollout/index.ts';
import { type Run, type Stepped, step } from '../step/step.ts';
import { backOff, MOST_SETBACKS } from './backoff.ts';
import { haltForFailingSteps } from './giving-up.ts';

/** A person who has only just typed the command should hear soon that nothing answers. */
const MOST_SETBACKS_AT_FIRST = 3;

export interface LocalRun {
  /** Filed with the first step, unless the record has it already. */
  readonly request?: Request | undefined;
  readonly onStep?: ((stepped: Stepped) => void) | undefined;
}

export interface Ending {
  readonly record: PoolRecord;
  readonly answer: Answer | undefined;
}

/** The workflow as a loop in this process. It ends with the rollout that it found or began, or when that halts. */
export async function runLocally(site: Site, { request, onStep }: LocalRun = {}): Promise<Ending> {
  const run: Run = { sending: [] };
  let unfiled = request;
  let answer: Answer | undefined;
  let followed: string | undefined;
  let setbacks = 0;
  try {
    for (;;) {
      let stepped: Stepped;
      try {
        stepped = await step(site, run, unfiled);
        setbacks = 0;
      } catch (error) {
        setbacks += 1;
        if (!isTransient(error)) throw error;
        const isRolling = run.loaded?.record.rollout !== undefined;
        if (isRolling && setbacks >= MOST_SETBACKS)
          return { record: await haltForFailingSteps(site, explain(error)), answer };
        if (setbacks >= (isRolling || error.kind === 'throttled' ? MOST_SETBACKS : MOST_SETBACKS_AT_FIRST)) throw error;
        await site.clock.sleep(backOff(site, error, setbacks));
        continue;
      }
      const { record, next } = stepped;
      onStep?.(stepped);
      answer ??= record.answers.find((reply) => reply.request === request?.id);
      const queued = record.requests.some(({ id }) => id === request?.id);
      if (answer || queued || request?.kind === 'look') unfiled = undefined;
      followed = answer?.rollout ?? followed ?? record.rollout?.id;
      const served = !unfiled && !queued;
      const ended = followed !== undefined && record.rollout?.id !== followed && record.journal.length === 0;
      if (served && (next.kind !== 'step' || ended || answer?.outcome === 'refused')) return { record, answer };
      if (next.waitMs > 0) await site.clock.sleep(next.waitMs);
    }
  } finally {
    run.hooks?.stop();
    await Promise.all(run.sending);
  }
}
