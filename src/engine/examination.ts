import { explain, Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { counted, examined, PLAIN_QUESTION } from '../rollout/index.ts';
import { command, requestFor } from './command.ts';
import { awaitAnswer } from './runners/remote.ts';
import { observe } from './step/observe.ts';
import { memoryOf } from './step/owner.ts';
import { readRecord } from './store/records.ts';

export interface Finding {
  readonly check: string;
  readonly result: 'ok' | 'failed' | 'unknown';
  /** For a failure, with its fix. */
  readonly text: string;
}

export async function finding(check: string, look: () => Promise<string | undefined>): Promise<Finding> {
  try {
    const text = await look();
    return text === undefined
      ? { check, result: 'unknown', text: 'it cannot be checked without a change' }
      : { check, result: 'ok', text };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { check, result: 'failed', text: explain(error) };
  }
}

function granted(lacking: readonly string[] | undefined, wayOut: string): string | undefined {
  if (lacking?.length) throw new Failure('denied', `Not allowed: ${lacking.join(', ')}.`, { wayOut });
  return lacking && 'all that a rollout needs is allowed';
}

async function stateOf(site: Site): Promise<string> {
  await readRecord(site);
  const key = `doctor/${site.name}`;
  await site.store.write(key, String(site.clock.now()), (await site.store.read(key))?.version);
  await site.store.remove(key);
  return `${site.store.url} can be read and written`;
}

/** A cloud runner is asked to look from where its functions run, which is the only view that counts. */
async function sightOf(site: Site, by: string): Promise<string> {
  const { outcome, reason } = site.workflow
    ? (await awaitAnswer(site, await command(site, { kind: 'examine', by }))).answer
    : examined(
        await observe(site, {
          ...(await readRecord(site)),
          rollout: undefined,
          requests: [requestFor(site, { kind: 'examine', by })],
        }),
      );
  if (outcome === 'refused') throw new Failure('refused', reason);
  return `${site.workflow ? 'the deployed function' : 'this machine'}: ${reason}`;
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

  const findings = [state, pool];
  const connect = site.cluster;
  // With a cloud runner it is the function's permissions that count, and its role is the deployment's own.
  if (!site.workflow) {
    findings.push(
      await finding('permissions', async () =>
        granted(await (await site.pool()).lacks?.(), "Grant them; the cloud's guide in docs/ has the role."),
      ),
    );
  }
  if (!site.workflow && connect) {
    const drains = async (): Promise<string | undefined> =>
      granted(await (await connect()).lacks?.(), 'Apply infra/kubernetes/role.yaml, and bind it to this user.');
    findings.push(await finding('kubernetes', drains));
  }
  const sight = await finding('sight', () => sightOf(site, by));
  if (sight.result !== 'ok') return [...findings, sight];
  // Each further line of a step's answer is something that a rollout would go without.
  const [reached = '', ...caveats] = sight.text.split('\n');
  return [
    ...findings,
    { ...sight, text: reached },
    ...caveats.map((text): Finding => ({ check: 'gates', result: 'unknown', text })),
  ];
}
