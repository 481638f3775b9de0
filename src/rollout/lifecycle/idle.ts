import { markedNodes } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import { withWayOut } from '../model/wording.ts';
import { adopt, healthyNodes } from '../revisions/known-good.ts';
import { ownerIntentOf } from '../revisions/owner-intent.ts';
import type { PinPlan } from '../revisions/pin.ts';
import { type Change, wake, writeCluster, writePool } from '../state/effects.ts';
import type { PoolRecord, Request } from '../state/record.ts';
import { releasePin, restingPin, stuckText } from './idle-pin.ts';
import { look, lookAtPin } from './look.ts';
import { wrongCluster } from './preflight.ts';
import { answered, asTyped, examined, nextRequest, objection, type Reply, refused } from './requests.ts';
import { type IdleInput, type Served, serveRollback, serveStart } from './starts.ts';

/** A request that nothing picked up for this long is no longer what its sender wants. */
const REQUEST_LIFE_MS = 15 * MINUTE_MS;

/** With no reply, the request needs another step. */
type Serving = Change & { readonly reply: Reply | undefined };

/** The reply waits until the pool launches what it should, so that nobody is told "up to date" over a stale pin. */
function afterPin(
  before: PoolRecord,
  served: Served,
  { pin, state, effects, stuck }: PinPlan,
  request: Request,
): Serving {
  if (stuck !== undefined)
    return { record: before, effects: [], reply: refused(stuckText(stuck, asTyped(before.pool, request))) };
  if (state === 'pending') return { record: { ...before, pin }, effects, reply: undefined };
  return { record: { ...served.record, pin }, effects: [...served.effects, ...effects], reply: served.reply };
}

function serve(input: IdleInput, request: Request): Serving {
  const { record, observation, now } = input;
  const replying = (reply: Reply): Served => ({ record, effects: [], reply });
  const done: Reply = { outcome: 'done', reason: request.kind };
  const reason = objection(record, request);
  if (reason) return replying(refused(reason));

  if (request.kind === 'examine') return replying(examined(observation));
  if (request.kind === 'release') {
    const lifted = releasePin(input);
    // A look that waits behind it would begin a rollout on a pool that is about to be forgotten.
    const released = { ...record, requests: record.requests.filter(({ kind }) => kind !== 'look') };
    return afterPin(
      record,
      { record: released, effects: [], reply: { ...done, reason: lifted.text } },
      lifted,
      request,
    );
  }
  if (request.kind === 'look') {
    const looked = request.pinOnly ? lookAtPin(input) : look(input, request);
    return { ...looked, reply: looked.done ? done : undefined };
  }
  if (now - request.at > REQUEST_LIFE_MS) {
    const wayOut = `Run it again: ${asTyped(record.pool, request)}`;
    return replying(refused(withWayOut('The request waited too long for a step.', wayOut)));
  }
  const served = request.kind === 'rollback' ? serveRollback(input, request) : serveStart(input, request);
  return served.record.rollout
    ? served
    : afterPin(record, served, restingPin({ ...input, record: served.record }), request);
}

/** Takes off the marks that a forced ending left, once the cluster answers again. */
function withoutLeftMarks(record: PoolRecord, observation: Observation): Change {
  const { cluster } = observation;
  if (!record.marksLeft || !cluster || wrongCluster(observation)) return { record, effects: [] };
  const marked = markedNodes(cluster);
  const effects = marked.map(({ name, uid }) => writeCluster({ kind: 'mark', node: { name, uid }, marks: [] }));
  return { record: marked.length > 0 ? record : { ...record, marksLeft: undefined }, effects };
}

/** One step of a pool with no rollout: it serves one request. */
export function stepIdle(stored: PoolRecord, observation: Observation, now: number): Change {
  const { pool, floating } = observation;
  const adopted = stored.seen ? stored : adopt(stored, pool, healthyNodes(observation));
  const request = nextRequest(adopted);
  if (!request) return { record: adopted, effects: [] };
  const owner = ownerIntentOf(adopted, pool, floating);
  const tidied = withoutLeftMarks(adopted, observation);
  const { record: served, reply, ...rest } = serve({ record: tidied.record, owner, observation, now }, request);
  // Our hold on the provider may need mending, or a pin that the owner wrote over may have left its traces.
  const isUntidy = pool.upgrade?.releases?.atRest === false && reply !== undefined && !served.rollout;
  const effects = [...tidied.effects, ...rest.effects, ...(isUntidy ? [writePool({ kind: 'shut' })] : [])];
  const record = reply ? answered(served, request, reply) : served;
  return { record, effects: record.requests.length > 0 ? [...effects, wake(reply ? 0 : SECOND_MS)] : effects };
}
