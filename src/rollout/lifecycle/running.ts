import type { AssessedNode } from '../health/assess.ts';
import { judge, type Verdict } from '../health/gates.ts';
import type { Observation } from '../model/observation.ts';
import { MINUTE_MS } from '../model/policy.ts';
import { closedBecause } from '../model/schedule.ts';
import { withWayOut } from '../model/wording.ts';
import { nodePlanner } from '../planner/nodes/node-planner.ts';
import { pace } from '../planner/pacing.ts';
import type { PlanInput } from '../planner/plan-input.ts';
import type { Planner, PlanResult } from '../planner/planner.ts';
import { providerPlanner } from '../planner/provider.ts';
import { aim, type OwnerIntent, ownerIntentOf, restingRevision } from '../revisions/pin.ts';
import { whyForbidden } from '../revisions/quarantine.ts';
import type { Proposal } from '../state/effects.ts';
import { reconcile, reflects, sizeOf } from '../state/ledger.ts';
import type { PoolRecord, Rollout } from '../state/record.ts';
import { goalOf, isPartial } from '../state/roles.ts';
import { steer } from './requests.ts';
import { conclude, fail, finish, halt, retarget } from './transition.ts';

/** Lets a newer revision take over. A rollback runs to its end first. */
function followOwner(
  record: PoolRecord,
  rollout: Rollout,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): void {
  const { leg } = rollout;
  const { pool, at, fleet } = observation;
  const open = (leg.kind === 'forward' && leg.stage !== 'close') || (leg.kind === 'back' && rollout.halt !== undefined);
  if (!open || owner.revision.id === rollout.wanted) return;
  if (!reflects(pool, at, Math.max(rollout.wishedAt, record.pin?.changedAt ?? 0))) return;
  rollout.wanted = owner.revision.id;
  rollout.wishedAt = at;
  if (owner.revision.id === goalOf(rollout).id || whyForbidden(record, owner.revision, fleet)) return;
  retarget(rollout, owner.revision, pool, out);
  if (!rollout.policy.automatic) {
    const wayOut = `Run: noderoll resume ${record.pool}`;
    halt(
      rollout,
      'paused',
      withWayOut(`The pool now launches ${owner.revision.label}, and only a person may start that.`, wayOut),
      out,
    );
  }
}

/** False while the way back is being checked. A rollback that has none halts before it changes anything. */
function checkWayBack(record: PoolRecord, rollout: Rollout, observation: Observation, out: Proposal): boolean {
  if (rollout.wayBack.checked) return true;
  if (!observation.wayBack) return false;
  const { obstacle } = observation.wayBack;
  rollout.wayBack = { checked: true, obstacle };
  if (obstacle === undefined || rollout.tried.length === 0) return true;
  if (rollout.leg.kind === 'forward') out.say('note', `there is no way back: ${obstacle}. A failure will halt`);
  if (rollout.leg.kind === 'back') {
    const wayOut = `The old nodes are kept. Publish a good revision and run: noderoll start ${record.pool}, or run: noderoll abort ${record.pool}`;
    halt(rollout, 'failed', withWayOut(`${rollout.leg.reason}, and there is no way back: ${obstacle}.`, wayOut), out);
  }
  return true;
}

/** Points the pool at what the leg needs. True if nodes may be launched. */
function aimPool(
  record: PoolRecord,
  rollout: Rollout,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): boolean {
  const { leg, wayBack } = rollout;
  if (leg.kind === 'back' && wayBack.obstacle !== undefined) return true;
  if (leg.kind === 'abort') {
    const resting = restingRevision(record, owner, observation.fleet);
    return (
      (resting.id !== owner.revision.id && wayBack.obstacle !== undefined) ||
      aim(record, owner, resting, observation, out)
    );
  }
  if (leg.kind === 'forward' && owner.revision.id !== rollout.wanted) return leg.stage === 'close';
  return aim(record, owner, goalOf(rollout), observation, out);
}

function onVerdict(
  record: PoolRecord,
  rollout: Rollout,
  verdict: Verdict,
  observation: Observation,
  out: Proposal,
): void {
  const { conflict } = observation.pool;
  rollout.blindSince = verdict.kind === 'blind' ? (rollout.blindSince ?? out.now) : undefined;
  if (verdict.kind === 'failed' && rollout.halt?.reason !== 'failed')
    fail(record, rollout, verdict.text, observation, out);
  if (rollout.halt) return;
  if (conflict !== undefined && rollout.leg.kind !== 'abort' && rollout.leg.stage !== 'close') {
    halt(rollout, 'failed', withWayOut(conflict, `Then run: noderoll resume ${record.pool}`), out);
  } else if (verdict.kind === 'blind' && out.now - (rollout.blindSince ?? out.now) >= verdict.patienceMs) {
    const wayOut = `Nothing is blamed on the revision. When that is mended, run: noderoll resume ${record.pool}`;
    halt(rollout, 'blind', withWayOut(`${verdict.text}.`, wayOut), out);
  }
}

