import type { Revision } from '../model/pool.ts';
import { withWayOut } from '../model/wording.ts';
import { restingRevision } from '../revisions/owner-intent.ts';
import { planPin } from '../revisions/pin.ts';
import { whyForbidden } from '../revisions/quarantine.ts';
import { type Change, type JournalLine, log } from '../state/effects.ts';
import type { Request } from '../state/record.ts';
import { dueReplacements } from './repair.ts';
import { bringTo, type IdleInput, type Served, serveRollback, tryToBegin } from './starts.ts';

// What an event or a sweep does with an idle pool.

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
  if (observation.policy.automatic || observation.pool.upgrade?.state === 'running') {
    const served = bringTo(input, revision, request);
    return { ...served, notices: noticeIn(served) };
  }
  const text = withWayOut(`${revision.label} is ready.`, `Run: noderoll start ${record.pool}`);
  return { ...nothing, notices: [{ kind: 'outdated', text }] };
}

/** In turn: a newer revision, the pin, and then repair and `maxNodeAge`. Not `done` while the pin needs another step. */
export function look(input: IdleInput, request: Request): Change & { readonly done: boolean } {
  const { record, owner, observation, now } = input;
  const { pool, fleet } = observation;
  const providerRollsForbidden =
    pool.upgrade && !owner.pinned && pool.target.id !== record.seen?.id && whyForbidden(record, owner.revision, fleet);
  if (providerRollsForbidden) {
    const served = serveRollback(input, 'its quarantine');
    return { ...telling(served, noticeIn(served)), done: true };
  }

  const resting = restingRevision(record, owner, fleet);
  const { notices, ...tried } = tryNewRevision(input, request, resting);
  if (tried.record.rollout) return { ...tried, done: true };

  const { pin, state, effects } = planPin(tried.record, owner, resting, observation, now);
  const pinned = { ...tried.record, pin };
  if (state === 'pending') return { ...telling({ record: pinned, effects }, notices, record.notices), done: false };

  const { failingSince, start, withheld } = dueReplacements({ ...input, record: pinned }, resting, request.by);
  const noted = { ...pinned, failingSince };
  const served = start && tryToBegin({ ...input, record: noted }, start);
  const change = { record: served?.record ?? noted, effects: [...effects, ...(served?.effects ?? [])] };
  const withholding: JournalLine[] = withheld === undefined ? [] : [{ kind: 'refused', text: withheld }];
  return { ...telling(change, [...notices, ...withholding, ...(served ? noticeIn(served) : [])]), done: true };
}
