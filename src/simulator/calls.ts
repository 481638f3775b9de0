import type { CheckSpec } from '../rollout/model/policy.ts';
import type { CheckResult, ProbeResult } from '../rollout/model/probe.ts';

export interface Call {
  readonly port: 'pool' | 'cluster' | 'store' | 'workflow';
  readonly verb: string;
  readonly writes: boolean;
  /** The machines, Node or pod that it is about. */
  readonly subjects?: readonly string[];
  /** How it changes the pool's desired size, if it lands. */
  readonly sizeChange?: number;
}

/** Every call to a simulated port passes through this, which is where faults and observers attach. */
export type Gateway = <T>(call: Call, perform: () => T | Promise<T>) => Promise<T>;

/** What becomes of one call. It may land and never be answered, or fail and land later. */
export interface CallRecorder {
  /** Just before it takes effect. What it returns is called just after. */
  lands(): (() => void) | undefined;
  answered(result: unknown): void;
  failed(error: unknown): void;
}

/** Sees all that passes between the runners and the world. Each site is one `runner`. */
export interface Recorder {
  called(runner: number, call: Call): CallRecorder;
  probed(runner: number, address: string | undefined, result: ProbeResult): void;
  measured(runner: number, check: CheckSpec, result: CheckResult): void;
}
