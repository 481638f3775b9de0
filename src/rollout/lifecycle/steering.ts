import type { Observation } from '../model/observation.ts';
import { closedBecause } from '../model/schedule.ts';
import { withWayOut } from '../model/wording.ts';
import { guardedPolicy } from '../planner/nodes/control-plane.ts';
import type { OwnerIntent } from '../revisions/owner-intent.ts';
import { liftQuarantine, whyForbidden } from '../revisions/quarantine.ts';
import { type Change, log } from '../state/effects.ts';
import { haltText, isHalted } from '../state/halts.ts';
import { reflects } from '../state/ledger.ts';
import type { PoolRecord, Quarantine, Request } from '../state/record.ts';
import { goalOf, type Rollout } from '../state/rollout.ts';
import { type LifecycleEvent, NO_READ } from './events.ts';
import type { Moment } from './moves/moved.ts';
import { nodeToSteer } from './named-nodes.ts';
import { forcedWayOut, otherCluster } from './place.ts';
import { followsOwner } from './refusals.ts';
import { answered, asTyped, examined, isBeingReleased, type Reply, refused, stopsHarm } from './requests.ts';
import { afterEvents, transition } from './transition.ts';

// What comes to a running rollout from outside: the fleet's pause, people's commands, and the owner's newer revision.

/** A second pause of a paused fleet is no news: a rollback that a person has resumed meanwhile goes on. */
function fleetEvents({ lifecycle }: Rollout, pausedBy: string | undefined): LifecycleEvent[] {
  if ((pausedBy === undefined) === (lifecycle.fleetPausedBy === undefined)) return [];
  return [pausedBy === undefined ? { kind: 'fleet-resumed' } : { kind: 'fleet-paused', by: pausedBy }];
}

/** The record as it will be once a step has seen the fleet paused by this person, or by nobody. */
export function inFleet(record: PoolRecord, pausedBy: string | undefined, now: number): PoolRecord {
  const events = record.rollout ? fleetEvents(record.rollout, pausedBy) : [];
  return afterEvents({ record, effects: [] }, events, { now, pool: NO_READ }).record;
}

/** Lifts a quarantine. A rollout that has taken note of the owner's revision while it was kept out meets it afresh. */
export function afterLifting(before: PoolRecord, entries: readonly Quarantine[], by: string, now: number): PoolRecord {
  const { rollout } = before;
  const record = liftQuarantine(before, entries, by, now);
  if (!rollout || !entries.some(({ id }) => id === rollout.lifecycle.owner.revision)) return record;
  const event = { kind: 'owner-changed', revision: goalOf(rollout), readAt: rollout.lifecycle.owner.readAt } as const;
  return afterEvents({ record, effects: [] }, [event], { now, pool: NO_READ }).record;
}

function ownerEvents(record: PoolRecord, owner: OwnerIntent, observation: Observation, now: number): LifecycleEvent[] {
  const { rollout, pin } = record;
  const { pool, at: readAt, fleet, schedule } = observation;
  const { revision } = owner;
  if (!rollout || !followsOwner(rollout) || revision.id === rollout.lifecycle.owner.revision) return [];
  if (!reflects(pool, readAt, Math.max(rollout.lifecycle.owner.readAt, pin?.changedAt ?? 0))) return [];
  // A repair is not held up by a revision that would have to wait.
  const wouldWait = !rollout.policy.automatic || closedBecause(schedule, now) !== undefined;
  const keepsOwn =
    revision.id === goalOf(rollout).id ||
    whyForbidden(record, revision, fleet) !== undefined ||
    (rollout.cause === 'repair' && wouldWait && !isHalted(rollout));
  return [{ kind: keepsOwn ? 'owner-changed' : 'take-over', revision, readAt }];
}

