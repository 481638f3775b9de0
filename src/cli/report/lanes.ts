import type { Entry } from '../../rollout/index.ts';

export interface Span {
  readonly state: 'old' | 'booting' | 'healthy' | 'unhealthy' | 'draining' | 'blocked';
  readonly from: number;
  to: number;
  readonly text: string;
}

const STATES: Partial<Record<Entry['kind'], Span['state']>> = {
  launched: 'booting',
  healthy: 'healthy',
  unhealthy: 'unhealthy',
  drain: 'draining',
  blocked: 'blocked',
  skip: 'old',
};

/** Each node's states through a rollout, in the order in which the nodes come into its story. */
export function lanesOf(entries: readonly Entry[], start: number, end: number): Map<string, Span[]> {
  const lanes = new Map<string, Span[]>();
  for (const { node, kind, at, text } of entries) {
    const state = STATES[kind];
    if (node === undefined || (!state && kind !== 'remove')) continue;
    const before: Span[] =
      kind === 'launched' ? [] : [{ state: 'old', from: start, to: end, text: 'in service before' }];
    const lane = lanes.get(node) ?? before;
    lanes.set(node, lane);
    const last = lane.at(-1);
    if (last) last.to = at;
    if (state) lane.push({ state, from: at, to: end, text });
  }
  return lanes;
}
