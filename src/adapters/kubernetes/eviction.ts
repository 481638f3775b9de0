import type { Eviction } from '../../ports/cluster.ts';
import type { PodRef } from '../../rollout/model/cluster.ts';
import type { Api } from './api.ts';
import { failureOf, isAdmissionRefusal, statusOf, wordsOf } from './status.ts';
import type { Call, Reply } from './transport.ts';

/** Whether an error is about this pod, rather than about us or the server. */
function isNotNow(reply: Reply): boolean {
  const status = statusOf(reply);
  if (!status) return false;
  const byBudget = status.details?.causes?.some(({ reason }) => reason === 'DisruptionBudget');
  // 429 while a budget is spent, 500 when two match, 403 or 409 while its status is in disorder.
  if (byBudget || /disruption ?budget|\bpdb\b/i.test(status.message.replace(/"[^"]*"/g, ''))) return true;
  return reply.status === 409 || (reply.status === 403 && /being terminated/.test(status.message));
}

export async function evict(api: Api, { namespace, name, uid }: PodRef, signal: AbortSignal): Promise<Eviction> {
  const call: Call = {
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/pods/${name}/eviction`,
    // Without the UID, a repeat could evict a StatefulSet's new pod of the same name.
    body: {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { namespace, name },
      deleteOptions: { preconditions: { uid } },
    },
    signal,
  };
  const reply = await api.call(call);
  if (reply.status < 300) return { kind: 'evicted' };
  if (isAdmissionRefusal(reply)) return { kind: 'later', words: wordsOf(reply) };
  const gone = reply.status === 404 || (reply.status === 409 && reply.body.includes(uid));
  if (gone && statusOf(reply)) return { kind: 'evicted' };
  if (isNotNow(reply)) return { kind: 'later', words: wordsOf(reply) };
  throw failureOf(reply, call, api.name);
}
