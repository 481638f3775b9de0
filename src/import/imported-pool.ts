import { contradictions } from '../config/contradictions.ts';
import { poolNameFor } from '../config/pool-name.ts';
import { writtenPolicySchema } from '../config/schema.ts';
import { UNRESOLVED } from '../config/unresolved.ts';
import { policyOf } from '../config/written-policy.ts';
import { canonical, type Json } from '../rollout/model/json.ts';
import type { Policy } from '../rollout/model/policy.ts';
import type { Draft, Found } from './draft.ts';

export interface ImportedPool extends Found {
  readonly name: string;
  readonly policy: Policy;
}

/** Drops the keys whose value is undefined. */
export const asJsonObject = (value: unknown): Record<string, Json> => JSON.parse(JSON.stringify(value));

/** Takes out, and reports, whatever `validate` would refuse. */
function settle(draft: Draft): Policy {
  for (;;) {
    const written = asJsonObject(draft.policy);
    const { data, error } = writtenPolicySchema.safeParse(written);
    const [problem] = data ? contradictions(data) : error.issues;
    if (data && !problem) return policyOf(data);
    const key = String(problem?.path[0]);
    const keys = data && key === 'maxSurge' ? [key, 'maxUnavailable'] : [key];
    const values = keys.map((name) => `${name}: ${JSON.stringify(written[name] ?? 0)}`).join(' with ');
    draft.noEquivalent(`${values}, which noderoll does not allow; its default stands`);
    for (const name of keys) draft.set({ [name]: undefined });
  }
}

/** The pools that have an address, each once, under names that are safe and differ. */
export function poolsOf(found: readonly Found[]): ImportedPool[] {
  const byAddress = new Map<unknown, Found>();
  for (const entry of found.filter(({ draft }) => draft.address)) {
    const address = canonical([entry.draft.address, entry.draft.account]).toLowerCase();
    const key = address.includes(UNRESOLVED.toLowerCase()) ? entry : address;
    const twin = byAddress.get(key);
    const says = ({ draft }: Found): number => Object.keys(draft.policy).length + draft.ignoreChanges.length;
    if (!twin || says(entry) > says(twin)) byAddress.set(key, entry);
  }
  const names: string[] = [];
  return [...byAddress.values()].map((entry) => {
    const name = poolNameFor(entry.draft.name, names);
    names.push(name);
    return { ...entry, name, policy: settle(entry.draft) };
  });
}
