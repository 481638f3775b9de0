import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { run } from '../../src/cli/program.ts';

export const BIN = fileURLToPath(new URL('../../dist/package/cli.js', import.meta.url));

const [folders, children] = [[], []];

/** Ends every process that a failed test left running, and removes the folders. */
export function clearWorkspaces() {
  for (const child of children.splice(0)) child.kill('SIGKILL');
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

/** A folder in which to run the built CLI, as its own process and with no environment but this. */
export function workspace(config, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-'));
  folders.push(folder);
  const offline = { AWS_EC2_METADATA_DISABLED: 'true', METADATA_SERVER_DETECTION: 'none' };

  /** Gives the process, with `ended`: a promise of `{code, signal, stdout, stderr, json}`. */
  function launch(...args) {
    const child = spawn(process.execPath, [BIN, ...args], {
      cwd: folder,
      env: { PATH: process.env.PATH, HOME: folder, NODEROLL_USER: 'ada', ...offline, ...env },
    });
    children.push(child);
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr']) {
      child[stream].setEncoding('utf8').on('data', (text) => {
        output[stream] += text;
      });
    }
    const ended = once(child, 'close').then(([code, signal]) => {
      const json = args.includes('--json') && output.stdout ? JSON.parse(output.stdout) : undefined;
      return { code, signal, ...output, json };
    });
    return Object.assign(child, { ended });
  }

  const cli = (...args) => launch(...args).ended;
  const path = (name) => join(folder, name);
  const write = (name, content) =>
    writeFileSync(path(name), typeof content === 'string' ? content : stringify(content));
  if (config) write('noderoll.yaml', config);
  return Object.assign(cli, { env, launch, folder, path, write });
}

/** Resolves once a launched CLI has logged these words. */
export function said(child, words) {
  let heard = '';
  return new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => {
      heard += text;
      if (words.test(heard)) resolve(heard);
    });
    child.ended.then(() => reject(new Error(`it ended without ${words}:\n${heard}`)));
  });
}

/** The arguments of each `noderoll …` command that a message names. */
export function commandsIn(text) {
  const named = text.matchAll(
    /(?:: |, or |run )noderoll ([a-z]+)((?: (?!or\b|and\b)[\w-]+)?(?: --to \w+| --[a-z]+)*)/g,
  );
  return [...named].map(([, name, rest]) => `${name}${rest}`.split(' '));
}

/** The CLI in this process, which spares it a start. The clouds' SDKs read this process's own environment. */
export async function runHere(cwd, args) {
  let output = '';
  const screen = { write: (text) => (output = `${output}${text}`) };
  return { code: await run(args, { cwd, env: { HOME: cwd }, stdout: screen, stderr: screen }), output };
}
