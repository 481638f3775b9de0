import { DAY_MS } from '../src/rollout/model/policy.ts';
import { AWS, AZURE, dollarsOf, GOOGLE } from './cost/tariffs.ts';
import { idleUsage, rolloutUsage, type Usage } from './cost/usage.ts';
import type { Row } from './row.ts';

const whole = (count: number): string => Math.round(count).toLocaleString('en-US');

function row(what: string, most: number, dollars: number, { turns, seconds, reads, writes }: Usage): Row {
  const counts = `${whole(turns)} turns, ${whole(seconds)} s, ${whole(reads)} reads, ${whole(writes)} writes`;
  return { what, target: `< $${most}`, measured: `$${dollars.toFixed(2)} (${counts})`, met: dollars < most };
}

/** Cost at list prices: the shipped engine in virtual time, at the pace that each adapter declares. */
export async function* cost(): AsyncGenerator<Row> {
  for (const tariff of [AWS, AZURE, GOOGLE]) {
    for (const [what, most, size, policy] of [
      ['100 nodes, ten at a time', 0.25, 100, { maxSurge: 10 }],
      ['100 nodes, one at a time', 0.25, 100, { maxSurge: 1 }],
      ['a 7-day soak', 2, 3, { poolSoakMs: 7 * DAY_MS }],
    ] as const) {
      const { usage } = await rolloutUsage(tariff, { size }, policy);
      yield row(`Cost on ${tariff.name}: ${what}`, most, dollarsOf(usage, tariff), usage);
    }
    const usage = await idleUsage(tariff, 20);
    const what = `Cost on ${tariff.name}: 20 idle pools for a month, with $${tariff.standingDollars.toFixed(2)} of alerts and timers`;
    yield row(what, 1, dollarsOf(usage, tariff) + tariff.standingDollars, usage);
  }
}
