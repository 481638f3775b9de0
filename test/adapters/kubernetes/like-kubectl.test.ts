import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { openApi } from '../../../src/adapters/kubernetes/api.ts';
import { proxyFor } from '../../../src/adapters/kubernetes/proxy.ts';
import { systemClock } from '../../../src/adapters/local/clock.ts';

const tunnels = [];
/** Both the proxy, and the server behind it: it answers with the headers that it got. */
const server = createServer((request, response) => response.end(JSON.stringify(request.headersDistinct)));
server.on('connect', (request, socket) => {
  tunnels.push(request.url);
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  socket.pipe(connect(server.address().port, '127.0.0.1')).pipe(socket);
});
const here = () => `http://127.0.0.1:${server.address().port}`;
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());

async function headersAt(url, user, env) {
  const kubeconfig = JSON.stringify({
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: url, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'u', user }],
  });
  const api = await openApi({ kind: 'text', kubeconfig }, { clock: systemClock, env });
  return JSON.parse((await api.call({ method: 'GET', path: '/version' })).body);
}

it("impersonates the kubeconfig's user with its groups, UID and extras", async () => {
  const user = {
    token: 't',
    as: 'ada',
    'as-groups': ['noderoll', 'ops'],
    'as-uid': '7',
    'as-user-extra': { 'a/b': ['c'] },
  };
  expect(await headersAt(here(), user, {})).toMatchObject({
    'impersonate-user': ['ada'],
    'impersonate-group': ['noderoll', 'ops'],
    'impersonate-uid': ['7'],
    'impersonate-extra-a%2fb': ['c'],
  });
});

it("goes through the environment's proxy", async () => {
  await headersAt('http://api.invalid:6443', { token: 't' }, { HTTP_PROXY: here() });
  expect(tunnels).toEqual(['api.invalid:6443']);
});

const PROXY = 'http://proxy.test:3128';
it.each([
  ['https://api.shop.test', { HTTPS_PROXY: PROXY }, PROXY],
  ['https://api.shop.test', { https_proxy: 'proxy.test:3128' }, PROXY],
  ['https://api.shop.test', { HTTP_PROXY: PROXY }, undefined],
  ['https://127.0.0.1:6443', { HTTPS_PROXY: PROXY }, undefined],
  ['https://localhost:6443', { HTTPS_PROXY: PROXY }, undefined],
  ['https://api.shop.test', { HTTPS_PROXY: PROXY, NO_PROXY: '*' }, undefined],
  ['https://api.shop.test', { HTTPS_PROXY: PROXY, no_proxy: 'a.test, SHOP.test' }, undefined],
  ['https://api.myshop.test', { HTTPS_PROXY: PROXY, NO_PROXY: 'shop.test' }, PROXY],
  ['https://shop.test', { HTTPS_PROXY: PROXY, NO_PROXY: '.shop.test' }, PROXY],
  ['https://api.shop.test', { HTTPS_PROXY: PROXY, NO_PROXY: '*.shop.test:443' }, undefined],
  ['https://api.shop.test:6443', { HTTPS_PROXY: PROXY, NO_PROXY: 'shop.test:443' }, PROXY],
  ['https://10.1.2.3', { HTTPS_PROXY: PROXY, NO_PROXY: '10.0.0.0/8' }, undefined],
  ['https://11.1.2.3', { HTTPS_PROXY: PROXY, NO_PROXY: '10.0.0.0/8,10.0.0.0/99' }, PROXY],
  ['https://[fd00::1]', { HTTPS_PROXY: PROXY, NO_PROXY: 'fd00::/8' }, undefined],
])('for %s under %j chooses the proxy %s', (url, env, proxy) => {
  expect(proxyFor(url, env)).toBe(proxy);
});
