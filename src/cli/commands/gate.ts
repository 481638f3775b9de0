import pMap from 'p-map';
import { readRecord } from '../../engine/store/records.ts';
import { isHalted, type PoolRecord } from '../../rollout/index.ts';
import { checkPins, openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';

/** What of ours stands on a pool, that another tool's write would undo. */
export function ourHoldOn({ rollout, pin }: PoolRecord): string | undefined {
  if (rollout) return `rollout ${rollout.id} is ${isHalted(rollout) ? 'halted' : 'under way'}`;
  return pin && `it is pinned to ${pin.label}`;
}

export async function gate(invocation: Invocation): Promise<number> {
  const { running } = invocation.options;
  const sites = (await openEstate(invocation)).chosen();
  await checkPins(sites, invocation);
  const records = await pMap(sites, readRecord, { concurrency: 16 });
  const pools = records.flatMap((record) => {
    const reason = ourHoldOn(record);
    const isRunning = record.rollout !== undefined && !isHalted(record.rollout);
    return reason && (isRunning || !running) ? [{ pool: record.pool, reason }] : [];
  });
  const lines = pools.map(({ pool, reason }) => `${pool}: ${reason}`);
  invocation.terminal.result(
    { open: pools.length === 0, pools },
    pools.length > 0 ? lines : [running ? 'No rollout is running.' : 'No rollout or pin stands.'],
  );
  return pools.length > 0 ? EXIT.stopped : EXIT.done;
}
