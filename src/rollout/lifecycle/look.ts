import { providerWritesDefinition, type Revision } from '../model/pool.ts';
import { withWayOut } from '../model/wording.ts';
import { restingRevision } from '../revisions/owner-intent.ts';
import { type PinPlan, planPin } from '../revisions/pin.ts';
import { whyForbidden } from '../revisions/quarantine.ts';
import { type Change, type JournalLine, log } from '../state/effects.ts';
import type { PoolRecord, Request } from '../state/record.ts';
import { restingPin, stuckText } from './idle-pin.ts';
import { dueReplacements } from './repair.ts';
import { bringTo, type IdleInput, isUnasked, type Served, serveRollback, tryToBegin } from './starts.ts';

// What an event or a sweep does with an idle pool.

/** Not `done` while the pin needs another step. */
type Looked = Change & { readonly done: boolean };

function noticeIn({ reply }: Served): JournalLine[] {
  return reply.outcome === 'refused' ? [{ kind: 'refused', text: reply.reason }] : [];
}

/** Says each thing once, however many sweeps find it. `standing` are earlier notices that still hold. */
export function telling(
  { record, effects }: Change,
  notices: readonly JournalLine[],
  standing: readonly string[] = [],
): Change {
  if (record.rollout) return { record, effects };
  const kinds = new Map(notices.map(({ text, kind }) => [text, kind]));
  const news = [...kinds].filter(([text]) => !record.notices.includes(text));
  return {
    record: { ...record, notices: [...new Set([...standing, ...kinds.keys()])] },
    effects: [...effects, ...news.map(([text, kind]) => log(kind, text))],
  };
}

/** Starts the owner's revision if it is new and may start by itself, and otherwise says why not. */
function tryNewRevision(input: IdleInput, request: Request, resting: Revision): Change & { notices: JournalLine[] } {
  const { record, observation } = input;
  const { revision } = input.owner;
  const nothing = { record, effects: [], notices: [] };
  if (resting.id !== revision.id) return nothing;
  const forbidden = whyForbidden(record, revision, observation.fleet);
  if (forbidden) {
    return {
      ...nothing,
      notices: [{ kind: 'refused', text: `${forbidden}, and there is no good revision to pin the pool to.` }],
    };
  }
  if (revision.id === record.seen?.id) return nothing;
  if (
    observation.policy.automatic ||
    observation.pool.upgrade?.state === 'running' ||
    isUnasked(observation.pool, revision)
  ) {
    const served = bringTo(input, revision, request);
    return { ...served, notices: noticeIn(served) };
  }
  const text = withWayOut(`${revision.label} is ready.`, `Run: noderoll start ${record.pool}`);
  return { ...nothing, notices: [{ kind: 'outdated', text }] };
}

/** A look ends at a pin that cannot be written. A person is told once, and the next look tries again. */
function whilePinning(record: PoolRecord, { pin, effects, stuck }: PinPlan, notices: readonly JournalLine[]): Looked {
  const text = stuckText(
    'The pool does not launch what it should, and noderoll cannot write its definition.',
    `noderoll start ${record.pool}`,
  );
  const giveUp: JournalLine[] = stuck === undefined ? [] : [{ kind: 'refused', text }];
  const change = { record: { ...record, pin }, effects: stuck === undefined ? effects : [log('note', stuck)] };
  return { ...telling(change, [...notices, ...giveUp], record.notices), done: stuck !== undefined };
}

export function lookAtPin(input: IdleInput): Looked {
  const plan = restingPin(input);
  if (plan.state === 'pending') return whilePinning(input.record, plan, []);
  return { record: { ...input.record, pin: plan.pin }, effects: plan.effects, done: true };
}

/** In turn: a newer revision, the pin, and then repair and `maxNodeAge`. */
export function look(input: IdleInput, request: Request): Looked {
  const { record, owner, observation, now } = input;
  const { pool, fleet } = observation;
  const providerRollsForbidden =
    providerWritesDefinition(pool) &&
    !owner.pinned &&
    pool.target.id !== record.seen?.id &&
    whyForbidden(record, owner.revision, fleet);
  if (providerRollsForbidden) {
    const served = serveRollback(input, { kind: 'rollback', by: 'its quarantine' });
    return { ...telling(served, noticeIn(served)), done: true };
  }

  const resting = restingRevision(record, owner, fleet);
  const { notices, ...tried } = tryNewRevision(input, request, resting);
  if (tried.record.rollout) return { ...tried, done: true };

  const plan = planPin(tried.record, owner, resting, observation, now);
  if (plan.state === 'pending') return whilePinning(tried.record, plan, notices);
  const { pin, effects } = plan;
  const pinned = { ...tried.record, pin };

  const { failingSince, start, withheld } = dueReplacements({ ...input, record: pinned }, resting, request.by);
  const noted = { ...pinned, failingSince };
  const served = start && tryToBegin({ ...input, record: noted }, start);
  const change = { record: served?.record ?? noted, effects: [...effects, ...(served?.effects ?? [])] };
  const withholding: JournalLine[] = withheld === undefined ? [] : [{ kind: 'refused', text: withheld }];
  return { ...telling(change, [...notices, ...withholding, ...(served ? noticeIn(served) : [])]), done: true };
}
