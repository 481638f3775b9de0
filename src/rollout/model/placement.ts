import type { ClusterNode, Pod, Taint } from './cluster.ts';

// What Kubernetes' scheduler asks of a pod and a Node, as far as our decisions depend on it.

export function tolerates({ tolerations = [] }: Pod, taint: Taint): boolean {
  return tolerations.some(({ key, operator, value, effect }) => {
    if (effect && effect !== taint.effect) return false;
    return operator === 'Exists'
      ? !key || key === taint.key
      : key === taint.key && (value ?? '') === (taint.value ?? '');
  });
}

/** Why the pod could not run on this Node even if that were empty, labels aside. */
export function whyNotOn(pod: Pod, { taints = [], offers }: ClusterNode): string | undefined {
  const taint = pod.tolerations && taints.find((one) => !tolerates(pod, one));
  if (taint) return `does not tolerate the taint ${taint.key}`;
  const [lacking] =
    Object.entries(pod.requests ?? {}).find(([name, amount]) => offers && amount > (offers[name] ?? 0)) ?? [];
  return lacking && `requests more ${lacking} than is offered`;
}

/** A device or huge pages, which an image can lack, unlike `cpu`, `memory` and the like. */
export function isExtendedResource(name: string): boolean {
  return name.includes('/') || name.startsWith('hugepages-');
}
