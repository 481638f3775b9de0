import { createHash } from 'node:crypto';
import { canonical } from '../rollout/model/json.ts';

// Revisions are stored by these, so what they give for a value must never change.

export function digestOfText(text: string, length = 16): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/** The same for the same content, in whatever order its keys are. */
export function digest(value: unknown, length?: number): string {
  return digestOfText(canonical(value), length);
}
