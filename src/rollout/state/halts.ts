import * as z from 'zod';
import type { HaltReason } from '../model/phase.ts';
import { fields, time } from './fields.ts';

export const HALT_CAUSES = [
  'paused',
  'fleet-paused',
  'needs-start',
  'needs-approval',
  'gate-failed',
  'no-way-back',
  'drain-timeout',
  'nodes-left',
  'no-capacity',
  'blind',
  'step-failing',
  'write-denied',
  'write-failing',
  'conflict',
  'hook-failed',
  'wrong-revision',
  'provider-stopped',
  'provider-left-failing',
] as const;
export type HaltCause = (typeof HALT_CAUSES)[number];

/** The coarser `reason` that JSON output gives for each cause. */
export const REASON_OF: Readonly<Record<HaltCause, HaltReason>> = {
  paused: 'paused',
  'fleet-paused': 'paused',
  'needs-start': 'paused',
  'needs-approval': 'approval',
  'gate-failed': 'failed',
  'no-way-back': 'failed',
  'drain-timeout': 'drain',
  'nodes-left': 'drain',
  'no-capacity': 'capacity',
  blind: 'blind',
  'step-failing': 'blind',
  'write-denied': 'failed',
  'write-failing': 'failed',
  conflict: 'failed',
  'hook-failed': 'failed',
  'wrong-revision': 'failed',
  'provider-stopped': 'failed',
  'provider-left-failing': 'failed',
};

export const haltSchema = fields({
  cause: z.enum(HALT_CAUSES),
  /** What happened, and the commands that lead out. */
  text: z.string(),
  at: time,
  /** Format 1 wrote the same halt for `pause POOL` and for `pause --all`. */
  mayBeFleets: z.literal(true).optional(),
});
export type Halt = z.infer<typeof haltSchema>;

type HasHalts = { readonly lifecycle: { readonly halts: readonly Halt[] } };

export function isHalted({ lifecycle }: HasHalts): boolean {
  return lifecycle.halts.length > 0;
}

export function isHaltedBy({ lifecycle }: HasHalts, cause: HaltCause): boolean {
  return lifecycle.halts.some((halt) => halt.cause === cause);
}

/** A halt as people and programs are shown it. */
export interface ShownHalt {
  readonly reason: HaltReason;
  readonly cause: HaltCause;
  readonly text: string;
  readonly at: number;
}

/** Oldest first, but a failed revision before all else: where only one is shown, a pause must not hide that. */
export function haltsOf({ lifecycle }: HasHalts): ShownHalt[] {
  const isGrave = ({ cause }: Halt): number => Number(cause === 'gate-failed' || cause === 'no-way-back');
  return lifecycle.halts
    .toSorted((a, b) => isGrave(b) - isGrave(a))
    .map(({ cause, text, at }) => ({ reason: REASON_OF[cause], cause, text, at }));
}

/** The text of every halt, one below the other. */
export function haltText(rollout: HasHalts): string {
  return haltsOf(rollout)
    .map(({ text }) => text)
    .join('\n');
}