/** A `start` on a running rollout attaches to it, unless it names another revision, or nodes. */
function attach(rollout: Rollout, poolName: string, { named }: Observation, { nodes }: Request): Reply {
  const clashes = nodes !== undefined || typeof named === 'string' || (named?.id ?? rollout.to.id) !== rollout.to.id;
  const busy = withWayOut(
    `A rollout to ${rollout.to.label} is under way.`,
    `Let it end, or run: noderoll abort ${poolName}`,
  );
  return { ...(clashes ? refused(busy) : { outcome: 'started', reason: 'under way already' }), rollout: rollout.id };
}

function serveRequest({ record, effects }: Change, request: Request, observation: Observation, moment: Moment): Change {
  const { rollout } = record;
  const { kind, by } = request;
  const replying = (reply: Reply): Change => ({ record: answered(record, request, reply), effects });
  if (!rollout) return { record, effects };
  const elsewhere = otherCluster(rollout, observation);
  const needsOwnCluster =
    kind === 'start' || kind === 'resume' || kind === 'approve' || kind === 'skip' || kind === 'force';
  if (elsewhere && needsOwnCluster) {
    const wayOut = `${elsewhere}, and run: ${asTyped(record.pool, { kind, by, nodes: request.nodes })}. ${forcedWayOut(rollout, record.pool)}`;
    return replying({ ...refused(wayOut), rollout: rollout.id });
  }
  if (kind === 'start' || kind === 'look') return replying(attach(rollout, record.pool, observation, request));
  if (kind === 'examine') return replying(examined(observation));
  if (kind === 'skip' || kind === 'force') {
    const node = nodeToSteer(rollout, record.pool, request, observation);
    if (typeof node === 'string') return replying({ ...refused(node), rollout: rollout.id });
    const next = transition(record, { kind, by, node: node.id }, moment);
    if (next.kind === 'refused') return replying(refused(next.reason));
    return {
      record: answered(next.record, request, { outcome: 'done', reason: kind, rollout: rollout.id }),
      effects: [...effects, log(kind === 'skip' ? 'skip' : 'command', `${kind} by ${by}`, node.id)],
    };
  }
  const pausedWithFleet = request.mayBeFleets && by === rollout.lifecycle.fleetPausedBy;
  if (pausedWithFleet) return replying({ outcome: 'done', reason: kind, rollout: rollout.id });
  if (kind === 'release' && isBeingReleased(rollout, request))
    return isHalted(rollout) ? replying(refused(haltText(rollout))) : { record, effects };

  const policy = request.reconfigure ? guardedPolicy(observation.policy, observation.cluster) : undefined;
  const withoutCluster = kind === 'release' ? 'keep' : request.force ? 'remove' : undefined;
  const next = transition(record, { kind: kind === 'release' ? 'abort' : kind, by, policy, withoutCluster }, moment);
  if (next.kind === 'refused') return replying(refused(next.reason));
  const done: Reply = { outcome: 'done', reason: kind, rollout: rollout.id };
  const typed = `${kind}${policy ? ' --reconfigure' : ''}${request.force ? ' --force' : ''}`;
  return {
    record: kind === 'release' ? next.record : answered(next.record, request, done),
    effects: [...effects, log('command', `${typed} by ${by}`), ...next.effects],
  };
}

/** A brief step takes the commands that stop harm, up to the first that needs more. */
function requestsToServe({ requests }: PoolRecord, { brief }: Observation): readonly Request[] {
  const end = brief ? requests.findIndex((request) => !stopsHarm(request) && request.kind !== 'look') : -1;
  return end < 0 ? requests : requests.slice(0, end);
}

/** The fleet comes first, so that a `rollback` or `abort` typed in a paused fleet is carried out. */
export function steer(
  start: Change,
  rollout: Rollout,
  owner: OwnerIntent,
  observation: Observation,
  now: number,
): Change {
  const moment = { now, pool: observation.pool };
  const seen = afterEvents(start, fleetEvents(rollout, observation.fleet.pausedBy), moment);
  const served = requestsToServe(start.record, observation).reduce(
    (change, request) => serveRequest(change, request, observation, moment),
    seen,
  );
  return afterEvents(served, ownerEvents(served.record, owner, observation, now), moment);
}
