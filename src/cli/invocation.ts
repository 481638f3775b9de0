import type { Env } from '../ports/env.ts';
import type { Terminal } from './terminal.ts';

export interface Options {
  readonly json?: boolean;
  readonly to?: string;
  readonly refresh?: boolean;
  readonly reconfigure?: boolean;
  readonly wait?: boolean;
  readonly force?: boolean;
  readonly watch?: boolean;
  readonly attention?: boolean;
  readonly prometheus?: boolean;
  readonly strict?: boolean;
  readonly lift?: string;
  readonly node?: string[];
  readonly all?: boolean;
  readonly running?: boolean;
  readonly dryRun?: boolean;
  readonly rollout?: string;
  readonly limit?: string;
  readonly output?: string;
  readonly out?: string;
  readonly scope?: string;
  readonly name?: string;
  readonly tag?: string[];
  readonly from?: string;
  readonly varFile?: string[];
}

/** What a command is given. */
export interface Invocation {
  /** Empty if it was left out. */
  readonly operand: string;
  /** The node of `skip` and `force`. */
  readonly secondOperand?: string | undefined;
  readonly options: Options;
  readonly configPath: string;
  readonly cwd: string;
  readonly env: Env;
  readonly terminal: Terminal;
}
