export type FailureKind =
  /** Nobody is signed in, or the credentials ran out. */
  | 'credentials'
  | 'denied'
  | 'throttled'
  /** No answer, or a server error. The only kind after which a write may have been applied. */
  | 'unanswered'
  /** The other side is busy or has changed since we read it. Look again and retry. */
  | 'conflict'
  /** No quota or no stock. */
  | 'capacity'
  | 'missing'
  /** Bad config or usage, or a request that the other side will never take. */
  | 'invalid'
  /** Stored data that cannot be read, or is of a newer format. */
  | 'corrupt'
  /** A command that makes no sense now. */
  | 'refused';

/** An expected failure. Its message names the thing and the cause, `wayOut` what to do. Neither holds a secret. */
export class Failure extends Error {
  override readonly name = 'Failure';
  readonly kind: FailureKind;
  readonly wayOut: string | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(
    kind: FailureKind,
    message: string,
    more: { wayOut?: string | undefined; retryAfterMs?: number | undefined; cause?: unknown } = {},
  ) {
    super(message, { cause: more.cause });
    this.kind = kind;
    this.wayOut = more.wayOut;
    this.retryAfterMs = more.retryAfterMs;
  }
}

/** Whether the same call may succeed if it is tried again later. */
export function isTransient(error: unknown): error is Failure {
  return error instanceof Failure && ['throttled', 'unanswered', 'conflict'].includes(error.kind);
}

/** The cause and the way out, as one text. */
export function explain(error: unknown): string {
  if (error instanceof Failure && error.wayOut) return `${error.message}\n  ${error.wayOut}`;
  return error instanceof Error ? error.message : String(error);
}

/** For `catch`: a failure of one of these kinds becomes undefined. */
export function unless(...kinds: FailureKind[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Failure && kinds.includes(error.kind)) return undefined;
    throw error;
  };
}

/** The pool itself does not exist, as opposed to something that it names. Only then may `release` skip its clean-up. */
export class PoolGone extends Failure {
  constructor(message: string, wayOut: string | undefined) {
    super('missing', message, { wayOut });
  }
}

/** For `catch`, on the call that reads the pool itself. */
export function asPoolGone(error: unknown): never {
  throw error instanceof Failure && error.kind === 'missing' ? new PoolGone(error.message, error.wayOut) : error;
}
