import { setTimeout as sleep } from 'node:timers/promises';
import { unless } from '../ports/failure.ts';

const GATHER_MS = 15;

/**
 * Turns look-ups of one key into look-ups of many: those made within a few milliseconds share one `fetch`. A key is
 * never answered by a fetch that began before it was asked for.
 */
export function coalesce<Value>(
  fetch: (keys: string[]) => Promise<ReadonlyMap<string, Value>>,
  gatherMs = GATHER_MS,
): (key: string) => Promise<Value | undefined> {
  let open: { keys: Set<string>; answer: Promise<ReadonlyMap<string, Value>> } | undefined;
  return async (key) => {
    if (!open) {
      const keys = new Set<string>();
      const answer = sleep(gatherMs).then(() => {
        open = undefined;
        return fetch([...keys]);
      });
      open = { keys, answer };
    }
    open.keys.add(key);
    return (await open.answer).get(key);
  };
}

/** Look-ups of one key that are made together share one `read`, and its failure. */
export function shared<Value>(read: (key: string) => Promise<Value>): (key: string) => Promise<Value> {
  const ask = coalesce(async (keys) => {
    const answers = new Map(keys.map((key) => [key, { answer: read(key) }]));
    await Promise.allSettled([...answers.values()].map(({ answer }) => answer));
    return answers;
  }, 0);
  return async (key) => (await ask(key))?.answer ?? read(key);
}

/** Fewer are cheaper to read one by one than a project's whole list. */
const LEAST_TO_LIST = 10;
/** A sweep asks for its pools a hundred at a time, and one list serves them all. */
const LIST_KEPT_MS = 10_000;

/**
 * For a sweep: where many things of one scope are asked for together, they are taken from that scope's list. Gives
 * undefined for one that must be read by itself: it came alone, it is not in the list, or we may not list.
 */
export function fromLists<Value>(
  scopeOf: (key: string) => string,
  list: (scope: string) => Promise<ReadonlyMap<string, Value>>,
  now: () => number,
): (key: string) => Promise<Value | undefined> {
  const lists = new Map<string, { at: number; answer: Promise<ReadonlyMap<string, Value> | undefined> }>();
  const listOf = (scope: string) => {
    for (const [key, { at }] of lists) if (now() - at > LIST_KEPT_MS) lists.delete(key);
    const known = lists.get(scope) ?? { at: now(), answer: list(scope).catch(unless('denied', 'missing', 'conflict')) };
    lists.set(scope, known);
    return known.answer;
  };
  return coalesce(async (keys) => {
    const scopes = keys.map(scopeOf);
    const crowded = [...new Set(scopes)].filter(
      (scope) => scopes.filter((one) => one === scope).length >= LEAST_TO_LIST,
    );
    const listed = await Promise.all(crowded.map(listOf));
    return new Map(listed.flatMap((values) => [...(values ?? [])]));
  });
}
