/** Where a rollout stands. Workflows have a state of each name, so that the cloud's console shows it. */
export const PHASES = [
  'preflight',
  'step-batch',
  'check-health',
  'soak',
  'await-approval',
  'roll-back',
  'halted',
  'clean-up',
] as const;
export type Phase = (typeof PHASES)[number];

/** Why a rollout is halted, as JSON output gives it. Each stands for one or more precise causes. */
export const HALT_REASONS = ['paused', 'approval', 'drain', 'capacity', 'blind', 'failed'] as const;
export type HaltReason = (typeof HALT_REASONS)[number];

export const OUTCOMES = ['succeeded', 'rolled-back', 'aborted'] as const;
export type Outcome = (typeof OUTCOMES)[number];
