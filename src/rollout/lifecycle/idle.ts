import type { Observation } from '../model/observation.ts';
import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import { isLive, outdatedNodes, type Revision } from '../model/pool.ts';
import { closedBecause } from '../model/schedule.ts';
import { withWayOut } from '../model/wording.ts';
import { adopt, healthyNodes, rollbackDestination, wayBackFrom } from '../revisions/known-good.ts';
import { aim, type OwnerIntent, ownerIntentOf, restingRevision } from '../revisions/pin.ts';
import { quarantine, whyForbidden } from '../revisions/quarantine.ts';
import type { Proposal } from '../state/effects.ts';
import type { Entry } from '../state/journal.ts';
import type { Answer, PoolRecord, Request } from '../state/record.ts';
import { begin, type Intent } from './begin.ts';
import { overLimit, refusal, wrongCluster } from './preflight.ts';
import { dueForAge, dueForRepair } from './repair.ts';
import { answer, examined, objection } from './requests.ts';

/** A request that nothing picked up for this long is no longer what its sender wants. */
const REQUEST_LIFE_MS = 15 * MINUTE_MS;

type Reply = Omit<Answer, 'request'>;
const refused = (reason: string): Reply => ({ outcome: 'refused', reason });

/** Why the fleet or the calendar keeps a rollout from beginning just now. */
function notNow({ fleet, schedule, at }: Observation, keepsHours: boolean): string | undefined {
  if (fleet.pausedBy !== undefined)
    return withWayOut(`${fleet.pausedBy} paused the fleet.`, 'Run: noderoll resume --all');
  const closed = keepsHours ? closedBecause(schedule, at) : undefined;
  return closed ? withWayOut(`Not now: ${closed}.`, 'Wait, or add --force') : fleet.full;
}

function launch(
  record: PoolRecord,
  intent: Intent,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): Reply {
  const forced = intent.forced === true;
  // A provider that is rolling already will not wait for us, and is better watched than not.
  const underWay = observation.pool.upgrade?.state === 'running' || observation.pool.upgrade?.state === 'soaking';
  const reason =
    refusal(observation, forced) ?? (underWay ? undefined : notNow(observation, !forced && intent.cause !== 'repair'));
  if (reason) return refused(reason);
  return { outcome: 'started', reason: 'started', rollout: begin(record, intent, owner, observation, out).id };
}

function change(
  record: PoolRecord,
  request: Request,
  to: Revision,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): Reply {
  const { pool } = observation;
  const live = pool.nodes.filter(isLive);
  const condemned = request.refresh ? live.map(({ id }) => id) : [];
  const differs = outdatedNodes(pool, to).length > 0 || (to.id !== owner.revision.id && pool.target.id !== to.id);
  if (!differs && condemned.length === 0) {
    record.seen = owner.revision;
    if (healthyNodes(observation).length > 0 && record.good?.id !== to.id)
      [record.previous, record.good] = [record.good, to];
    return { outcome: 'up-to-date', reason: live.length > 0 ? `every node runs ${to.label}` : 'the pool is empty' };
  }
  if (request.refresh && pool.upgrade) {
    return refused(
      withWayOut('The provider replaces the nodes of this pool, and only for a change.', 'Start without --refresh'),
    );
  }
  const intent = {
    cause: differs ? 'change' : 'refresh',
    by: request.by,
    from: wayBackFrom(record, observation, to),
    to,
    forced: request.force,
    condemned,
  } as const;
  return launch(record, intent, owner, observation, out);
}

/** The revision that a person's `start` means. */
export function startTarget(
  record: PoolRecord,
  request: Pick<Request, 'refresh' | 'force'>,
  owner: OwnerIntent,
  observation: Observation,
): Revision | string {
  const staysPut = (request.refresh && !request.force) || record.passedOver === owner.revision.id;
  return observation.named ?? (staysPut ? restingRevision(record, owner, observation.fleet) : owner.revision);
}

function start(
  record: PoolRecord,
  request: Request,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): Reply {
  const to = startTarget(record, request, owner, observation);
  if (typeof to === 'string') return refused(to);
  const bar = request.force ? undefined : whyForbidden(record, to, observation.fleet);
  const reply = bar
    ? refused(withWayOut(`${bar}.`, `Publish a newer revision, or run: noderoll start ${record.pool} --force`))
    : change(record, request, to, owner, observation, out);
  return { ...reply, revision: { id: to.id, label: to.label } };
}

