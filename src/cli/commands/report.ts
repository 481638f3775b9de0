import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { systemClock } from '../../adapters/local/clock.ts';
import { readHistory } from '../../engine/store/history.ts';
import { readRecord } from '../../engine/store/records.ts';
import { explain, Failure, unless } from '../../ports/failure.ts';
import { chosenHistory } from '../chosen-history.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import { explanationOf } from '../explanation.ts';
import { survey } from '../fleet/survey.ts';
import type { Invocation } from '../invocation.ts';
import { eachWithProgress } from '../progress.ts';
import { fleetPage } from '../report/fleet-page.ts';
import { reportPage } from '../report/page.ts';

interface Report {
  readonly page: string;
  readonly fileName: string;
  /** For `--json`. */
  readonly about: object;
}

async function ofPool(invocation: Invocation): Promise<Report> {
  const site = (await openEstate(invocation)).site(invocation.operand);
  const history = await chosenHistory(site, invocation.options.rollout);
  const page = reportPage(history, await explanationOf(site, await readRecord(site), history));
  return {
    page,
    fileName: `${site.name}-${history.summary.id}.html`,
    about: { pool: site.name, rollout: history.summary.id },
  };
}

async function ofFleet(invocation: Invocation): Promise<Report> {
  const { terminal } = invocation;
  const { pools, pausedBy } = await survey((await openEstate(invocation)).sites(), terminal);
  const rows = await eachWithProgress(pools, terminal, 'their rollouts', async (pool) => {
    const id = pool.record?.rollout?.id ?? pool.record?.last?.id;
    return {
      ...pool,
      history: id === undefined ? undefined : await readHistory(pool.site, id, pool.record).catch(unless('corrupt')),
    };
  });
  return {
    page: fleetPage(rows, pausedBy, systemClock.now()),
    fileName: 'fleet.html',
    about: { pools: pools.map(({ site }) => site.name) },
  };
}

export async function report(invocation: Invocation): Promise<number> {
  const { operand, options, terminal, cwd } = invocation;
  if (options.all ? operand !== '' || options.rollout !== undefined : operand === '')
    throw new Failure('invalid', 'report takes either a pool, or --all with no --rollout.', {
      wayOut: 'For example: noderoll report workers',
    });
  const { page, fileName, about } = await (options.all ? ofFleet : ofPool)(invocation);
  if (options.output === '-') {
    terminal.raw(page);
    return EXIT.done;
  }
  const path = resolve(cwd, options.output ?? fileName);
  await writeFile(path, page).catch((error: unknown) => {
    throw new Failure('invalid', `Cannot write the report: ${explain(error)}.`, {
      wayOut: 'Name another file with -o.',
    });
  });
  terminal.result({ ...about, path }, [`Wrote ${path}`]);
  return EXIT.done;
}
