import type { PoolNode } from '../../model/pool.ts';
import { type Effect, restorePool, writePool } from '../../state/effects.ts';
import { reflects } from '../../state/ledger.ts';
import type { PlanInput } from '../plan-input.ts';

// Our changes to the pool itself, and their undoing. `state/recording.ts` notes each one as it is sent.

const PROTECTED_A_STEP = 1000;

/** Switches off what would fight the rollout. */
export function adjustSettings({ pool }: PlanInput): Effect[] {
  return pool.settings
    .filter(({ value, needed }) => value !== needed)
    .map(({ key, needed }) => writePool({ kind: 'adjust', key, value: needed }));
}

export interface Protection {
  readonly effects: readonly Effect[];
  /** With those sent, every running node is protected. */
  readonly complete: boolean;
}

const NO_PROTECTION: Protection = { effects: [], complete: true };

/** Protects every node from scale-in, so that a lowered size costs none undrained. */
export function protectAll({ rollout, pool, nodes: all }: PlanInput): Protection {
  if (pool.traits.protection !== 'available') return NO_PROTECTION;
  const bare = all.flatMap(({ node }) => (node.state === 'running' && !node.protected ? [node] : []));
  if (bare.length === 0 && rollout.work.undo.protectedExcept) return NO_PROTECTION;
  const nodes = bare.slice(0, PROTECTED_A_STEP);
  return { effects: [writePool({ kind: 'protect', nodes, on: true })], complete: nodes.length === bare.length };
}

export function raiseMaximum({ pool }: PlanInput, desired: number): Effect[] {
  return pool.maximum === undefined || pool.maximum >= desired ? [] : [writePool({ kind: 'maximum', to: desired })];
}

/** Puts back what is still as we set it. `done` once a read shows nothing of ours. */
export function undoAll({ rollout, pool, readAt }: PlanInput): { effects: Effect[]; done: boolean } {
  const { undo, ledger } = rollout.work;
  if (!reflects(pool, readAt, undo.changedAt)) return { effects: [], done: false };
  const effects: Effect[] = [];

  for (const { key, value } of pool.settings) {
    const change = undo.settings[key];
    if (change && value !== change.was && change.ours.includes(value)) {
      effects.push(restorePool({ kind: 'adjust', key, value: change.was }));
    }
  }

  const others = new Set(undo.protectedExcept);
  const isOurs = ({ id, state, protected: on }: PoolNode): boolean =>
    on && state !== 'leaving' && !others.has(id) && !(id in ledger.removed);
  const ours = undo.protectedExcept ? pool.nodes.filter(isOurs) : [];
  if (ours.length > 0)
    effects.push(restorePool({ kind: 'protect', nodes: ours.slice(0, PROTECTED_A_STEP), on: false }));

  if (undo.maximum && pool.maximum !== undefined && pool.maximum <= undo.maximum.set) {
    const to = Math.max(undo.maximum.was, pool.desired);
    if (to < pool.maximum) effects.push(restorePool({ kind: 'maximum', to }));
  }
  return { effects, done: effects.length === 0 };
}
