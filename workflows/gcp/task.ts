import * as z from 'zod';
import { type Payload, payloadSchema } from '../../src/rollout/model/payload.ts';

/** The definition does not retry this status. */
export const BAD_INPUT = 422;

/** What the definition posts to the step. Only `give_up` sends a `failure`: the error of its last call. */
const taskSchema = z.object({
  payload: payloadSchema,
  handle: z.string(),
  failure: z
    .object({
      message: z.string().catch('the step failed'),
      body: z.object({ error: z.string() }).optional().catch(undefined),
    })
    .optional(),
});

/** Undefined for an input that names no pool. */
export function payloadOf(task: unknown): Payload | undefined {
  const parsed = taskSchema.safeParse(task);
  if (!parsed.success) return undefined;
  const { payload, handle, failure } = parsed.data;
  if (!failure) return { ...payload, handle };
  return { ...payload, handle, op: 'give-up', error: (failure.body?.error ?? failure.message).slice(0, 1000) };
}
