import { FOLLOWED, ignoreChanges, maximumAdvice, NO_REIMAGING } from './advice.ts';
import type { ImportedPool } from './imported-pool.ts';
import { printable } from './write.ts';

/** What to change in the Terraform block that a pool came from, so that Terraform and noderoll do not fight. */
export function adviceFor({ name, block, isRemote, ignored = [], draft, policy }: ImportedPool): string[] {
  if (!block) return [];
  const lacking = (attributes: readonly string[]): string[] =>
    attributes.filter((attribute) => !ignored.some((one) => [attribute, attribute.split('[')[0], 'all'].includes(one)));
  const unignored = lacking(draft.ignoreChanges);
  const remedies = draft.remedies.filter((change) => change !== NO_REIMAGING);
  const ofProvider = draft.remedies.includes(NO_REIMAGING) ? [`${name}: ${NO_REIMAGING}`] : [];
  if (isRemote) {
    const call = block.replace(/^(module\.[^.]+).*/, '$1');
    const undone = `${call} is not yours to edit, and an apply may undo noderoll's changes of ${unignored.join(', ')}: do not apply during a rollout, and read the next plan for those`;
    const changes = remedies.map((change) => `if an input of ${call} allows it, ${change}`);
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
    ...remedies,
  ];
  return [...changes.map((change) => `${name}: in ${block}, ${change}`), ...ofProvider].map(printable);
}
