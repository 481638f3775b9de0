import { explain, Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { counted, type Finding, PLAIN_QUESTION } from '../rollout/index.ts';
import { command, requestFor } from './command.ts';
import { awaitAnswer } from './runners/remote.ts';
import { finding, findingsOfSight, inspect } from './step/inspection.ts';
import { memoryOf } from './step/owner.ts';
import { readRecord } from './store/records.ts';

async function stateOf(site: Site): Promise<string> {
  await readRecord(site);
  const key = `doctor/${site.name}`;
  await site.store.write(key, String(site.clock.now()), (await site.store.read(key))?.version);
  await site.store.remove(key);
  return `${site.store.url} can be read and written`;
}

/** With a cloud runner, only the function's own view and permissions count. */
async function askTheFunction(site: Site, by: string): Promise<Finding[]> {
  try {
    const { answer } = await awaitAnswer(site, await command(site, { kind: 'examine', by }));
    const unasked: Finding = {
      check: 'permissions',
      result: 'unknown',
      text: 'the function did not check them; deploy this release',
    };
    return answer.findings ?? [unasked, ...findingsOfSight(site, answer)];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return findingsOfSight(site, { outcome: 'refused', reason: explain(error) });
  }
}

/** What `doctor` checks of one pool. It changes nothing but the state store. */
export async function examine(site: Site, by: string): Promise<Finding[]> {
  const state = await finding('state', () => stateOf(site));
  const pool = await finding('pool', async () => {
    const memory = state.result === 'ok' ? memoryOf(await readRecord(site)) : {};
    const view = await (await site.pool()).observe({ ...PLAIN_QUESTION, ...memory });
    return `${counted(view.desired, 'node')}, launching ${view.target.label}`;
  });
  if (state.result !== 'ok' || pool.result !== 'ok') return [state, pool];

  if (site.workflow) return [state, pool, ...(await askTheFunction(site, by))];
  const { findings } = await inspect(site, await readRecord(site), requestFor(site, { kind: 'examine', by }));
  return [state, pool, ...findings];
}
