import { resolve } from 'node:path';
import { MIB, readText } from '../../config/text-file.ts';
import { readRecord } from '../../engine/store/records.ts';
import { type Swept, sweep } from '../../engine/sweep.ts';
import { trigger } from '../../engine/trigger.ts';
import { Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { HOUR_MS, noticeOf } from '../../rollout/index.ts';
import { driveHere } from '../driving.ts';
import { type Estate, openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { type CommandResult, EXIT_FOR, resultLine, resultOf } from '../outcome.ts';
import { whoIs } from '../who.ts';

// What the deployed functions do by themselves, run by hand.

async function drive(site: Site, invocation: Invocation): Promise<CommandResult | undefined> {
  const before = await readRecord(site);
  const { record } = await driveHere(site, invocation.terminal);
  if (record.rollout || record.last?.id !== before.last?.id) return resultOf({ record, answer: undefined });
  const reason = noticeOf(record);
  const answer = reason === undefined ? undefined : ({ request: '', outcome: 'refused', reason } as const);
  return answer && site.policy.automatic ? resultOf({ record, answer }) : undefined;
}

/** Under the local runner nobody else will do the work that was found, so it is done here, pool after pool. */
async function finish(estate: Estate, found: readonly Swept[], invocation: Invocation): Promise<number> {
  const results: (Swept & { outcome: CommandResult | null })[] = [];
  for (const swept of found) {
    const site = estate.site(swept.pool);
    const outcome = swept.result === 'dispatched' && !site.workflow ? await drive(site, invocation) : undefined;
    results.push({ ...swept, outcome: outcome ?? null });
  }
  const lines = results.map(({ pool, result, text, outcome }) =>
    outcome ? resultLine(outcome) : `${pool}: ${result}: ${text}`,
  );
  invocation.terminal.result(
    { pools: found.map(({ pool }) => pool), results },
    lines.length > 0 ? lines : ['It concerns no pool.'],
  );
  const codes = results.map(({ result, outcome }) =>
    result === 'failed' ? EXIT.unexpected : outcome ? EXIT_FOR[outcome.outcome] : EXIT.done,
  );
  return Math.max(EXIT.done, ...codes);
}

async function readEvent(path: string): Promise<unknown> {
  const text = await readText(path, 16 * MIB, 'Give the path of a file with the event as JSON.');
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Failure('invalid', `${path} is not JSON: ${error instanceof Error ? error.message : error}.`, {
      wayOut: 'Save the whole event as the cloud delivers it.',
    });
  }
}

export async function event(invocation: Invocation): Promise<number> {
  const { operand, options, terminal, cwd } = invocation;
  const estate = await openEstate(invocation);
  const pools = await estate.concerns(await readEvent(resolve(cwd, operand)));
  if (options.dryRun) {
    terminal.result({ pools }, [pools.length > 0 ? `It concerns ${pools.join(', ')}.` : 'It concerns no pool.']);
    return EXIT.done;
  }
  const cause = `an event from ${whoIs(invocation)}`;
  return finish(estate, await Promise.all(pools.map((pool) => trigger(estate.site(pool), cause))), invocation);
}

export async function sweepOnce(invocation: Invocation): Promise<number> {
  const estate = await openEstate(invocation);
  return finish(estate, await sweep(estate.sites(), { budgetMs: HOUR_MS }), invocation);
}
