import pMap from 'p-map';
import { awaitRollout } from '../../engine/runners/remote.ts';
import { floatingOf, memoryOf } from '../../engine/step/owner.ts';
import { fleetStoresOf, readFleet } from '../../engine/store/fleet.ts';
import { readRecord } from '../../engine/store/records.ts';
import { refuseUnrecordedMarks } from '../../engine/store/recovery.ts';
import { explain, Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import {
  haltsOf,
  isLive,
  noticeOf,
  outdatedNodes,
  ownerIntentOf,
  PLAIN_QUESTION,
  type PoolRecord,
  remainingMs,
  withoutKept,
} from '../../rollout/index.ts';
import { checkPins } from '../check-pins.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import { keptText } from '../explanation.ts';
import { showAttention } from '../fleet/attention.ts';
import { printMetrics } from '../fleet/metrics.ts';
import { fleetPauseLines, stateOf } from '../fleet/survey.ts';
import type { Invocation } from '../invocation.ts';
import { flightsOf, liveView, phaseOf } from '../live-view.ts';
import { timeOf } from '../story.ts';
import { type Line, type Terminal, table } from '../terminal.ts';

async function readPool(site: Site, record: PoolRecord) {
  const pool = await site.pool();
  const view = withoutKept(await pool.observe({ ...PLAIN_QUESTION, ...memoryOf(record) }), record.kept);
  const { revision, pinned } = ownerIntentOf(record, view, await floatingOf(pool, record, view));
  if (record.rollouts === 0 && site.cluster) {
    const cluster = await site
      .cluster()
      .then((api) => api.nodes(view.nodes))
      .catch(() => undefined);
    if (cluster) await refuseUnrecordedMarks(site, record, cluster);
  }
  const outdated = outdatedNodes(view, view.target).length;
  return {
    launches: view.target.label,
    wanted: revision.label,
    nodes: view.nodes.filter(isLive).length,
    outdated,
    pinned,
  };
}

/** The record is shown even if the cloud cannot be read, since that is when a person needs it most. */
async function statusOf(site: Site, pausedBy: string | undefined) {
  const record = await readRecord(site);
  const { rollout, last, driver } = record;
  const now = site.clock.now();
  const reading = await readPool(site, record).catch((error: unknown) => {
    if (error instanceof Failure) return error;
    throw error;
  });
  const seen = reading instanceof Failure ? undefined : reading;
  // Someone may have overwritten the pin. It is not shown until a step has set it again.
  const pin = seen?.pinned === false ? undefined : record.pin;
  const idle = pin ? 'pinned' : seen ? (seen.outdated > 0 ? 'outdated' : 'up-to-date') : 'idle';
  const leftMs = rollout && remainingMs(rollout, now);
  const halts = rollout ? haltsOf(rollout) : [];
  const [halt] = halts;
  const status = {
    pool: site.name,
    state: rollout ? stateOf(record) : idle,
    launches: seen?.launches ?? null,
    wanted: seen?.wanted ?? null,
    nodes: seen?.nodes ?? null,
    outdated: seen?.outdated ?? null,
    good: record.good?.label ?? null,
    pinnedTo: pin?.label ?? null,
    quarantined: record.quarantined.map(({ label, reason }) => ({ revision: label, reason })),
    kept: record.kept ? { node: record.kept.node.id, until: new Date(record.kept.until).toISOString() } : null,
    notice: noticeOf(record) ?? null,
    fleetPausedBy: pausedBy ?? null,
    rollout: rollout
      ? {
          id: rollout.id,
          from: rollout.from?.label ?? null,
          to: rollout.to.label,
          phase: rollout.progress.phase,
          done: rollout.progress.done,
          total: rollout.progress.total,
          secondsLeft: leftMs === undefined ? null : Math.round(leftMs / 1000),
          waitingFor: rollout.progress.waitingFor ?? null,
          halt: halt ? { reason: halt.reason, text: halt.text } : null,
          halts: halts.map(({ reason, cause, text }) => ({ reason, cause, text })),
          inFlight: flightsOf(rollout).map(({ node, state, waitingFor }) => ({ node, state, waitingFor })),
        }
      : null,
    last: last
      ? { id: last.id, outcome: last.outcome, reason: last.reason, endedAt: new Date(last.endedAt ?? 0).toISOString() }
      : null,
    console: (driver?.handle && (await site.workflow?.())?.link(driver.handle)) || null,
    error: reading instanceof Failure ? explain(reading) : null,
  };
  return { record, status, now, failure: reading instanceof Failure ? reading : undefined };
}
type PoolStatus = Awaited<ReturnType<typeof statusOf>>;

function row({ status, record: { rollout, last }, now }: PoolStatus): string[] {
  const current = rollout && `${rollout.progress.done} of ${rollout.progress.total}, ${phaseOf(rollout, now)}`;
  const past = last && `${last.outcome} ${timeOf(last.endedAt ?? 0)} UTC`;
  return [
    status.pool,
    status.state,
    String(status.nodes ?? '?'),
    String(status.outdated ?? '?'),
    status.launches ?? '?',
    current ?? past ?? '',
  ];
}

function details({ status, record, now }: PoolStatus): (string | Line)[] {
  const notes = [
    ...(status.rollout?.halts ?? []).map(({ text }) => text),
    status.pinnedTo &&
      `pinned to ${status.pinnedTo}; its own definition launches ${status.wanted ?? 'another revision'}`,
    ...status.quarantined.slice(-3).map(({ revision, reason }) => `${revision} is quarantined: ${reason}`),
    record.kept && keptText(record.kept),
    ...record.notices,
    status.console,
  ];
  return [...liveView(record, now), ...notes.flatMap((note) => (note ? `${status.pool}: ${note}` : []))];
}

async function watch(sites: readonly Site[], terminal: Terminal): Promise<void> {
  const views = new Map<string, Line[]>();
  const follow = async (site: Site): Promise<void> => {
    const { rollout } = await readRecord(site);
    if (!rollout) return;
    await awaitRollout(site, rollout.id, (record) => {
      views.set(site.name, liveView(record, site.clock.now()));
      terminal.live([...views.values()].flat());
    });
  };
  await Promise.all(sites.map(follow));
}

export async function status(invocation: Invocation): Promise<number> {
  const { terminal, options } = invocation;
  const sites = (await openEstate(invocation)).chosen();
  if (options.watch) await watch(sites, terminal);
  if (options.prometheus) return printMetrics(sites, terminal);
  if (options.attention) return showAttention(sites, terminal);
  await checkPins(sites, invocation);
  const pauses = new Map(
    await pMap(fleetStoresOf(sites), async (store) => [store, (await readFleet(store)).pausedBy] as const),
  );
  const pools = await pMap(sites, (site) => statusOf(site, pauses.get(site.fleet.store)), { concurrency: 16 });
  const pausedBy = [...pauses.values()].find((by) => by !== undefined) ?? null;
  terminal.result({ pausedBy, pools: Object.fromEntries(pools.map(({ status }) => [status.pool, status])) }, [
    ...table([['POOL', 'STATE', 'NODES', 'OUTDATED', 'LAUNCHES', 'ROLLOUT'], ...pools.map(row)]),
    ...fleetPauseLines(pausedBy),
    ...pools.flatMap(details),
  ]);
  const failure = pools.find((pool) => pool.failure)?.failure;
  if (failure) throw failure;
  return EXIT.done;
}
