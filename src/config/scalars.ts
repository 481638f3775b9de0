import * as z from 'zod';
import type { Amount } from '../rollout/model/amount.ts';
import { MAX_NODES } from '../rollout/model/policy.ts';
import { WEEKDAYS, type Weekday } from '../rollout/model/schedule.ts';
import { parseDuration } from './duration.ts';

/** A value that reads the same with quotes or without. `shape` is what editors are told about it. */
function scalar<T>(expected: string, shape: z.core.JSONSchemaMeta, read: (text: string) => T | undefined) {
  return z
    .unknown()
    .meta(shape)
    .transform((input, context): T => {
      const simple = ['string', 'number', 'boolean'].includes(typeof input);
      const value = simple ? read(String(input).trim()) : undefined;
      if (value !== undefined) return value;
      context.issues.push({ code: 'custom', input, params: { expected } });
      return z.NEVER;
    });
}

function readInteger(text: string, min: number, max: number): number | undefined {
  // 010 is eight to some YAML readers and ten to others.
  const value = /^\+?(0|[1-9]\d*)(\.0+)?$/.test(text) ? Number(text) : Number.NaN;
  return min <= value && value <= max ? value : undefined;
}

function readAmount(text: string): Amount | undefined {
  if (!/^\d+(\.\d+)?\s*%$/.test(text)) return readInteger(text, 0, MAX_NODES);
  const percent = Number.parseFloat(text);
  if (percent > 100) return undefined;
  return percent === 0 ? 0 : `${percent}%`;
}

export function readFlag(text: string): boolean | undefined {
  if (/^(true|yes|on)$/i.test(text)) return true;
  return /^(false|no|off)$/i.test(text) ? false : undefined;
}

function readDays(text: string): Weekday[] | undefined {
  const names = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
  const indexOf = (day: string): number => names.findIndex((name) => day.length >= 3 && name.startsWith(day));
  const [first = -1, last = first, ...more] = text
    .toLowerCase()
    .split(/\s*-\s*/)
    .map(indexOf);
  if (first < 0 || last < 0 || more.length > 0) return undefined;
  return WEEKDAYS.filter((_, index) => (index - first + 7) % 7 <= (last - first + 7) % 7);
}

function readTimeZone(timeZone: string): string | undefined {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

function readMoment(text: string): { at: number; wholeDay: boolean } | undefined {
  const match = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d))?$/.exec(text);
  if (!match || !z.iso.date().safeParse(match[1]).success) return undefined;
  const at = Date.parse(`${match[1]}T${match[2] ?? '00:00'}${match[3] ?? 'Z'}`);
  return Number.isNaN(at) ? undefined : { at, wholeDay: match[2] === undefined };
}

function readUrl(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? text : undefined;
}

const STRING = { type: 'string' };
const DURATION = { type: ['string', 'integer'], pattern: '^[0-9Pp]', maximum: 0, examples: ['90s', '10m', '1h30m'] };

export const text = scalar('text', STRING, (value) => value || undefined);

export const flag = scalar('true or false', { type: 'boolean' }, readFlag);

export const number = scalar('a number', { type: 'number' }, (value) =>
  value !== '' && Number.isFinite(Number(value)) ? Number(value) : undefined,
);

export function integer(minimum: number, maximum: number) {
  return scalar(`a whole number from ${minimum} to ${maximum}`, { type: 'integer', minimum, maximum }, (value) =>
    readInteger(value, minimum, maximum),
  );
}

export function oneOf<const T extends string>(values: readonly T[]) {
  const plain = (value: string): string => value.toLowerCase().replace('_', '-');
  return scalar(`one of ${values.join(', ')}`, { enum: [...values] }, (value) =>
    values.find((candidate) => candidate === plain(value)),
  );
}

export const amount = scalar(
  `a count of nodes up to ${MAX_NODES}, or a percentage up to 100% such as 20%`,
  { type: ['integer', 'string'], minimum: 0, maximum: MAX_NODES, pattern: '^[0-9]+(\\.[0-9]+)? ?%?$' },
  readAmount,
);

export const duration = scalar('a duration with its unit, such as 90s, 10m, 1h30m or 7d', DURATION, parseDuration);

export const positiveDuration = scalar(
  'a duration above zero with its unit, such as 90s, 10m or 1h30m',
  { ...DURATION, type: 'string' },
  (value) => parseDuration(value) || undefined,
);

export const durationOrAuto = scalar(
  'a duration above zero such as 10m, or auto',
  { anyOf: [{ ...DURATION, type: 'string' }, { const: 'auto' }] },
  (value) => (value.toLowerCase() === 'auto' ? ('auto' as const) : parseDuration(value) || undefined),
);

export const durationOrOff = scalar(
  'a duration above zero such as 14d, or false',
  { anyOf: [{ ...DURATION, type: 'string' }, { const: false }] },
  (value) => (readFlag(value) === false ? false : parseDuration(value) || undefined),
);

export const urlPath = scalar('a path that begins with /', { type: 'string', pattern: '^/' }, (value) =>
  /^\/[!-~]*$/.test(value) ? value : undefined,
);

export const url = scalar('an http or https URL with no password in it', STRING, readUrl);

export const variableName = scalar(
  'the name of an environment variable, such as SLACK_URL, and never the secret itself',
  { type: 'string', pattern: '^[A-Za-z_][A-Za-z0-9_]*$' },
  (value) => (/^[A-Za-z_]\w*$/.test(value) ? value : undefined),
);

/** An argument of a command, exactly as it is written. */
export const argument = z.coerce.string().regex(/^[^\0]*$/, 'expected text');

export const kubernetesName = scalar('a name of lower-case letters, digits and hyphens', STRING, (value) =>
  /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(value) ? value : undefined,
);

/** As a share: 20% is 0.2. */
export const percentage = scalar(
  'a percentage such as 20%',
  { type: 'string', pattern: '^[0-9]+(\\.[0-9]+)? ?%$' },
  (value) => (/^\d+(\.\d+)?\s*%$/.test(value) ? Number.parseFloat(value) / 100 : undefined),
);

export const days = scalar('a day such as sat, or a range such as mon-fri', STRING, readDays);

export const minuteOfDay = scalar('a time of day such as "22:00"', STRING, (value) => {
  const match = /^(?:([01]?\d|2[0-3]):([0-5]\d)|24:00)$/.exec(value);
  return match ? Number(match[1] ?? 0) * 60 + Number(match[2] ?? 0) : undefined;
});

export const timeZone = scalar('a time zone such as Europe/Berlin or UTC', STRING, readTimeZone);

export const moment = scalar(
  'a date such as 2027-03-01, or a time with its offset: 2027-03-01T18:00Z',
  STRING,
  readMoment,
);

/** A list. One item may stand alone, and a key with nothing under it is an empty list. */
export function list<T extends z.ZodType>(item: T) {
  return z.preprocess((input) => (input === null ? [] : Array.isArray(input) ? input : [input]), z.array(item));
}

/** A group of optional keys. It may be empty, as it is when all of them are commented out. */
export function section<T extends z.ZodRawShape>(shape: T) {
  return z.preprocess((input) => input ?? {}, z.strictObject(shape).partial());
}
