import { get } from 'node:http';
import { connect } from 'node:net';
import type { HealthProbe } from '../../ports/health.ts';
import type { ProbeResult } from '../../rollout/model/probe.ts';
import { MAX_HEALTH_REPLY_BYTES, readHealthReply } from '../health-reply.ts';

const NO_ROUTE = ['ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH', 'EHOSTDOWN'];

function resultOf(error: NodeJS.ErrnoException): ProbeResult {
  const code = error.code ?? error.name;
  if (code === 'ECONNREFUSED') return { kind: 'refused', detail: 'connection refused' };
  if (NO_ROUTE.includes(code)) return { kind: 'silent', detail: `no route (${code})` };
  if (code === 'ECONNRESET' || code === 'EPIPE') return { kind: 'failing', detail: 'closed without a whole answer' };
  if (code.startsWith('HPE_')) return { kind: 'failing', detail: 'the answer is not HTTP' };
  // Out of sockets, no name service and the like: our trouble, not the node's.
  return { kind: 'unmeasured', detail: `could not ask (${code})` };
}

/** Asks the node itself, on a new connection each time: one that was kept open proves nothing about the listener. */
export const directProbe: HealthProbe = async ({ address }, { port, path, timeoutMs }) => {
  if (!address) return { kind: 'unmeasured', detail: 'it has no address yet' };
  const host = address.replace(/^\[|\]$/g, '');
  return new Promise((resolve) => {
    const end = (result: ProbeResult): void => {
      clearTimeout(timer);
      resolve(result);
      request.destroy();
    };
    const fail = (error: Error): void => end(resultOf(error));
    // An agent and an abort signal for each of a thousand probes would cost more than the probes.
    const options = { host, port, path, createConnection: () => connect(port, host) };
    const request = get({ ...options, headers: { 'user-agent': 'noderoll' } }, (response) => {
      let body = Buffer.alloc(0);
      const finish = (): void =>
        end(readHealthReply(response.statusCode ?? 0, body.toString('utf8', 0, MAX_HEALTH_REPLY_BYTES)));
      response.on('data', (chunk: Buffer) => {
        body = Buffer.concat([body, chunk]);
        if (body.length >= MAX_HEALTH_REPLY_BYTES) finish();
      });
      response.on('end', finish).on('error', fail);
    });
    const timer = setTimeout(() => end({ kind: 'silent', detail: `no answer within ${timeoutMs / 1000}s` }), timeoutMs);
    request.on('error', fail);
  });
};
