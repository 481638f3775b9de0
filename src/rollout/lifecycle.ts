import { judge, type Verdict } from './gates.ts';
import type { Member } from './health.ts';
import { reconcile, reflects, sizeOf } from './ledger.ts';
import { nodePlanner } from './node-planner.ts';
import type { Observation } from './observation.ts';
import { pace } from './pacing.ts';
import { aim, restingRevision, type Wish, wishOf } from './pin.ts';
import type { Planner, Standing } from './planner.ts';
import { MINUTE_MS } from './policy.ts';
import type { Proposal } from './proposal.ts';
import { providerPlanner } from './provider-planner.ts';
import { barred } from './quarantine.ts';
import { steer } from './requests.ts';
import { goalOf, isPartial } from './roles.ts';
import type { Scene } from './scene.ts';
import { closedBecause } from './schedule.ts';
import type { PoolRecord, Rollout } from './state.ts';
import { conclude, fail, finish, halt, retarget } from './transitions.ts';
import { withWayOut } from './wording.ts';

/** Lets a newer revision take over. A rollback runs to its end first. */
function followWish(record: PoolRecord, rollout: Rollout, wish: Wish, observation: Observation, out: Proposal): void {
  const { leg } = rollout;
  const { pool, at, fleet } = observation;
  const open = (leg.kind === 'forward' && leg.stage !== 'close') || (leg.kind === 'back' && rollout.halt !== undefined);
  if (!open || wish.revision.id === rollout.wanted) return;
  if (!reflects(pool, at, Math.max(rollout.wishedAt, record.pin?.changedAt ?? 0))) return;
  rollout.wanted = wish.revision.id;
  rollout.wishedAt = at;
  if (wish.revision.id === goalOf(rollout).id || barred(record, wish.revision, fleet)) return;
  retarget(rollout, wish.revision, pool, out);
  if (!rollout.policy.automatic) {
    const wayOut = `Run: noderoll resume ${record.pool}`;
    halt(
      rollout,
      'paused',
      withWayOut(`The pool now launches ${wish.revision.label}, and only a person may start that.`, wayOut),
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
function aimPool(record: PoolRecord, rollout: Rollout, wish: Wish, observation: Observation, out: Proposal): boolean {
  const { leg, wayBack } = rollout;
  if (leg.kind === 'back' && wayBack.obstacle !== undefined) return true;
  if (leg.kind === 'abort') {
    const resting = restingRevision(record, wish, observation.fleet);
    return (
      (resting.id !== wish.revision.id && wayBack.obstacle !== undefined) ||
      aim(record, wish, resting, observation, out)
    );
  }
  if (leg.kind === 'forward' && wish.revision.id !== rollout.wanted) return leg.stage === 'close';
  return aim(record, wish, goalOf(rollout), observation, out);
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

function forgetDeparted(rollout: Rollout, members: readonly Member[]): void {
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

function end(record: PoolRecord, rollout: Rollout, wish: Wish, observation: Observation, out: Proposal): void {
  conclude(record, rollout);
  if (wish.revision.id !== rollout.wanted) {
    record.requests = [
      ...record.requests,
      { id: `${rollout.id}-next`, kind: 'look', by: 'a newer revision', at: out.now },
    ];
    out.wake(0);
  } else if (observation.pool.upgrade && rollout.leg.kind === 'forward' && wish.revision.id === rollout.from?.id) {
    // `start --to` is how such a pool is upgraded. What it ran before is no wish to go back to.
    [record.pin, record.passedOver, record.seen] = [undefined, undefined, observation.pool.target];
  } else if (!isPartial(rollout)) {
    const reverted = observation.pool.upgrade && rollout.leg.kind === 'back';
    record.seen = reverted ? observation.pool.target : wish.revision;
  }
  finish(record, rollout, out);
}

function onStanding(
  record: PoolRecord,
  rollout: Rollout,
  standing: Standing,
  wish: Wish,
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
      end(record, rollout, wish, observation, out);
  }
}

/** One step of a running rollout. Gives its members, and whether it is halted with nothing left to do. */
export function continueRollout(
  record: PoolRecord,
  rollout: Rollout,
  observation: Observation,
  out: Proposal,
): { members: readonly Member[]; atRest: boolean } {
  const { pool } = observation;
  const wish = wishOf(record, pool, observation.floating);
  // The provider's own surge moves a supervised pool's size; none of it is ours.
  if (pool.upgrade) rollout.ledger.desired = pool.desired;
  const agreed = reconcile(rollout.ledger, pool, observation.at, out);
  rollout.operations = [...pool.operations];

  const { leg } = rollout;
  steer(record, rollout, observation, out);
  followWish(record, rollout, wish, observation, out);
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
  const aimed = aimPool(record, rollout, wish, observation, out);
  const keepsHours = leg.kind === 'forward' && !rollout.forced && rollout.cause !== 'repair';
  const held = keepsHours ? closedBecause(observation.schedule, out.now) : undefined;
  const scene: Scene = {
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
    const rested = blind || planner.rest(rollout, { ...scene, steady: agreed }, out);
    show(rollout, rollout.halt.reason === 'approval' ? 'await-approval' : 'halted', undefined);
    pace(rollout, !rested, rollout.halt.at, out);
    return { members, atRest: rested || out.now - rollout.halt.at > 2 * MINUTE_MS };
  }
  if (verdict.kind === 'open')
    onStanding(record, rollout, planner.advance(rollout, scene, out), wish, observation, out);
  else {
    show(rollout, 'check-health', verdict.text);
    pace(rollout, false, undefined, out);
  }
  return { members, atRest: false };
}
