import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './policy.ts';

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few, and how many more. */
export function listed(items: readonly string[], most = 3, separator = ', '): string {
  const more = items.length - most;
  return items.slice(0, most).join(separator) + (more > 0 ? ` and ${more} more` : '');
}

/** Such as `45s`, `10m` or `1h30m`: the two largest units. */
export function lasting(ms: number): string {
  if (ms > 0 && ms < SECOND_MS) return `${Math.round(ms)}ms`;
  const whole = Math.round(ms / SECOND_MS) * SECOND_MS;
  const parts = [
    [Math.floor(whole / DAY_MS), 'd'],
    [Math.floor((whole % DAY_MS) / HOUR_MS), 'h'],
    [Math.floor((whole % HOUR_MS) / MINUTE_MS), 'm'],
    [(whole % MINUTE_MS) / SECOND_MS, 's'],
  ] as const;
  const first = parts.findIndex(([count]) => count > 0);
  if (first < 0) return '0s';
  return parts
    .slice(first, first + 2)
    .map(([count, unit]) => (count > 0 ? `${count}${unit}` : ''))
    .join('');
}

/** A rollout keeps the policy that it began with, so advice that names a key of the config needs `--reconfigure`. */
export function thenResume(advice: string, pool: string): string {
  const namesKey = /\b(drain\.[a-z]|maxSurge|maxUnavailable)/.test(advice);
  return `${advice}, then run: noderoll resume ${pool}${namesKey ? ' --reconfigure' : ''}`;
}

export function withWayOut(cause: string, wayOut: string): string {
  return `${cause}\n  ${wayOut}`;
}
