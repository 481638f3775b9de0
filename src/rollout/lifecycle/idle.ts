import type { Observation } from '../model/observation.ts';
import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import { withWayOut } from '../model/wording.ts';
import { adopt, healthyNodes } from '../revisions/known-good.ts';
import { ownerIntentOf } from '../revisions/owner-intent.ts';
import { planPin } from '../revisions/pin.ts';
import { type Change, wake } from '../state/effects.ts';
import type { PoolRecord, Request } from '../state/record.ts';
import { look } from './look.ts';
import { answered, examined, nextRequest, objection, type Reply, refused } from './requests.ts';
import { type IdleInput, type Served, serveRollback, serveStart } from './starts.ts';

/** A request that nothing picked up for this long is no longer what its sender wants. */
const REQUEST_LIFE_MS = 15 * MINUTE_MS;

/** With no reply, the request needs another step. */
function serve(input: IdleInput, request: Request): Change & { readonly reply: Reply | undefined } {
  const { record, owner, observation, now } = input;
  const replying = (reply: Reply): Served => ({ record, effects: [], reply });
  const done: Reply = { outcome: 'done', reason: request.kind };
  const reason = objection(record, request.kind);
  if (reason) return replying(refused(reason));
  if (request.kind === 'examine') return replying(examined(observation));
  if (request.kind === 'release') {
    const { pin, state, effects } = planPin(record, owner, owner.revision, observation, now);
    return { record: { ...record, pin }, effects, reply: state === 'in-place' ? done : undefined };
  }
  if (request.kind === 'look') {
    const looked = look(input, request);
    return { ...looked, reply: looked.done ? done : undefined };
  }
  if (now - request.at > REQUEST_LIFE_MS) {
    return replying(refused(withWayOut('The request waited too long for a step.', 'Run it again')));
  }
  return request.kind === 'rollback' ? serveRollback(input, request.by) : serveStart(input, request);
}

/** One step of a pool with no rollout: it serves one request. */
export function stepIdle(stored: PoolRecord, observation: Observation, now: number): Change {
  const { pool, floating } = observation;
  const adopted = stored.seen ? stored : adopt(stored, pool, healthyNodes(observation));
  const request = nextRequest(adopted);
  if (!request) return { record: adopted, effects: [] };
  const owner = ownerIntentOf(adopted, pool, floating);
  const { record: served, effects, reply } = serve({ record: adopted, owner, observation, now }, request);
  const record = reply ? answered(served, request, reply) : served;
  return { record, effects: record.requests.length > 0 ? [...effects, wake(reply ? 0 : SECOND_MS)] : effects };
}
