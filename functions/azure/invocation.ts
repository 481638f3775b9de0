import { AsyncLocalStorage } from 'node:async_hooks';
import type { InvocationContext } from '@azure/functions';
import { explain } from '../../src/ports/failure.ts';
import type { Log } from '../../src/ports/notifier.ts';
import { logFields } from '../shared/log-line.ts';

/** One process serves many invocations at once, and each has its own log and its own durable client. */
const running = new AsyncLocalStorage<InvocationContext>();

export function currentInvocation(): InvocationContext {
  const context = running.getStore();
  if (context) return context;
  throw new Error('no invocation is running');
}

export function handlerOf<In, Out>(handle: (input: In) => Promise<Out>) {
  return (input: In, context: InvocationContext): Promise<Out> =>
    running.run(context, () =>
      // A new error, since the host logs every property of the one thrown, and an SDK's error holds the request.
      handle(input).catch((error: unknown) => Promise.reject(new Error(explain(error)))),
    );
}

/** JSON lines, which the alerts in infra/azure query. */
export const log: Log = (line) => currentInvocation()[line.level](JSON.stringify(logFields(line)));
