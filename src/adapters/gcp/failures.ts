import * as z from 'zod';
import { Failure, type FailureKind } from '../../ports/failure.ts';
import { jsonIn, parserFor } from '../parsing.ts';

/** Compute and Storage give `errors[].reason`; the newer APIs a `status`. */
const errorReply = z.object({
  error: z.object({
    message: z.string().default(''),
    status: z.string().optional(),
    errors: z.array(z.object({ reason: z.string().optional() })).default([]),
  }),
});

/** An HTTP error, or an error inside a finished operation. */
export interface Complaint {
  readonly status: number;
  readonly code: string;
  readonly words: string;
}

export function complaintOf(status: number, body: string): Complaint {
  const error = errorReply.safeParse(jsonIn(body)).data?.error;
  if (!error) return { status, code: `HTTP ${status}`, words: body.startsWith('<') ? '' : body };
  return { status, code: error.errors[0]?.reason ?? error.status ?? `HTTP ${status}`, words: error.message };
}

function kindOf({ status, code, words }: Complaint): FailureKind {
  if (status === 401) return 'credentials';
  // Compute's rate limits come as 403.
  if (status === 429 || /rate_?limit_?exceeded|RATE_EXCEEDED/i.test(code)) return 'throttled';
  if (/quota_?exceeded|RESOURCE_POOL_EXHAUSTED/i.test(code) || /insufficient .*quota/i.test(words)) return 'capacity';
  if (status >= 500 || status === 408) return 'unanswered';
  if (status === 403 || /ACCESS_DENIED|PERMISSION/.test(code)) return 'denied';
  if (status === 404) return 'missing';
  const busy = /resource_?not_?ready/i.test(code) || /incompatible operation|try again/i.test(words);
  return status === 409 || status === 412 || busy ? 'conflict' : 'invalid';
}

export const SIGN_IN =
  'Run: gcloud auth application-default login (or set GOOGLE_APPLICATION_CREDENTIALS), and then the command again; a rollout resumes where it was.';
export const CHECK_ROUTE =
  'Try again. If it lasts, check the route to googleapis.com: a proxy, Cloud NAT or Private Google Access.';

export function capacityWayOut(code: string): string {
  return /POOL_EXHAUSTED/.test(code)
    ? 'The zone is out of stock: wait, or give the template another machine type.'
    : 'Raise the quota under IAM & Admin, or free some of it.';
}

function wayOut(kind: FailureKind, { code, words }: Complaint): string {
  switch (kind) {
    case 'credentials':
      return SIGN_IN;
    case 'denied':
      return code === 'accessNotConfigured' || /API has not been used|is disabled/.test(words)
        ? 'Enable that API with gcloud services enable.'
        : "Grant what Google names. infra/gcp/permissions.json lists all that a rollout needs, beside roles/iam.serviceAccountUser on the nodes' service account.";
    case 'throttled':
      return 'Google is limiting this project. Try again shortly.';
    case 'unanswered':
      return CHECK_ROUTE;
    case 'conflict':
      return 'Something else is changing it. Try again shortly.';
    case 'capacity':
      return capacityWayOut(code);
    case 'missing':
      return 'Check the name, the project, and the zone or region.';
    default:
      return 'Correct what Google names, and try again.';
  }
}

/** `doing` ends a sentence that begins "Cannot". */
export function toFailure(complaint: Complaint, doing: string, retryAfterMs?: number): Failure {
  const kind = kindOf(complaint);
  const message = `Cannot ${doing}: ${complaint.words.slice(0, 600) || 'no reason given'} (${complaint.code})`;
  return new Failure(kind, message, { wayOut: wayOut(kind, complaint), retryAfterMs });
}

export const parseAs = parserFor('docs/gcp.md');
