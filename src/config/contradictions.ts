import { type Amount, isZero, shareOf } from '../rollout/model/amount.ts';
import { MAX_SOAK_MS, type Policy } from '../rollout/model/policy.ts';
import type { Problem } from './problem.ts';
import type { WrittenPolicy } from './schema.ts';
import { policyOf } from './written-policy.ts';

function* checkpointProblems({ checkpoints }: Policy): Generator<Problem> {
  // Whether 3 comes before 20% depends on the pool's size. So a count is compared only with the last count, and a
  // percentage with the last percentage. Nothing may follow 100%.
  const last = new Map<string, Amount>();
  for (const [index, { at, soakMs, approve }] of checkpoints.entries()) {
    const path = ['checkpoints', index];
    const before = last.get(typeof at);
    if (isZero(at)) yield { path, message: 'is at 0, before any node.', wayOut: 'Write at: 1 for a canary.' };
    else if (last.get('string') === '100%' || (before !== undefined && shareOf(at, 100) <= shareOf(before, 100))) {
      const message = `is out of order: ${at} comes after ${last.get('string') === '100%' ? '100%' : before}.`;
      yield { path, message, wayOut: 'List checkpoints from the smallest to the largest.' };
    }
    if (soakMs === 0 && !approve) yield { path, message: 'does nothing.', wayOut: 'Give it a soak, or approve: true.' };
    last.set(typeof at, at);
  }
}

function* checkProblems({ checks = [] }: WrittenPolicy): Generator<Problem> {
  for (const [index, check] of checks.entries()) {
    const path = ['checks', index];
    if (Object.keys(check).length !== 1) {
      yield { path, message: 'must be exactly one check.', wayOut: 'Write one of prometheus, cloudwatch, webhook.' };
    }
    if (!check.prometheus) continue;
    const { min, max, compare } = check.prometheus;
    const hasBounds = min !== undefined || max !== undefined;
    if (!hasBounds && !compare) yield { path, message: 'can never fail.', wayOut: 'Give min or max, or compare.' };
    if (hasBounds && compare)
      yield { path, message: 'has both bounds and compare.', wayOut: 'Write them as two checks.' };
    if (compare?.worse === 'lower' && (compare.tolerance ?? 0) >= 1)
      yield { path, message: 'can never fail: nothing is over 100% lower.', wayOut: 'Lower its tolerance.' };
    if (min !== undefined && max !== undefined && min > max) {
      yield { path, message: `can never pass: min ${min} is above max ${max}.`, wayOut: 'Swap them.' };
    }
  }
}

function* applicationProblems({ hooks = {}, health }: WrittenPolicy): Generator<Problem> {
  for (const [point, list] of Object.entries(hooks)) {
    for (const [index, { webhook, command }] of list.entries()) {
      if (!webhook === !command)
        yield {
          path: ['hooks', point, index],
          message: 'must be exactly one hook.',
          wayOut: 'Write webhook or command.',
        };
      else if (command?.[0] === '')
        yield { path: ['hooks', point, index], message: 'names no program.', wayOut: 'Write it as [./hand-over.sh].' };
    }
  }
  if (health?.conditions?.includes('Ready'))
    yield {
      path: ['health', 'conditions'],
      message: 'has Ready, which is no fault.',
      wayOut: 'Name conditions that are True on a bad Node.',
    };
}

/** What contradicts itself in a policy, whatever the pool. */
export function* contradictions(written: WrittenPolicy): Generator<Problem> {
  const policy = policyOf(written);
  if (isZero(policy.maxSurge) && isZero(policy.maxUnavailable)) {
    const message = 'maxSurge and maxUnavailable are both 0, so no node could ever be replaced.';
    yield { path: ['maxSurge'], message, wayOut: 'Raise one of them to at least 1.' };
  }
  if (policy.strategy === 'surge' && policy.batchSize === 0) {
    yield { path: ['batchSize'], message: 'is 0, which only blue-green allows.', wayOut: 'Raise it, or leave it out.' };
  }
  const soaks = [
    { path: ['batchSoak'], ms: policy.batchSoakMs },
    { path: ['poolSoak'], ms: policy.poolSoakMs },
    ...policy.checkpoints.map(({ soakMs }, index) => ({ path: ['checkpoints', index, 'soak'], ms: soakMs })),
  ];
  for (const { path, ms } of soaks) {
    if (ms > MAX_SOAK_MS) yield { path, message: 'is over the limit of 7 days.', wayOut: 'Write 7d or less.' };
  }
  if (policy.drain.balancerDelayMs >= policy.drain.timeoutMs) {
    const message = 'is not below drain.timeout, so every drain would time out.';
    yield { path: ['drain', 'balancerDelay'], message, wayOut: 'Shorten it, or raise drain.timeout.' };
  }
  yield* checkpointProblems(policy);
  yield* checkProblems(written);
  yield* applicationProblems(written);
}