function goBack(record: PoolRecord, by: string, owner: OwnerIntent, observation: Observation, out: Proposal): Reply {
  const { pool, wayBack } = observation;
  const from = rollbackDestination(record, pool.target);
  const elsewhere = `Run: noderoll start ${record.pool} --to REVISION`;
  if (!from) return refused(withWayOut('No earlier good revision is on record.', elsewhere));
  if (wayBack?.obstacle)
    return refused(withWayOut(`There is no way back to ${from.label}: ${wayBack.obstacle}.`, elsewhere));
  const reason = pool.conflict ?? overLimit(pool, observation.policy) ?? wrongCluster(observation);
  if (reason) return refused(reason);
  const rollout = begin(record, { cause: 'rollback', by, from, to: pool.target }, owner, observation, out);
  if (!whyForbidden(record, pool.target, observation.fleet))
    quarantine(record, pool.target, from, `${by} rolled it back`, out.now);
  return { outcome: 'started', reason: 'started', rollout: rollout.id };
}

/** Says a thing once, however many sweeps find it. */
function tell(record: PoolRecord, kind: Entry['kind'], text: string | undefined, out: Proposal): void {
  if (text !== undefined && record.told !== text) out.say(kind, text);
  record.told = text;
}

/** What an event or a sweep may start. False while it needs another step. */
function look(
  record: PoolRecord,
  request: Request,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): boolean {
  const { pool, policy, fleet } = observation;
  const resting = restingRevision(record, owner, fleet);
  const bar = whyForbidden(record, owner.revision, fleet);
  const attempt = (reply: Reply): true => {
    tell(record, 'refused', reply.outcome === 'refused' ? reply.reason : undefined, out);
    return true;
  };

  if (pool.upgrade && bar && !owner.pinned && pool.target.id !== record.seen?.id) {
    return attempt(goBack(record, 'its quarantine', owner, observation, out));
  }
  if (!bar && resting.id === owner.revision.id && owner.revision.id !== record.seen?.id) {
    if (policy.automatic || pool.upgrade?.state === 'running')
      attempt(change(record, request, owner.revision, owner, observation, out));
    else
      tell(
        record,
        'outdated',
        withWayOut(`${owner.revision.label} is ready.`, `Run: noderoll start ${record.pool}`),
        out,
      );
    return record.rollout !== undefined || aim(record, owner, resting, observation, out);
  }
  if (!aim(record, owner, resting, observation, out)) return false;
  if (bar && resting.id === owner.revision.id)
    return attempt(refused(`${bar}, and there is no good revision to pin the pool to.`));

  const repair = dueForRepair(record, observation);
  const aged = policy.automatic ? dueForAge(observation) : [];
  const [cause, condemned] = repair.due.length > 0 ? (['repair', repair.due] as const) : (['age', aged] as const);
  if (condemned.length > 0) {
    return attempt(
      launch(record, { cause, by: request.by, from: record.good, to: resting, condemned }, owner, observation, out),
    );
  }
  tell(record, 'refused', repair.withheld, out);
  return true;
}

/** The request that an idle pool serves next: people before events. */
export function nextRequest({ requests }: PoolRecord): Request | undefined {
  return requests.find(({ kind }) => kind !== 'look') ?? requests[0];
}

function serve(
  record: PoolRecord,
  request: Request,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): Reply | undefined {
  const done: Reply = { outcome: 'done', reason: request.kind };
  const reason = objection(record, request.kind);
  if (reason) return refused(reason);
  if (request.kind === 'examine') return examined(observation);
  if (request.kind === 'release') return aim(record, owner, owner.revision, observation, out) ? done : undefined;
  if (request.kind === 'look') return look(record, request, owner, observation, out) ? done : undefined;
  if (out.now - request.at > REQUEST_LIFE_MS)
    return refused(withWayOut('The request waited too long for a step.', 'Run it again'));
  return request.kind === 'rollback'
    ? goBack(record, request.by, owner, observation, out)
    : start(record, request, owner, observation, out);
}

/** One step of a pool with no rollout: it serves one request. */
export function serveIdle(record: PoolRecord, observation: Observation, out: Proposal): void {
  const request = nextRequest(record);
  if (!record.seen) adopt(record, observation.pool, healthyNodes(observation));
  if (!request) return;
  const reply = serve(record, request, ownerIntentOf(record, observation.pool, observation.floating), observation, out);
  if (reply) answer(record, request, reply);
  if (record.requests.length > 0) out.wake(reply ? 0 : SECOND_MS);
}
