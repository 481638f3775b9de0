import { spawn } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { prometheusCheck, webhookCheck } from '../../../src/adapters/http/checks.ts';
import { slackNotifier, webhookNotifier } from '../../../src/adapters/http/notifiers.ts';
import { directProbe } from '../../../src/adapters/http/probe.ts';
import { until } from '../../rigs/kubernetes/control-plane.ts';
import { freePort } from '../../rigs/network.ts';
import { programs } from '../../rigs/programs.ts';

async function serve(answer, host = '127.0.0.1') {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push({ headers: request.headers, body: await text(request) });
    answer(response);
  });
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, port: server.address().port, url: `http://${host}:${server.address().port}/hush` };
}
const probe = async (address, port, timeoutMs = 10_000) =>
  (await directProbe({ address }, { port, path: '/', timeoutMs })).kind;

it.each([
  ['ok', (response) => response.end()],
  ['ok', (response) => response.write('never ends '.repeat(10_000))],
  ['failing', (response) => response.writeHead(503).end('{"healthy":false,"nodeEligible":false}')],
  ['ineligible', (response) => response.writeHead(503).end('{"nodeEligible":false}')],
  ['failing', (response) => response.destroy()],
  ['silent', () => {}],
])('probes a node that is %s', async (kind, answer) => {
  expect(await probe('127.0.0.1', (await serve(answer)).port, kind === 'silent' ? 100 : undefined)).toBe(kind);
});

it('tells a refusal from having no address', async () => {
  expect([await probe('127.0.0.1', await freePort()), await probe(undefined, 1)]).toEqual(['refused', 'unmeasured']);
});

it.runIf(
  Object.values(networkInterfaces())
    .flat()
    .some(({ address }) => address === '::1'),
)('probes over IPv6', async () => {
  expect(await probe('::1', (await serve((response) => response.end(), '::1')).port)).toBe('ok');
});

it.each([
  [204, '', 'pass'],
  [200, '{"verdict":"fail"}', 'fail'],
  [200, '{"verdict":"failed"}', 'unknown'],
  [412, '', 'fail'],
  [500, '', 'unknown'],
  [302, '', 'unknown'],
])('takes a webhook’s %i %s as %s', async (status, body, verdict) => {
  const { url, seen } = await serve((response) => response.writeHead(status).end(body));
  expect((await webhookCheck({ url, tokenEnv: 'T' }, { pool: 'web' }, { T: 't' })).verdict).toBe(verdict);
  expect(seen).toMatchObject([{ headers: { authorization: 'Bearer t' }, body: '{"pool":"web"}' }]);
});

it.skipIf(!programs('prometheus'))('judges queries of a real Prometheus', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-prometheus-'));
  const host = `127.0.0.1:${await freePort()}`;
  const ask = async (query) => (await prometheusCheck({ url: `http://${host}`, query, min: 1, max: 5 }, {})).verdict;
  expect(await ask('1')).toBe('unknown');
  writeFileSync(join(folder, 'prometheus.yml'), '');
  const server = spawn(programs('prometheus')('prometheus'), [`--web.listen-address=${host}`], {
    cwd: folder,
    stdio: 'ignore',
  });
  onTestFinished(async () => {
    if (server.kill('SIGKILL')) await once(server, 'exit');
    rmSync(folder, { recursive: true });
  });
  await until('Prometheus', async () => (await ask('1')) === 'pass');
  const verdicts = {
    'vector(5)': 'pass',
    'vector(6)': 'fail',
    '0': 'fail',
    '1/0': 'fail',
    '0/0': 'unknown',
    nothing: 'unknown',
    '(': 'unknown',
  };
  for (const [query, verdict] of Object.entries(verdicts)) expect([query, await ask(query)]).toEqual([query, verdict]);
});

const notice = { id: '7', kind: 'halted', at: 0, pool: 'web', rollout: 'r', text: '<!channel> & more' };

it('keeps outside text as text in Slack, and its URL out of errors', async () => {
  const { url, seen } = await serve((response) => response.writeHead(404).end());
  await expect(slackNotifier({ urlEnv: 'U' }, { U: url })(notice, AbortSignal.timeout(10_000))).rejects.toThrow(
    /^(?!.*hush).*404/,
  );
  expect(JSON.parse(seen[0].body)).toMatchObject({
    text: 'web halted: &lt;!channel&gt; &amp; more',
    blocks: [{ text: { type: 'plain_text' } }],
  });
});

it('signs a CloudEvent', async () => {
  const { url, seen } = await serve((response) => response.end());
  await webhookNotifier(
    { url, secretEnv: 'S' },
    { S: `whsec_${btoa('key')}` },
    { now: () => 5000 },
  )(notice, AbortSignal.timeout(10_000));
  const [{ headers, body }] = seen;
  expect(JSON.parse(body)).toMatchObject({
    specversion: '1.0',
    type: 'noderoll.rollout.halted',
    data: { text: notice.text },
  });
  expect(headers['webhook-signature']).toBe(
    `v1,${createHmac('sha256', 'key').update(`web:7.5.${body}`).digest('base64')}`,
  );
});
