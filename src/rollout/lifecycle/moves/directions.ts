import { filterValues } from '../../model/by-id.ts';
import type { PoolNode, Revision } from '../../model/pool.ts';
import { log } from '../../state/effects.ts';
import { HALT_CAUSES, type HaltCause } from '../../state/halts.ts';
import type { Direction, Lifecycle, Stage } from '../../state/lifecycle.ts';
import { isWrongRevision, presentNodes, rolesOf } from '../../state/roles.ts';
import { isPartial, type Rollout, withWork } from '../../state/rollout.ts';
import { stagesOf } from '../../state/stages.ts';
import { type CommandEvent, NO_READ, type PoolNodes } from '../events.ts';
import { resetForDirection, resetForRevision } from '../resets.ts';
import { haltForFleet, haltForStart, lift } from './halts.ts';
import { andThen, type Moment, type Moved, moved, set } from './moved.ts';

// Turning a rollout: back, to an abort, or forward to a newer revision.

export const NO_SOAK = { soak: undefined, approved: false } satisfies Partial<Lifecycle>;

export function firstStage(rollout: Rollout, pool: PoolNodes): Stage {
  return (pool.upgrade ? undefined : stagesOf(rollout)[0]) ?? 'replace';
}

/** Begins a direction from its first stage. A drain goes on only if its node is still to be replaced. */
export function turnTo(before: Rollout, direction: Direction, reason: string | undefined, pool: PoolNodes): Rollout {
  const newest = (most: number, { launchedAt = 0 }: PoolNode): number => Math.max(most, launchedAt);
  const reset = set(resetForDirection(before, direction), {
    ...NO_SOAK,
    direction,
    reason,
    newestLaunchAt: pool.nodes.reduce(newest, before.lifecycle.newestLaunchAt),
    nodesPassed: 0,
    checkpointsPassed: 0,
    undrainable: undefined,
    unproven: undefined,
    withoutCluster: undefined,
  });
  // A node that came in the last direction and has not been healthy yet is as new as one that comes in this.
  const { nodesBefore, newestLaunchAt } = before.lifecycle;
  const booted = new Set(before.health.booted);
  const isStillBooting = ({ id, launchedAt = 0 }: PoolNode): boolean =>
    nodesBefore !== undefined && launchedAt > newestLaunchAt && !booted.has(id);
  const mayStay = pool.nodes.filter(
    (node) => node.state !== 'spare' && !isWrongRevision(reset, node.revision) && !isStillBooting(node),
  );
  const turned = set(reset, { nodesBefore: pool === NO_READ ? undefined : mayStay.map(({ id }) => id) });
  const stage = firstStage(turned, pool);
  const roleOf = rolesOf(turned);
  const outdated = new Set(
    presentNodes(turned, pool.nodes).flatMap((node) => (roleOf(node) === 'outdated' ? [node.id] : [])),
  );
  const drains = filterValues(before.work.drains, (_, id) => stage !== 'green' && outdated.has(id));
  const progress = { ...turned.progress, done: 0, total: outdated.size };
  return { ...withWork(set(turned, { stage, total: outdated.size }), { drains }), progress };
}

/** A rollback is the way out of every halt, a pause included: a failed revision is not left to serve. */
export function rollBack(rollout: Rollout, reason: string, { pool, now }: Moment): Moved {
  const back = set(turnTo(lift(rollout, HALT_CAUSES, now), 'back', reason, pool), { wayBack: { checked: false } });
  return moved(back, log('rolling-back', `to ${rollout.from?.label ?? 'the last good revision'}, because ${reason}`));
}

export function abort(rollout: Rollout, reason: string, { pool, now }: Moment): Moved {
  return moved(turnTo(lift(rollout, HALT_CAUSES, now), 'abort', reason, pool));
}

/** A rollback that is forced while it runs already only loses its halts. */
export function turnAround(rollout: Rollout, { kind, by, withoutCluster }: CommandEvent, moment: Moment): Moved {
  const goesBack = rollout.lifecycle.direction === 'back';
  const back = (): Moved =>
    goesBack ? moved(lift(rollout, HALT_CAUSES, moment.now)) : rollBack(rollout, `${by} asked for it`, moment);
  const turned = kind === 'abort' ? abort(rollout, `aborted by ${by}`, moment) : back();
  return { ...turned, rollout: set(turned.rollout, { withoutCluster }) };
}

/** The halts that are about one revision, and so end when another takes over. */
const ABOUT_THE_REVISION: readonly HaltCause[] = [
  'needs-start',
  'needs-approval',
  'gate-failed',
  'no-way-back',
  'wrong-revision',
  'provider-stopped',
  'provider-left-failing',
];

/** A newer revision takes over. Last known good stays the one before both. */
export function takeOver(before: Rollout, to: Revision, poolName: string, { pool, now }: Moment): Moved {
  const { onTrial } = before.lifecycle;
  const cause = isPartial(before) || before.cause === 'rollback' ? 'change' : before.cause;
  const retargeted = set(resetForRevision({ ...lift(before, ABOUT_THE_REVISION, now), to, cause }, pool), {
    onTrial: to.id === before.from?.id || onTrial.includes(to.id) ? onTrial : [...onTrial, to.id],
  });
  const forward = moved(turnTo(retargeted, 'forward', undefined, pool), log('retarget', `${to.label} takes over`));

  const started = before.policy.automatic
    ? forward
    : andThen(forward, (rollout) => haltForStart(rollout, poolName, now));
  return andThen(started, (rollout) => haltForFleet(rollout, now));
}
