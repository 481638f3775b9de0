import * as z from 'zod';
import { Failure, type FailureKind } from '../../ports/failure.ts';
import { parserFor } from '../parsing.ts';

/** What a call is about, and its action as a role spells it. */
export interface Purpose {
  readonly subject: string;
  readonly action: string;
}

export interface Refusal {
  readonly status: number | undefined;
  readonly code: string;
  readonly message: string;
  readonly retryAfter?: string | undefined;
}

const optionalText = z.string().optional().catch(undefined);
const sdkError = z.object({
  name: z.string().catch('Error'),
  message: z.string().catch(''),
  code: optionalText,
  statusCode: z.number().optional().catch(undefined),
  response: z
    .object({ headers: z.custom<{ get(name: string): string | undefined }>((headers) => headers instanceof Object) })
    .optional()
    .catch(undefined),
});

export const NO_ROOM = /Quota|AllocationFail|Overconstrained|SkuNotAvailable|SubnetIsFull|InsufficientSubnet/i;

function kindOf({ status, code, message }: Refusal): FailureKind {
  if (status === 401 || /^(Aggregate)?Authentication|^CredentialUnavailable/.test(code)) return 'credentials';
  if (status === 429 || code === 'ServerBusy') return 'throttled';
  if (status === undefined || status >= 500 || status < 300 || status === 408) return 'unanswered';
  // Compute answers 409 OperationNotAllowed for a quota too; only the words tell.
  if (NO_ROOM.test(code) || /exceeding approved .*quota/i.test(message)) return 'capacity';
  if (status === 403 || /^(ScopeLocked|ReadOnlyDisabledSubscription)$/.test(code)) return 'denied';
  if (code === 'PropertyChangeNotAllowed') return 'invalid';
  if (status === 409 || status === 412) return 'conflict';
  return status === 404 ? 'missing' : 'invalid';
}

function wayOut(kind: FailureKind, { code }: Refusal, action: string): string {
  switch (kind) {
    case 'credentials':
      return 'Sign in to Azure (az login) and run the command again; a rollout resumes where it was.';
    case 'denied':
      if (code === 'ScopeLocked') return 'Remove the lock that Azure names (az lock delete).';
      if (code === 'RequestDisallowedByPolicy') return 'Exempt the pool from the policy that Azure names.';
      return `Give this identity a role with ${action}, or the action that Azure names. infra/azure/role.json has them all.`;
    case 'throttled':
      return 'Azure is limiting calls to it. Try again shortly.';
    case 'unanswered':
      return 'Try again. If it lasts, check the route to Azure: a proxy, a firewall or a private endpoint.';
    case 'conflict':
      return 'Another operation is changing it. Try again shortly.';
    case 'capacity':
      return 'Raise the quota (Quotas, in the portal) or free some of it, or roll with maxUnavailable and no surge.';
    case 'missing':
      return 'Check the resource ID, and the subscription that you are signed in to.';
    default:
      return 'Correct what Azure names, and try again.';
  }
}

/** Its cause is Azure's error code alone: an SDK's error holds the request. */
export function refused(refusal: Refusal, { subject, action }: Purpose): Failure {
  const kind = kindOf(refusal);
  const words = refusal.message.replace(/\s*RequestId:.*/s, '').replace(/\s+/g, ' ');
  return new Failure(kind, `${subject}: ${action} failed: ${words.slice(0, 900) || 'no answer'} (${refusal.code})`, {
    wayOut: wayOut(kind, refusal, action),
    retryAfterMs: Number(refusal.retryAfter) * 1000 || undefined,
    cause: refusal.code,
  });
}

export function toFailure(error: unknown, purpose: Purpose): Failure {
  if (error instanceof Failure) return error;
  const known = sdkError.catch({ name: 'Error', message: String(error) }).parse(error);
  const header = (name: string): string | undefined => known.response?.headers.get(name);
  const code = known.code ?? header('x-ms-error-code') ?? known.name;
  return refused(
    { status: known.statusCode, code, message: known.message, retryAfter: header('retry-after') },
    purpose,
  );
}

export function codeOf(error: unknown): unknown {
  return error instanceof Failure ? error.cause : undefined;
}

export const parseAs = parserFor('docs/azure.md');
