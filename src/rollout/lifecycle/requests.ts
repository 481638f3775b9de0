import type { Observation } from '../model/observation.ts';
import { withWayOut } from '../model/wording.ts';
import { quarantine } from '../revisions/quarantine.ts';
import type { Journal } from '../state/effects.ts';
import type { Answer, PoolRecord, Request, Rollout } from '../state/record.ts';
import { refusal } from './preflight.ts';
import { beginLeg, halt, isTrial, resume, rollBack } from './transition.ts';

const MOST_ANSWERS = 8;

/** Why a command makes no sense now, with the way out. It is asked when the command is typed, and again by the step. */
export function objection(record: PoolRecord, kind: Request['kind']): string | undefined {
  const { rollout, pool } = record;
  const no = (cause: string, command = `status ${pool}`): string => withWayOut(`${cause}.`, `Run: noderoll ${command}`);
  if (kind === 'look' || kind === 'start' || kind === 'release' || kind === 'examine') return undefined;
  if (!rollout) {
    if (kind !== 'rollback') return no(`No rollout is under way, so there is nothing to ${kind}`, `start ${pool}`);
    return record.good ? undefined : no('No earlier good revision is on record', `start ${pool} --to REVISION`);
  }
  const { halt, leg } = rollout;
  switch (kind) {
    case 'pause':
      return halt ? no(`The rollout is halted already (${halt.reason})`) : undefined;
    case 'resume':
      if (halt?.reason === 'approval') return no('The rollout waits for approval', `approve ${pool}`);
      return halt ? undefined : no('The rollout is not halted');
    case 'approve':
      if (halt && halt.reason !== 'approval') return no(`The rollout is halted (${halt.reason})`, `resume ${pool}`);
      return halt || rollout.progress.phase === 'soak'
        ? undefined
        : no('Nothing waits for approval, and nothing soaks');
    case 'abort':
      return leg.kind === 'abort' && !halt ? no('The rollout is being aborted already') : undefined;
    case 'rollback':
      if (leg.kind === 'back') return no('The rollout is rolling back already', halt && `resume ${pool}`);
      if (!isTrial(rollout))
        return no('This rollout changes no revision, so there is none to go back to', `abort ${pool}`);
      return undefined;
  }
}

export function answer(record: PoolRecord, request: Request, reply: Omit<Answer, 'request'>): void {
  record.requests = record.requests.filter(({ id }) => id !== request.id);
  if (request.kind !== 'look')
    record.answers = [...record.answers, { request: request.id, ...reply }].slice(-MOST_ANSWERS);
}

/** What a step can see from where it runs. */
export function examined(observation: Observation): Omit<Answer, 'request'> {
  const reason = refusal(observation, false);
  return reason
    ? { outcome: 'refused', reason }
    : { outcome: 'done', reason: 'it reaches the pool, its nodes and its cluster' };
}

function obey(record: PoolRecord, rollout: Rollout, request: Request, { pool }: Observation, out: Journal): void {
  const { kind, by } = request;
  out.say('command', `${kind} by ${by}`);
  if (kind === 'pause')
    halt(rollout, 'paused', withWayOut(`Paused by ${by}.`, `Run: noderoll resume ${record.pool}`), out);
  if (kind === 'resume' || kind === 'approve' || kind === 'abort' || kind === 'release') {
    const { asked } = rollout.leg;
    if (rollout.halt) resume(rollout, out.now);
    if (kind === 'approve') rollout.leg = { ...rollout.leg, approved: true, asked };
    else if (kind !== 'resume') beginLeg(rollout, 'abort', pool, `aborted by ${by}`);
  }
  if (kind === 'rollback') {
    quarantine(record, rollout.to, rollout.from, `${by} rolled it back`, out.now);
    rollBack(rollout, `${by} asked for it`, pool, out);
  }
}

/** Carries out what people asked of a running rollout, in order. */
export function steer(record: PoolRecord, rollout: Rollout, observation: Observation, out: Journal): void {
  for (const request of record.requests) {
    const reason = objection(record, request.kind);
    if (request.kind === 'release') {
      // It stays in the queue until the pool is idle.
      if (rollout.leg.kind !== 'abort') obey(record, rollout, request, observation, out);
    } else if (request.kind === 'start' || request.kind === 'look') {
      const clashes =
        typeof observation.named === 'string' || (observation.named?.id ?? rollout.to.id) !== rollout.to.id;
      const busy = withWayOut(
        `A rollout to ${rollout.to.label} is under way.`,
        `Let it end, or run: noderoll abort ${record.pool}`,
      );
      const reply = clashes
        ? ({ outcome: 'refused', reason: busy } as const)
        : ({ outcome: 'started', reason: 'under way already' } as const);
      answer(record, request, { ...reply, rollout: rollout.id });
    } else if (request.kind === 'examine') {
      answer(record, request, examined(observation));
    } else if (reason) {
      answer(record, request, { outcome: 'refused', reason });
    } else {
      obey(record, rollout, request, observation, out);
      answer(record, request, { outcome: 'done', reason: request.kind, rollout: rollout.id });
    }
  }
}
