import * as z from 'zod';

/** What a workflow hands to the step. A person who starts one by hand gives only `pool`. */
export const payloadSchema = z.object({
  format: z.int().optional(),
  pool: z.string().min(1),
  /** `step` unless the last turn said `hand-over`, or the workflow's retries ran out (`give-up`, with `error`). */
  op: z.enum(['step', 'hand-over', 'give-up']).optional(),
  error: z.string().optional(),
  /** Which execution this is. One that the pool's record has replaced ends at its next step. */
  generation: z.int().optional(),
  /** The execution's own handle, where the workflow can tell. */
  handle: z.string().optional(),
  /** Turns of this execution so far. */
  turns: z.int().optional(),
  /** Steps in a row that failed for a passing reason. */
  setbacks: z.int().optional(),
});
export type Payload = z.infer<typeof payloadSchema>;
