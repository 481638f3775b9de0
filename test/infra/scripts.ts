import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

/**
 * Runs a written script with stand-ins for the clouds' CLIs, and gives the arguments of each call. It shows what a shell
 * makes of the script, and nothing of what a cloud would answer. A call that only looks finds nothing, but for `answers`.
 */
export async function callsOf(cli, script, { env = {}, answers = '' } = {}) {
  const [bin, log] = ['stand-ins', 'calls'].map(cli.path);
  mkdirSync(bin, { recursive: true });
  writeFileSync(log, '');
  const standIn = `#!/bin/bash\n{ printf '%s\\037' "\${0##*/}" "$@"; printf '\\036'; } >>${log}\ncase "$*" in ${answers} *describe-access-entry* | *'subnet show'*) exit 1;; *) echo ANSWER;; esac\n`;
  for (const name of ['aws', 'az', 'gcloud', 'tofu', 'kubectl', 'kubelogin', 'npx'])
    writeFileSync(`${bin}/${name}`, standIn.replace('case', "[[ $* == *'-f -'* ]] && cat >/dev/null\ncase"), {
      mode: 0o755,
    });
  await promisify(execFile)(cli.path(script), [], {
    env: { PATH: `${bin}:${dirname(process.execPath)}:/usr/bin:/bin`, ...env },
  });
  return readFileSync(log, 'utf8')
    .split('\x1e')
    .slice(0, -1)
    .map((call) => call.split('\x1f').slice(0, -1));
}

export const linesOf = (calls) => calls.map((call) => call.join(' ')).join('\n');
