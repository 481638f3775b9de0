import { NO_COMPARISON } from '../health/comparison.ts';
import { filterValues, mapValues, unlessEmpty, without } from '../model/by-id.ts';
import type { HaltCause } from '../state/halts.ts';
import type { Direction } from '../state/lifecycle.ts';
import { type Rollout, withHealth, withWork } from '../state/rollout.ts';
import type { Drain, Work } from '../state/work.ts';
import type { PoolNodes } from './events.ts';

// What each transition makes the gates and the planners forget. What is not named here lasts for the whole rollout.

/** Every wait and retry starts over. */
const WAITS = {
  skipped: {},
  providerCalls: undefined,
  failingWrites: undefined,
  stalledSince: undefined,
  launchError: undefined,
  surgeLimit: undefined,
  surgeTaken: undefined,
  zoneDraws: undefined,
  podScan: { cursor: '', hard: {} },
} satisfies Partial<Work>;

/** A new direction judges its own nodes, and plans its own drains. The ledger and the undo list stay. */
export function resetForDirection(rollout: Rollout, direction: Direction): Rollout {
  const { drains, toReplace, displaced } = rollout.work;
  const judged = withHealth(rollout, {
    failed: {},
    failures: 0,
    failuresUnweighed: undefined,
    checks: {},
    newNodeServed: false,
    bootsMs: undefined,
    blamed: undefined,
    started: undefined,
    retries: undefined,
    unconfirmed: undefined,
    comparisons: undefined,
    blindSince: undefined,
  });
  return withWork(judged, {
    ...WAITS,
    drains: {},
    emptied: Object.keys(drains).filter((id) => drains[id]?.drainedAt !== undefined),
    toReplace: direction === 'forward' ? toReplace : [],
    displaced: direction === 'forward' ? displaced : undefined,
    leftForLater: undefined,
    forced: undefined,
    rebalanced: 0,
    wrongRevisionDrains: 0,
  });
}

/** A node that the pool launched from a newer revision a moment early was taken for an old one, and may just be booting. */
export function resetForRevision(rollout: Rollout, pool: PoolNodes): Rollout {
  const early = pool.nodes.filter(({ revision }) => revision === rollout.to.id).map(({ id }) => id);
  return withHealth(rollout, { nodes: without(rollout.health.nodes, early), doubts: undefined });
}

/** An owner whose size we cannot read may not want its pod back. Whoever resumes has been told, and has decided. */
function withoutMissingSuccessors(drain: Drain): Drain {
  return drain.lacks === 'successor' ? { ...drain, had: undefined, lacks: undefined } : drain;
}

/** Lifting a halt forgives what that halt was for, and nothing else. Nodes that failed are still replaced. */
export function resetForLifted(rollout: Rollout, cause: HaltCause): Rollout {
  const { doubts, retries, comparisons } = rollout.health;
  const { drains, displaced, hooks } = rollout.work;
  switch (cause) {
    case 'gate-failed':
      // A failed node's drain that times out ends in this halt too. The old nodes may be gone, so their figures stay.
      return withHealth(withWork(rollout, { drains: mapValues(drains, withoutMissingSuccessors) }), {
        failures: 0,
        checks: {},
        comparisons: comparisons && mapValues(comparisons, ({ old, level }) => ({ ...NO_COMPARISON, old, level })),
      });
    case 'hook-failed':
      return withWork(rollout, {
        hooks:
          hooks &&
          mapValues(hooks, (run) => ({ ...run, askedMs: 0, state: run.state === 'refused' ? 'asking' : run.state })),
      });
    case 'blind':
      return withHealth(rollout, {
        outage: undefined,
        comparisons:
          comparisons &&
          mapValues(comparisons, (one) =>
            one.awaitsPerson ? { ...one, passed: 'all', awaitsPerson: undefined } : one,
          ),
        retries: retries && unlessEmpty(filterValues(retries, ({ template }) => !doubts?.[template])),
        doubts: doubts && mapValues(doubts, (doubt) => ({ ...doubt, accepted: true })),
      });
    case 'drain-timeout':
      return withWork(rollout, {
        drains: mapValues(drains, withoutMissingSuccessors),
        displaced: displaced && mapValues(displaced, (entry) => ({ ...entry, had: undefined })),
      });
    case 'nodes-left':
      return withWork(rollout, { leftForLater: undefined });
    case 'wrong-revision':
      return withWork(rollout, { wrongRevisionDrains: 0 });
    default:
      return rollout;
  }
}

/** When the last halt is lifted: the time spent halted counts towards no time-out. */
export function resetForGoingOn(rollout: Rollout, now: number): Rollout {
  const drains = mapValues(rollout.work.drains, (drain) => ({ ...drain, timedFrom: now }));
  const { displaced, hooks } = rollout.work;
  const work = {
    ...WAITS,
    drains,
    hooks: hooks && mapValues(hooks, (run) => ({ ...run, countedAt: now })),
    displaced: displaced && mapValues(displaced, (entry) => ({ ...entry, since: now })),
  };
  return withWork(withHealth(rollout, { blindSince: undefined, resumedAt: now }), work);
}
