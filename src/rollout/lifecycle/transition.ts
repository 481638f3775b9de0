import type { Observation } from '../model/observation.ts';
import type { HaltReason } from '../model/phase.ts';
import type { PoolView, Revision } from '../model/pool.ts';
import { counted, lasting, withWayOut } from '../model/wording.ts';
import { beginsGreen, recallOldNodes } from '../planner/nodes/recall.ts';
import { quarantine } from '../revisions/quarantine.ts';
import type { Journal } from '../state/effects.ts';
import { type Leg, type PoolRecord, type Rollout, summaryOf } from '../state/record.ts';
import { isPartial, presentNodes, rolesOf } from '../state/roles.ts';

// Every change of course in a rollout's life.

export function newLeg(kind: Leg['kind'], stage: Leg['stage'], cutoff: number, reason?: string): Leg {
  return {
    kind,
    stage,
    reason,
    cutoff,
    condemned: [],
    emptied: [],
    total: 0,
    replaced: 0,
    rebalanced: 0,
    failed: {},
    failures: 0,
    skipped: {},
    passed: 0,
    checkpoint: 0,
    approved: false,
    survey: { cursor: '', hard: {} },
  };
}

export function beginLeg(
  rollout: Rollout,
  kind: Leg['kind'],
  pool: PoolView,
  reason?: string,
  condemned: string[] = [],
): void {
  const green = kind === 'forward' && beginsGreen(rollout, pool);
  const cutoff = pool.nodes.reduce((newest, { launchedAt = 0 }) => Math.max(newest, launchedAt), 0);
  const { drains } = rollout;
  rollout.leg = { ...newLeg(kind, green ? 'green' : 'replace', cutoff, reason), condemned };
  rollout.leg.emptied = Object.keys(drains).filter((id) => drains[id]?.drainedAt !== undefined);
  rollout.drains = {};
  const roleOf = rolesOf(rollout);
  const outdated = presentNodes(rollout, pool).filter((node) => roleOf(node) === 'outdated');
  // A drain goes on only if its node is still to be replaced. The others are uncordoned.
  for (const { id } of green ? [] : outdated) if (drains[id]) rollout.drains[id] = drains[id];
  rollout.leg.total = outdated.length;
  rollout.progress = { ...rollout.progress, done: 0, total: outdated.length };
  rollout.stalledSince = undefined;
  rollout.blindSince = undefined;
  rollout.launchError = undefined;
  rollout.room = undefined;
}

export function halt(rollout: Rollout, reason: HaltReason, text: string, out: Journal): void {
  if (rollout.halt?.reason === reason) return;
  rollout.halt = { reason, text, at: out.now };
  out.say(reason === 'approval' ? 'needs-approval' : 'halted', text);
}

export function resume(rollout: Rollout, now: number): void {
  const { leg, timings } = rollout;
  if (!leg.soak) rollout.timings = { ...timings, waitedMs: timings.waitedMs + now - (rollout.halt?.at ?? now) };
  if (rollout.halt?.reason === 'failed') {
    leg.failures = 0;
    leg.replaced = 0;
    rollout.checks = {};
    rollout.wayBack = { checked: false };
  }
  rollout.halt = undefined;
  rollout.blindSince = undefined;
  rollout.outage = undefined;
  rollout.stalledSince = undefined;
  rollout.launchError = undefined;
  rollout.room = undefined;
  leg.skipped = {};
  leg.asked = undefined;
  for (const [id, drain] of Object.entries(rollout.drains)) rollout.drains[id] = { ...drain, timedFrom: now };
}

/** Whether the rollout tries a revision that is not known to be good. */
export function isTrial(rollout: Rollout): boolean {
  return rollout.tried.includes(rollout.to.id);
}

export function rollBack(rollout: Rollout, reason: string, pool: PoolView, out: Journal): void {
  beginLeg(rollout, 'back', pool, reason);
  rollout.halt = undefined;
  rollout.wayBack = { checked: false };
  out.say('rolling-back', `to ${rollout.from?.label ?? 'the last good revision'}, because ${reason}`);
}

/** A health gate failed. */
export function fail(record: PoolRecord, rollout: Rollout, text: string, { pool }: Observation, out: Journal): void {
  const { leg, policy } = rollout;
  const blamed = leg.kind === 'forward' && isTrial(rollout);
  if (blamed) quarantine(record, rollout.to, rollout.from, text, out.now);
  if (blamed && policy.onFailure === 'rollback') {
    rollBack(rollout, text, pool, out);
    return;
  }
  recallOldNodes(rollout, pool);
  const back = blamed ? `noderoll rollback ${record.pool}` : `noderoll abort ${record.pool}`;
  halt(
    rollout,
    'failed',
    withWayOut(`${text}.`, `To try again: noderoll resume ${record.pool}. To give up: ${back}`),
    out,
  );
}

/** A newer revision takes over. Last known good stays the one before both. */
export function retarget(rollout: Rollout, to: Revision, pool: PoolView, out: Journal): void {
  const condemned = rollout.leg.condemned;
  rollout.to = to;
  // A node that the pool launched from it a moment early was taken for an old one, and may just be booting.
  const early = new Set(pool.nodes.filter(({ revision }) => revision === to.id).map(({ id }) => id));
  rollout.watch = Object.fromEntries(Object.entries(rollout.watch).filter(([id]) => !early.has(id)));
  if (isPartial(rollout) || rollout.cause === 'rollback') rollout.cause = 'change';
  if (to.id !== rollout.from?.id && !rollout.tried.includes(to.id)) rollout.tried = [...rollout.tried, to.id];
  beginLeg(rollout, 'forward', pool, undefined, condemned);
  if (rollout.halt?.reason === 'failed' || rollout.halt?.reason === 'approval') rollout.halt = undefined;
  out.say('retarget', `${to.label} takes over`);
}

/** Notes what the rollout proved. Safe to repeat. */
export function conclude(record: PoolRecord, rollout: Rollout): void {
  const { leg, from, to } = rollout;
  if (leg.kind === 'forward' && !isPartial(rollout)) {
    // An empty pool proves nothing.
    if (record.good?.id !== to.id && rollout.ledger.desired > 0) {
      record.previous = from?.id === to.id ? record.previous : from;
      record.good = to;
    }
    record.quarantined = record.quarantined.filter(({ id }) => id !== to.id);
    record.passedOver = rollout.wanted === to.id ? undefined : rollout.wanted;
  } else if (leg.kind === 'back' && from) {
    if (record.previous?.id === from.id) record.previous = undefined;
    record.good = from;
  }
}

export function finish(record: PoolRecord, rollout: Rollout, out: Journal): void {
  const { leg, from, to, ledger } = rollout;
  const outcome = ({ forward: 'succeeded', back: 'rolled-back', abort: 'aborted' } as const)[leg.kind];
  const took = lasting(out.now - rollout.startedAt);
  const reason = leg.reason ?? `${counted(leg.total, 'node')} replaced with ${to.label} in ${took}`;
  if (ledger.held > 0)
    out.say('note', `the pool keeps ${counted(ledger.held, 'extra node')} that could not be drained`);
  out.say(outcome, leg.kind === 'back' ? `back on ${from?.label} after ${took}, because ${reason}` : reason);
  record.last = { ...summaryOf(rollout), endedAt: out.now, outcome, reason };
  record.rollout = undefined;
}
