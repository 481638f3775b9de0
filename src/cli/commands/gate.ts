import pMap from 'p-map';
import { readRecord } from '../../engine/store/records.ts';
import { isHalted } from '../../rollout/index.ts';
import { checkPins } from '../check-pins.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import { ourHoldOn } from '../hold.ts';
import type { Invocation } from '../invocation.ts';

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
