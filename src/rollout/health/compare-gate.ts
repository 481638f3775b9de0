import { type ById, filterValues, mapValues, unlessEmpty } from '../model/by-id.ts';
import type { Observation } from '../model/observation.ts';
import { type CompareSpec, distinctlyNamed, type Policy } from '../model/policy.ts';
import type { PoolNode } from '../model/pool.ts';
import type { Comparison, NodeSeries } from '../state/comparison.ts';
import { type Effect, log, wake } from '../state/effects.ts';
import { sizeOf } from '../state/ledger.ts';
import { isTrial, type Rollout } from '../state/rollout.ts';
import type { AssessedNode } from './assess.ts';
import {
  afterSample,
  afterTest,
  hasLevel,
  isScored,
  NO_COMPARISON,
  NO_SERIES,
  oldScoresOf,
  WINDOW,
  WINDOWS_KEPT,
} from './comparison.ts';
import { gravest, OPEN, type Verdict } from './verdict.ts';

// The checks that compare. A new node shows nothing until it has an old one's load, so "cannot tell yet" lets the rollout
// go on, and waits for the nodes so far at two places: just short of half of the pool, and at the end.

/** Of each side. More nodes than this add little but size to the record. */
const MOST_NODES = 50;

/** What a comparison that cannot tell yet leaves to the planners. */
export interface CompareHold {
  /** How many more old nodes may begin to drain. */
  readonly drains: number;
  /** Set once the rollout has come to where it must wait. */
  readonly waitingFor: string | undefined;
}

export interface Compared {
  readonly comparisons: ById<Comparison> | undefined;
  readonly verdict: Verdict;
  readonly hold: CompareHold | undefined;
  readonly effects: readonly Effect[];
}

/** 15 s by default, as often as Prometheus usually scrapes. */
const sampleEveryMs = ({ health }: Policy): number => 3 * health.intervalMs;

/** A node's value, where the label has its Node's name, its ID, its host name or its address, with a port or without. */
export function valueReader(
  series: ReadonlyMap<string, number>,
): (node: PoolNode, nodeName: string | undefined) => number | undefined {
  const byHost = new Map(
    [...series].map(([label, value]) => [label.replace(/^\[(.+)\]:\d+$|^([^:]+):\d+$/, '$1$2'), value]),
  );
  return ({ id, name, address }, nodeName) =>
    [nodeName, id, name, address].map((key) => byHost.get(key ?? '')).find((value) => value !== undefined);
}

/** The nodes as a comparison sees them. */
interface Sides {
  readonly old: readonly AssessedNode[];
  /** The new nodes that have taken over from an old one. */
  readonly loaded: readonly AssessedNode[];
  /** Outdated nodes that are not being drained, and those that are and still have pods. */
  readonly waiting: number;
  readonly emptying: number;
}

/** At size 6 with 5 old nodes still holding pods and 3 new ones, one has been emptied: the oldest new node has its load. */
function sidesOf({ work, to }: Rollout, nodes: readonly AssessedNode[]): Sides {
  const outdated = nodes.filter(
    ({ role, node }) => role === 'outdated' && work.drains[node.id]?.drainedAt === undefined,
  );
  const waiting = outdated.filter(({ node }) => !(node.id in work.drains)).length;
  const fresh = nodes
    .filter(({ role, node, serving }) => role === 'new' && node.revision === to.id && serving)
    .sort((a, b) => (a.node.launchedAt ?? 0) - (b.node.launchedAt ?? 0));
  return {
    // Blue-green cordons them all at once, and each keeps its load until its drain.
    old: nodes.filter(({ onTrial, node, reading }) => !onTrial && !(node.id in work.drains) && reading.kind === 'pass'),
    loaded: fresh.slice(0, Math.max(0, sizeOf(work.ledger) - outdated.filter(({ onTrial }) => !onTrial).length)),
    waiting,
    emptying: outdated.length - waiting,
  };
}

