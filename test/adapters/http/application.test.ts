import { describe, expect, it, onTestFinished } from 'vitest';
import { prometheusCheck } from '../../../src/adapters/http/checks.ts';
import { webhookHook } from '../../../src/adapters/http/hook.ts';
import { commandHook } from '../../../src/adapters/local/command-hook.ts';
import { defaultCompare } from '../../../src/rollout/model/policy.ts';
import { serve } from '../../rigs/checks.ts';

const MESSAGE = { hook: 'beforeDrain', id: 'r1/old-1', node: { name: '$(reboot)' } };
const never = () => new AbortController().signal;

describe('a webhook', () => {
  async function ask(answer, signal = never()) {
    const url = await serve(onTestFinished, answer);
    return webhookHook({ url, tokenEnv: 'TOKEN' }, MESSAGE, { TOKEN: 'open-sesame' }, signal);
  }

  it.each([
    [200, 'done'],
    [204, 'done'],
    [202, 'not-yet'],
    [409, 'no'],
    [422, 'no'],
    [404, 'not-yet'],
    [500, 'not-yet'],
  ])('that answers %i says %s', async (status, kind) => {
    expect((await ask((_request, response) => response.writeHead(status).end())).kind).toBe(kind);
  });

  it('is not followed where it redirects', async () => {
    const paths = [];
    const { kind } = await ask(
      ({ url }, response) => paths.push(url) && response.writeHead(307, { location: '/other' }).end(),
    );
    expect([kind, paths]).toEqual(['not-yet', ['/']]);
  });

  it('that hangs is not done, and one that floods is cut short', async () => {
    expect((await ask(() => undefined, AbortSignal.timeout(200))).kind).toBe('not-yet');
    const flood = (_request, response) => {
      const more = () => response.write('x'.repeat(65_536), (error) => error || more());
      more();
    };
    expect((await ask(flood)).words).toHaveLength(201);
  });

  it('has its words kept as one line, without the token', async () => {
    const { words } = await ask(({ headers }, response) =>
      response.writeHead(409).end(`\u001b[2Jno\n${headers.authorization}`),
    );
    expect(words).toBe('HTTP 409 no Bearer [token]');
  });
});

describe('a command', () => {
  const run = (command, signal = never()) => commandHook({ command, folder: '.' }, MESSAGE, {}, signal);
  const script = (text, ...args) => [process.execPath, '-e', text, ...args];

  it.each([
    [0, 'done'],
    [75, 'not-yet'],
    [1, 'no'],
  ])('that exits with %i says %s', async (code, kind) => {
    expect((await run(script(`process.exit(${code})`))).kind).toBe(kind);
  });

  it('gets its arguments and its message as text', async () => {
    const echo = "console.log(process.argv[1], JSON.parse(require('fs').readFileSync(0)).node.name)";
    expect((await run(script(echo, '$HOME; `id`'))).words).toBe('exit code 0 $HOME; `id` $(reboot)');
  });

  it('that is missing says no', async () => {
    expect(await run(['./no-such-program'])).toEqual({ kind: 'no', words: 'it could not be run (ENOENT)' });
  });

  it('that floods for ever is ended by the signal', async () => {
    const { kind } = await run(script("setInterval(() => console.log('x'.repeat(1e5)), 1)"), AbortSignal.timeout(500));
    expect(kind).not.toBe('done');
  });
});

describe('a query that is to be compared', () => {
  async function measure(series) {
    const result = series.map(([metric, value]) => ({ metric, value: [1, value] }));
    const body = JSON.stringify({ data: { resultType: 'vector', result } });
    const url = await serve(onTestFinished, (_request, response) => response.end(body));
    return prometheusCheck({ url, query: 'q', compare: defaultCompare }, {});
  }

  it.each([
    ['matches no series', []],
    ['has no label node', [[{ instance: 'a' }, '1']]],
    [
      'gives NaN',
      [
        [{ node: 'a' }, 'NaN'],
        [{ node: 'b' }, '+Inf'],
      ],
    ],
    [
      'several series for one node',
      [
        [{ node: 'a', code: '1' }, '1'],
        [{ node: 'a', code: '2' }, '1'],
      ],
    ],
    ['negative', [[{ node: 'a' }, '-1']]],
    ['the limit is 10000', Array.from({ length: 10_001 }, (_, index) => [{ node: `n${index}` }, '1'])],
  ])('could not be measured: %s', async (words, series) => {
    expect(await measure(series)).toEqual({ verdict: 'unknown', detail: expect.stringContaining(words) });
  });

  it('leaves out the one node that gives NaN', async () => {
    expect(
      (
        await measure([
          [{ node: 'a' }, 'NaN'],
          [{ node: 'b' }, '2'],
        ])
      ).series,
    ).toEqual(new Map([['b', 2]]));
  });
});
