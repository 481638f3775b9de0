import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';

export function answerStatus(response, code, message, headers = {}) {
  response.writeHead(code, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', message, code }));
}

/**
 * A proxy before the API server. It serves the node proxy itself, as the real one refuses loopback addresses. Set
 * `intercept(request, response)` and return true from it to answer a call in the server's place.
 */
export async function startFront({ api, server, tls, kubeconfigFor }) {
  const agent = new https.Agent({ keepAlive: true, ca: tls.cert });
  const front = { intercept: undefined, connections: 0, bytes: 0 };
  const relay = (response) => (answer) => {
    answer.on('data', ({ length }) => {
      front.bytes += length;
    });
    answer.pipe(response.writeHead(answer.statusCode, answer.headers));
  };

  async function proxyToNode(response, name, port, path) {
    const node = await api.get(`/api/v1/nodes/${name}`).catch(() => undefined);
    if (!node) return answerStatus(response, 404, `nodes "${name}" not found`);
    const host = node.status.addresses.find(({ type }) => type === 'InternalIP').address;
    const request = http.get({ host, port, path, agent: false }, relay(response)).on('error', ({ code }) => {
      const words = code === 'ECONNREFUSED' ? `dial tcp ${host}:${port}: connect: connection refused` : 'EOF';
      if (!response.headersSent) answerStatus(response, 503, `error trying to reach service: ${words}`);
    });
    response.on('close', () => request.destroy());
  }

  const listener = https.createServer(tls, (request, response) => {
    if (front.intercept?.(request, response)) return;
    const proxied = /^\/api\/v1\/nodes\/(?:http:)?([^:/]+):(\d+)\/proxy(\/.*)$/.exec(request.url);
    if (proxied) return void proxyToNode(response, ...proxied.slice(1));
    const { method, headers } = request;
    const onward = https.request(server + request.url, { method, headers, agent }, relay(response));
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(listener.on('secureConnection', () => front.connections++).listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${listener.address().port}`;
  const stop = () => listener.close().closeAllConnections();
  return Object.assign(front, { url, kubeconfig: kubeconfigFor({ token: 'noderoll' }, url), stop });
}
