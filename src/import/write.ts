import { Document, isMap, isScalar } from 'yaml';
import { contradictions } from '../config/contradictions.ts';
import { poolNameFor } from '../config/pool-name.ts';
import { writtenPolicySchema } from '../config/schema.ts';
import { UNRESOLVED } from '../config/unresolved.ts';
import { policyOf } from '../config/written-policy.ts';
import { canonical, type Json } from '../rollout/model/json.ts';
import type { Policy } from '../rollout/model/policy.ts';
import { FOLLOWED, ignoreChanges, maximumAdvice, NO_REIMAGING } from './advice.ts';
import type { Draft, Found } from './draft.ts';

export interface ImportedPool extends Found {
  readonly name: string;
  readonly policy: Policy;
}

/** Text from the user's files, as one line with no control characters. */
export const printable = (text: string): string => text.replace(/[\p{C}\u2028\u2029]+/gu, ' ');

/** Takes out, and reports, whatever `validate` would refuse. */
function settle(draft: Draft): Policy {
  for (;;) {
    const written = JSON.parse(JSON.stringify(draft.policy));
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

const asJsonObject = (value: unknown): Record<string, Json> => JSON.parse(JSON.stringify(value));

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

/** What to change in Terraform, so that the two do not fight. */
export function adviceFor({ name, block, isRemote, ignored = [], draft, policy }: ImportedPool): string[] {
  if (!block) return [];
  const lacking = (attributes: readonly string[]): string[] =>
    attributes.filter((attribute) => !ignored.some((one) => [attribute, attribute.split('[')[0], 'all'].includes(one)));
  const unignored = lacking(draft.ignoreChanges);
  const drops = draft.drop.filter((change) => change !== NO_REIMAGING);
  const ofProvider = draft.drop.includes(NO_REIMAGING) ? [`${name}: ${NO_REIMAGING}`] : [];
  if (isRemote) {
    const call = block.replace(/^(module\.[^.]+).*/, '$1');
    const undone = `${call} is not yours to edit, and an apply may undo noderoll's changes of ${unignored.join(', ')}: do not apply during a rollout, and read the next plan for those`;
    const changes = drops.map((change) => `if an input of ${call} allows it, ${change}`);
    return [
      ...[...(unignored.length > 0 ? [undone] : []), ...changes].map((line) => `${name}: ${line}`),
      ...ofProvider,
    ].map(printable);
  }
  const following = Object.entries(FOLLOWED)
    .filter(([kind, attributes]) => draft.address?.[kind] && lacking(attributes).length > 0)
    .map(([, attributes]) => `ignore ${attributes.join(' and ')} too, if you give the pool follow`);
  const changes = [
    ...ignoreChanges(unignored),
    ...(draft.sizes ? maximumAdvice(draft.sizes, policy) : []),
    ...following,
    ...drops,
  ];
  return [...changes.map((change) => `${name}: in ${block}, ${change}`), ...ofProvider].map(printable);
}
