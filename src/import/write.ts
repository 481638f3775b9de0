import { Document, isMap, isScalar } from 'yaml';
import { canonical, type Json } from '../rollout/model/json.ts';
import type { Draft } from './draft.ts';
import { asJsonObject, type ImportedPool } from './imported-pool.ts';

/** Text from the user's files, as one line with no control characters. */
export const printable = (text: string): string => text.replace(/[\p{C}\u2028\u2029]+/gu, ' ');

/** All that a config says of the pool, but for its address. */
export function writtenKeysOf({ clusterApi, policy }: Draft): Record<string, Json> {
  const entries = Object.entries(asJsonObject({ clusterApi, ...policy }));
  return Object.fromEntries(entries.filter(([key, value]) => key === 'repair' || canonical(value) !== '{}'));
}

export function yamlOf(pools: readonly ImportedPool[]): string {
  const entries = pools.map(
    ({ name, draft }) => [name, { ...asJsonObject(draft.address), ...writtenKeysOf(draft) }] as const,
  );
  const document = new Document({ pools: new Map(entries) });
  document.commentBefore = ' Nothing is drained until a pool names its cluster: add kubernetes to it, or to defaults.';
  const written = document.get('pools');
  for (const [index, { key }] of (isMap(written) ? written.items : []).entries()) {
    const lines = [...(pools[index]?.draft.report ?? [])].map((line) => ` ${printable(line)}`);
    if (isScalar(key) && lines.length > 0) key.commentBefore = lines.join('\n');
  }
  return document.toString({ lineWidth: 0 });
}