/** Follows more nodes, up to the limit, and drops the new ones that left before they were scored. */
function tracking(before: Comparison, { loaded }: Sides, nodes: readonly AssessedNode[], at: number): Comparison {
  const present = new Set(nodes.flatMap(({ node, role }) => (role === 'new' ? [node.id] : [])));
  const kept = filterValues(before.new, (series, id) => present.has(id) || isScored(series));
  const more = loaded.filter(({ node }) => !(node.id in kept)).slice(0, MOST_NODES - Object.keys(kept).length);
  return {
    ...before,
    new: { ...kept, ...Object.fromEntries(more.map(({ node }) => [node.id, { ...NO_SERIES, loadedAt: at }])) },
  };
}

function sampled(
  before: Comparison,
  sides: Sides,
  series: ReadonlyMap<string, number>,
  spec: CompareSpec,
  at: number,
): Comparison {
  const read = valueReader(series);
  const valuesOf = (nodes: readonly AssessedNode[]): [string, number][] =>
    nodes.flatMap(({ node, kube }): [string, number][] => {
      const value = read(node, kube?.name);
      return value === undefined ? [] : [[node.id, value]];
    });
  const old = valuesOf(sides.old);
  const known = old.filter(([id]) => id in before.old);
  // Once all that we followed are gone, one more gives the level.
  const room = Math.max(MOST_NODES - Object.keys(before.old).length, 3 - known.length);
  const others = old.filter(([id]) => !(id in before.old)).slice(0, Math.max(0, room));
  const warm = sides.loaded.filter(({ node }) => at - (before.new[node.id]?.loadedAt ?? at + 1) >= spec.warmUpMs);
  const next = afterSample(before, { old: new Map([...known, ...others]), new: new Map(valuesOf(warm)) }, spec, at);
  const current = new Set(sides.old.map(({ node }) => node.id));
  const gone = Object.keys(next.old)
    .filter((id) => !current.has(id))
    .slice(MOST_NODES);
  return { ...next, old: filterValues(next.old, (_, id) => !gone.includes(id)) };
}

interface Judged {
  readonly comparison: Comparison;
  readonly verdict?: Verdict;
  readonly hold?: CompareHold;
}

function judgeOne(
  rollout: Rollout,
  name: string,
  spec: CompareSpec,
  before: Comparison,
  sides: Sides,
  at: number,
): Judged {
  const size = sizeOf(rollout.work.ledger);
  const drains = before.passed ? sides.waiting : Math.max(1, Math.ceil(size / 2) - 1) - (size - sides.waiting);
  const isAtEnd = sides.waiting + sides.emptying === 0;
  const mustWait = isAtEnd || (drains <= 0 && !before.passed);
  const followed = Object.values(before.new);
  const unscored = followed.filter((series) => !isScored(series));
  const patienceMs = spec.warmUpMs + (WINDOWS_KEPT + 1) * WINDOW * sampleEveryMs(rollout.policy);
  const isOverdue = ({ loadedAt = at }: NodeSeries): boolean =>
    at - Math.max(loadedAt, rollout.health.resumedAt ?? 0) > patienceMs;
  const isComplete = mustWait && followed.length > 0 && sides.emptying === 0 && unscored.every(isOverdue);

  // While the rollout waits, one test of all its nodes is worth more than several of some.
  const isDue =
    mustWait && unscored.length > 0
      ? isComplete
      : before.samplesSinceTest >= WINDOW || (isComplete && before.answer === 'cannot-tell' && !isAtEnd);
  const tested = before.answer !== 'worse' && isDue ? afterTest(before, spec) : before;
  // What looks worse gets all its windows, and a last test, before the rollout may go on.
  const isSuspect =
    isComplete &&
    !tested.awaitsPerson &&
    tested.passed !== 'all' &&
    tested.answer === 'cannot-tell' &&
    tested.looksWorse === true;
  const isRipe = followed.every((series) => series.medians.length === WINDOWS_KEPT || isOverdue(series));
  const isMeasured = 2 * unscored.length <= followed.length;
  const comparison =
    isSuspect && isRipe && isMeasured ? afterTest(tested, spec, isAtEnd ? 'at-end' : 'before-half') : tested;
  const { answer, text, passed, looksWorse } = comparison;
  if (answer === 'worse')
    return { comparison, verdict: { kind: 'failed', text: `check ${name} is worse on the new nodes: ${text}` } };
  if (answer === 'not-worse') return { comparison: { ...comparison, passed: 'all' } };
  if (passed === 'all' || size === 0) return { comparison };
  if (!isComplete || (isSuspect && !isRipe)) {
    const isIdle = followed.length === 0 || sides.emptying > 0;
    const waitingFor =
      mustWait && !isIdle
        ? `check ${name} to compare the new nodes with the old${text ? `; so far ${text}` : ''}`
        : undefined;
    // With no new node under load, only a drain can bring one.
    return {
      comparison,
      hold: { drains: Math.max(followed.length + sides.emptying === 0 ? 1 : 0, drains), waitingFor },
    };
  }

  const blind = (why: string, more = {}): Judged => ({
    comparison: { ...comparison, ...more },
    verdict: { kind: 'blind', text: `check ${name} ${why}`, patienceMs: 0 },
  });
  if (oldScoresOf(comparison).length === 0 || (!hasLevel(comparison, at) && text === undefined)) {
    return blind('has no old node to compare with', { awaitsPerson: true });
  }
  if (!isMeasured)
    return blind(`cannot be measured: it has no series for ${unscored.length} of the ${followed.length} new nodes`);
  if (!isAtEnd) return { comparison: { ...comparison, passed: 'half' } };
  if (comparison.hasNews)
    return { comparison, hold: { drains: 0, waitingFor: `check ${name} to compare the last nodes` } };
  return looksWorse
    ? blind(`cannot tell whether the new nodes are worse: ${text}`, { awaitsPerson: true })
    : { comparison: { ...comparison, passed: 'all' } };
}

