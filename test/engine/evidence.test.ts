import { expect, it } from 'vitest';
import { systemClock } from '../../src/adapters/local/clock.ts';
import { Failure } from '../../src/ports/failure.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { evidenceFrom } from '../../src/wiring/evidence.ts';

const NODE = { id: 'new-1', providerId: 'aws:///a/new-1', address: '127.0.0.1', nodeName: 'new-1' };
const HOSTILE = '\u001b]0;title\u0007\u001b[2J"€\\\u202e'.repeat(500);

function take({ consoleOutput, clock = systemClock, line = 'a line' }) {
  const lines = Array(5000).fill(line);
  const report = async () => ({ conditions: lines, taints: lines, events: lines, pods: lines, gaps: lines });
  const probe = async () => ({ kind: 'failing', detail: 'HTTP 503', body: line });
  return evidenceFrom({ probe, cluster: async () => ({ report }), consoleOutput, clock })(
    NODE,
    NODE,
    defaultPolicy.health,
  );
}

it.each([HOSTILE, 'x'])(
  'is under 64 kB whatever a node says, with no control character, and has the end of the console',
  async (line) => {
    const evidence = await take({
      line,
      consoleOutput: async () => `${`${line}\r\n`.repeat(20_000 / Math.sqrt(line.length))}Kernel panic\r\n\0\0`,
    });
    const text = JSON.stringify(evidence);
    expect([Buffer.byteLength(text) < 63_000, /\\u00|\u202e/.test(text), evidence.console.at(-1)]).toEqual([
      true,
      false,
      'Kernel panic',
    ]);
  },
);

it.each([
  ['Not allowed', () => Promise.reject(new Failure('denied', 'Not allowed: ec2:GetConsoleOutput.'))],
  ['no answer in time', () => new Promise(() => undefined)],
])('has all the rest where the console gives "%s"', async (words, consoleOutput) => {
  const evidence = await take({ consoleOutput, clock: { timeout: () => AbortSignal.timeout(500) } });
  expect(evidence).toMatchObject({ probe: 'HTTP 503', console: [], pods: expect.arrayContaining(['a line']) });
  expect(evidence.gaps[0]).toContain(`its console: ${words}`);
});
