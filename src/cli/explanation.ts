import { readEvidence, type StoredEvidence } from '../engine/store/evidence.ts';
import type { History } from '../engine/store/history.ts';
import { quoted } from '../infra/shell.ts';
import type { Site } from '../ports/site.ts';
import { differencesIn, haltsOf, type Kept, type PoolRecord, type Rollout, type Summary } from '../rollout/index.ts';
import { type Flight, flightsOf, phaseOf } from './live-view.ts';
import { timeOf } from './story.ts';

// What `explain` prints, and the report shows.

const MOST_FLIGHTS = 5;

export interface Explanation {
  readonly pool: string;
  readonly rollout: string | null;
  readonly state: string;
  readonly why: readonly string[];
  /** Between the two revisions. */
  readonly changes: NonNullable<Summary['changes']>;
  /** `differences` are what the node did that an old one did not. */
  readonly evidence: readonly (StoredEvidence & { readonly differences: readonly string[] })[];
  readonly next: readonly string[];
}

export function keptText({ node, until }: Kept): string {
  return `The failed machine ${node.id}${node.address ? ` (${node.address})` : ''} is kept until ${timeOf(until)} UTC, to log in to.`;
}

/** A message has its cause, and then its way out on an indented line. */
function partsOf(messages: readonly string[]): Pick<Explanation, 'why' | 'next'> {
  const parts = messages.map((text) => text.split('\n  '));
  return { why: parts.flatMap((lines) => lines.slice(0, 1)), next: parts.flatMap((lines) => lines.slice(1)) };
}

function ofRunning(pool: string, rollout: Rollout): Pick<Explanation, 'why' | 'next'> {
  const { lifecycle, progress, work } = rollout;
  const halts = partsOf(haltsOf(rollout).map(({ text }) => text));
  // Under a halt, only nodes in trouble are listed, and only if no halt has named that trouble already.
  const isNews = ({ state, waitingFor }: Flight): boolean =>
    halts.why.length === 0 ||
    ((state === 'blocked' || state === 'failing') && !halts.why.some((text) => text.includes(waitingFor)));
  const flights = flightsOf(rollout).filter(isNews);
  const timedOut = lifecycle.halts.some(({ cause }) => cause === 'drain-timeout');
  const [stuck, drain] =
    Object.entries(work.drains).find(([, one]) => one.blocked || (timedOut && one.drainedAt === undefined)) ?? [];
  const [left] = Object.keys({ ...work.leftForLater, ...work.skipped });
  return {
    why: [
      ...(lifecycle.reason !== undefined && lifecycle.direction === 'back'
        ? [`It goes back because ${lifecycle.reason}.`]
        : []),
      ...halts.why,
      ...(progress.waitingFor ? [`It waits for ${progress.waitingFor}.`] : []),
      ...flights.slice(0, MOST_FLIGHTS).map(({ node, state, waitingFor }) => `${node} is ${state}: ${waitingFor}`),
    ],
    next: [
      ...halts.next,
      ...(halts.next.length === 0 && drain?.wayOut ? [`${drain.wayOut}.`] : []),
      ...(stuck ? [`To leave that node for later: noderoll skip ${pool} ${stuck}`] : []),
      ...((stuck ?? left) ? [`To delete its pods past their budgets: noderoll force ${pool} ${stuck ?? left}`] : []),
      ...(halts.next.length === 0 ? [`To follow it: noderoll status ${pool} --watch`] : []),
    ],
  };
}

function ofEnded(record: PoolRecord, { id, to, outcome, reason = '' }: Summary): Pick<Explanation, 'why' | 'next'> {
  const { pool, quarantined, last } = record;
  const told = partsOf([reason, ...(last?.id === id ? record.notices : [])]);
  const retry = [
    'Publish a revision with the fault mended, or revert to the good one.',
    `If the revision was not at fault: noderoll quarantine ${pool} --lift ${quoted(to.label)}, and then: noderoll start ${pool}`,
  ];
  const again = outcome !== 'succeeded' && last?.id === id ? [`To try again: noderoll start ${pool}`] : [];
  return { why: told.why, next: [...told.next, ...(quarantined.some((entry) => entry.id === to.id) ? retry : again)] };
}

/** `history` is that of the rollout to explain, if there has been any. It reads the store alone. */
export async function explanationOf(
  site: Site,
  record: PoolRecord,
  history: History | undefined,
): Promise<Explanation> {
  const { pool, rollout, kept } = record;
  if (!history) {
    const told = partsOf(record.notices);
    return {
      pool,
      rollout: null,
      state: 'no rollout yet',
      why: told.why,
      changes: [],
      evidence: [],
      next: [...told.next, `To see what one would do: noderoll plan ${pool}`],
    };
  }
  const { summary } = history;
  const isRunning = rollout?.id === summary.id;
  const { why, next } = isRunning ? ofRunning(pool, rollout) : ofEnded(record, summary);
  const evidence = await readEvidence(site, summary.id);
  const course = `from ${summary.from?.label ?? 'an unknown revision'} to ${summary.to.label}`;
  const position = isRunning
    ? `${phaseOf(rollout, site.clock.now())}, ${rollout.progress.done} of ${rollout.progress.total} nodes`
    : `${summary.outcome ?? 'not ended'} at ${timeOf(summary.endedAt ?? summary.startedAt)} UTC`;
  return {
    pool,
    rollout: summary.id,
    state: `${position}, ${course}`,
    why,
    changes: summary.changes ?? [],
    evidence: evidence.map((one) => ({ ...one, differences: differencesIn(one) })),
    next: [...(kept ? [keptText(kept)] : []), ...next],
  };
}
