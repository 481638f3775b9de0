import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Operation } from '../../ports/pool.ts';
import type { Json } from '../../rollout/model/json.ts';
import { type Arm, pathOf } from './arm.ts';

/** A long-running operation as a later step finds it again. `deletes` holds node ids. */
const handleSchema = z.object({ path: z.string(), deletes: z.array(z.string()) });
type Handle = z.infer<typeof handleSchema>;

const problem = z.object({ code: z.string().catch(''), message: z.string().catch('') });
const statusSchema = z.object({
  status: z.string(),
  error: problem.extend({ details: z.array(problem).catch([]) }).nullish(),
});

export function handleOf(link: string | undefined, deletes: string[] = []): Operation {
  return link ? { path: pathOf(link), deletes } : undefined;
}

/** Which of our operations still run, and Azure's words for those that failed. */
export async function follow(arm: Arm, subject: string, asked: readonly Json[]) {
  const running: Handle[] = [];
  const errors: string[] = [];
  const call = { subject, action: 'Microsoft.Compute/locations/operations/read' };
  for (const handle of asked.flatMap((operation) => handleSchema.safeParse(operation).data ?? [])) {
    // Without its status, the list of instances still tells what became of it.
    const { status = 'Succeeded', error } =
      (await arm.get(call, handle.path, statusSchema).catch(unless('missing', 'denied', 'invalid'))) ?? {};
    // A later write cancels an operation, and carries on its work.
    if (!/^(Succeeded|Failed|Cancell?ed)$/.test(status)) running.push(handle);
    const cause = status === 'Failed' && (error?.details[0] ?? error);
    if (cause) errors.unshift(`${cause.message.slice(0, 600)} (${cause.code})`);
  }
  return { running, errors };
}
