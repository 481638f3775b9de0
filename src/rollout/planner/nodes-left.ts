import { counted, listed, thenResume, withWayOut } from '../model/wording.ts';
import type { PlanInput } from './plan-input.ts';
import type { Finding } from './planner.ts';

/** The halt that takes the place of a success while outdated nodes remain. Each of `left` names a node, and why it stays. */
export function haltForNodesLeft({ poolName }: PlanInput, left: readonly string[], advice = 'Mend that'): Finding {
  const cause = `${counted(left.length, 'node')} could not be taken out. ${listed(left, 3, '; ')}.`;
  const text = withWayOut(cause, `${thenResume(advice, poolName)}. To give up: noderoll abort ${poolName}`);
  return { kind: 'obstacle', cause: 'nodes-left', text };
}
