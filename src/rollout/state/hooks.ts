import * as z from 'zod';
import { mapValues } from '../model/by-id.ts';
import { type HookAnswer, type HookCall, hooksAt } from '../model/hook.ts';
import { HOOK_POINTS, type HookPoint, type Policy } from '../model/policy.ts';
import { byId, fields, time } from './fields.ts';

/** The hooks of one point for one node, which are asked one after another. It is stored before the first is called. */
const hookRunSchema = fields({
  point: z.enum(HOOK_POINTS),
  node: fields({ id: z.string(), name: z.string(), address: z.string().nullable(), zone: z.string() }),
  /** With the rollout, the node and the hook's place, this makes the `id`. A drain that begins anew has another. */
  since: time,
  /** `armed`: an `afterRemove` whose machine is still there. `refused` is a "no". */
  state: z.enum(['armed', 'asking', 'refused', 'done']),
  /** Which of the point's hooks is being asked. */
  index: z.int(),
  /** How long that one has been asked, as of `countedAt`. */
  askedMs: z.number(),
  countedAt: time,
  /** Its last answer. */
  words: z.string().optional(),
});
export type HookRun = z.infer<typeof hookRunSchema>;

export const hookRunsSchema = byId(hookRunSchema);
type HookRuns = z.infer<typeof hookRunsSchema>;

export const hookKey = (point: HookPoint, nodeId: string): string => `${point} ${nodeId}`;

/** A run that the policy has no more hooks for is done, as after a `resume --reconfigure` that took its hook away. */
export function isOver(policy: Policy, { state, point, index }: HookRun): boolean {
  return state === 'done' || index >= hooksAt(policy, point).length;
}

function idOf(rolloutId: string, { point, node, since, index }: HookRun): string {
  return `${rolloutId}/${point}/${node.id}/${Math.round(since).toString(36)}/${index}`;
}

interface About {
  readonly pool: string;
  readonly rollout: string;
  readonly revision: string;
}

export function callsOf(runs: HookRuns, policy: Policy, about: About): HookCall[] {
  return Object.values(runs).flatMap((run) => {
    const spec = run.state === 'asking' ? hooksAt(policy, run.point)[run.index] : undefined;
    return spec ? [{ spec, message: { hook: run.point, id: idOf(about.rollout, run), ...about, node: run.node } }] : [];
  });
}

/** `answers` are by the `id` of their calls. One for a call that is no longer open changes nothing. */
export function afterAnswers(runs: HookRuns, rolloutId: string, answers: ReadonlyMap<string, HookAnswer>): HookRuns {
  return mapValues(runs, (run): HookRun => {
    const answer = run.state === 'asking' ? answers.get(idOf(rolloutId, run)) : undefined;
    if (!answer) return run;
    if (answer.kind === 'done') return { ...run, index: run.index + 1, askedMs: 0, words: undefined };
    return { ...run, state: answer.kind === 'no' ? 'refused' : 'asking', words: answer.words };
  });
}
