import type { Observation } from '../model/observation.ts';
import { withWayOut } from '../model/wording.ts';
import type { Answer, PoolRecord, Request } from '../state/record.ts';
import type { Rollout } from '../state/rollout.ts';
import { STEERING_COMMANDS, type SteeringCommand } from './events.ts';
import { caveatsOf, whyNotBegin } from './preflight.ts';
import { refusalOf } from './refusals.ts';

const MOST_ANSWERS = 8;

export type Reply = Omit<Answer, 'request'>;

/** What a person or an event asks for, apart from when and under which id. */
export type Asked = Pick<Request, 'kind' | 'by' | 'to' | 'refresh' | 'force' | 'nodes'>;

export function refused(reason: string): Reply {
  return { outcome: 'refused', reason };
}

/** The command line that files this request. */
export function asTyped(pool: string, { kind, to, refresh, force, nodes = [] }: Asked): string {
  const named = nodes.map((node) => (kind === 'start' ? `--node ${node}` : node));
  const flags = [...named, to !== undefined && `--to ${to}`, refresh && '--refresh', force && '--force'];
  return ['noderoll', kind, pool, ...flags.filter(Boolean)].join(' ');
}

function isSteering(kind: Request['kind']): kind is SteeringCommand {
  return STEERING_COMMANDS.some((command) => command === kind);
}

/** Why a command makes no sense now, with the way out. It is asked when the command is typed, and again by the step. */
export function objection(record: PoolRecord, { kind, force }: Pick<Request, 'kind' | 'force'>): string | undefined {
  if (kind === 'skip' || kind === 'force') return refusalOf(record, { kind, by: '', node: '' });
  if (!isSteering(kind)) return undefined;
  if (record.rollout || kind !== 'rollback')
    return refusalOf(record, { kind, by: '', withoutCluster: force ? 'remove' : undefined });
  // On an idle pool, `rollback` starts a rollout of its own.
  return record.good ? undefined : noEarlierRevision(record);
}

export function noEarlierRevision({ pool }: PoolRecord): string {
  return withWayOut('No earlier good revision is on record.', `Run: noderoll start ${pool} --to REVISION`);
}

/** The request that an idle pool serves next: people before events. */
export function nextRequest({ requests }: PoolRecord): Request | undefined {
  return requests.find(({ kind }) => kind !== 'look') ?? requests[0];
}

/** A `release` aborts the rollout, and stays in the queue until the pool is idle. */
export function isBeingReleased({ lifecycle }: Rollout, { at }: Request): boolean {
  const { direction, withoutCluster, halts } = lifecycle;
  return direction === 'abort' && withoutCluster !== undefined && halts.every((halt) => halt.at >= at);
}

export function stopsHarm({ kind }: Request): boolean {
  return kind === 'pause' || kind === 'abort' || kind === 'rollback' || kind === 'release';
}

/** Rule 13: whether the next step only stops harm, and so must not wait for the cluster, a probe or a check. */
export function needsOnlyTheCloud(record: PoolRecord): boolean {
  const { rollout, seen } = record;
  const request = nextRequest(record);
  if (!rollout) return seen !== undefined && request !== undefined && (stopsHarm(request) || request.pinOnly === true);
  const isWaiting = (one: Request): boolean =>
    one.kind !== 'look' && !(one.kind === 'release' && isBeingReleased(rollout, one));
  const first = record.requests.find(isWaiting);
  const { direction, wayBack } = rollout.lifecycle;
  return (first !== undefined && stopsHarm(first)) || (direction === 'back' && !wayBack.checked);
}

export function answered(record: PoolRecord, request: Request, reply: Reply): PoolRecord {
  const requests = record.requests.filter(({ id }) => id !== request.id);
  if (request.kind === 'look') return { ...record, requests };
  return { ...record, requests, answers: [...record.answers, { request: request.id, ...reply }].slice(-MOST_ANSWERS) };
}

/** What a step can see from where it runs. */
export function examined(observation: Observation): Reply {
  const reason = whyNotBegin(observation, false);
  if (reason) return refused(reason);
  const reached = observation.cluster
    ? 'it reaches the pool, its nodes and its cluster'
    : 'it reaches the pool and its nodes';
  return { outcome: 'done', reason: [reached, ...caveatsOf(observation)].join('\n') };
}
