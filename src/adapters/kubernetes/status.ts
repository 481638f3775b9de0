import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { jsonIn } from '../parsing.ts';
import { SIGN_IN } from './credentials.ts';
import type { Call, Reply } from './transport.ts';

const statusSchema = z.object({
  kind: z.literal('Status'),
  message: z.string().default(''),
  details: z
    .object({ causes: z.array(z.object({ reason: z.string().optional(), message: z.string().optional() })).optional() })
    .optional(),
});
export type Status = z.infer<typeof statusSchema>;

/** The API server's own account of an error, as opposed to that of a gateway or of a proxied node. */
export function statusOf(reply: Reply): Status | undefined {
  return statusSchema.safeParse(jsonIn(reply.body)).data;
}

export function wordsOf(reply: Reply): string {
  const status = statusOf(reply);
  const causes = (status?.details?.causes ?? []).flatMap(({ message }) => (message ? [message] : []));
  const words = status ? [status.message, ...causes.filter((cause) => !status.message.includes(cause))] : [reply.body];
  return (
    words
      .join(' ')
      .slice(0, 500)
      .replace(/[\p{C}\s]+/gu, ' ')
      .trim() || `HTTP ${reply.status}`
  );
}

/** A webhook or policy chooses its own status code, so only the wording tells it from the server. */
export function isAdmissionRefusal(reply: Reply): boolean {
  return /admission webhook "|failed calling webhook|ValidatingAdmissionPolicy '/.test(statusOf(reply)?.message ?? '');
}

export function failureOf(reply: Reply, call: Call, cluster: string): Failure {
  const { status, retryAfterMs } = reply;
  const message = `Kubernetes (${cluster}) answered ${call.method} ${call.path.split('?')[0]} with ${status}: ${wordsOf(reply)}`;
  if (status === 429) return new Failure('throttled', message, { retryAfterMs });
  if (status >= 500 || status === 408) return new Failure('unanswered', message, { retryAfterMs });
  if (isAdmissionRefusal(reply)) {
    return new Failure('denied', message, { wayOut: "Exempt noderoll's user from that admission rule." });
  }
  if (status === 401) return new Failure('credentials', message, { wayOut: SIGN_IN });
  if (status === 403)
    return new Failure('denied', message, { wayOut: 'Grant it: see the role in docs/kubernetes.md.' });
  if (status === 404) return new Failure('missing', message);
  return new Failure(status === 409 || status === 410 ? 'conflict' : 'invalid', message);
}
