import type { Observation } from '../model/observation.ts';
import { isLive, outdatedNodes, type PoolView, type Revision } from '../model/pool.ts';
import { closedBecause } from '../model/schedule.ts';
import { withWayOut } from '../model/wording.ts';
import { goodToLaunch, passesEverywhere, rollbackDestination, wayBackFrom } from '../revisions/known-good.ts';
import { type OwnerIntent, restingRevision } from '../revisions/owner-intent.ts';
import { quarantine, whyForbidden } from '../revisions/quarantine.ts';
import type { Change } from '../state/effects.ts';
import type { PoolRecord, Request } from '../state/record.ts';
import type { Start } from './events.ts';
import { namedNodes } from './named-nodes.ts';
import { overLimit, whyNotBegin } from './preflight.ts';
import { type Asked, asTyped, noEarlierRevision, type Reply, refused } from './requests.ts';
import { afterEvents } from './transition.ts';

// How an idle pool comes to have a rollout.

/** What an idle pool goes by. */
export interface IdleInput {
  readonly record: PoolRecord;
  readonly owner: OwnerIntent;
  readonly observation: Observation;
  readonly now: number;
}

export interface Served extends Change {
  readonly reply: Reply;
}

function refuse({ record }: IdleInput, reason: string): Served {
  return { record, effects: [], reply: refused(reason) };
}

/** For a cause that a person can mend or wait out, after which the same command will do. */
function refuseForNow(input: IdleInput, reason: string, asked: Asked): Served {
  return refuse(input, withWayOut(reason, `Then run: ${asTyped(input.record.pool, asked)}`));
}

function refuseWithoutChange(input: IdleInput): Served {
  const cause = 'The provider replaces the nodes of this pool, and only for a change.';
  return refuse(input, withWayOut(cause, `Make one, then run: noderoll start ${input.record.pool}`));
}

function begin({ record, owner, observation, now }: IdleInput, start: Start): Served {
  const event = { kind: 'start', start, owner: owner.revision, observation } as const;
  const begun = afterEvents({ record, effects: [] }, [event], { now, pool: observation.pool });
  return { ...begun, reply: { outcome: 'started', reason: 'started', rollout: begun.record.rollout?.id } };
}

/** Why the fleet or the calendar keeps a rollout from beginning just now. */
function whyNotNow({ fleet, schedule, at }: Observation, keepsHours: boolean): string | undefined {
  if (fleet.pausedBy !== undefined)
    return withWayOut(`${fleet.pausedBy} paused the fleet.`, 'Run: noderoll resume --all');
  const closed = keepsHours ? closedBecause(schedule, at) : undefined;
  return closed ? withWayOut(`Not now: ${closed}.`, 'Wait, or add --force') : fleet.full;
}

/** A scale-out has brought the revision to a pool that we hold shut. The gates must judge it now, though nothing is released yet. */
export function isUnasked({ upgrade, nodes }: PoolView, to: Revision): boolean {
  const live = nodes.filter(isLive);
  return upgrade?.releases !== undefined && live.some(({ revision }) => revision === to.id);
}

/** Begins a rollout forward, if the pool, the fleet and the calendar allow. */
export function tryToBegin(input: IdleInput, start: Start): Served {
  const { observation } = input;
  const forced = start.forced === true;
  // A provider that is rolling already will not wait for us, and is better watched than not.
  const { pool } = observation;
  const underWay = pool.upgrade?.state === 'running' || pool.upgrade?.state === 'soaking' || isUnasked(pool, start.to);
  const reason =
    whyNotBegin(observation, forced) ??
    (underWay ? undefined : whyNotNow(observation, !forced && start.cause !== 'repair'));
  return reason ? refuse(input, reason) : begin(input, start);
}

