import * as z from 'zod';
import { nodeAddressSchema } from '../model/evidence.ts';
import { MINUTE_MS } from '../model/policy.ts';
import { fields, listOf, time } from './fields.ts';

/** A runner takes evidence within seconds. This is for runners that keep dying. */
const PATIENCE_MS = 2 * MINUTE_MS;

/** A failed node whose evidence is wanted. The evidence itself is stored beside the history. */
export const exhibitSchema = fields({
  node: nodeAddressSchema,
  /** An old node to set beside it. */
  control: nodeAddressSchema.optional(),
  why: z.string(),
  at: time,
  /** The first lines of the evidence, once it is taken. */
  lines: listOf(z.string()).optional(),
});
export type Exhibit = z.infer<typeof exhibitSchema>;

export function isDue({ lines, at }: Exhibit, now: number): boolean {
  return lines === undefined && now - at < PATIENCE_MS;
}

type HasExhibits = { readonly exhibits?: readonly Exhibit[] | undefined };

/** Whether evidence is yet to be taken, of this node or of any. */
export function awaitsEvidence({ exhibits = [] }: HasExhibits, now: number, id?: string): boolean {
  return exhibits.some((exhibit) => isDue(exhibit, now) && exhibit.node.id === (id ?? exhibit.node.id));
}
