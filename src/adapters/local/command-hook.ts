import { spawn } from 'node:child_process';
import type { Env } from '../../ports/env.ts';
import type { HookAnswer, HookMessage } from '../../rollout/model/hook.ts';
import type { HookSpec } from '../../rollout/model/policy.ts';
import { excerpt } from '../excerpt.ts';

/** `EX_TEMPFAIL` of sysexits.h. */
const NOT_YET = 75;
const KEPT_CHARACTERS = 1000;
/** Its own children may hold its output open for ever. */
const LAST_WORDS_MS = 200;

/** Runs the program itself, with no shell, and gives it the message on stdin. The signal kills it. */
export function commandHook(
  { command, folder }: HookSpec & { kind: 'command' },
  message: HookMessage,
  env: Env,
  signal: AbortSignal,
): Promise<HookAnswer> {
  const [program = '', ...args] = command;
  return new Promise((resolve) => {
    const child = spawn(program, args, { cwd: folder, env, signal, killSignal: 'SIGKILL' });
    let output = '';
    const streams = [child.stdout, child.stderr];
    for (const stream of streams) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-KEPT_CHARACTERS);
      });
    }
    // It need not read its input.
    child.stdin.on('error', () => undefined).end(JSON.stringify(message));
    child.on('error', (error: NodeJS.ErrnoException) =>
      resolve({ kind: 'no', words: `it could not be run (${error.code})` }),
    );
    child.on('exit', () => {
      setTimeout(() => {
        for (const stream of streams) stream.destroy();
      }, LAST_WORDS_MS).unref();
    });
    child.on('close', (code, killedBy) => {
      const words = excerpt(`${code === null ? killedBy : `exit code ${code}`} ${output.trim().split('\n').at(-1)}`);
      resolve({ kind: code === 0 ? 'done' : code === NOT_YET ? 'not-yet' : 'no', words });
    });
  });
}
