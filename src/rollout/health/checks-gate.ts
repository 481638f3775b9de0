import type { ById } from '../model/by-id.ts';
import type { Observation } from '../model/observation.ts';
import { distinctlyNamed } from '../model/policy.ts';
import type { CheckResult } from '../model/probe.ts';
import type { HealthState } from '../state/health.ts';
import type { Rollout } from '../state/rollout.ts';
import { gravest, OPEN, type Verdict } from './verdict.ts';

type Count = HealthState['checks'][string];

const NOT_MEASURED: CheckResult = { verdict: 'unknown', detail: 'not measured' };

function judgeCheck(
  { policy, health }: Rollout,
  name: string,
  { verdict, detail }: CheckResult,
  at: number,
): { verdict: Verdict; count: Count | undefined } {
  const { intervalMs, unhealthyAfter, bootTimeoutMs: patienceMs } = policy.health;
  const before = health.checks[name];
  if (verdict === 'pass') return { verdict: OPEN, count: undefined };
  if (verdict === 'unknown') {
    return {
      verdict: { kind: 'blind', text: `check ${name} cannot be measured: ${detail}`, patienceMs },
      count: before,
    };
  }
  const text = `check ${name} fails: ${detail}`;
  if (!health.newNodeServed) {
    return { verdict: { kind: 'blind', text: `${text}, before any new node served`, patienceMs }, count: undefined };
  }
  const last = before ?? { failures: 0, countedAt: 0 };
  const due = at - last.countedAt >= intervalMs && last.failures < unhealthyAfter;
  const count = due ? { failures: last.failures + 1, countedAt: at } : last;
  return { verdict: { kind: count.failures >= unhealthyAfter ? 'failed' : 'suspect', text }, count };
}

/** The policy's `checks`. Every one counts: the verdict is the gravest of theirs. */
export function judgeChecks(rollout: Rollout, observation: Observation): { verdict: Verdict; counts: ById<Count> } {
  // A rollback is the answer to a failing check, so checks do not hold it.
  const checks = rollout.lifecycle.direction === 'forward' ? distinctlyNamed(rollout.policy.checks) : [];
  const judged = checks.map(({ name }) => ({
    name,
    ...judgeCheck(rollout, name, observation.checks.get(name) ?? NOT_MEASURED, observation.at),
  }));
  return {
    verdict: gravest(judged.map(({ verdict }) => verdict)),
    counts: Object.fromEntries(judged.flatMap(({ name, count }) => (count ? [[name, count]] : []))),
  };
}
