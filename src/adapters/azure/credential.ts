import type { AccessToken, TokenCredential } from '@azure/core-auth';

const RENEW_BEFORE_MS = 5 * 60_000;

export async function defaultCredential(): Promise<TokenCredential> {
  return new (await import('./sdk/default-identity.ts')).DefaultAzureCredential();
}

/** One token a scope for all clients: the Azure CLI takes a second to give each. */
export function sharedCredential(open: () => Promise<TokenCredential>, now: () => number): TokenCredential {
  let credential: Promise<TokenCredential> | undefined;
  const tokens = new Map<string, Promise<AccessToken | null>>();
  return {
    async getToken(scopes, options) {
      const key = String(scopes);
      const cached = tokens.get(key);
      const token = await cached?.catch(() => null);
      // Claims come with a challenge to the token that we hold.
      if (token && !options?.claims && token.expiresOnTimestamp - now() > RENEW_BEFORE_MS) return token;
      credential ??= open();
      const newer = tokens.get(key) === cached ? undefined : tokens.get(key);
      const pending = newer ?? credential.then((source) => source.getToken(scopes, options));
      tokens.set(key, pending);
      return pending;
    },
  };
}
