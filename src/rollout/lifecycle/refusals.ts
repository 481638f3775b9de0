import { withWayOut } from '../model/wording.ts';
import { type HaltCause, isHalted, isHaltedBy } from '../state/halts.ts';
import type { Direction } from '../state/lifecycle.ts';
import type { PoolRecord } from '../state/record.ts';
import { isGated, type Rollout } from '../state/rollout.ts';
import type { LifecycleEvent, SteeringCommand } from './events.ts';

// Which events a state can take.

/** Halts that stand for a decision, which is not to be made in passing. */
const DECISIONS: readonly HaltCause[] = ['gate-failed', 'needs-start'];

/**
 * The halts that one `resume` lifts. A pause and the obstacles go together, since an obstacle that is still there halts
 * again. A failed gate, or a revision that only a person may start, takes a `resume` of its own after those.
 */
export function resumable({ lifecycle: { halts, direction } }: Rollout): HaltCause[] {
  const causes = halts
    .map(({ cause }) => cause)
    .filter((cause) => cause !== 'needs-approval' && (cause !== 'fleet-paused' || direction !== 'forward'));
  const routine = causes.filter((cause) => !DECISIONS.includes(cause));
  return routine.length > 0 ? routine : causes.slice(0, 1);
}

function whyNotCommand(rollout: Rollout, command: SteeringCommand): string | undefined {
  const { direction } = rollout.lifecycle;
  const halted = isHalted(rollout);
  switch (command) {
    case 'pause':
      return isHaltedBy(rollout, 'paused') ? 'The rollout is paused already' : undefined;
    case 'resume':
      if (resumable(rollout).length > 0) return undefined;
      if (isHaltedBy(rollout, 'fleet-paused')) return 'The fleet is paused';
      return halted ? 'The rollout waits for approval' : 'The rollout is not halted';
    case 'approve':
      if (isHaltedBy(rollout, 'needs-approval') || (!halted && rollout.progress.phase === 'soak')) return undefined;
      return halted ? 'The rollout is halted, and not for approval' : 'Nothing waits for approval, and nothing soaks';
    case 'abort':
      return direction === 'abort' && !halted ? 'The rollout is being aborted already' : undefined;
    case 'rollback':
      if (direction === 'back') return 'The rollout is rolling back already';
      // After a revert there is no revision to blame, but there may be nodes of the one that was tried.
      return rollout.lifecycle.onTrial.length > 0
        ? undefined
        : 'This rollout changes no revision, so there is none to go back to';
  }
}

function whyNotEvent(rollout: Rollout, event: LifecycleEvent): string | undefined {
  const { direction, stage } = rollout.lifecycle;
  const unless = (applies: boolean): string | undefined =>
    applies ? undefined : `The rollout cannot take ${event.kind} now`;
  const runs = !isHalted(rollout);
  switch (event.kind) {
    case 'start':
      return `A rollout to ${rollout.to.label} is under way`;
    case 'resume': {
      const { strategy } = event.policy ?? rollout.policy;
      const keepsStrategy = strategy === rollout.policy.strategy;
      return (
        whyNotCommand(rollout, event.kind) ??
        (keepsStrategy ? undefined : `A rollout cannot change its strategy to ${strategy}`)
      );
    }
    case 'pause':
    case 'approve':
      return whyNotCommand(rollout, event.kind);
    case 'abort':
    case 'rollback': {
      const forcesItself = event.withoutCluster && direction === (event.kind === 'abort' ? 'abort' : 'back');
      return forcesItself ? undefined : whyNotCommand(rollout, event.kind);
    }
    case 'skip':
    case 'force':
      return stage === 'close' ? 'No node is left to drain' : undefined;
    case 'owner-changed':
      return undefined;
    case 'take-over':
      return unless(followsOwner(rollout));
    case 'pod-failed':
    case 'first-node-served':
      return unless(direction === 'forward');
    case 'node-failed':
    case 'gate-failed':
      return unless(isGated(rollout));
    case 'soak-began':
    case 'soak-passed':
      return unless(runs && direction === 'forward' && (stage === 'replace' || stage === 'soak'));
    case 'old-nodes-needed':
      return unless(runs && direction === 'forward' && stage !== 'green');
    case 'stage-done':
      return unless(runs && stage !== 'close');
    case 'node-left-over':
      return unless(runs && stage === 'close');
    case 'provider-soaks':
      return unless(runs && direction !== 'abort' && stage === 'replace');
    case 'finished':
      return unless(runs);
    case 'fleet-paused':
    case 'fleet-resumed':
    case 'way-back-checked':
    case 'obstacle':
    case 'write-denied':
    case 'provider-soak-ended':
      return undefined;
  }
}

/** Whether a newer revision can take over. A rollback runs to its end first, unless it has halted. */
export function followsOwner(rollout: Rollout): boolean {
  const { direction, stage } = rollout.lifecycle;
  return direction === 'forward' ? stage !== 'close' : direction === 'back' && isHalted(rollout);
}

const GOING: Readonly<Record<Direction, string>> = {
  forward: 'going forward',
  back: 'rolling back',
  abort: 'being aborted',
};

function stateOf(rollout: Rollout): string {
  const { direction, stage, halts } = rollout.lifecycle;
  const halted = halts.length > 0 ? `, and is halted: ${halts.map(({ cause }) => cause).join(', ')}` : '';
  return `It is ${GOING[direction]}, in stage ${stage}${halted}`;
}

function commandsThatApply(rollout: Rollout, pool: string): string[] {
  const order: readonly SteeringCommand[] = ['approve', 'resume', 'pause', 'rollback', 'abort'];
  return [
    ...(isHaltedBy(rollout, 'fleet-paused') ? ['resume --all'] : []),
    ...(isHalted(rollout) ? [] : [`start ${pool}`]),
    ...order.filter((command) => !whyNotCommand(rollout, command)).map((command) => `${command} ${pool}`),
  ];
}

function run(commands: readonly string[]): string {
  return `Run: ${commands.map((command) => `noderoll ${command}`).join(', or ')}`;
}

/** Why the pool cannot take an event as it stands, with its state and the commands that do apply. */
export function refusalOf({ rollout, pool, previous }: PoolRecord, event: LifecycleEvent): string | undefined {
  if (!rollout) {
    if (event.kind === 'start') return undefined;
    const commands = [`start ${pool}`, ...(previous ? [`rollback ${pool}`] : [])];
    return withWayOut(`No rollout is under way, so there is nothing to ${event.kind}.`, run(commands));
  }
  const cause = whyNotEvent(rollout, event);
  return cause && withWayOut(`${cause}. ${stateOf(rollout)}.`, run(commandsThatApply(rollout, pool)));
}
