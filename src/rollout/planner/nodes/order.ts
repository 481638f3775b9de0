import type { PoolNode } from '../../model/pool.ts';
import type { ZoneCounts } from '../../model/zones.ts';
import type { Difficulty } from '../../state/work.ts';

export interface Candidate {
  readonly node: PoolNode;
  readonly unhealthy: boolean;
  readonly difficulty: Difficulty | undefined;
}

export interface Zones {
  /** Nodes that are not being drained. */
  readonly undrained: ZoneCounts;
  /** New nodes that each zone still lacks of an even share, beyond those that running drains will bring. */
  readonly lacking: ZoneCounts;
}

function rank({ unhealthy, difficulty }: Candidate): number {
  if (unhealthy) return 0;
  return difficulty?.blocked ? 2 : 1;
}

/**
 * The order of draining: unhealthy nodes first and blocked ones last. Between them the fullest zone goes next, and in
 * it the slowest drain, so that the rollout does not end waiting for one. The caller says whether it took each node.
 *
 * A zone that has its share of new nodes comes after the others. At 3/2/2 with one old node left in the first zone,
 * removing that node would leave 2/2/2, and the cloud could launch anywhere; removing another leaves 3/1/2, and it cannot.
 */
export function inDrainOrder<T extends Candidate>(
  candidates: readonly T[],
  zones: Zones,
  take: (candidate: T) => 'taken' | 'passed' | 'enough',
): void {
  const grace = ({ difficulty }: T): number => difficulty?.graceMs ?? 0;
  const queues = new Map<string, T[]>();
  // Sorted backwards, so that the next one is popped off the end.
  const sorted = [...candidates].sort(
    (a, b) => rank(b) - rank(a) || grace(a) - grace(b) || (a.node.id < b.node.id ? 1 : -1),
  );
  for (const candidate of sorted) {
    const queue = queues.get(candidate.node.zone) ?? [];
    queues.set(candidate.node.zone, queue);
    queue.push(candidate);
  }
  const taken = new Map<string, number>();
  const left = (counts: ZoneCounts, { node }: T): number => (counts.get(node.zone) ?? 0) - (taken.get(node.zone) ?? 0);
  const lacks = (candidate: T): number => Math.min(1, left(zones.lacking, candidate));
  const fullness = (candidate: T): number => left(zones.undrained, candidate);
  for (;;) {
    const heads = [...queues.values()].flatMap((queue) => queue.slice(-1));
    const [next] = heads.sort(
      (a, b) => rank(a) - rank(b) || lacks(b) - lacks(a) || fullness(b) - fullness(a) || grace(b) - grace(a),
    );
    if (!next) return;
    queues.get(next.node.zone)?.pop();
    const answer = take(next);
    if (answer === 'enough') return;
    if (answer === 'taken') taken.set(next.node.zone, (taken.get(next.node.zone) ?? 0) + 1);
  }
}
