import * as z from 'zod';
import { byId, fields, listOf, time } from './fields.ts';

/** What is kept of one node's series. Figures are logarithms of its ratio to the old nodes, with worse above zero. */
const nodeSeriesSchema = fields({
  /** The samples of the window that is filling. */
  window: listOf(z.number()),
  /** The medians of its last full windows. */
  medians: listOf(z.number()),
  /** Of a new node: since when it has had an old one's load. */
  loadedAt: time.optional(),
});
export type NodeSeries = z.infer<typeof nodeSeriesSchema>;

/** One check that compares new nodes with old ones. */
export const comparisonSchema = fields({
  old: byId(nodeSeriesSchema),
  new: byId(nodeSeriesSchema),
  sampledAt: time,
  /** The old nodes' level at the last samples, and the worst median of those so far, for when no old node is left. */
  level: fields({ recent: listOf(z.number()), worst: z.number(), at: time }).optional(),
  /** How often the test was made, and what has happened since. */
  tests: z.int(),
  samplesSinceTest: z.int(),
  hasNews: z.boolean(),
  answer: z.enum(['worse', 'not-worse', 'cannot-tell']),
  /** The figures of the last test, for people. */
  text: z.string().optional(),
  /** The estimate itself was beyond the tolerance. */
  looksWorse: z.boolean().optional(),
  /** `half`: the rollout has passed the wait before half of the pool. `all`: a person has accepted "cannot tell". */
  passed: z.enum(['half', 'all']).optional(),
  /** It has halted the rollout because it cannot tell. */
  awaitsPerson: z.literal(true).optional(),
});
export type Comparison = z.infer<typeof comparisonSchema>;
