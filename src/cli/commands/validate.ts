import type { PoolConfig } from '../../config/config.ts';
import { describeConfig } from '../../config/describe.ts';
import { loadConfig } from '../../config/load.ts';
import { counted, listed, mapValues, type Policy } from '../../rollout/index.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';

/** Tokens live in a URL's query, and before its host. */
function withoutTokens({ name, policy }: PoolConfig): { name: string; policy: Policy } {
  const hide = (url: string): string => url.replace(/\/\/[^/?#]*@/, '//REDACTED@').replace(/[?#].*/s, '?REDACTED');
  const checks = policy.checks.map((check) => ('url' in check ? { ...check, url: hide(check.url) } : check));
  const hooks =
    policy.hooks &&
    mapValues(policy.hooks, (list) => list.map((hook) => ('url' in hook ? { ...hook, url: hide(hook.url) } : hook)));
  return { name, policy: { ...policy, checks, hooks } };
}

export async function validate({ configPath, env, terminal }: Invocation): Promise<number> {
  const config = await loadConfig(configPath, env);
  const names = config.pools.map(({ name }) => name);
  terminal.result(describeConfig({ pools: config.pools.map(withoutTokens) }), [
    `The config is valid, with ${counted(names.length, 'pool')}: ${listed(names, 10)}.`,
  ]);
  return EXIT.done;
}
