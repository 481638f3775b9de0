import type { ById } from '../model/by-id.ts';
import { type CompareSpec, HOUR_MS } from '../model/policy.ts';
import { counted } from '../model/wording.ts';
import type { Comparison, NodeSeries } from '../state/comparison.ts';
import { chanceOfGap, mean, median } from './t-test.ts';

// Whether new nodes do worse than old ones by one figure, such as latency.
//
// - Each sample is taken as a ratio to the old nodes at that moment, so what moves all nodes alike, such as the time of
//   day, drops out.
// - A node's samples are not independent, and some are wild. So each node gives one score: the mean of the medians of its
//   last windows.
// - The scores of new and old nodes go into a t-test, whose doubt comes from how much nodes differ among themselves.
// - The test is repeated as nodes come, and each repeat could err. So the tests share one chance of error, the budget.
//   The two tests for which the rollout waits get most of it. Of the rest, the first other test gets 1/2, the second
//   1/6, and the kth 1 / (k (k + 1)), which add up to 1 however many there are.

export const WINDOW = 8;
export const WINDOWS_KEPT = 4;
/** The most that a like revision risks, however much nodes differ. Where they differ little, the tolerance makes it far less. */
const BUDGET = 0.05;
/** And one that is worse by exactly the tolerance. */
const BUDGET_AT_TOLERANCE = 0.2;
const SHARES = { 'before-half': 0.6, 'at-end': 0.3, next: 0.1 };
/** No two nodes are taken to agree better than this. */
const LEAST_SPREAD = 0.03;
/** Of the nodes' mean. It is added to every value, so that a rate of 0 has a logarithm. */
const FLOOR = 0.01;
/** Once the old nodes are gone, load drifts away from what they saw. */
const LEVEL_LASTS_MS = HOUR_MS;

export const NO_COMPARISON: Comparison = {
  old: {},
  new: {},
  sampledAt: 0,
  tests: 0,
  samplesSinceTest: WINDOW,
  hasNews: false,
  answer: 'cannot-tell',
};
export const NO_SERIES: NodeSeries = { window: [], medians: [] };

export const isScored = ({ medians }: NodeSeries): boolean => medians.length > 0;
const scoresOf = (nodes: ById<NodeSeries>): number[] =>
  Object.values(nodes)
    .filter(isScored)
    .map(({ medians }) => mean(medians));

/** In a pool of one or two, the old nodes may be gone before their first window is full. */
export function oldScoresOf({ old }: Comparison): number[] {
  const scores = scoresOf(old);
  const begun = Object.values(old).filter((series) => !isScored(series) && series.window.length > 0);
  return scores.length >= 2 ? scores : [...scores, ...begun.map(({ window }) => median(window))];
}

function withSample(series: NodeSeries, sample: number): NodeSeries {
  const window = [...series.window, Number(sample.toFixed(4))];
  if (window.length < WINDOW) return { ...series, window };
  return { ...series, window: [], medians: [...series.medians, median(window)].slice(-WINDOWS_KEPT) };
}

/** By node id. */
export interface Sample {
  readonly old: ReadonlyMap<string, number>;
  readonly new: ReadonlyMap<string, number>;
}

export function hasLevel({ level }: Comparison, at: number): boolean {
  return level !== undefined && at - level.at <= LEVEL_LASTS_MS;
}

/** A spike on the last old node must not become the baseline, so that goes by the median of a full window. */
function afterLevel({ level }: Comparison, last: number, sign: number, at: number): Comparison['level'] {
  const recent = [...(level?.recent ?? []), last].slice(-WINDOW);
  const usual = median(recent);
  const wasFull = level?.recent.length === WINDOW;
  return { recent, worst: wasFull ? sign * Math.max(sign * usual, sign * level.worst) : usual, at };
}

export function afterSample(before: Comparison, sample: Sample, { worse }: CompareSpec, at: number): Comparison {
  const sign = worse === 'higher' ? 1 : -1;
  // Each old node's own score is taken out, so that the level does not jump when a slow one leaves.
  const levels = [...sample.old].map(
    ([id, value]) => value / Math.exp(sign * mean(before.old[id]?.medians.length ? before.old[id].medians : [0])),
  );
  const last = levels.length > 0 ? median(levels) : undefined;
  const level = last === undefined ? before.level : afterLevel(before, last, sign, at);
  const next = { ...before, level, sampledAt: at, samplesSinceTest: before.samplesSinceTest + 1 };
  if (!level || !hasLevel(next, at)) return next;

  const reference = last ?? level.worst;
  const floor =
    FLOOR * Math.max(reference, mean([reference, ...sample.old.values(), ...sample.new.values()])) || Number.MIN_VALUE;
  const added = (nodes: ById<NodeSeries>, values: ReadonlyMap<string, number>): ById<NodeSeries> => ({
    ...nodes,
    ...Object.fromEntries(
      [...values].map(([id, value]) => [
        id,
        withSample(nodes[id] ?? NO_SERIES, sign * Math.log((value + floor) / (reference + floor))),
      ]),
    ),
  });
  const fresh = added(before.new, sample.new);
  const hasNews = before.hasNews || [...sample.new.keys()].some((id) => fresh[id]?.window.length === 0);
  return { ...next, old: added(before.old, sample.old), new: fresh, hasNews };
}

function answerOf(old: number[], fresh: number[], margin: number, share: number): Comparison['answer'] {
  const ifLike = chanceOfGap(old, fresh, 0, LEAST_SPREAD);
  const ifAtTolerance = chanceOfGap(old, fresh, margin, LEAST_SPREAD);
  if (ifLike < share * BUDGET && ifAtTolerance < share * BUDGET_AT_TOLERANCE) return 'worse';
  return 1 - ifAtTolerance < share * BUDGET ? 'not-worse' : 'cannot-tell';
}

/** Makes one of the two tests that the rollout waits for, or the `next`, if a new node has finished a window since the last. */
export function afterTest(
  before: Comparison,
  { worse, tolerance }: CompareSpec,
  which: keyof typeof SHARES = 'next',
): Comparison {
  const [old, fresh] = [oldScoresOf(before), scoresOf(before.new)];
  if ((which === 'next' && !before.hasNews) || old.length === 0 || fresh.length === 0) return before;
  const sign = worse === 'higher' ? 1 : -1;
  // With `worse: lower`, 20% worse is 0.8 times as much.
  const margin = sign * Math.log(1 + sign * tolerance);
  // One wild window can sway two young nodes, so two are tested only once the rollout has waited for all their windows.
  const canTest = old.length >= 2 && fresh.length >= (which === 'next' ? 3 : 2);
  const tests = before.tests + Number(canTest && which === 'next');
  const share = SHARES[which] / (which === 'next' ? tests * (tests + 1) : 1);
  const answer = canTest ? answerOf(old, fresh, margin, share) : 'cannot-tell';
  const gap = mean(fresh) - mean(old);

  const figure = (scores: readonly number[]): number =>
    Number((median(before.level?.recent ?? [0]) * Math.exp(sign * mean(scores))).toPrecision(3));
  const change = Math.round(100 * (Math.exp(sign * gap) - 1));
  const text = `${figure(fresh)} on ${counted(fresh.length, 'new node')} against ${figure(old)} on ${counted(old.length, 'old one')}, ${Math.abs(change)}% ${change < 0 ? 'lower' : 'higher'}`;
  return { ...before, tests, samplesSinceTest: 0, hasNews: false, answer, text, looksWorse: gap > margin };
}
