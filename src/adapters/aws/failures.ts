import * as z from 'zod';
import { Failure, type FailureKind, unless } from '../../ports/failure.ts';
import { parserFor } from '../parsing.ts';

const sdkError = z.object({
  name: z.string().catch('Error'),
  message: z.string().catch(''),
  code: z.string().optional().catch(undefined),
  $metadata: z.object({ httpStatusCode: z.number().optional() }).optional().catch(undefined),
});
type SdkError = z.infer<typeof sdkError>;

const CREDENTIALS =
  /^(CredentialsProviderError|TokenProviderError|ExpiredToken|RequestExpired|InvalidClientTokenId|UnrecognizedClient|AuthFailure|InvalidAccessKeyId|InvalidToken|SignatureDoesNotMatch|InvalidSignature)/;
const THROTTLED = /Throttl|^(RequestLimitExceeded|TooManyRequests|SlowDown)/;
const DENIED = /^(AccessDenied|UnauthorizedOperation|OptInRequired)/;
const BUSY = /^(ScalingActivityInProgress|ResourceContention|ResourceInUse|InstanceRefreshInProgress|OperationAborted)/;
const MISSING = /NotFound|^NoSuch|DoesNotExist/;

function kindOf({ name, message, $metadata }: SdkError): FailureKind {
  const status = $metadata?.httpStatusCode;
  if (CREDENTIALS.test(name)) return 'credentials';
  if (THROTTLED.test(name) || status === 429) return 'throttled';
  if (DENIED.test(name) || status === 403) return 'denied';
  // Contention comes as a 500, which does not say that nothing was applied.
  if (status === undefined || status >= 500 || status < 300 || /^RequestTimeout/.test(name)) return 'unanswered';
  if (BUSY.test(name) || status === 409 || status === 412) return 'conflict';
  if (/LimitExceeded|Insufficient/.test(name)) return 'capacity';
  if (MISSING.test(name) || status === 404) return 'missing';
  // Auto Scaling answers ValidationError for nearly everything; only the words tell the cases apart.
  if (/not authorized/i.test(message)) return 'denied';
  if (/not found|no managed instance|does not exist/i.test(message)) return 'missing';
  if (/min size|max size|not in InService|not part of|not in correct state/i.test(message)) return 'conflict';
  return 'invalid';
}

function wayOut(kind: FailureKind, action: string): string {
  switch (kind) {
    case 'credentials':
      return 'Sign in to AWS (aws sso login, or set AWS_PROFILE) and run the command again; a rollout resumes where it was.';
    case 'denied':
      return `Allow ${action} for this identity. The policy in infra/aws also needs the tag noderoll=managed on the group and its launch template.`;
    case 'throttled':
      return 'AWS is limiting this account. Try again shortly.';
    case 'unanswered':
      return 'Try again. If it lasts, check the route to the AWS APIs: a proxy, a NAT gateway or a VPC endpoint.';
    case 'conflict':
      return 'Something else is changing it. Try again shortly.';
    case 'capacity':
      return 'Raise the quota in Service Quotas, or free some of it.';
    case 'missing':
      return 'Check the name, the region and the account.';
    default:
      return 'Correct what AWS names, and try again.';
  }
}

/** `action` is the call as IAM spells it, such as `ec2:DescribeInstances`. */
export function toFailure(error: unknown, action: string, subject: string): Failure {
  if (error instanceof Failure) return error;
  const known = sdkError.catch({ name: 'Error', message: String(error) }).parse(error);
  if (known.message === 'Region is missing') {
    return new Failure('invalid', `${subject}: no AWS region is set`, {
      wayOut: 'Set AWS_REGION, or add `region` to the pool in noderoll.yaml.',
    });
  }
  const kind = kindOf(known);
  const words = known.message.replace(/\s*Encoded authorization failure message:.*/s, '').slice(0, 600);
  const message = `${subject}: ${action} failed: ${words || 'no answer'} (${known.code ?? known.name})`;
  return new Failure(kind, message, { wayOut: wayOut(kind, action), cause: error });
}

/** The name of the SDK's error behind a failure. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Failure && error.cause instanceof Error ? error.cause.name : undefined;
}

/** For `catch`: what is not there becomes undefined. */
export const unlessMissing = unless('missing');

export const parseAs = parserFor('docs/aws.md');
