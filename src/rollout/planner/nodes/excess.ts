import type { AssessedNode } from '../../health/assess.ts';
import { settleMsOf } from '../../health/pod-trouble.ts';
import { countByZone, isFullest } from '../../model/zones.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Admission, Admitted } from './admission.ts';
import { freeDrains, slackOf } from './floor.ts';
import { type NodeSets, whySkipped } from './node-sets.ts';
import type { StepLimits } from './strategies.ts';

// Which up-to-date nodes begin to drain, because the pool has more than it needs.

/** How many up-to-date nodes are more than the pool needs, and ours to remove: our surge, or a scale-in that we delayed. */
export function excessOf({ rollout: { work }, size }: PlanInput, sets: NodeSets): number {
  const over = sets.new.length + sets.unchanged.length - size;
  const ours = work.undo.protectedExcept ? over : work.ledger.held - sets.draining.length - sets.waiting.length;
  return Math.max(0, Math.min(over, ours));
}

/** The excess nodes that may begin to drain. `stuck`: there are some, and none of them ever can. */
export function admitExcess(
  input: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
): Admission & { readonly stuck: boolean } {
  const { rollout, pool, size } = input;
  const excess = excessOf(input, sets);
  if (excess === 0) return { admitted: [], stuck: false };
  const upToDate = [...sets.new, ...sets.unchanged];
  const zones = countByZone(pool.zones, upToDate);
  const emptied = new Set(rollout.work.emptied);
  const cheapestFirst = (a: AssessedNode, b: AssessedNode): number =>
    Number(b.down) - Number(a.down) ||
    Number(emptied.has(b.node.id)) - Number(emptied.has(a.node.id)) ||
    Number(a.serving) - Number(b.serving) ||
    Number(a.role === 'unchanged') - Number(b.role === 'unchanged') ||
    (b.node.launchedAt ?? Number.MAX_VALUE) - (a.node.launchedAt ?? Number.MAX_VALUE);
  const candidates = new Set(upToDate.filter((one) => !whySkipped(input, one)).sort(cheapestFirst));
  // A node that is booting, or about to be uncordoned, may yet make room for a better choice.
  // One whose time is over gets a moment more after a halt, in which its fault may have been mended.
  const justResumed = input.now - (rollout.health.resumedAt ?? 0) < settleMsOf(rollout.policy);
  const settling = upToDate.some(
    ({ health, history, kube }) =>
      health === 'booting' ||
      health === 'suspect' ||
      kube?.marks.includes('cordon') ||
      (justResumed && history?.wasHealthy === false),
  );
  // The last node of a zone stays while a volume there needs it. Pods that this step has not read may have one.
  const hasZonalPods = ({ node: { zone }, pods, kube, role }: AssessedNode): boolean =>
    (pods?.some(({ zonal }) => zonal) ?? (kube !== undefined && role === 'unchanged')) ||
    sets.draining.some(({ node }) => node.zone === zone && rollout.work.podScan.hard[node.id]?.zonal);
  const most = Math.min(excess, freeDrains(input, sets, limits));
  const admitted: Admitted[] = [];
  let slack = slackOf(input, sets, 0);

  while (admitted.length < most) {
    const spare = [...candidates].filter((one) => one.down || zones.get(one.node.zone) !== 1 || !hasZonalPods(one));
    const affordable = (spare.length > 0 ? spare : [...candidates]).filter(
      ({ down, serving }) => down || slack - Number(serving) >= 0,
    );
    const evening = rollout.evenZones ? affordable.find(({ node }) => isFullest(zones, node.zone)) : affordable[0];
    const next = evening ?? (settling ? undefined : affordable[0]);
    if (!next)
      return { admitted, stuck: !settling && admitted.length === 0 && Object.keys(rollout.work.drains).length === 0 };
    admitted.push({ one: next, because: `the pool has more nodes than its size of ${size}` });
    candidates.delete(next);
    zones.set(next.node.zone, (zones.get(next.node.zone) ?? 0) - 1);
    slack -= Number(next.serving);
  }
  return { admitted, stuck: false };
}
