import * as z from 'zod';
import type { Resources } from '../../rollout/model/cluster.ts';

const QUANTITY = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([KMGTPE]i|[numkMGTPE])?$/;

/** `250m` is 0.25, and `1Ki` is 1024. */
function numberOf(quantity: string): number {
  const [, digits, suffix = ''] = QUANTITY.exec(quantity) ?? [];
  if (suffix.endsWith('i')) return Number(digits) * 1024 ** ('KMGTPE'.indexOf(suffix.charAt(0)) + 1);
  const power = 'num kMGTPE'.indexOf(suffix || ' ') - 3;
  return power < 0 ? Number(digits) / 1000 ** -power : Number(digits) * 1000 ** power;
}

export const resourcesSchema = z.record(z.string(), z.string().transform(numberOf).pipe(z.number())).default({});

interface Container {
  readonly restartPolicy?: string | undefined;
  readonly resources: { readonly requests: Resources };
}

function merge(a: Resources, b: Resources, combine: (x: number, y: number) => number): Resources {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, combine(a[key] ?? 0, b[key] ?? 0)]));
}
// Rounded to Kubernetes' finest unit, so that 100m and 200m make 300m.
const sum = (a: Resources, b: Resources) => merge(a, b, (x, y) => Number((x + y).toFixed(9)));

/** The most that a pod needs at one time: init containers run one by one, beside the sidecars started before them. */
export function requestsOf(spec: {
  readonly containers: readonly Container[];
  readonly initContainers: readonly Container[];
  readonly resources: Container['resources'];
  readonly overhead: Resources;
}): Resources {
  let sidecars: Resources = {};
  let peak: Resources = {};
  for (const { restartPolicy, resources } of spec.initContainers) {
    const during = sum(sidecars, resources.requests);
    if (restartPolicy === 'Always') sidecars = during;
    peak = merge(peak, during, Math.max);
  }
  const running = spec.containers.reduce((total, { resources }) => sum(total, resources.requests), sidecars);
  // What the pod asks for as a whole stands in for its containers' share.
  return sum({ ...merge(peak, running, Math.max), ...spec.resources.requests }, spec.overhead);
}
