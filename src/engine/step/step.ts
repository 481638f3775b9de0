import { Failure, isTransient, unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { type Decision, decide, type Next } from '../../rollout/decide.ts';
import {
  bookResults,
  denialIn,
  expectLanding,
  isHalted,
  isNotice,
  isUnasked,
  keepsFailing,
  lasting,
  MINUTE_MS,
  nextRequest,
  type Observation,
  type PoolRecord,
  QUICKEST_POLL_MS,
  type Request,
  SECOND_MS,
  stopsHarm,
  withEvidence,
  withHookAnswers,
  withinReadRate,
} from '../../rollout/index.ts';
import { claimSlot } from '../store/fleet.ts';
import { type Loaded, loadRecord, saveRecord, updateRecord } from '../store/records.ts';
import { refuseVanished } from '../store/recovery.ts';
import { gistOf, updateSpare } from '../store/spare.ts';
import { act } from './act.ts';
import { EvidenceTaking } from './evidence-taking.ts';
import { HookDelivery } from './hook-delivery.ts';
import { answerExamination } from './inspection.ts';
import { NoticeSending } from './notices.ts';
import { observe } from './observe.ts';
import { flush, needsFlush } from './outbox.ts';

/** How long a step may begin calls, and how much longer one of them may take to land, clock skew included. */
const LEASE_MS = 8 * SECOND_MS;
const MARGIN_MS = 6 * SECOND_MS;
/** A process that was suspended must not act on what it saw before. */
const OLDEST_OBSERVATION_MS = 2 * MINUTE_MS;

/** What one runner carries from step to step. Losing it costs a read, and nothing else. */
export interface Run {
  /** Set in a workflow, whose execution ends when another has taken over. */
  readonly generation?: number | undefined;
  loaded?: Loaded;
  observation?: Observation;
  /** What the record's spare copy is known to hold. */
  spareGist?: string;
  hooks?: HookDelivery;
  evidence?: EvidenceTaking;
  notices?: NoticeSending;
  /** Notices and evidence on their way. The runner awaits them before it ends. */
  readonly sending: Promise<unknown>[];
}

export interface Stepped {
  readonly record: PoolRecord;
  readonly next: Next;
}

function again(record: PoolRecord, waitMs: number): Stepped {
  return { record, next: { kind: 'step', phase: record.rollout?.progress.phase ?? 'preflight', waitMs } };
}

async function flushed(site: Site, run: Run, record: PoolRecord): Promise<PoolRecord> {
  run.notices ??= new NoticeSending();
  const after = needsFlush(record) ? await flush(site, record) : record;
  if (record.journal.some(isNotice)) run.notices.hurry();
  run.sending.push(...run.notices.follow(site, after));
  return after;
}

/** A failure stops no step. The next one tries again, as does a runner that takes over. */
async function keepSpare(site: Site, run: Run, record: PoolRecord): Promise<void> {
  const gist = gistOf(record);
  if (gist === (run.spareGist ?? '')) return;
  try {
    if (await updateSpare(site, record)) run.spareGist = gist;
  } catch (error) {
    unless('throttled', 'unanswered', 'denied', 'conflict')(error);
  }
}

function logNews(site: Site, before: PoolRecord, after: PoolRecord): void {
  for (const { seq, at, rollout, kind, node, text } of after.journal) {
    const level = kind === 'halted' || kind === 'unhealthy' || kind === 'rolling-back' ? 'warn' : 'info';
    if (seq > before.entries) site.log({ level, at, pool: site.name, rollout, kind, node, text });
  }
}

/** A request is served once, though it may be filed already, or answered by a step whose write we never heard of. */
function requestsWith({ requests, answers }: PoolRecord, request: Request | undefined): PoolRecord['requests'] {
  if (!request) return requests;
  const isKnown = requests.some(({ id }) => id === request.id) || answers.some((one) => one.request === request.id);
  return isKnown ? requests : [...requests, request];
}

/** A rollout begins only with one of the fleet's slots. A rollback, or an upgrade that runs already, cannot wait for one. */
async function decideWithSlot(site: Site, record: PoolRecord, observation: Observation): Promise<Decision> {
  const decision = decide(record, observation, site.clock.now());
  const begun = record.rollout ? undefined : decision.state.rollout;
  if (!begun) return decision;
  const { pool, cluster } = observation;
  const controlPlane = cluster?.controlPlane && (cluster.server ?? cluster.name);
  const full = await claimSlot(
    site,
    begun.cause === 'rollback' || pool.upgrade?.state === 'running' || isUnasked(pool, begun.to),
    controlPlane,
  );
  return full ? decide(record, { ...observation, fleet: { ...observation.fleet, full } }, site.clock.now()) : decision;
}

/**
 * Reads draw on the same allowance as writes. If a step's reads get through and its write is throttled, a quick retry would
 * spend the allowance on reads again. So the wait doubles with each such write, past the usual limit: 2 s, 4 s, up to 32 s.
 */
function leavingRoomToWrite(trouble: unknown, { rollout }: PoolRecord): unknown {
  if (!(trouble instanceof Failure) || trouble.kind !== 'throttled') return trouble;
  const times = Math.max(1, ...Object.values(rollout?.work.failingWrites ?? {}).map((write) => write.times));
  const retryAfterMs = Math.max(trouble.retryAfterMs ?? 0, SECOND_MS * 2 ** Math.min(times, 5));
  return new Failure('throttled', trouble.message, { wayOut: trouble.wayOut, retryAfterMs, cause: trouble });
}

/** Sends the actions that `saved` licenses, and books their answers. */
async function carryOut(
  site: Site,
  run: Run,
  saved: Loaded,
  { actions }: Decision,
): Promise<{ record: PoolRecord; inVain: boolean; trouble?: unknown }> {
  const { clock } = site;
  const { lease } = saved.record;
  if (!lease) return { record: saved.record, inVain: false };
  const notAfter = lease.until - MARGIN_MS;
  const signal = clock.timeout(notAfter + MARGIN_MS / 2 - clock.now());
  const { reports, trouble } = await act(site, actions, { id: `${site.name}/${lease.id}`, notAfter, signal });

  const booked = await saveRecord(site, saved, bookResults(saved.record, reports, clock.now()));
  if (booked) run.loaded = booked;
  // Someone filed a request meanwhile; or our lease ran out, and the next step has gone by the pool itself.
  const record =
    booked?.record ??
    (await updateRecord(site, (current) =>
      current.lease?.id === lease.id ? bookResults(current, reports, clock.now()) : undefined,
    ));
  if (booked) logNews(site, saved.record, record);
  const isFailing = record.rollout !== undefined && keepsFailing(record.rollout, clock.now());
  return { record, inVain: isFailing || denialIn(reports) !== undefined, trouble };
}

/**
 * Load, observe, decide, record, act. It can die at any instruction, or run twice at once: only the step whose
 * compare-and-swap wins sends anything, and unless it books every answer, the next one waits out its lease.
 *
 * `request` is stored only together with the decision on it, so a step that fails leaves nothing behind.
 */
export async function step(site: Site, run: Run, request?: Request): Promise<Stepped> {
  const { clock } = site;
  const loaded = await loadRecord(site, run.loaded);
  await refuseVanished(site, run.loaded?.record, loaded.record);
  run.loaded = loaded;
  const stored = loaded.record;
  const done: Next = { kind: 'done', phase: 'clean-up', waitMs: 0 };
  if (run.generation !== undefined && run.generation !== stored.generation) return { record: stored, next: done };
  if (stored.lease && clock.now() < stored.lease.until)
    return again(stored, Math.min(SECOND_MS, stored.lease.until - clock.now()));
  if (!stored.rollout && needsFlush(stored)) return again(await flushed(site, run, stored), 0);

  const examination = stored.requests.find(({ kind }) => kind === 'examine');
  if (examination && !stored.requests.some(stopsHarm))
    return again(await answerExamination(site, stored, examination), 0);

  const record = { ...stored, lease: undefined, requests: requestsWith(stored, request) };
  if (!record.rollout) {
    const first = nextRequest(record);
    if (!first) {
      // Whoever files the next request must see that no workflow is left to serve it.
      const saved = await saveRecord(site, loaded, {
        ...record,
        driver: run.generation === undefined ? record.driver : undefined,
      });
      return saved ? { record: saved.record, next: done } : again(stored, 0);
    }
    if ((first.notBefore ?? 0) > clock.now()) return again(stored, (first.notBefore ?? 0) - clock.now());
  }

  // No read serves twice before there is a baseline. Were this one to fail, an older one must not serve after it.
  if (!record.rollout?.health.baseline) run.observation = undefined;
  const observation = await observe(site, record, run.observation);
  if (!observation.brief) run.observation = observation;
  const tookMs = clock.now() - observation.at;
  if (tookMs > OLDEST_OBSERVATION_MS)
    throw new Failure('unanswered', `Reading the pool took ${lasting(tookMs)}, too long to act on it.`);
  run.hooks ??= new HookDelivery();
  const { answers } = run.hooks;
  run.evidence ??= new EvidenceTaking();
  const decision = await decideWithSlot(
    site,
    withEvidence(withHookAnswers(record, answers), run.evidence.taken),
    observation,
  );
  const { actions, next } = decision;
  const lease = { id: `${clock.now()}-${stored.serial}`, until: clock.now() + LEASE_MS + MARGIN_MS };
  const state = actions.length > 0 ? expectLanding({ ...decision.state, lease }, actions, lease.until) : decision.state;

  const saved = await saveRecord(site, loaded, state);
  if (!saved) return again(stored, QUICKEST_POLL_MS);
  run.loaded = saved;
  logNews(site, stored, state);
  run.hooks.follow(site, state, answers);
  run.sending.push(...run.evidence.follow(site, state));
  if (actions.length > 0) await keepSpare(site, run, saved.record);
  const { record: booked, inVain, trouble } = await carryOut(site, run, saved, decision);
  await refuseVanished(site, state, booked);
  await keepSpare(site, run, booked);
  // A halted pool that we cannot tidy is as tidy as it will get.
  const rests = inVain && state.rollout !== undefined && isHalted(state.rollout);
  if (trouble !== undefined && !(rests && isTransient(trouble))) throw leavingRoomToWrite(trouble, booked);
  const after = await flushed(site, run, booked);
  await refuseVanished(site, booked, after);
  // Another runner may have lifted the halt while our calls were out.
  const isResumed = state.rollout && isHalted(state.rollout) && after.rollout && !isHalted(after.rollout);
  if (next.kind === 'done' || isResumed) return again(after, 0);
  const waitMs = withinReadRate(next.waitMs, state.rollout, observation, clock.now());

  return { record: after, next: { ...next, kind: rests ? 'rest' : next.kind, waitMs } };
}
