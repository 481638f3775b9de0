import * as z from 'zod';
import type { ClusterNode, Taint, Toleration } from '../../rollout/model/cluster.ts';
import { labelsSchema, listOf, optionalText } from './objects.ts';
import { nodeSelectorSchema, selectsNode } from './selectors.ts';

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const HOSTNAME = 'kubernetes.io/hostname';

/** The part of a pod's spec that says where it may run. */
export const placementSchema = z.object({
  nodeName: optionalText,
  hostNetwork: z.boolean().default(false),
  nodeSelector: labelsSchema,
  affinity: z
    .object({
      nodeAffinity: z
        .object({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelectorSchema.optional() })
        .optional(),
      podAntiAffinity: z
        .object({ requiredDuringSchedulingIgnoredDuringExecution: listOf(z.object({ topologyKey: z.string() })) })
        .optional(),
    })
    .optional(),
  topologySpreadConstraints: listOf(z.object({ whenUnsatisfiable: z.string() })),
  tolerations: listOf(
    z.object({ key: optionalText, operator: optionalText, value: optionalText, effect: optionalText }),
  ),
});
export type Placement = z.infer<typeof placementSchema>;

const affinityOf = ({ affinity }: Placement) => affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

/** By its name and labels alone. */
export function wantsNode(spec: Placement, node: ClusterNode): boolean {
  const affinity = affinityOf(spec);
  return (
    (!spec.nodeName || spec.nodeName === node.name) &&
    Object.entries(spec.nodeSelector).every(([key, value]) => node.labels[key] === value) &&
    (!affinity || selectsNode(affinity, node))
  );
}

export function spreads({ topologySpreadConstraints, affinity }: Placement): boolean {
  const apart = affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return (
    topologySpreadConstraints.some(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule') ||
    apart.some(({ topologyKey }) => topologyKey !== HOSTNAME)
  );
}

/** Affinity terms are alternatives, so a key is required only if every term names it. */
export function requirementsOf(spec: Placement): Record<string, string[]> {
  const terms = affinityOf(spec)?.nodeSelectorTerms ?? [];
  const choices = terms.map((term) => term.matchExpressions.filter(({ operator }) => operator === 'In'));
  const required: Record<string, string[]> = {};
  for (const { key } of choices[0] ?? []) {
    const values = choices.map((choice) => choice.find((expression) => expression.key === key)?.values);
    if (values.every(Boolean)) required[key] = [...new Set(values.flatMap((some) => some ?? []))];
  }
  for (const [key, value] of Object.entries(spec.nodeSelector)) required[key] = [value];
  return required;
}
