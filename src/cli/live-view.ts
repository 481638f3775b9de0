import { goalOf, haltsOf, isHalted, lasting, type PoolRecord, type Rollout, remainingMs } from '../rollout/index.ts';
import type { Line } from './terminal.ts';

const BAR = 30;
const MOST_ROWS = 12;

export interface Flight {
  readonly node: string;
  readonly state: 'booting' | 'failing' | 'draining' | 'blocked' | 'drained';
  readonly since: number;
  readonly waitingFor: string;
}

/** The nodes in flight, those in trouble first. */
export function flightsOf({ health, work: { drains, ledger } }: Rollout): Flight[] {
  const watched = Object.entries(health.nodes).flatMap(([node, { since, wasHealthy, streak, detail }]): Flight[] => {
    if (node in drains || node in ledger.removed || (wasHealthy && streak >= 0)) return [];
    const waitingFor = streak > 0 ? 'another passing probe' : (detail ?? 'its first probe');
    return [{ node, state: wasHealthy ? 'failing' : 'booting', since, waitingFor }];
  });
  const draining = Object.entries(drains).map(([node, drain]): Flight => {
    const state = drain.drainedAt !== undefined ? 'drained' : drain.blocked ? 'blocked' : 'draining';
    return { node, state, since: drain.startedAt, waitingFor: drain.waitingFor ?? 'its removal' };
  });
  const order = ['blocked', 'failing', 'draining', 'booting', 'drained'];
  return [...draining, ...watched].sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
}

/** Such as `soak, 9m to go`. */
export function phaseOf(rollout: Rollout, now: number): string {
  const { progress, lifecycle } = rollout;
  if (isHalted(rollout)) return `halted (${[...new Set(haltsOf(rollout).map(({ reason }) => reason))].join(', ')})`;
  return progress.phase === 'soak' && lifecycle.soak
    ? `soak, ${lasting(Math.max(0, lifecycle.soak.until - now))} to go`
    : progress.phase;
}

/** A running rollout at a glance. */
export function liveView({ pool, rollout }: PoolRecord, now: number): Line[] {
  if (!rollout) return [];
  const { done, total, waitingFor } = rollout.progress;
  const back = rollout.lifecycle.direction === 'back';
  const filled = total === 0 ? 0 : Math.round((BAR * done) / total);
  const leftMs = remainingMs(rollout, now);
  const flights = flightsOf(rollout);
  const width = Math.max(0, ...flights.slice(0, MOST_ROWS).map(({ node }) => node.length));
  const rows = flights.slice(0, MOST_ROWS).map(({ node, state, since, waitingFor }): Line => {
    const age = lasting(Math.max(0, Math.round((now - since) / 1000) * 1000)).padStart(6);
    return [
      `  ${node.padEnd(width)}  `,
      [state === 'blocked' || state === 'failing' ? 'red' : 'cyan', state.padEnd(8)],
      ['dim', ` ${age}  `],
      waitingFor,
    ];
  });
  return [
    [],
    [
      ['bold', pool],
      ` ${back ? 'back to' : 'to'} ${goalOf(rollout).label}  `,
      [back || isHalted(rollout) ? 'yellow' : 'cyan', phaseOf(rollout, now)],
    ],
    [
      [back ? 'yellow' : 'green', '█'.repeat(filled)],
      ['dim', '░'.repeat(BAR - filled)],
      ` ${done} of ${total} nodes`,
      ['dim', leftMs === undefined ? '' : `, about ${lasting(Math.ceil(leftMs / 1000) * 1000)} left`],
    ],
    ...rows,
    ...(flights.length > MOST_ROWS ? [[`  and ${flights.length - MOST_ROWS} more`]] : []),
    ...(waitingFor ? [[`  waiting: ${waitingFor}`]] : []),
  ];
}
