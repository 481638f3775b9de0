import * as z from 'zod';
import { explain, Failure, isTransient, unless } from '../../ports/failure.ts';
import type { Attempt } from '../../ports/pool.ts';
import type { Json } from '../../rollout/model/json.ts';
import { digest } from '../digest.ts';
import type { Api, Call } from './api.ts';
import { toFailure } from './failures.ts';
import { pathOf } from './paths.ts';

// Every write to Compute Engine answers with an operation, whose own failure comes later, inside a 200.

/** Long enough for most operations, and short enough for two in one lease. */
const BRIEF_WAIT_MS = 3000;

export const errorsSchema = z.object({
  errors: z.array(z.object({ code: z.string().default(''), message: z.string().default('') })).default([]),
});

const operationSchema = z.object({
  selfLink: z.string(),
  status: z.string(),
  httpErrorStatusCode: z.int().default(400),
  error: errorsSchema.optional(),
});
type ComputeOperation = z.infer<typeof operationSchema>;

/** What the core carries from step to step. `size` is the group's target size once the operation is done. */
const handleSchema = z.object({ path: z.string(), doing: z.string(), size: z.int().optional() });
export type Handle = z.infer<typeof handleSchema>;

/** Undefined once it is done; throws its failure. */
function outcomeOf(operation: ComputeOperation, doing: string): Handle | undefined {
  if (operation.status !== 'DONE') return { path: pathOf(operation.selfLink), doing };
  const [error] = operation.error?.errors ?? [];
  if (!error) return undefined;
  throw toFailure({ status: operation.httpErrorStatusCode, code: error.code, words: error.message }, doing);
}

/** Sends one write, with a request ID that makes any repeat of it a no-op. */
export async function start(api: Api, call: Omit<Call, 'service'>, attempt: Attempt): Promise<Handle | undefined> {
  const hex = digest([attempt.id, call.path, call.query, call.body], 30);
  const requestId = hex.replace(/(.{8})(.{4})(.{3})(.{3})(.{12})/, '$1-$2-4$3-8$4-$5');
  const request = { ...call, service: 'compute', query: { ...call.query, requestId }, signal: attempt.signal } as const;
  return outcomeOf(await api.write(request, operationSchema), call.doing);
}

/** Gives the operation a few seconds. Undefined if it is done by then; throws its failure. */
export async function briefly(api: Api, handle: Handle | undefined, { signal }: Attempt): Promise<Handle | undefined> {
  if (!handle) return undefined;
  const { path, doing } = handle;
  // Node 20 may collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to, and it then never fires.
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), BRIEF_WAIT_MS);
  const patience = AbortSignal.any([signal, timeout.signal]);
  let operation: ComputeOperation;
  try {
    const call = { service: 'compute', method: 'POST', path: `${path}/wait`, doing, signal: patience } as const;
    operation = await api.write(call, operationSchema);
  } catch (error) {
    if (error instanceof Failure) return handle;
    throw error;
  } finally {
    clearTimeout(timer);
  }
  return outcomeOf(operation, doing) && handle;
}

/** For a write that another depends on. Fails as `conflict` if the attempt's time does not suffice. */
export async function finish(api: Api, started: Handle | undefined, attempt: Attempt): Promise<void> {
  let handle = started;
  for (let round = 0; handle && round < 10 && !attempt.signal.aborted; round += 1) {
    if (round > 0) await api.clock.sleep(250);
    handle = await briefly(api, handle, attempt);
  }
  if (!handle) return;
  throw new Failure('conflict', `Google is still working to ${handle.doing}.`, { wayOut: 'Try again shortly.' });
}

export interface Progress {
  readonly running: readonly Handle[];
  /** Failures that time may mend. */
  readonly setbacks: readonly string[];
  /** A failure that only a person can mend, with the way out. */
  readonly rejection: string | undefined;
}

/** What became of earlier writes. Read it before the group, so that the group shows every write that has ended. */
export async function progressOf(api: Api, operations: readonly Json[]): Promise<Progress> {
  const running: Handle[] = [];
  const setbacks: string[] = [];
  let rejection: string | undefined;
  for (const handle of operations.flatMap((one) => handleSchema.safeParse(one).data ?? [])) {
    const call = { service: 'compute', path: handle.path, doing: `read operation ${handle.path}` } as const;
    const operation = await api.read(call, operationSchema).catch(unless('missing'));
    try {
      if (operation && outcomeOf(operation, handle.doing)) running.push(handle);
    } catch (error) {
      const passes = isTransient(error) || (error instanceof Failure && error.kind === 'capacity');
      if (passes) setbacks.push(explain(error).replace('\n ', ''));
      else rejection = explain(error);
    }
  }
  return { running, setbacks, rejection };
}

export function operationOf(handle: Handle | undefined): Json | undefined {
  return handle && { path: handle.path, doing: handle.doing, ...(handle.size !== undefined && { size: handle.size }) };
}
