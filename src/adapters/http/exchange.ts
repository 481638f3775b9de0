import type { Env } from '../../ports/env.ts';
import { Failure } from '../../ports/failure.ts';

const MAX_REPLY_BYTES = 4 * 1024 * 1024;

export function secretFrom(env: Env, name: string): string {
  const value = env[name]?.trim();
  if (value) return value;
  throw new Failure('credentials', `The environment variable ${name} is not set.`, {
    wayOut: 'Set it wherever noderoll runs.',
  });
}

export function authorization({ tokenEnv }: { tokenEnv?: string | undefined }, env: Env): Record<string, string> {
  return tokenEnv ? { authorization: `Bearer ${secretFrom(env, tokenEnv)}` } : {};
}

function reasonOf(error: unknown, signal: AbortSignal): string {
  if (signal.aborted) return 'no answer in time';
  // The library's own messages can quote the URL or a header, and either may be a secret.
  const cause = error instanceof Error ? error.cause : undefined;
  return cause instanceof Error && 'code' in cause ? String(cause.code) : 'the request could not be made';
}

/** One request. A redirect is not followed, since it would carry the body to a host that nobody named. */
export async function exchange(
  who: string,
  url: string,
  request: RequestInit & { signal: AbortSignal },
): Promise<{ status: number; ok: boolean; body: string }> {
  const chunks: Uint8Array[] = [];
  try {
    const response = await fetch(url, { ...request, redirect: 'manual' });
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > MAX_REPLY_BYTES) break;
      chunks.push(chunk);
    }
    return { status: response.status, ok: response.ok, body: Buffer.concat(chunks).toString() };
  } catch (error) {
    throw new Failure('unanswered', `Cannot reach ${who}: ${reasonOf(error, request.signal)}.`);
  }
}
