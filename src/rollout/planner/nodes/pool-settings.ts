import type { Observation } from '../../model/observation.ts';
import type { PoolNode } from '../../model/pool.ts';
import type { Proposal } from '../../state/effects.ts';
import { reflects } from '../../state/ledger.ts';
import type { Rollout } from '../../state/record.ts';
import { presentNodes } from '../../state/roles.ts';

// Our changes to the pool itself. Each is recorded in the same write that licenses it.

const PROTECTED_A_STEP = 1000;

/** Switches off what would fight the rollout. True once all of it is off, or will be by an earlier call of this step. */
export function prepare(rollout: Rollout, { pool }: Observation, out: Proposal): boolean {
  const { undo } = rollout;
  return pool.settings.every(({ key, value, needed, via = [] }) => {
    if (value === needed) return true;
    if (!out.write({ kind: 'adjust', key, value: needed })) return false;
    const ours = [needed, ...via];
    const before = undo.settings[key];
    undo.settings[key] = { was: before && ours.includes(value) ? before.was : value, ours };
    undo.changedAt = out.now;
    return true;
  });
}

/** Protects every node from scale-in, so that a lowered size costs none undrained. True once that is seen to. */
export function protectAll(rollout: Rollout, { pool }: Observation, out: Proposal): boolean {
  if (pool.traits.protection !== 'available') return true;
  const { undo } = rollout;
  const bare = presentNodes(rollout, pool).filter((node) => node.state === 'running' && !node.protected);
  const nodes = bare.slice(0, PROTECTED_A_STEP);
  if (nodes.length > 0 && !out.write({ kind: 'protect', nodes, on: true })) return false;
  const others = undo.protectedExcept ?? pool.nodes.filter((node) => node.protected).map(({ id }) => id);
  undo.protectedExcept = others.filter((id) => !nodes.some((node) => node.id === id));
  if (nodes.length > 0) undo.changedAt = out.now;
  return nodes.length === bare.length;
}

export function makeRoom(rollout: Rollout, desired: number, { pool, at }: Observation, out: Proposal): boolean {
  const { undo } = rollout;
  if (pool.maximum === undefined || pool.maximum >= desired) return true;
  if (!out.write({ kind: 'maximum', to: desired })) return false;
  const before = undo.maximum;
  // Between the two, it is an earlier raise of ours, and the last one was lost.
  const raisedByUs = before && pool.maximum > before.was && pool.maximum <= before.set;
  const stillOurs = before && (raisedByUs || !reflects(pool, at, undo.changedAt));
  undo.maximum = { was: stillOurs ? before.was : pool.maximum, set: desired };
  undo.changedAt = out.now;
  return true;
}

/** Puts back what is still as we set it. True once a read shows nothing of ours. */
export function undoAll(rollout: Rollout, { pool, at }: Observation, out: Proposal): boolean {
  const { undo } = rollout;
  if (!reflects(pool, at, undo.changedAt)) return false;
  let clean = true;

  for (const { key, value } of pool.settings) {
    const change = undo.settings[key];
    if (!change || value === change.was || !change.ours.includes(value)) continue;
    out.write({ kind: 'adjust', key, value: change.was });
    clean = false;
  }

  const except = new Set(undo.protectedExcept);
  const isOurs = (node: PoolNode): boolean => node.protected && node.state !== 'leaving' && !except.has(node.id);
  const ours = undo.protectedExcept
    ? pool.nodes.filter((node) => isOurs(node) && !(node.id in rollout.ledger.removed))
    : [];
  if (ours.length > 0) {
    out.write({ kind: 'protect', nodes: ours.slice(0, PROTECTED_A_STEP), on: false });
    clean = false;
  }

  const raised = undo.maximum;
  if (raised && pool.maximum !== undefined && pool.maximum <= raised.set) {
    const to = Math.max(raised.was, pool.desired);
    if (to < pool.maximum) {
      out.write({ kind: 'maximum', to });
      clean = false;
    }
  }
  return clean;
}
