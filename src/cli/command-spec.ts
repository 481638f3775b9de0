import type { Invocation } from './invocation.ts';

export interface CommandSpec {
  readonly name: string;
  readonly operand?: string;
  readonly summary: string;
  readonly options: readonly (readonly [flags: string, description: string, repeats?: 'repeatable'])[];
  readonly examples: readonly string[];
  /** Loaded only when it runs, so that `--help` starts quickly. */
  readonly load: () => Promise<(invocation: Invocation) => Promise<number>>;
}
