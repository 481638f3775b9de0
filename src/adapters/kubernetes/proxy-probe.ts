import { explain } from '../../ports/failure.ts';
import type { HealthProbe } from '../../ports/health.ts';
import type { ProbeResult } from '../../rollout/model/probe.ts';
import { MAX_HEALTH_REPLY_BYTES, readHealthReply } from '../health-reply.ts';
import type { Api } from './api.ts';
import { statusOf, wordsOf } from './status.ts';
import { Overdue, type Reply } from './transport.ts';

/** The server answers 503 when it cannot reach the node, as the node does when it is ill. The body tells which. */
function resultOf(reply: Reply): ProbeResult {
  const detail = wordsOf(reply);
  if (reply.status >= 500 && /error trying to reach service/.test(detail)) {
    // With a tunnel to the nodes, these are about the tunnel.
    if (/no agent available|dial unix|konnectivity/i.test(detail)) return { kind: 'unmeasured', detail };
    if (/connection refused/.test(detail)) return { kind: 'refused', detail: 'connection refused' };
    return { kind: /EOF|connection reset|malformed HTTP/.test(detail) ? 'failing' : 'silent', detail };
  }
  // The server's throttle, and a gateway before it, answer in plain text.
  if (statusOf(reply) || [429, 502, 504].includes(reply.status)) return { kind: 'unmeasured', detail };
  return readHealthReply(reply.status, reply.body);
}

/** Asks a node through the API server's node proxy. */
export function proxyProbe(api: Api): HealthProbe {
  return async ({ nodeName }, { port, path, timeoutMs }) => {
    if (!nodeName) return { kind: 'unmeasured', detail: 'it has no Kubernetes Node yet' };
    try {
      const proxied = `/api/v1/nodes/http:${nodeName}:${port}/proxy${path}`;
      return resultOf(await api.call({ method: 'GET', path: proxied, timeoutMs, maxBytes: MAX_HEALTH_REPLY_BYTES }));
    } catch (error) {
      if (error instanceof Error && error.cause instanceof Overdue)
        return { kind: 'silent', detail: error.cause.message };
      return { kind: 'unmeasured', detail: explain(error) };
    }
  };
}
