import { turn } from '../../src/engine/index.ts';
import { explain } from '../../src/ports/failure.ts';
import type { Site } from '../../src/ports/site.ts';
import type { Turn } from '../../src/ports/workflow.ts';
import type { Payload } from '../../src/rollout/model/payload.ts';
import type { Runtime } from './runtime.ts';

/** One call of a workflow to the step. `badInput` says why no retry could help; what is thrown should be retried. */
export async function onTurn(
  payload: Payload,
  { around, open, budgetMs }: Runtime,
): Promise<Turn | { badInput: string }> {
  try {
    const connection = await open();
    let site: Site;
    try {
      site = connection.site(payload.pool);
    } catch (error) {
      return { badInput: explain(error) };
    }
    return await turn(site, payload, { budgetMs });
  } catch (error) {
    around.log({ level: 'warn', at: around.clock.now(), pool: payload.pool, kind: 'failure', text: explain(error) });
    // A new error, since a host logs every property of the one thrown, and an SDK's error holds the request.
    throw new Error(explain(error));
  }
}
