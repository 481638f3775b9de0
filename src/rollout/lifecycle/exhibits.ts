import type { AssessedNode } from '../health/assess.ts';
import { addressOf } from '../model/evidence.ts';
import { type Exhibit, isDue } from '../state/evidence.ts';
import { isHaltedBy } from '../state/halts.ts';
import type { PoolRecord } from '../state/record.ts';
import type { Rollout } from '../state/rollout.ts';

// Which nodes' evidence is taken. The engine takes it beside the steps, and only those nodes' drains wait for it.

const MOST_EXHIBITS = 5;

/** Each node that has failed. Where a check or a person found the fault, the oldest new node stands for its revision. */
export function withExhibits(rollout: Rollout, nodes: readonly AssessedNode[], now: number): Rollout {
  const { exhibits = [], health, lifecycle } = rollout;
  const failed = nodes.filter(
    ({ node }) => node.id in health.failed && !exhibits.some((one) => one.node.id === node.id),
  );
  const isBlamed = lifecycle.direction === 'back' || isHaltedBy(rollout, 'gate-failed');
  const standIn =
    isBlamed && exhibits.length + failed.length === 0
      ? nodes
          .filter(({ node }) => lifecycle.onTrial.includes(node.revision))
          .sort((a, b) => (a.node.launchedAt ?? now) - (b.node.launchedAt ?? now))
          .slice(0, 1)
      : [];
  const more = [...failed, ...standIn].slice(0, MOST_EXHIBITS - exhibits.length).map(({ node, kube }): Exhibit => {
    const old = nodes.filter(({ onTrial, reading }) => !onTrial && reading.kind === 'pass');
    const control = old.find((one) => one.node.zone === node.zone) ?? old[0];
    return {
      node: addressOf(node, kube),
      control: control && addressOf(control.node, control.kube),
      why: health.failed[node.id] ?? 'it ran the revision that failed',
      at: now,
    };
  });
  return more.length > 0 ? { ...rollout, exhibits: [...exhibits, ...more] } : rollout;
}

export function dueExhibits({ rollout }: PoolRecord, now: number): Exhibit[] {
  return (rollout?.exhibits ?? []).filter((exhibit) => isDue(exhibit, now));
}

/** `taken` has the first lines of each node's evidence, by its id. */
export function withEvidence(record: PoolRecord, taken: ReadonlyMap<string, readonly string[]>): PoolRecord {
  const { rollout } = record;
  if (!rollout?.exhibits || taken.size === 0) return record;
  const exhibits = rollout.exhibits.map((one) => ({ ...one, lines: one.lines ?? taken.get(one.node.id) }));
  return { ...record, rollout: { ...rollout, exhibits } };
}
