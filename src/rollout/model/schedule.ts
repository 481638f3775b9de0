export const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] as const;
export type Weekday = (typeof WEEKDAYS)[number];

/** Opens on `days` at `fromMinute` of the local day. A `toMinute` at or before that falls on the next day. */
export interface MaintenanceWindow {
  readonly days: readonly Weekday[];
  readonly fromMinute: number;
  readonly toMinute: number;
  readonly timeZone: string;
}

export interface Freeze {
  readonly from: number;
  readonly to: number;
  readonly reason?: string | undefined;
}

/** When a pool may roll. Unlike the policy it is read afresh at each step, so a new freeze stops a running rollout. */
export interface Schedule {
  readonly windows: readonly MaintenanceWindow[];
  readonly freezes: readonly Freeze[];
  /** Pools on which an image must have succeeded first. */
  readonly after: readonly string[];
}

export const anyTime: Schedule = { windows: [], freezes: [], after: [] };

/** Why no new work may begin at `now`, if that is so. */
export function closedBecause(schedule: Schedule, now: number): string | undefined {
  const freeze = schedule.freezes.find(({ from, to }) => from <= now && now < to);
  if (freeze) {
    return `a freeze lasts until ${new Date(freeze.to).toISOString()}${freeze.reason ? ` (${freeze.reason})` : ''}`;
  }
  if (schedule.windows.length === 0 || schedule.windows.some((window) => isOpen(window, now))) return undefined;
  return 'no maintenance window is open';
}

/** Goes by the wall clock of the zone, so a window keeps its local hours across a daylight-saving change. */
function isOpen({ days, fromMinute, toMinute, timeZone }: MaintenanceWindow, now: number): boolean {
  const format = { timeZone, weekday: 'short', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const;
  const parts = new Intl.DateTimeFormat('en-US', format).formatToParts(now);
  const part = (type: string): string => parts.find((candidate) => candidate.type === type)?.value ?? '';
  const minute = Number(part('hour')) * 60 + Number(part('minute'));
  const today = WEEKDAYS.findIndex((day) => part('weekday').toLowerCase().startsWith(day));
  const opensOn = (index: number): boolean => days.some((day) => day === WEEKDAYS[index % 7]);
  if (fromMinute < toMinute) return opensOn(today) && fromMinute <= minute && minute < toMinute;
  return (opensOn(today) && minute >= fromMinute) || (opensOn(today + 6) && minute < toMinute);
}
