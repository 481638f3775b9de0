import { lift } from '../../engine/lifting.ts';
import { readRecord } from '../../engine/store/records.ts';
import type { Site } from '../../ports/site.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { eachWithProgress } from '../progress.ts';
import { timeOf } from '../story.ts';
import { type Terminal, table } from '../terminal.ts';
import { whoIs } from '../who.ts';

const LIFTS_SHOWN = 5;

async function list(sites: readonly Site[], terminal: Terminal): Promise<void> {
  const records = await eachWithProgress(sites, terminal, 'the pools', readRecord);
  const entries = records.flatMap(({ pool, quarantined }) => quarantined.map((entry) => ({ pool, ...entry })));
  const lifts = records
    .flatMap(({ pool, lifted = [] }) => lifted.map((one) => ({ pool, ...one })))
    .sort((a, b) => a.at - b.at);
  const rows = entries.map(({ pool, label, image, blamesImage, at, reason }) => [
    pool,
    label,
    blamesImage ? (image ?? '') : '',
    timeOf(at),
    reason,
  ]);
  terminal.result(
    {
      quarantined: entries.map(({ pool, label, image, blamesImage, at, reason }) => ({
        pool,
        revision: label,
        image: image ?? null,
        fleetWide: blamesImage,
        since: new Date(at).toISOString(),
        reason,
      })),
      lifted: lifts.map(({ pool, label, by, at }) => ({ pool, revision: label, by, at: new Date(at).toISOString() })),
    },
    [
      ...(rows.length > 0
        ? table([['POOL', 'REVISION', 'IMAGE, IN THE WHOLE FLEET', 'SINCE (UTC)', 'WHY'], ...rows])
        : ['Nothing is quarantined.']),
      ...lifts
        .slice(-LIFTS_SHOWN)
        .map(({ pool, label, by, at }) => `${pool}: ${by} lifted that of ${label} at ${timeOf(at)} UTC`),
    ],
  );
}

export async function quarantine(invocation: Invocation): Promise<number> {
  const { options, terminal } = invocation;
  const estate = await openEstate(invocation);
  if (options.lift === undefined) {
    await list(estate.chosen(), terminal);
    return EXIT.done;
  }
  const lifted = await lift(estate.sites(), estate.chosen(), options.lift, whoIs(invocation));
  terminal.result({ lifted }, [
    ...lifted.map(({ pool, revision }) => `${pool}: ${revision} is no longer quarantined.`),
    `It counts as newly published, so a sweep may start it. To try it now, run: noderoll start ${lifted[0]?.pool}`,
  ]);
  return EXIT.done;
}
