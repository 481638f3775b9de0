import { isZero, shareOf } from '../model/amount.ts';
import type { Observation } from '../model/observation.ts';
import { counted, lasting, listed } from '../model/wording.ts';
import type { Proposal } from '../state/effects.ts';
import type { Rollout } from '../state/record.ts';
import { goalOf } from '../state/roles.ts';
import { type AssessedNode, assess } from './assess.ts';

export type Verdict =
  | { readonly kind: 'open' }
  /** A check is failing, and has not failed yet. */
  | { readonly kind: 'wary'; readonly text: string }
  /** We cannot tell, or the revision is not the cause. Nothing may go on. */
  | { readonly kind: 'blind'; readonly text: string; readonly patienceMs: number }
  | { readonly kind: 'failed'; readonly text: string };

function narrate(rollout: Rollout, { node, role, health, watch }: AssessedNode, out: Proposal): void {
  if (role !== 'fresh' || !watch) return;
  const before = rollout.watch[node.id];
  if (!before && !watch.proven) out.say('launched', `in ${node.zone}`, node.id);
  if (health === 'healthy' && watch.proven && !before?.proven) {
    const bootMs = out.now - watch.since;
    out.say('healthy', `after ${lasting(bootMs)}`, node.id);
    const { timings } = rollout;
    if (before) rollout.timings = { ...timings, boots: timings.boots + 1, bootMs: timings.bootMs + bootMs };
  }
}

function condemn(rollout: Rollout, member: AssessedNode, out: Proposal): AssessedNode {
  const { leg, policy } = rollout;
  const late = member.watch?.proven === false && !member.reading.decisive;
  const why = `${member.reading.detail}${late ? ` ${lasting(policy.health.bootTimeoutMs)} after its launch` : ''}`;
  leg.failed[member.node.id] = why;
  leg.failures += 1;
  out.say('unhealthy', why, member.node.id);
  if (member.kube) out.act({ kind: 'announce', node: member.kube, reason: 'Unhealthy', message: why, warning: true });
  return { ...member, role: 'outdated' };
}

/** With 20% and 10 new nodes so far, the third failure is one too many; with 2 so far, the second. */
function tooManyFailures(rollout: Rollout, members: readonly AssessedNode[]): boolean {
  const { leg, policy, ledger } = rollout;
  if (isZero(policy.maxUnhealthyUpgraded) || leg.soak?.kind === 'checkpoint') return true;
  const soFar = members.filter(({ role }) => role === 'fresh').length + leg.failures;
  const endless = leg.failures > 2 * ledger.desired;
  return leg.failures >= 2 && (leg.failures > shareOf(policy.maxUnhealthyUpgraded, soFar) || endless);
}

function checksVerdict(rollout: Rollout, observation: Observation): Verdict {
  const { health, checks: specs } = rollout.policy;
  const before = rollout.checks;
  rollout.checks = {};
  let verdict: Verdict = { kind: 'open' };
  // A rollback is the answer to a failing check, so checks do not hold it.
  if (rollout.leg.kind !== 'forward') return verdict;
  for (const { name } of specs) {
    const { verdict: result, detail } = observation.checks.get(name) ?? { verdict: 'unknown', detail: 'not measured' };
    if (result === 'unknown') {
      verdict = {
        kind: 'blind',
        text: `check ${name} cannot be measured: ${detail}`,
        patienceMs: health.bootTimeoutMs,
      };
    } else if (result === 'fail') {
      const last = before[name] ?? { failures: 0, countedAt: 0 };
      const due = observation.at - last.countedAt >= health.intervalMs && last.failures < health.unhealthyAfter;
      const count = due ? { failures: last.failures + 1, countedAt: observation.at } : last;
      rollout.checks[name] = count;
      const text = `check ${name} fails: ${detail}`;
      const exposed = Object.values(rollout.watch).some(({ proven }) => proven) || rollout.progress.done > 0;
      if (!exposed)
        verdict = { kind: 'blind', text: `${text}, before any new node served`, patienceMs: health.bootTimeoutMs };
      else if (count.failures >= health.unhealthyAfter) return { kind: 'failed', text };
      else if (verdict.kind === 'open') verdict = { kind: 'wary', text };
    }
  }
  return verdict;
}

function blindness(rollout: Rollout, observation: Observation, members: readonly AssessedNode[]): Verdict | undefined {
  const unseen = members.find(({ role, health, kube }) => role === 'fresh' && health === 'unknown' && !kube?.departing);
  const text = observation.clusterError ?? (unseen && `cannot judge ${unseen.node.id}: ${unseen.reading.detail}`);
  const { intervalMs, unhealthyAfter } = rollout.policy.health;
  return text === undefined ? undefined : { kind: 'blind', text, patienceMs: 4 * unhealthyAfter * intervalMs };
}

/** The health gates: judges every node, counts the new ones that failed, and says whether the leg may go on. */
export function judge(
  rollout: Rollout,
  observation: Observation,
  out: Proposal,
): { members: AssessedNode[]; verdict: Verdict } {
  const { leg, policy } = rollout;
  const judging = leg.kind !== 'abort' && leg.stage !== 'close';
  const failuresBefore = leg.failures;
  const members = assess(rollout, observation).map((member) => {
    narrate(rollout, member, out);
    return judging && member.role === 'fresh' && member.health === 'unhealthy' ? condemn(rollout, member, out) : member;
  });

  // A stale read may leave out a young node; forgetting it would start its boot over.
  const recent = Object.entries(rollout.watch).filter(
    ([id, { since }]) => out.now - since < observation.pool.traits.lagMs && !(id in rollout.ledger.removed),
  );
  rollout.watch = Object.fromEntries(recent);
  for (const { node, watch, health } of members) {
    if (watch) rollout.watch[node.id] = watch;
    const counting = health === 'suspect' || (health === 'booting' && watch && watch.streak > 0);
    if (watch && counting) out.wake(Math.max(1, watch.countedAt + policy.health.intervalMs - out.now));
  }
  const oldFail = members.some(({ onTrial, reading }) => !onTrial && reading.kind === 'fail');
  rollout.outage =
    (members.every(({ reading }) => reading.kind !== 'pass') && (oldFail || rollout.outage)) || undefined;
  if (!judging) return { members, verdict: blindness(rollout, observation, []) ?? { kind: 'open' } };

  if (leg.failures > failuresBefore) {
    const decisive = members.some(({ node, reading }) => reading.decisive && node.id in leg.failed);
    if (decisive || tooManyFailures(rollout, members)) {
      const reasons = listed([...new Set(Object.values(leg.failed))], 2, '; ');
      const text = `${counted(leg.failures, 'node')} of ${goalOf(rollout).label} failed: ${reasons}`;
      return { members, verdict: { kind: 'failed', text } };
    }
    leg.soak = undefined;
  }
  const checks = checksVerdict(rollout, observation);
  return { members, verdict: blindness(rollout, observation, members) ?? checks };
}
