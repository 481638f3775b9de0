import type { Env } from '../../ports/env.ts';
import { explain } from '../../ports/failure.ts';
import type { HookAnswer, HookMessage } from '../../rollout/model/hook.ts';
import type { HookSpec } from '../../rollout/model/policy.ts';
import { excerpt } from '../excerpt.ts';
import { authorization, exchange } from './exchange.ts';

const TIMEOUT_MS = 10_000;

/** 202 is "not yet", any other 2xx "done", and 409 or 422 "no". All else, a redirect too, is asked again. */
export async function webhookHook(
  spec: HookSpec & { kind: 'webhook' },
  message: HookMessage,
  env: Env,
  signal: AbortSignal,
): Promise<HookAnswer> {
  try {
    const headers = { 'content-type': 'application/json', ...authorization(spec, env) };
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const either = new AbortController();
    for (const one of [signal, timeout]) one.addEventListener('abort', () => either.abort());
    const { status, ok, body } = await exchange(new URL(spec.url).host, spec.url, {
      method: 'POST',
      headers,
      body: JSON.stringify(message),
      signal: either.signal,
    });
    // An error page may quote the request.
    const token = spec.tokenEnv && env[spec.tokenEnv]?.trim();
    const words = excerpt(`HTTP ${status} ${token ? body.replaceAll(token, '[token]') : body}`);
    if (status === 409 || status === 422) return { kind: 'no', words };
    return { kind: ok && status !== 202 ? 'done' : 'not-yet', words };
  } catch (error) {
    return { kind: 'not-yet', words: excerpt(explain(error)) };
  }
}
