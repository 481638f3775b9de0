// With decide.ts, all of the core that the engine and the CLI may use.

export { ASSUMED_CYCLE_MS, cycleOf, remainingMs } from './forecast/estimate.ts';
export { type Forecast, forecast } from './forecast/forecast.ts';
export { dueExhibits, withEvidence } from './lifecycle/exhibits.ts';
export { keepsFailing } from './lifecycle/failing-writes.ts';
export { hookCallsOf, withHookAnswers } from './lifecycle/hook-calls.ts';
export { otherCluster, otherLocation } from './lifecycle/place.ts';
export { answered, examined, needsOnlyTheCloud, nextRequest, objection, stopsHarm } from './lifecycle/requests.ts';
export { bookResults, denialIn, endWithoutPool, expectLanding, giveUpStepping } from './lifecycle/results.ts';
export { isUnasked, startTarget } from './lifecycle/starts.ts';
export { afterLifting, inFleet } from './lifecycle/steering.ts';
export type { Action, ClusterAction, PoolAction, Report, Result } from './model/action.ts';
export { mapValues } from './model/by-id.ts';
export { type ClusterView, markedNodes, mustMove } from './model/cluster.ts';
export { differencesIn, type Evidence, evidenceSchema } from './model/evidence.ts';
export { anyFormatSchema, FORMAT } from './model/format.ts';
export type { HookAnswer, HookCall } from './model/hook.ts';
export { canonical } from './model/json.ts';
export { nearest } from './model/nearest.ts';
export { NOTICES } from './model/notice.ts';
export type { FleetView, Observation } from './model/observation.ts';
export type { Payload } from './model/payload.ts';
export type { Outcome } from './model/phase.ts';
export {
  DAY_MS,
  defaultPolicy,
  distinctlyNamed,
  type HealthPolicy,
  HOUR_MS,
  MAX_NODES,
  MINUTE_MS,
  type Policy,
  SECOND_MS,
} from './model/policy.ts';
export { isLive, outdatedNodes, type PoolHead, type PoolNode, type PoolView, type Revision } from './model/pool.ts';
export type { CheckResult, ProbeResult } from './model/probe.ts';
export { type Memory, PLAIN_QUESTION } from './model/question.ts';
export { counted, lasting, listed, withWayOut } from './model/wording.ts';
export { QUICKEST_POLL_MS, withinReadRate } from './planner/pacing.ts';
export { followUps, nodesToInspect, othersNeededSince, poolQuestionOf, settledNodes } from './planner/reads.ts';
export { adopt, rollbackDestination, wayBackFrom } from './revisions/known-good.ts';
export { callsForLook, type OwnerIntent, ownerIntentOf, pinIsDue, type Writer } from './revisions/owner-intent.ts';
export { imageKeys, whyForbidden } from './revisions/quarantine.ts';
export { awaitsEvidence, type Exhibit } from './state/evidence.ts';
export type { Record1, Rollout1 } from './state/format-1.ts';
export { haltsOf, haltText, isHalted, isHaltedBy, type ShownHalt } from './state/halts.ts';
export { type Entry, entrySchema, isNotice } from './state/journal.ts';
export { withoutKept, withoutKeptNode } from './state/kept.ts';
export { leftoversOf } from './state/leftovers.ts';
export { storedRecordSchema } from './state/migration.ts';
export type { Finding, Kept, Quarantine } from './state/record.ts';
export { type Answer, emptyRecord, noticeOf, type PoolRecord, type Request } from './state/record.ts';
export { goalOf, type Rollout, type Summary, summaryOf, summarySchema, timingsOf } from './state/rollout.ts';
