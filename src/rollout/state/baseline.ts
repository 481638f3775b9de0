import * as z from 'zod';
import { byId, fields, ids } from './fields.ts';

/** What the old nodes were like: the control for rule 11. It outlasts them. */
export const baselineSchema = fields({
  /** None of them was Ready when we first looked. We look again when one is. */
  provisional: z.literal(true).optional(),
  /** The keys of the taints that most of them had. */
  taints: ids,
  /** The extended resources that all of them offered. */
  offered: ids,
  /** The load balancers in which all of them were healthy, by no pod that would move. */
  balancers: ids,
  /** Those that say so were failing or had only just come up, and may yet become healthy in more. */
  balancersMayGrow: z.literal(true).optional(),
  /** The DaemonSets that had a pod on each of them. */
  daemons: ids,
  /** The templates of DaemonSet pods that were Ready there. */
  readyDaemons: ids,
  /** Of their pods that would move: the taints that one tolerates by name, and the extended resources that one requests. */
  tolerated: ids,
  requested: ids,
  /** Of `cpu` and `memory`: the least that one of them offered, and the most that such a pod requests within that. */
  leastOffered: byId(z.number()).optional(),
  mostRequested: byId(z.number()).optional(),
  /** The UIDs of the pods that had only just been made when we first looked, and were not Ready. */
  starting: ids.optional(),
  /** By template, the pods from before the rollout that were failing there. */
  broken: byId(ids),
  /** Of those, the ones that had run. Such a pod may be Ready at one moment, and not at the next. */
  flapping: byId(ids).optional(),
});
export type Baseline = z.infer<typeof baselineSchema>;
