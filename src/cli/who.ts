import { hostname, userInfo } from 'node:os';
import type { Invocation } from './invocation.ts';

/** Who typed the command, for the history. Anyone can set it, so for proof see the store's own access log. */
export function whoIs({ env }: Invocation): string {
  const named = env.NODEROLL_USER ?? env.GITHUB_ACTOR;
  // It becomes part of log lines, so it must not be able to end one.
  if (named) return named.replace(/[\p{C}\u2028\u2029]+/gu, ' ').slice(0, 200);
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container may run under a user ID that has no name.
    return hostname();
  }
}
