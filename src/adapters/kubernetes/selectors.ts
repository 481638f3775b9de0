import * as z from 'zod';
import { labelsSchema, listOf } from './objects.ts';

type Labels = Readonly<Record<string, string>>;

const requirementSchema = z.object({ key: z.string(), operator: z.string(), values: listOf(z.string()) });
type Requirement = z.infer<typeof requirementSchema>;
const requirements = listOf(requirementSchema);

export const selectorSchema = z.object({ matchLabels: labelsSchema, matchExpressions: requirements });
type Selector = z.infer<typeof selectorSchema>;

export const nodeSelectorSchema = z.object({
  nodeSelectorTerms: listOf(z.object({ matchExpressions: requirements, matchFields: requirements })),
});

function meets(labels: Labels, { key, operator, values }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(value) === (operator === 'In');
  if (operator !== 'Gt' && operator !== 'Lt') return operator === 'Exists';
  return /^-?\d+$/.test(value) && Math.sign(Number(value) - Number(values[0])) === (operator === 'Gt' ? 1 : -1);
}

export function selects({ matchLabels, matchExpressions }: Selector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every((requirement) => meets(labels, requirement))
  );
}

/** Terms are alternatives, and an empty one matches no Node. */
export function selectsNode(
  selector: z.infer<typeof nodeSelectorSchema>,
  node: { name: string; labels: Labels },
): boolean {
  return selector.nodeSelectorTerms.some(
    ({ matchExpressions, matchFields }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(node.labels, requirement)) &&
      matchFields.every((requirement) => meets({ 'metadata.name': node.name }, requirement)),
  );
}

/** As a list's `labelSelector`. */
export function selectorText({ matchLabels, matchExpressions }: Selector): string {
  const expressions = matchExpressions.map(({ key, operator, values }) => {
    if (operator.endsWith('In')) return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(',');
}
