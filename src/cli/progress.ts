import pMap from 'p-map';
import type { Terminal } from './terminal.ts';

const AT_ONCE = 32;
const PROGRESS_EVERY = 25;

/** Visits many items at once. On a terminal, it shows how many are done. */
export function eachWithProgress<T, R>(
  items: readonly T[],
  terminal: Terminal,
  what: string,
  visit: (item: T) => Promise<R>,
): Promise<R[]> {
  let done = 0;
  const one = async (item: T): Promise<R> => {
    const result = await visit(item);
    done += 1;
    if (done % PROGRESS_EVERY === 0) terminal.live([[`Reading ${what}: ${done} of ${items.length}`]]);
    return result;
  };
  return pMap(items, one, { concurrency: AT_ONCE }).finally(() => terminal.live([]));
}
