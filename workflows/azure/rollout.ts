import type { OrchestrationContext, Task } from 'durable-functions';
import * as z from 'zod';
import { type Payload, payloadSchema } from '../../src/rollout/model/payload.ts';
import { PHASES } from '../../src/rollout/model/phase.ts';

/** The name of the activity. */
export const STEP = 'step';

const RETRY_SECONDS = [4, 8, 16, 32, 60, 60];

/** What the activity returns: a turn, or why no retry could ever help. */
const answerSchema = z.union([
  z.object({
    next: z.enum(['wait', 'hand-over', 'done']),
    phase: z.enum(PHASES),
    waitSeconds: z.number(),
    payload: payloadSchema,
    summary: z.string(),
  }),
  z.object({ badInput: z.string() }),
]);
export type Answer = z.infer<typeof answerSchema>;

type Durable = OrchestrationContext['df'];

function timer(df: Durable, seconds: number): Task {
  return df.createTimer(new Date(df.currentUtcDateTime.getTime() + seconds * 1000));
}

/** Gives the last error once the retries have run out. */
function* step(df: Durable, payload: Payload): Generator<Task, Answer | Error, unknown> {
  for (let tries = 0; ; tries += 1) {
    try {
      return answerSchema.parse(yield df.callActivity(STEP, { ...payload, handle: df.instanceId }));
    } catch (error) {
      const seconds = RETRY_SECONDS[tries];
      if (seconds === undefined) return error instanceof Error ? error : new Error(String(error));
      yield timer(df, seconds);
    }
  }
}

/**
 * One rollout: step, wait, continue as new. It is replayed from its history at every `yield`, so it reads no clock and
 * nothing else outside `df`. Its custom status names the phase.
 */
export function* rollout({ df }: OrchestrationContext): Generator<Task, string, unknown> {
  const input = payloadSchema.safeParse(df.getInput());
  if (!input.success) throw new Error('The input names no pool. Start the orchestration with {"pool": "NAME"}.');
  for (let payload = input.data; ; ) {
    const answer = yield* step(df, payload);
    if (answer instanceof Error) {
      df.setCustomStatus({ phase: 'halted', summary: 'the step kept failing' });
      // Leaves the pool safe and tells a person. The host appends the stack to the message.
      const error = answer.message.replace(/\s*(\n\s+at |\nStack:).*/s, '').slice(0, 1000);
      yield* step(df, { ...payload, op: 'give-up', error });
      throw new Error('The step kept failing. noderoll status and the log of the step function say why.');
    }
    if ('badInput' in answer) throw new Error(answer.badInput);
    const { next, phase, summary, waitSeconds } = answer;
    df.setCustomStatus({ phase, summary });
    if (next === 'done') return summary;
    if (next === 'hand-over') {
      const { op: _served, ...rest } = answer.payload;
      df.continueAsNew(rest);
      return summary;
    }
    yield timer(df, waitSeconds);
    payload = answer.payload;
  }
}
