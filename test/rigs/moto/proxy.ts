import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const S3_ACTIONS = { GET: 'GetObject', PUT: 'PutObject', DELETE: 'DeleteObject' };

function callOf(incoming, body) {
  const [, key, region, signedAs] =
    /Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)/.exec(incoming.headers.authorization) ?? [];
  const service = signedAs === 'monitoring' ? 'cloudwatch' : signedAs;
  const common = { key, region, service, userAgent: incoming.headers['user-agent'] };
  const target = incoming.headers['x-amz-target'];
  if (target) return { ...common, action: target.split('.').at(-1), params: JSON.parse(body) };
  const url = new URL(incoming.url, 'http://127.0.0.1');
  const path = decodeURIComponent(url.pathname);
  if (service === 's3') {
    const action = url.searchParams.has('list-type') ? 'ListBucket' : S3_ACTIONS[incoming.method];
    return { ...common, action, params: { path } };
  }
  if (service === 'eks') return { ...common, action: 'DescribeCluster', params: { name: path.split('/')[2] } };
  const params = Object.fromEntries(new URLSearchParams(body.toString()));
  return { ...common, action: params.Action ?? path.split('/').at(-1), params };
}

function refuse(response, call, { status = 400, code, message = code }, isJson) {
  const error = `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;
  const xml = { s3: error, ec2: `<Response><Errors>${error}</Errors></Response>` }[call.service];
  response.writeHead(status, { 'x-amzn-errortype': code });
  response.end(isJson ? JSON.stringify({ __type: code, message }) : (xml ?? `<ErrorResponse>${error}</ErrorResponse>`));
}

/**
 * Stands between the product and moto. It records each call as `{service, action, params, key}`, and takes faults:
 * `{action, times, when, code, status, message}` answers with that error, and `{action, drop: 'request' | 'answer'}`
 * cuts the connection before or after AWS has acted. With `drop: 'effect'` the call is accepted and does nothing, and
 * `delayMs` holds it up first.
 */
export async function startProxy(port, afterWrite) {
  const calls = [];
  const faults = [];
  let intercept;
  const server = createServer(async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const call = callOf(incoming, body);
    calls.push(call);
    const fault = faults.find(
      (one) => one.times > 0 && (one.action ?? call.action) === call.action && (one.when?.(call) ?? true),
    );
    if (fault) fault.times -= 1;
    if (fault?.delayMs) await sleep(fault.delayMs);
    if (fault?.drop === 'effect') return response.end(`<${call.action}Response/>`);
    if (fault?.drop === 'request') return response.destroy();
    if (fault?.code) return refuse(response, call, fault, 'x-amz-target' in incoming.headers);
    const verdict = await intercept?.(call);
    if (verdict?.code) return refuse(response, call, verdict, 'x-amz-target' in incoming.headers);
    if (verdict) return response.end(verdict.body);
    const { expect: _, ...headers } = incoming.headers;
    const outgoing = request({
      host: '127.0.0.1',
      port,
      method: incoming.method,
      path: incoming.url,
      headers,
      agent: false,
    });
    try {
      const [answer] = await once(outgoing.end(body), 'response');
      const reply = await buffer(answer);
      call.status = answer.statusCode;
      if (call.service === 'autoscaling' && !call.action.startsWith('Describe')) await afterWrite(call);
      if (fault?.drop === 'answer') return response.destroy();
      const { connection: _close, ...kept } = answer.headers;
      response.writeHead(answer.statusCode, kept).end(reply);
    } catch {
      response.destroy();
    }
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    calls,
    /** `judge(call)` may give an error like a fault's, or the `{body}` of the answer. */
    intercept(judge) {
      intercept = judge;
    },
    /** Gives a function that lifts the fault. */
    fault(given) {
      const fault = { times: 1, ...given };
      faults.push(fault);
      return () => {
        fault.times = 0;
      };
    },
    stop: () => server.close().closeAllConnections(),
  };
}
