import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { inFleet, objection, type PoolRecord, type Request } from '../rollout/index.ts';
import { dispatch } from './runners/dispatch.ts';
import { readFleet } from './store/fleet.ts';
import { updateRecord } from './store/records.ts';

const MOST_REQUESTS = 20;

export type Order = Omit<Request, 'id' | 'at'>;

export function requestFor(site: Site, order: Order): Request {
  const at = site.clock.now();
  return { ...order, id: [order.kind, at, order.by, ...(order.nodes?.slice(0, 1) ?? [])].join('-'), at };
}

/** Who has paused the fleet, as the pool's next step will find it. Only `resume` and `approve` depend on that. */
async function fleetPauseFor(site: Site, kind: Request['kind']): Promise<{ by: string | undefined } | undefined> {
  return kind === 'resume' || kind === 'approve' ? { by: (await readFleet(site.fleet.store)).pausedBy } : undefined;
}

/** Gives a check that fails as `refused` for a command that makes no sense for a record. */
export async function senseCheck(site: Site, order: Order): Promise<(record: PoolRecord) => void> {
  const pause = await fleetPauseFor(site, order.kind);
  return (record) => checkSense(pause ? inFleet(record, pause.by, site.clock.now()) : record, order);
}

function checkSense(record: PoolRecord, order: Order): void {
  // Behind another command it may make sense after all; the step will tell.
  const reason = record.requests.some((request) => request.kind !== 'look') ? undefined : objection(record, order);
  if (reason) throw new Failure('refused', reason);
  if (record.requests.length >= MOST_REQUESTS) {
    throw new Failure('refused', `${MOST_REQUESTS} commands are waiting, and no step takes them.`, {
      wayOut: 'To find out why, run: noderoll doctor. When that is mended, run: noderoll sweep',
    });
  }
}

/** Files a request for the next step, and sees to it that a workflow will take it. */
export async function command(site: Site, order: Order, onRecorded?: () => void): Promise<Request> {
  const request = requestFor(site, order);
  const check = await senseCheck(site, order);
  const record = await updateRecord(site, (current) => {
    check(current);
    return { ...current, requests: [...current.requests, request] };
  });
  onRecorded?.();
  try {
    await dispatch(site, record);
  } catch (error) {
    // Whoever is told that their start failed must not find it carried out by a sweep.
    if (!record.rollout)
      await updateRecord(site, (current) => ({
        ...current,
        requests: current.requests.filter(({ id }) => id !== request.id),
      }));
    throw error;
  }
  return request;
}