export function judgeComparisons(
  rollout: Rollout,
  nodes: readonly AssessedNode[],
  { checks, at }: Observation,
): Compared {
  const { policy, lifecycle, health } = rollout;
  const applies = lifecycle.direction === 'forward' && lifecycle.stage !== 'close' && isTrial(rollout);
  const specs = (applies ? distinctlyNamed(policy.checks) : []).flatMap((check) =>
    check.kind === 'prometheus' && check.compare ? [[check.name, check.compare] as const] : [],
  );
  if (specs.length === 0) return { comparisons: health.comparisons, verdict: OPEN, hold: undefined, effects: [] };

  const sides = sidesOf(rollout, nodes);
  const everyMs = sampleEveryMs(policy);
  const judged = Object.fromEntries(
    specs.map(([name, spec]) => {
      const known = tracking(health.comparisons?.[name] ?? NO_COMPARISON, sides, nodes, at);
      const series = checks.get(name)?.series;
      const comparison = series && at - known.sampledAt >= everyMs ? sampled(known, sides, series, spec, at) : known;
      return [name, judgeOne(rollout, name, spec, comparison, sides, at)];
    }),
  );
  const notes = Object.entries(judged).flatMap(([name, { comparison }]) => {
    const isNews = comparison.passed === 'all' && health.comparisons?.[name]?.passed !== 'all';
    const answer =
      comparison.answer === 'not-worse'
        ? 'is not worse on the new nodes'
        : 'cannot tell, and looks within its tolerance';
    return isNews ? [log('note', `check ${name} ${answer}: ${comparison.text}`)] : [];
  });
  const holds = Object.values(judged).flatMap(({ hold }) => hold ?? []);
  return {
    comparisons: unlessEmpty(mapValues(judged, ({ comparison }) => comparison)),
    verdict: gravest(Object.values(judged).flatMap(({ verdict }) => verdict ?? [])),
    hold:
      holds.length > 0
        ? {
            drains: Math.min(...holds.map(({ drains }) => drains)),
            waitingFor: holds.find((one) => one.waitingFor)?.waitingFor,
          }
        : undefined,
    effects: [...notes, ...(lifecycle.halts.length > 0 ? [] : [wake(everyMs)])],
  };
}
