import { payloadSchema } from '../../src/rollout/model/payload.ts';
import type { Answer } from '../../workflows/azure/rollout.ts';
import { onTurn } from '../shared/on-turn.ts';
import { runtime } from './runtime.ts';

export async function step(input: unknown): Promise<Answer> {
  return onTurn(payloadSchema.parse(input), runtime);
}
