import type { AssessedNode } from '../health/assess.ts';
import type { Observation } from '../model/observation.ts';
import type { Rollout } from '../state/record.ts';

/** What a planner goes by. */
export interface PlanInput {
  readonly pool: string;
  readonly observation: Observation;
  readonly members: readonly AssessedNode[];
  /** The pool's own size, without our surge. */
  readonly size: number;
  /** The ledger agrees with this read, and the pool launches the leg's revision: it may be resized. */
  readonly steady: boolean;
  /** Why no further node may be launched or drained. Work in flight goes on. */
  readonly held: string | undefined;
}

/** How far a planner lets the replacing go in this step. */
export interface StepLimits {
  readonly surge: number;
  readonly unavailable: number;
  /** Launch until the pool has this many fresh nodes. */
  readonly launchUpTo: number;
  /** Leave this many outdated nodes undrained. */
  readonly drainDownTo: number;
  readonly drainsAtOnce: number;
  /** False: drained nodes that still work are kept, up to the pool's size, for a rollback that boots nothing. */
  readonly removes: boolean;
  readonly cordonsAll: boolean;
}

/** Why an outdated node is left alone, if it is. */
export function setAside(
  rollout: Rollout,
  { node }: Pick<AssessedNode, 'node'>,
  observation: Observation,
): string | undefined {
  const { protectedExcept } = rollout.undo;
  const guarded = observation.pool.traits.protection !== 'automatic' && node.protected;
  const byOthers = guarded && (protectedExcept?.includes(node.id) ?? true);
  return rollout.leg.skipped[node.id] ?? (byOthers ? 'someone protected it from scale-in' : undefined);
}

/** The members by what is to become of them. */
export interface NodeSets {
  readonly fresh: readonly AssessedNode[];
  readonly unchanged: readonly AssessedNode[];
  /** Outdated, and free to be drained. */
  readonly waiting: readonly AssessedNode[];
  readonly draining: readonly AssessedNode[];
  readonly aside: readonly AssessedNode[];
  /** How many fresh nodes the pool has when the leg is done. */
  readonly goal: number;
}

export function nodeSetsOf(rollout: Rollout, input: PlanInput): NodeSets {
  const groups: Record<Exclude<keyof NodeSets, 'goal'>, AssessedNode[]> = {
    fresh: [],
    unchanged: [],
    waiting: [],
    draining: [],
    aside: [],
  };
  for (const member of input.members) {
    if (member.node.id in rollout.drains) groups.draining.push(member);
    else if (member.role === 'fresh') groups.fresh.push(member);
    else if (member.role === 'unchanged') groups.unchanged.push(member);
    else groups[setAside(rollout, member, input.observation) ? 'aside' : 'waiting'].push(member);
  }
  const staying = groups.unchanged.length + groups.aside.filter(({ down }) => !down).length;
  return { ...groups, goal: Math.max(0, input.size - staying) };
}

/**
 * The outdated nodes that a window which keeps them has no room for: a green set that a newer revision has overtaken, a
 * failed node that looks well again, or what a scale-in left over. Each holds the place of a new node.
 */
export function surplusOf(
  { size }: PlanInput,
  { waiting, draining }: NodeSets,
  window: StepLimits,
): ReadonlySet<AssessedNode> {
  const count = window.removes ? 0 : waiting.length + draining.length - size;
  if (count <= 0) return new Set();
  const newestFirst = (a: AssessedNode, b: AssessedNode): number => (b.node.launchedAt ?? 0) - (a.node.launchedAt ?? 0);
  const ranked = [...draining, ...waiting.toSorted(newestFirst)].sort(
    (a, b) => Number(b.onTrial) - Number(a.onTrial) || Number(b.down) - Number(a.down),
  );
  return new Set(ranked.slice(0, count));
}
