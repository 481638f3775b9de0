import type { Site } from '../../ports/site.ts';
import { FORMAT, type PoolRecord, SECOND_MS } from '../../rollout/index.ts';
import { updateRecord } from '../store/records.ts';

/**
 * An execution is recorded just before it is started. One that has no handle after this long is taken for lost. Should it
 * start after all, it finds a newer generation, and ends.
 */
const STARTING_MS = 15 * SECOND_MS;

/** Starts the execution that follows `generation`, unless someone else has. True if this call started it. */
export async function startExecution(site: Site, generation: number): Promise<boolean> {
  if (!site.workflow) return false;
  const workflow = await site.workflow();
  const at = site.clock.now();
  const next = generation + 1;
  let won = false;
  await updateRecord(site, (record) => {
    won = record.generation === generation;
    return won ? { ...record, generation: next, driver: { at } } : undefined;
  });
  if (!won) return false;

  const setDriver = (driver: PoolRecord['driver']): Promise<PoolRecord> =>
    updateRecord(site, (record) => (record.generation === next && record.driver ? { ...record, driver } : undefined));
  // A workflow engine remembers a name for months, longer than a released pool keeps its count.
  const name = `${site.name.replace(/[^\w-]/g, '_').slice(0, 56)}-${next}-${Math.round(at).toString(36)}`;
  let handle: string;
  try {
    handle = await workflow.start(name, { format: FORMAT, pool: site.name, generation: next });
  } catch (error) {
    await setDriver(undefined);
    throw error;
  }
  await setDriver({ at, handle });
  return true;
}

/** Sees to it that a workflow drives the pool. True if it had to start one. */
export async function dispatch(site: Site, { driver, generation }: PoolRecord): Promise<boolean> {
  if (!site.workflow) return false;
  if (driver) {
    const alive = driver.handle
      ? await (await site.workflow()).isRunning(driver.handle)
      : site.clock.now() - driver.at < STARTING_MS;
    if (alive) return false;
  }
  return startExecution(site, generation);
}
