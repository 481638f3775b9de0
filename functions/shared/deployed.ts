import { announceFormat } from '../../src/config/deployed-format.ts';
import { readPublished } from '../../src/config/published.ts';
import type { Store } from '../../src/ports/store.ts';
import { type Connection, connect, type Surroundings } from '../../src/wiring/sites.ts';

/** So that a rotated kubeconfig is picked up by an instance that stays warm. */
const RECONNECT_MS = 15 * 60_000;

/**
 * The pools of the published config, which is read afresh for each invocation. While it is unchanged, a warm instance
 * keeps its clients, its tokens and what the adapters have learnt.
 */
export function deployed(state: () => Promise<Store>, around: Surroundings): () => Promise<Connection> {
  let cached: { text: string; since: number; connection: Connection } | undefined;
  return async () => {
    const config = await readPublished(await state());
    const text = JSON.stringify(config);
    const now = around.clock.now();
    if (cached?.text !== text || now - cached.since > RECONNECT_MS) {
      await announceFormat(await state());
      cached = { text, since: now, connection: connect(config, around) };
    }
    return cached.connection;
  };
}
