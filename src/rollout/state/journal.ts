import * as z from 'zod';
import { NOTICES, type NoticeKind } from '../model/notice.ts';

const EVENTS = [
  'command',
  'retarget',
  'grow',
  'shrink',
  'resized',
  'launched',
  'healthy',
  'unhealthy',
  'drain',
  'blocked',
  'skip',
  'remove',
  'soak',
  'unpinned',
  'provider',
  'hook',
  'note',
] as const;

/** One line of a rollout's story. It never holds a secret. */
export const entrySchema = z.object({
  /** Counts up through the life of the pool's record. */
  seq: z.int(),
  at: z.number(),
  rollout: z.string().optional(),
  kind: z.enum([...NOTICES, ...EVENTS]),
  node: z.string().optional(),
  /** What happened and why. */
  text: z.string(),
  /** The pool's running and serving nodes when this was decided. */
  running: z.int().optional(),
  serving: z.int().optional(),
});
export type Entry = z.infer<typeof entrySchema>;

export function isNotice(entry: Entry): entry is Entry & { kind: NoticeKind } {
  return NOTICES.some((kind) => kind === entry.kind);
}
