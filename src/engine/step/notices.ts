import * as z from 'zod';
import { explain, unless } from '../../ports/failure.ts';
import type { Notice } from '../../ports/notifier.ts';
import type { Site } from '../../ports/site.ts';
import type { Store } from '../../ports/store.ts';
import {
  anyFormatSchema,
  awaitsEvidence,
  DAY_MS,
  FORMAT,
  isHalted,
  isNotice,
  NOTICES,
  type PoolRecord,
  SECOND_MS,
  summaryOf,
} from '../../rollout/index.ts';
import { overwrite, readDocument } from '../store/documents.ts';

// Each notice is an object in the store from before it is sent until every receiver has taken it.

const FOLDER = 'notices/';
const TIMEOUT_MS = 5 * SECOND_MS;
const KEPT_MS = 7 * DAY_MS;
/** A receiver that comes back after a long outage gets its notices over several steps or sweeps. */
const MOST_AT_ONCE = 20;
const TROUBLES: readonly Notice['kind'][] = ['halted', 'rolling-back', 'rolled-back', 'aborted', 'pinned', 'forced'];

const unsentSchema = z.object({
  format: anyFormatSchema,
  id: z.string(),
  kind: z.enum(NOTICES),
  at: z.number(),
  rollout: z.string().optional(),
  text: z.string(),
  /** The places in `notify` of the receivers that have it. */
  takenBy: z.array(z.int()),
});
type Unsent = z.infer<typeof unsentSchema>;

/** Stores the notices of the record's journal. Safe to repeat. */
export async function recordNotices({ name, store, notifiers }: Site, { journal }: PoolRecord): Promise<void> {
  for (const { seq, kind, at, rollout, text } of notifiers.length > 0 ? journal.filter(isNotice) : []) {
    const unsent: Unsent = { format: FORMAT, id: `${at}-${seq}`, kind, at, rollout, text, takenBy: [] };
    await store.write(`${FOLDER}${name}/${at}-${String(seq).padStart(9, '0')}.json`, JSON.stringify(unsent), undefined);
  }
}

/** How many notices wait, by pool. One call answers for all the pools of a store. */
export async function unsentNotices(store: Store): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for (const key of await store.list(FOLDER)) {
    const [, pool = ''] = key.split('/');
    counts.set(pool, (counts.get(pool) ?? 0) + 1);
  }
  return counts;
}

function noticeOf({ id, kind, at, rollout, text }: Unsent, record: PoolRecord): Notice {
  const { pool } = record;
  const summary = record.rollout ? summaryOf(record.rollout) : record.last;
  const isTrouble = TROUBLES.includes(kind);
  const evidence = isTrouble && summary?.id === rollout ? summary?.evidence : undefined;
  return {
    id,
    kind,
    at,
    pool,
    rollout,
    text,
    evidence,
    command: `noderoll ${isTrouble ? 'explain' : 'status'} ${pool}`,
  };
}

/** Sends the pool's stored notices, to each receiver in their order. It never fails. True if none is left. */
export async function sendNotices(site: Site, record: PoolRecord): Promise<boolean> {
  const { name, store, notifiers, clock } = site;
  const warn = (text: string): void => site.log({ level: 'warn', at: clock.now(), pool: name, kind: 'notify', text });
  const away = new Set<number>();
  let tried = 0;

  async function send(key: string, unsent: Unsent): Promise<void> {
    const due = [...notifiers.entries()].filter(([place]) => !unsent.takenBy.includes(place) && !away.has(place));
    tried += Number(due.length > 0);
    const takenBy = [...unsent.takenBy];
    await Promise.all(
      due.map(async ([place, notify]) => {
        try {
          await notify(noticeOf(unsent, record), clock.timeout(TIMEOUT_MS));
          takenBy.push(place);
        } catch (error) {
          away.add(place);
          warn(explain(error));
        }
      }),
    );
    const isSent = notifiers.every((_, place) => takenBy.includes(place));
    const isStale = !isSent && clock.now() - unsent.at > KEPT_MS;
    if (isStale) warn(`Gave up on the notice ${unsent.kind} after 7 days.`);
    if (isSent || isStale) await store.remove(key);
    else if (takenBy.length > unsent.takenBy.length)
      await overwrite(store, key, JSON.stringify({ ...unsent, takenBy }));
  }

  try {
    for (const key of notifiers.length > 0 ? await store.list(`${FOLDER}${name}/`) : []) {
      if (tried >= MOST_AT_ONCE || away.size === notifiers.length) return false;
      const unsent = await readDocument(store, key, unsentSchema).catch(unless('corrupt'));
      if (unsent) await send(key, unsent);
    }
    return away.size === 0;
  } catch (error) {
    warn(explain(error));
    return false;
  }
}

const RETRY_MS = 30 * SECOND_MS;

/** One runner's sending of notices, beside its steps. It first looks for any that an earlier runner left. */
export class NoticeSending {
  #last: Promise<unknown> = Promise.resolve();
  #dueAt = Number.NEGATIVE_INFINITY;

  /** There are new ones in the store. */
  hurry(): void {
    this.#dueAt = Number.NEGATIVE_INFINITY;
  }

  /** Gives the promise of a sending that it has begun. That never fails. */
  follow(site: Site, record: PoolRecord): Promise<unknown>[] {
    const now = site.clock.now();
    // The notice of a halt is the last that a person gets, so it waits the few seconds that the evidence takes.
    const waits = record.rollout && isHalted(record.rollout) && awaitsEvidence(record.rollout, now);
    if (site.notifiers.length === 0 || now < this.#dueAt || waits) return [];
    this.#dueAt = Number.POSITIVE_INFINITY;
    this.#last = this.#last.then(async () => {
      if (!(await sendNotices(site, record))) this.#dueAt = Math.min(this.#dueAt, site.clock.now() + RETRY_MS);
    });
    return [this.#last];
  }
}
