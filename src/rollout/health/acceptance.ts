import { hooksAt } from '../model/hook.ts';
import type { Observation } from '../model/observation.ts';
import type { HealthState } from '../state/health.ts';
import { hookKey, isOver } from '../state/hooks.ts';
import { isWrongRevision } from '../state/roles.ts';
import type { Rollout } from '../state/rollout.ts';
import type { AssessedNode } from './assess.ts';
import { judgeSmokeTests, type SmokeJudged, smokeTestOf } from './smoke-gate.ts';

// A new node that is healthy takes an old one's place only once the application has accepted it: by its smoke test,
// and then by its `afterHealthy` hooks. Until then the planners take it for one that is still booting.

export interface Acceptance extends Pick<SmokeJudged, 'verdict' | 'effects'> {
  readonly nodes: readonly AssessedNode[];
  readonly health: Pick<HealthState, 'smokeTests' | 'smokeRuns' | 'smokeTested' | 'accepted'>;
}

export function acceptanceOf(
  rollout: Rollout,
  assessed: readonly AssessedNode[],
  observation: Observation,
  now: number,
): Acceptance {
  const { policy, lifecycle, health, work } = rollout;
  const asksHooks =
    hooksAt(policy, 'afterHealthy').length > 0 && lifecycle.direction !== 'abort' && lifecycle.stage !== 'close';
  const runsTest = smokeTestOf(rollout) !== undefined;
  const [tested, accepted] = [new Set(health.smokeTested), new Set(health.accepted)];
  // A provider leaves a failed node in place. If that recovers it will serve, so it must be accepted like a new one.
  const hasRecovered = ({ node, reading }: AssessedNode): boolean =>
    observation.pool.upgrade !== undefined &&
    node.id in health.failed &&
    reading.kind === 'pass' &&
    !(node.id in work.drains) &&
    !isWrongRevision(rollout, node.revision);
  const isToStay = (one: AssessedNode): boolean => one.role === 'new' || hasRecovered(one);
  const isCandidate = (one: AssessedNode): boolean =>
    isToStay(one) && one.health !== 'booting' && one.history?.wasHealthy !== false;
  const untested = runsTest
    ? assessed.filter((one) => isCandidate(one) && one.kube?.ready && !tested.has(one.node.id))
    : [];
  const smoke = judgeSmokeTests(rollout, assessed, untested, observation, now);
  if (!policy.health.smokeTest && !policy.hooks && !health.smokeTests) return { ...smoke, nodes: assessed };

  for (const id of smoke.passed) tested.add(id);
  for (const { node } of assessed) {
    const run = work.hooks?.[hookKey('afterHealthy', node.id)];
    if (run && isOver(policy, run)) accepted.add(node.id);
  }
  const nodes = assessed.map((one): AssessedNode => {
    const { id } = one.node;
    const test = smoke.health.smokeTests?.[id];
    if (test?.turn === 'failed') {
      return {
        ...one,
        health: 'unhealthy',
        reading: { kind: 'fail', detail: test.failure ?? '', certain: true },
        serving: false,
        down: true,
      };
    }
    const lacksTest = runsTest && one.onTrial && !tested.has(id);
    const lacksHook = asksHooks && isToStay(one) && !accepted.has(id);
    if (!lacksTest && !lacksHook) return one;
    if (!isToStay(one)) return { ...one, serving: false, untested: one.serving };
    if (one.health !== 'healthy') return { ...one, serving: false };
    return { ...one, health: 'booting', serving: false, awaits: lacksTest ? 'smoke-test' : 'afterHealthy' };
  });

  // A stale read may leave out a node, so only those that we have removed are forgotten.
  const kept = (ids: ReadonlySet<string>): string[] | undefined =>
    ids.size > 0 ? [...ids].filter((id) => !(id in work.ledger.removed)) : undefined;
  return { ...smoke, nodes, health: { ...smoke.health, smokeTested: kept(tested), accepted: kept(accepted) } };
}