function forgetDeparted(rollout: Rollout, members: readonly AssessedNode[]): void {
  const present = new Set(members.map(({ node }) => node.id));
  const stays = (id: string): boolean => present.has(id) || rollout.ledger.removed[id]?.confirmed === false;
  for (const id of Object.keys(rollout.drains)) {
    if (stays(id)) continue;
    delete rollout.drains[id];
    rollout.leg.replaced += 1;
    const { [id]: known, ...hard } = rollout.leg.survey.hard;
    if (known) rollout.leg.survey = { ...rollout.leg.survey, hard };
  }
  if (!rollout.leg.condemned.every(stays))
    rollout.leg.condemned = rollout.leg.condemned.filter((id) => stays(id) || id in rollout.ledger.removed);
}

function show(rollout: Rollout, phase: Rollout['progress']['phase'], waitingFor: string | undefined): void {
  const back = rollout.leg.kind === 'back' && phase !== 'halted' && phase !== 'clean-up';
  rollout.progress = { ...rollout.progress, phase: back ? 'roll-back' : phase, waitingFor };
}

function end(record: PoolRecord, rollout: Rollout, owner: OwnerIntent, observation: Observation, out: Proposal): void {
  conclude(record, rollout);
  if (owner.revision.id !== rollout.wanted) {
    record.requests = [
      ...record.requests,
      { id: `${rollout.id}-next`, kind: 'look', by: 'a newer revision', at: out.now },
    ];
    out.wake(0);
  } else if (observation.pool.upgrade && rollout.leg.kind === 'forward' && owner.revision.id === rollout.from?.id) {
    // `start --to` is how such a pool is upgraded. What it ran before is no wish to go back to.
    [record.pin, record.passedOver, record.seen] = [undefined, undefined, observation.pool.target];
  } else if (!isPartial(rollout)) {
    const reverted = observation.pool.upgrade && rollout.leg.kind === 'back';
    record.seen = reverted ? observation.pool.target : owner.revision;
  }
  finish(record, rollout, out);
}

function onPlanResult(
  record: PoolRecord,
  rollout: Rollout,
  standing: PlanResult,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): void {
  switch (standing.kind) {
    case 'working':
      show(rollout, standing.phase, standing.waitingFor);
      pace(
        rollout,
        standing.hot,
        rollout.leg.soak?.since ?? (standing.waitingFor ? rollout.lastWriteAt : undefined),
        out,
      );
      return;
    case 'halt':
      halt(rollout, standing.reason, standing.text, out);
      out.wake(0);
      return;
    case 'failed':
      fail(record, rollout, standing.text, observation, out);
      out.wake(0);
      return;
    case 'finished':
      end(record, rollout, owner, observation, out);
  }
}

/** One step of a running rollout. Gives its members, and whether it is halted with nothing left to do. */
export function continueRollout(
  record: PoolRecord,
  rollout: Rollout,
  observation: Observation,
  out: Proposal,
): { members: readonly AssessedNode[]; atRest: boolean } {
  const { pool } = observation;
  const owner = ownerIntentOf(record, pool, observation.floating);
  // The provider's own surge moves a supervised pool's size; none of it is ours.
  if (pool.upgrade) rollout.ledger.desired = pool.desired;
  const agreed = reconcile(rollout.ledger, pool, observation.at, out);
  rollout.operations = [...pool.operations];

  const { leg } = rollout;
  steer(record, rollout, observation, out);
  followOwner(record, rollout, owner, observation, out);
  const known = rollout.leg === leg && checkWayBack(record, rollout, observation, out);
  const judged = known ? judge(rollout, observation, out) : undefined;
  if (judged) onVerdict(record, rollout, judged.verdict, observation, out);
  // What was read was chosen for the old leg, so a new one begins with a fresh look.
  if (!judged || rollout.leg !== leg) {
    show(rollout, rollout.leg.kind === 'back' ? 'roll-back' : 'preflight', undefined);
    out.wake(0);
    return { members: judged?.members ?? [], atRest: false };
  }

  const { members, verdict } = judged;
  forgetDeparted(rollout, members);
  const aimed = aimPool(record, rollout, owner, observation, out);
  const keepsHours = leg.kind === 'forward' && !rollout.forced && rollout.cause !== 'repair';
  const held = keepsHours ? closedBecause(observation.schedule, out.now) : undefined;
  const input: PlanInput = {
    pool: record.pool,
    observation,
    members,
    size: sizeOf(rollout.ledger),
    steady: agreed && aimed,
    held,
  };
  const planner: Planner = pool.upgrade ? providerPlanner(pool.upgrade) : nodePlanner;

  if (rollout.halt) {
    const blind = observation.clusterError !== undefined;
    const rested = blind || planner.rest(rollout, { ...input, steady: agreed }, out);
    show(rollout, rollout.halt.reason === 'approval' ? 'await-approval' : 'halted', undefined);
    pace(rollout, !rested, rollout.halt.at, out);
    return { members, atRest: rested || out.now - rollout.halt.at > 2 * MINUTE_MS };
  }
  if (verdict.kind === 'open')
    onPlanResult(record, rollout, planner.advance(rollout, input, out), owner, observation, out);
  else {
    show(rollout, 'check-health', verdict.text);
    pace(rollout, false, undefined, out);
  }
  return { members, atRest: false };
}
