import type { Payload } from '../rollout/model/payload.ts';
import type { Phase } from '../rollout/model/phase.ts';

/**
 * The step's answer, and all that a workflow knows. It passes through the state named `phase`, and then
 * - `wait`: waits `waitSeconds` (whole, at most 60) and calls the step with `payload`;
 * - `hand-over`: either calls the step with `payload`, which starts a new execution and answers `done`, or continues
 *   as new with `payload` less its `op`;
 * - `done`: ends.
 */
export interface Turn {
  readonly next: 'wait' | 'hand-over' | 'done';
  readonly phase: Phase;
  readonly waitSeconds: number;
  readonly payload: Payload;
  /** A line for the console. No secret and no list of nodes. */
  readonly summary: string;
}

/** A cloud's workflow engine. */
export interface Workflow {
  /** How many turns fit into one execution, with room for retries. */
  readonly maxTurns: number;
  /** Gives the execution's handle. `name` has at most 80 letters, digits, `_` and `-`; a repeat is harmless. */
  start(name: string, payload: Payload): Promise<string>;
  isRunning(handle: string): Promise<boolean>;
  /** Its page in the cloud's console. */
  link(handle: string): string;
}
