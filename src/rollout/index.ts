// With decide.ts, all of the core that the engine and the CLI may use.

export { ASSUMED_CYCLE_MS, cycleOf, remainingMs } from './forecast/estimate.ts';
export { type Forecast, forecast } from './forecast/forecast.ts';
export { nextRequest, startTarget } from './lifecycle/idle.ts';
export { examined, objection } from './lifecycle/requests.ts';
export { expectLanding, giveUpStepping, settle } from './lifecycle/results.ts';
export type { Action, ClusterAction, PoolAction, Report, Result } from './model/action.ts';
export type { ClusterView } from './model/cluster.ts';
export { FORMAT } from './model/format.ts';
export { canonical } from './model/json.ts';
export { aloneInFleet, type FleetView, type Observation } from './model/observation.ts';
export type { Payload } from './model/payload.ts';
export type { Outcome } from './model/phase.ts';
export {
  defaultPolicy,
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
export { mustMove } from './planner/drain/blockers.ts';
export { QUICKEST_POLL_MS, withinReadRate } from './planner/pacing.ts';
export { followUps, nodesToInspect, settledNodes } from './planner/reads.ts';
export { adopt, rollbackDestination, wayBackFrom } from './revisions/known-good.ts';
export { callsForLook, type OwnerIntent, ownerIntentOf } from './revisions/pin.ts';
export { imageKeys, whyForbidden } from './revisions/quarantine.ts';
export { type Entry, entrySchema, isNotice } from './state/journal.ts';
export {
  type Answer,
  emptyRecord,
  type PoolRecord,
  type Request,
  type Rollout,
  recordSchema,
  type Summary,
  summaryOf,
  summarySchema,
} from './state/record.ts';
export { goalOf } from './state/roles.ts';
