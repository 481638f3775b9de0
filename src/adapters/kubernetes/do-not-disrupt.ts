const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';

const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/g;

/** Of a duration as Go writes it, such as `1h30m`. */
function durationMs(text: string): number | undefined {
  const parts = [...text.matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/**
 * The annotation that protects a pod which started `ageMs` ago. Whoever wrote a value that we cannot read wanted
 * something, and an eviction cannot be taken back, so only a clear release lets the pod go.
 */
export function doNotDisruptOf(annotations: Readonly<Record<string, string>>, ageMs: number): string | undefined {
  const { [SAFE_TO_EVICT]: safe = 'true', [DO_NOT_DISRUPT]: plea = 'false' } = annotations;
  if (safe.toLowerCase() !== 'true') return SAFE_TO_EVICT;
  if (plea.toLowerCase() === 'false') return undefined;
  return ageMs < (durationMs(plea) ?? Number.POSITIVE_INFINITY) ? DO_NOT_DISRUPT : undefined;
}
