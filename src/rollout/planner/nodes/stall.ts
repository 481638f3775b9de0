import { MINUTE_MS } from '../../model/policy.ts';
import { counted, thenResume, withWayOut } from '../../model/wording.ts';
import { poolCallsIn } from '../../state/effects.ts';
import type { Blocker } from '../drain/blockers.ts';
import { haltForNodesLeft } from '../nodes-left.ts';
import type { PlanInput } from '../plan-input.ts';
import type { PlanResult } from '../planner.ts';
import { trimSurge } from './capacity.ts';
import { MOST_DRAWS } from './zonal-surge.ts';

/** Long enough for the cloud to try a failed launch once more. */
const LAUNCH_PATIENCE_MS = MINUTE_MS;

function cordonedNode({ nodes }: PlanInput): Blocker | undefined {
  const cordoned = nodes.find(({ role, kube }) => role === 'new' && kube?.cordoned);
  return cordoned && { text: `${cordoned.node.id}, which someone has cordoned`, wayOut: 'Uncordon it' };
}

/** One that is not ours to replace, and that uses up `maxUnavailable`. */
function deadNode({ nodes }: PlanInput): Blocker | undefined {
  const dead = nodes.find(({ role, down }) => role === 'unchanged' && down);
  return dead && { text: `${dead.node.id} to serve: ${dead.reading.detail}`, wayOut: 'Mend or replace it' };
}

/** A node that a person has skipped stays, and may take up the only place in which another could be launched. */
function skippedInTheWay({ rollout, nodes }: PlanInput): string[] {
  const { leftForLater = {} } = rollout.work;
  return nodes.flatMap(({ node: { id } }) =>
    id in leftForLater ? [`${id}: ${leftForLater[id]}, and it takes up a place that the others need`] : [],
  );
}

/**
 * Nothing is in flight and nothing can begin. This waits for a while, and then halts. `input.writesAllowed` is what the
 * rest of the step has left over.
 */
export function planStall(input: PlanInput, given: Blocker | undefined): PlanResult {
  const { rollout, nodes, pool, poolName, size, now } = input;
  const { ledger, launchError, surgeLimit, stalledSince = now } = rollout.work;
  const short = ledger.desired - nodes.length;
  const [error = launchError] = pool.launchErrors;
  const holdUp = given ?? cordonedNode(input) ?? (short > 0 || error ? undefined : deadNode(input));
  const lacking =
    short > 0 ? `${counted(short, 'node')} that the cloud has not launched${error ? `: ${error}` : ''}` : error;
  const waitingFor = holdUp?.text ?? pool.busy ?? lacking ?? 'enough healthy nodes to drain another';
  const waiting: PlanResult = {
    work: { ...rollout.work, stalledSince },
    effects: [],
    findings: [],
    activity: { phase: 'step-batch', waitingFor, busy: true },
  };

  const patienceMs = (error && !holdUp ? Math.min : Math.max)(LAUNCH_PATIENCE_MS, rollout.policy.health.bootTimeoutMs);
  // Once every draw has missed the zone that is needed, no launch is left to wait for.
  const isHopeless =
    holdUp && short <= 0 && rollout.work.toReplace.length === 0 && (rollout.work.zoneDraws ?? 0) >= MOST_DRAWS;
  if (now - stalledSince <= patienceMs && !isHopeless) return waiting;

  // Some clouds never retry a launch that failed. Where others did succeed, we give those places back and ask for one.
  const mayNarrow = error && short > 0 && ledger.held > 0 && rollout.health.newNodeServed && surgeLimit !== 1;
  if (mayNarrow && now - stalledSince <= 2 * patienceMs) {
    const { effects } = trimSurge(input, size);
    const sent = poolCallsIn(effects).slice(0, input.writesAllowed);
    if (!input.resizable || !sent.some(({ kind }) => kind === 'resize')) return waiting;
    return { ...waiting, effects, work: { ...rollout.work, surgeLimit: 1, stalledSince: undefined } };
  }

  // Only this halt's `resume` takes a skipped node up again.
  const skipped = holdUp || lacking ? [] : skippedInTheWay(input);
  if (skipped.length > 0) return { ...waiting, findings: [haltForNodesLeft(input, skipped)] };

  const wayOut = holdUp
    ? `${thenResume(holdUp.wayOut, poolName)}. To give up: noderoll abort ${poolName}`
    : `Make room and run: noderoll resume ${poolName}. To roll without extra nodes: noderoll abort ${poolName}, set maxUnavailable above 0, and start again`;
  const text = withWayOut(`Gave up waiting for ${waitingFor}.`, wayOut);
  return { ...waiting, findings: [{ kind: 'obstacle', cause: 'no-capacity', text }] };
}
