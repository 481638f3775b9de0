import { goalOf, lasting, type PoolRecord, type Rollout, remainingMs } from '../rollout/index.ts';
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
export function flightsOf({ watch, drains, ledger }: Rollout): Flight[] {
  const watched = Object.entries(watch).flatMap(([node, { since, proven, streak, detail }]): Flight[] => {
    if (node in drains || node in ledger.removed || (proven && streak >= 0)) return [];
    const waitingFor = streak > 0 ? 'another passing probe' : (detail ?? 'its first probe');
    return [{ node, state: proven ? 'failing' : 'booting', since, waitingFor }];
  });
  const draining = Object.entries(drains).map(([node, drain]): Flight => {
    const state = drain.drainedAt !== undefined ? 'drained' : drain.blocked ? 'blocked' : 'draining';
    return { node, state, since: drain.startedAt, waitingFor: drain.waitingFor ?? 'its removal' };
  });
  const order = ['blocked', 'failing', 'draining', 'booting', 'drained'];
  return [...draining, ...watched].sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
}

/** Such as `soak, 9m left of it`. */
export function phaseOf({ progress, halt, leg }: Rollout, now: number): string {
  if (halt) return `halted (${halt.reason})`;
  return progress.phase === 'soak' && leg.soak
    ? `soak, ${lasting(Math.max(0, leg.soak.until - now))} to go`
    : progress.phase;
}

/** A running rollout at a glance. */
export function liveView({ pool, rollout }: PoolRecord, now: number): Line[] {
  if (!rollout) return [];
  const { done, total, waitingFor } = rollout.progress;
  const back = rollout.leg.kind === 'back';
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
      [back || rollout.halt ? 'yellow' : 'cyan', phaseOf(rollout, now)],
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