/** Brings the pool to a revision, unless it is there already. */
export function bringTo(input: IdleInput, to: Revision, asked: Asked): Served {
  const { by, refresh, force } = asked;
  const { record, owner, observation } = input;
  const { pool } = observation;
  const live = pool.nodes.filter(isLive);
  const toReplace = refresh ? live.map(({ id }) => id) : [];
  const differs = outdatedNodes(pool, to).length > 0 || (to.id !== owner.revision.id && pool.target.id !== to.id);
  if (!differs && toReplace.length === 0) {
    const isNewGood = record.good?.id !== to.id && passesEverywhere(observation, to.id);
    return {
      record: { ...record, seen: owner.revision, ...(isNewGood && { previous: record.good, good: to }) },
      effects: [],
      reply: { outcome: 'up-to-date', reason: live.length > 0 ? `every node runs ${to.label}` : 'the pool is empty' },
    };
  }
  if (refresh && pool.upgrade) {
    return refuseWithoutChange(input);
  }
  const from = wayBackFrom(record, observation, to);
  const needsStart = asked.kind === 'look' && !observation.policy.automatic && isUnasked(pool, to);
  const served = tryToBegin(input, {
    cause: differs ? 'change' : 'refresh',
    by,
    from,
    to,
    forced: force,
    toReplace,
    needsStart,
  });
  const isPersonRefused = served.reply.outcome === 'refused' && asked.kind === 'start';
  return isPersonRefused ? refuseForNow(input, served.reply.reason, asked) : served;
}

/** The revision that a person's `start` means, or why it names none. */
export function startTarget(
  record: PoolRecord,
  request: Pick<Request, 'refresh' | 'force'>,
  owner: OwnerIntent,
  observation: Observation,
): Revision | string {
  const staysPut = (request.refresh && !request.force) || record.passedOver === owner.revision.id;
  return observation.named ?? (staysPut ? restingRevision(record, owner, observation.fleet) : owner.revision);
}

/** As a repair does, it launches last known good, and leaves a revision that waits for a person where it is. */
function replaceNamed(input: IdleInput, request: Request): Served {
  const { record, owner, observation } = input;
  if (observation.pool.upgrade) return refuseWithoutChange(input);
  const nodes = namedNodes(request.nodes ?? [], observation);
  if (typeof nodes === 'string') return refuse(input, nodes);
  const resting = restingRevision(record, owner, observation.fleet);
  const good = goodToLaunch(record, observation, resting);
  if (!good || (good.id !== resting.id && good.source === null)) {
    const cause = `${resting.label} is not known to be good, and no revision that is can be launched.`;
    return refuse(input, withWayOut(cause, `To roll it out, run: noderoll start ${record.pool}`));
  }
  const to = good.id === resting.id ? resting : good;
  const served = tryToBegin(input, {
    cause: 'nodes',
    by: request.by,
    from: good,
    to,
    forced: request.force,
    toReplace: nodes.map(({ id }) => id),
  });
  return served.reply.outcome === 'refused' ? refuseForNow(input, served.reply.reason, request) : served;
}

export function serveStart(input: IdleInput, request: Request): Served {
  if (request.nodes) return replaceNamed(input, request);
  const { record, owner, observation } = input;
  const to = startTarget(record, request, owner, observation);
  if (typeof to === 'string') return refuse(input, to);
  const forbidden = request.force ? undefined : whyForbidden(record, to, observation.fleet);
  const forcing = `Publish a newer revision, or run: ${asTyped(record.pool, { ...request, force: true })}`;
  const served = forbidden ? refuse(input, withWayOut(`${forbidden}.`, forcing)) : bringTo(input, to, request);
  return { ...served, reply: { ...served.reply, revision: { id: to.id, label: to.label } } };
}

/** Goes back from what an idle pool launches, and quarantines that. */
export function serveRollback(input: IdleInput, request: Asked): Served {
  const { by, force } = request;
  const { record, observation, now } = input;
  const { pool, wayBack, policy, fleet } = observation;
  const from = rollbackDestination(record, pool.target);
  if (!from) return refuse(input, noEarlierRevision(record));
  if (wayBack?.obstacle) {
    const cause = `There is no way back to ${from.label}: ${wayBack.obstacle}.`;
    return refuse(input, withWayOut(cause, `Run: noderoll start ${record.pool} --to REVISION`));
  }
  const reason = pool.conflict ?? overLimit(pool, policy);
  if (reason) return refuseForNow(input, reason, request);
  const begun = begin(input, {
    cause: 'rollback',
    by,
    from,
    to: pool.target,
    withoutCluster: force ? 'remove' : undefined,
  });
  if (whyForbidden(begun.record, pool.target, fleet)) return begun;
  return { ...begun, record: quarantine(begun.record, pool.target, from, `${by} rolled it back`, now) };
}
