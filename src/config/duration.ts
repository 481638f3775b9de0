import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../rollout/model/policy.ts';

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/i, SECOND_MS],
  // A capital M alone could be a month.
  [/^(m|[Mm]ins?|[Mm]inutes?)$/, MINUTE_MS],
  [/^(h|hrs?|hours?)$/i, HOUR_MS],
  [/^(d|days?)$/i, DAY_MS],
  [/^(w|weeks?)$/i, 7 * DAY_MS],
];
const NUMBER = String.raw`(\d+(?:\.\d+)?)`;
const ISO = new RegExp(`^P(?:${NUMBER}W)?(?:${NUMBER}D)?(?:T(?:${NUMBER}H)?(?:${NUMBER}M)?(?:${NUMBER}S)?)?$`, 'i');
const ISO_UNITS = [7 * DAY_MS, DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS];

/** Milliseconds of `90s`, `1h30m`, `3.5s` or `PT10M`. A bare number has no unit, so only 0 is read. */
export function parseDuration(written: string): number | undefined {
  const text = written.trim();
  if (text.length > 64 || !/\d/.test(text)) return undefined;
  if (text === '0') return 0;
  const iso = ISO.exec(text);
  if (iso) return Math.round(ISO_UNITS.reduce((sum, unit, index) => sum + Number(iso[index + 1] ?? 0) * unit, 0));
  let total = 0;
  let read = 0;
  for (const [whole, count, name = ''] of text.matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/giy)) {
    const unit = UNITS.find(([pattern]) => pattern.test(name));
    if (!unit) return undefined;
    total += Number(count) * unit[1];
    read += whole.length;
  }
  return read === text.length ? Math.round(total) : undefined;
}

/** As seconds, such as `600s` or `0.5s`. */
export function writeDuration(ms: number): string {
  return `${ms / SECOND_MS}s`;
}
