import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { FORMAT } from '../../rollout/index.ts';

const versioned = z.object({ format: z.number() });

/** Unlike a damaged object, it must never be written over. */
class NewerFormat extends Failure {}

export function isDamage(error: unknown): error is Failure {
  return error instanceof Failure && error.kind === 'corrupt' && !(error instanceof NewerFormat);
}

/** Fails as `corrupt` for a stored object or a payload that a newer release wrote. */
export function refuseNewer(data: unknown, what: string): void {
  const format = versioned.safeParse(data).data?.format ?? FORMAT;
  if (format <= FORMAT) return;
  throw new NewerFormat('corrupt', `${what} has format ${format}, and this noderoll reads up to ${FORMAT}.`, {
    wayOut: 'Upgrade noderoll: first the deployed functions, then the CLI.',
  });
}
