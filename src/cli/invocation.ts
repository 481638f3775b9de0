import type { Env } from '../ports/env.ts';
import type { Connection } from '../wiring/sites.ts';
import type { Screen, Terminal } from './terminal.ts';

/** What a command line runs in. */
export interface Process {
  readonly env: Env;
  readonly cwd: string;
  readonly stdin?: (() => NodeJS.ReadableStream) | undefined;
  readonly stdout: Screen;
  readonly stderr: Screen;
  /** Pools to work on, in place of those of a config file. */
  readonly pools?: ((terminal: Terminal) => Connection) | undefined;
}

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
  readonly process: Process;
  /** Runs another command line, and gives its exit code. */
  readonly run: (args: readonly string[], process: Process) => Promise<number>;
}
