import type { AssessedNode } from '../../health/assess.ts';
import type { PlanInput } from '../plan-input.ts';
import type { StepLimits } from './strategies.ts';

/** The nodes by what is to become of them. */
export interface NodeSets {
  readonly new: readonly AssessedNode[];
  readonly unchanged: readonly AssessedNode[];
  /** Outdated, and free to be drained. */
  readonly waiting: readonly AssessedNode[];
  readonly draining: readonly AssessedNode[];
  /** Outdated, and left alone. */
  readonly skipped: readonly AssessedNode[];
  /** How many new nodes the pool has when the work is done. */
  readonly goal: number;
}

/** Why a node is left alone, if it is. */
export function whySkipped(
  { rollout: { work }, pool, undrainable }: PlanInput,
  { node }: AssessedNode,
): string | undefined {
  if (undrainable === 'keep') return 'its cluster is out of reach';
  const isProtected = pool.traits.protection !== 'automatic' && node.protected;
  const byOthers = isProtected && (work.undo.protectedExcept?.includes(node.id) ?? true);
  return (
    work.leftForLater?.[node.id] ??
    work.skipped[node.id] ??
    work.podScan.hard[node.id]?.tie?.text ??
    (byOthers ? 'someone protected it from scale-in' : undefined)
  );
}

export function nodeSetsOf(input: PlanInput): NodeSets {
  const sets: Record<Exclude<keyof NodeSets, 'goal'>, AssessedNode[]> = {
    new: [],
    unchanged: [],
    waiting: [],
    draining: [],
    skipped: [],
  };
  for (const one of input.nodes) {
    if (one.node.id in input.rollout.work.drains) sets.draining.push(one);
    else if (one.role !== 'outdated') sets[one.role].push(one);
    else sets[whySkipped(input, one) ? 'skipped' : 'waiting'].push(one);
  }
  // A skipped node on trial that never came to serve, such as one that missed its smoke test, fills no place.
  const fillsPlace = ({ down, onTrial, serving }: AssessedNode): boolean => !down && (serving || !onTrial);
  const staying = sets.unchanged.length + sets.skipped.filter(fillsPlace).length;
  return { ...sets, goal: Math.max(0, input.size - staying) };
}

/**
 * Blue-green keeps as many outdated nodes as the pool's size. These are the rest: a green set that a newer revision has
 * overtaken, a failed node that looks well again, or what a scale-in left over. Each takes the place of a new node.
 */
export function surplusOf(
  { size }: PlanInput,
  { waiting, draining, skipped }: NodeSets,
  limits: StepLimits,
): ReadonlySet<AssessedNode> {
  const count = limits.removes ? 0 : waiting.length + draining.length + skipped.length - size;
  if (count <= 0) return new Set();
  const newestFirst = (a: AssessedNode, b: AssessedNode): number => (b.node.launchedAt ?? 0) - (a.node.launchedAt ?? 0);
  const ranked = [...draining, ...waiting.toSorted(newestFirst)].sort(
    (a, b) => Number(b.onTrial) - Number(a.onTrial) || Number(b.down) - Number(a.down),
  );
  return new Set(ranked.slice(0, count));
}
