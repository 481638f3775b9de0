import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { programs } from '../programs.ts';

/** OpenTofu with the real Google provider, initialised in `infra/gcp` of a folder. */
export async function tofuIn(folder) {
  const program = programs('tofu')('tofu');
  /** A proxy that lets nothing through. A plan of new resources needs no answer from Google. */
  const wall = createServer((socket) => socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  await once(wall.listen(0, '127.0.0.1').unref(), 'listening');
  const env = {
    HOME: folder,
    GOOGLE_OAUTH_ACCESS_TOKEN: 'none',
    CHECKPOINT_DISABLE: '1',
    HTTPS_PROXY: `http://127.0.0.1:${wall.address().port}`,
  };
  const tofu = async (...args) =>
    (await promisify(execFile)(program, args, { cwd: join(folder, 'infra/gcp'), env, maxBuffer: 1 << 26 })).stdout;
  await tofu('init', '-backend=false', `-plugin-dir=${join(program, '../../plugins')}`);
  return tofu;
}
