import * as z from 'zod';
import { type Payload, payloadSchema } from '../../src/rollout/model/payload.ts';

/** The definition does not retry an error of this name. */
export class BadInput extends Error {
  override readonly name = 'BadInput';
}

/** What the definition's two Task states send. Only `give-up` has a `failure`. */
const taskSchema = z.object({
  payload: payloadSchema,
  handle: z.string(),
  failure: z.object({ Error: z.string().catch('Error'), Cause: z.string().catch('') }).optional(),
});

/** A function's error comes as JSON with a stack; any other as plain words. */
function wordsOf(cause: string): string {
  try {
    return z.object({ errorMessage: z.string() }).parse(JSON.parse(cause)).errorMessage;
  } catch {
    return cause;
  }
}

export function payloadOf(task: unknown): Payload {
  const parsed = taskSchema.safeParse(task);
  if (!parsed.success) throw new BadInput('The input names no pool. Start the execution with {"pool": "NAME"}.');
  const { payload, handle, failure } = parsed.data;
  if (!failure) return { ...payload, handle };
  return { ...payload, handle, op: 'give-up', error: `${failure.Error}: ${wordsOf(failure.Cause)}`.slice(0, 1000) };
}
