import type { Ending } from '../engine/runners/local-runner.ts';
import { haltText, isHalted, type Outcome, type Request } from '../rollout/index.ts';
import { EXIT } from './exit-codes.ts';
import type { Line } from './terminal.ts';

/** What `start --json` prints. */
export interface CommandResult {
  readonly pool: string;
  readonly rollout: string | null;
  readonly outcome: Outcome | 'up-to-date' | 'halted' | 'refused' | 'started';
  readonly reason: string;
  readonly from: string | null;
  readonly to: string | null;
}

export const EXIT_FOR: Readonly<Record<CommandResult['outcome'], number>> = {
  succeeded: EXIT.done,
  'up-to-date': EXIT.done,
  started: EXIT.done,
  'rolled-back': EXIT.rolledBack,
  aborted: EXIT.stopped,
  halted: EXIT.stopped,
  refused: EXIT.stopped,
};

export function resultOf({ record, answer }: Ending): CommandResult {
  const { pool, rollout, last, good } = record;
  if (answer?.outcome === 'refused' || answer?.outcome === 'up-to-date') {
    const { outcome, reason, revision } = answer;
    return {
      pool,
      rollout: answer.rollout ?? null,
      outcome,
      reason,
      from: good?.label ?? null,
      to: revision?.label ?? null,
    };
  }
  const id = answer?.rollout ?? rollout?.id ?? last?.id;
  if (rollout && rollout.id === id) {
    const [outcome, reason] = isHalted(rollout)
      ? (['halted', haltText(rollout)] as const)
      : (['started', 'it is under way'] as const);
    return { pool, rollout: rollout.id, outcome, reason, from: rollout.from?.label ?? null, to: rollout.to.label };
  }
  if (!last?.outcome)
    return { pool, rollout: null, outcome: 'up-to-date', reason: 'nothing was to do', from: null, to: null };
  return {
    pool,
    rollout: last.id,
    outcome: last.outcome,
    reason: last.reason ?? '',
    from: last.from?.label ?? null,
    to: last.to.label,
  };
}

export function resultLine({ pool, outcome, reason }: CommandResult): Line {
  return [`${pool}: `, [EXIT_FOR[outcome] === EXIT.done ? 'green' : 'yellow', outcome], `: ${reason}`];
}

/** The outcome that a command asks for is its success. */
const ASKED_FOR: Partial<Record<Request['kind'], CommandResult['outcome']>> = {
  pause: 'halted',
  abort: 'aborted',
  rollback: 'rolled-back',
};

export function exitCodeAfter(command: Request['kind'], { outcome }: CommandResult): number {
  return outcome === ASKED_FOR[command] ? EXIT.done : EXIT_FOR[outcome];
}
