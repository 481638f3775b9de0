#!/usr/bin/env node
import { run } from './program.ts';

// The AWS SDK warns about Node 20 at every start, and there is nothing that a user of ours should do about it.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// `noderoll history workers | head` closes the pipe early. A rollout must go on even so.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

const { argv, env, stdout, stderr } = process;
const code = await run(argv.slice(2), { env, stdout, stderr, cwd: process.cwd(), stdin: () => process.stdin });
// An SDK's idle sockets would keep the process alive.
stdout.write('', () => stderr.write('', () => process.exit(code)));
