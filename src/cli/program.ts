import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { Command, CommanderError } from 'commander';
import { explain, Failure, isTransient } from '../ports/failure.ts';
import { COMMANDS } from './catalog.ts';
import type { CommandSpec } from './command-spec.ts';
import { EXIT } from './exit-codes.ts';
import type { Options, Process } from './invocation.ts';
import { Terminal } from './terminal.ts';

const EXIT_CODES = `
Exit codes: 0 done or nothing to do, 1 unexpected, 2 usage, config, credentials or state,
            3 rolled back, 4 halted, aborted or refused.`;

function examples(lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  noderoll ${line}`).join('\n')}`;
}

function exitCodeOf(error: unknown): number {
  if (!(error instanceof Failure)) return EXIT.unexpected;
  if (error.kind === 'refused' || error.kind === 'capacity') return EXIT.stopped;
  return isTransient(error) ? EXIT.unexpected : EXIT.usage;
}

async function execute(spec: CommandSpec, command: Command, process: Process): Promise<number> {
  const { env, cwd, stdout, stderr } = process;
  const { config = 'noderoll.yaml', ...options } = command.optsWithGlobals<Options & { config?: string }>();
  const terminal = new Terminal(stdout, stderr, env, options.json === true);
  const [operand = '', secondOperand] = command.args;
  try {
    return await (await spec.load())({
      operand,
      secondOperand,
      options,
      configPath: resolve(cwd, config),
      cwd,
      env,
      terminal,
      process,
      run,
    });
  } catch (error) {
    const about = operand && spec.operand?.includes('pool') ? `${operand}: ` : '';
    if (error instanceof Failure) terminal.error(`${about}${explain(error)}`);
    else if (env.NODEROLL_DEBUG && error instanceof Error) terminal.error(error.stack ?? error.message);
    else terminal.error(`${about}unexpected: ${explain(error)}\n  Set NODEROLL_DEBUG=1 to see where it happened.`);
    return exitCodeOf(error);
  }
}

/** Runs one command line, and gives its exit code. */
export async function run(args: readonly string[], process: Process): Promise<number> {
  const { version }: { version: string } = createRequire(import.meta.url)('noderoll/package.json');
  let code: number = EXIT.done;
  const program = new Command('noderoll')
    .description('Replaces the nodes of a cloud pool in batches, behind health gates, and rolls back if they are bad.')
    .version(version)
    .option('-c, --config <file>', 'the config (default noderoll.yaml)')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (text) => process.stdout.write(text), writeErr: (text) => process.stderr.write(text) })
    .showHelpAfterError('  Run it with --help for its usage.')
    .exitOverride()
    .addHelpText('after', `${examples(['demo', 'practice', 'init', 'plan workers', 'start workers'])}\n${EXIT_CODES}`);
  for (const spec of COMMANDS) {
    const command = program.command([spec.name, spec.operand].join(' ').trim()).description(spec.summary);
    for (const [flags, description, repeats] of spec.options) {
      if (repeats)
        command.option(flags, description, (value, earlier: string[] | undefined) => [...(earlier ?? []), value]);
      else command.option(flags, description);
    }
    command.addHelpText('after', examples(spec.examples)).action(async () => {
      code = await execute(spec, command, process);
    });
  }
  try {
    await program.parseAsync(args, { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
    throw error;
  }
}
