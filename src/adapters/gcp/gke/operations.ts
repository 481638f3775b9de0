import * as z from 'zod';
import { Failure } from '../../../ports/failure.ts';
import type { UpgradeView } from '../../../rollout/model/pool.ts';
import type { Api } from '../api.ts';
import { nameOf, parentOf, partOf } from '../paths.ts';
import type { GkeNodePool } from './cluster.ts';

const POLL_MS = 2000;
const MOST_POLLS = 300;

export const operationSchema = z.object({
  name: z.string(),
  operationType: z.string().default(''),
  status: z.string().default(''),
  targetLink: z.string().default(''),
  startTime: z.string().default(''),
  detail: z.string().optional(),
  error: z.object({ message: z.string().default('no reason given') }).optional(),
});
export type GkeOperation = z.infer<typeof operationSchema>;

const listSchema = z.object({ operations: z.array(operationSchema).default([]) });

export const isOver = ({ status }: GkeOperation): boolean => status === 'DONE';
export const isUpgrade = ({ operationType }: GkeOperation): boolean => /^(AUTO_)?UPGRADE_NODES$/.test(operationType);
export const nodePoolOf = ({ targetLink }: GkeOperation): string => partOf(targetLink, 'nodePools');

/** The cluster's operations, newest first. GKE can list only those of a whole location. */
export async function listOperations(api: Api, cluster: string, signal?: AbortSignal): Promise<GkeOperation[]> {
  const [path, doing] = [`v1/${parentOf(cluster)}/operations`, `list the operations of ${cluster}`];
  const { operations } = await api.read({ service: 'container', path, doing, signal }, listSchema);
  return operations
    .filter(({ targetLink }) => partOf(targetLink, 'clusters') === nameOf(cluster))
    .sort((a, b) => Date.parse(b.startTime) - Date.parse(a.startTime));
}

export function lastUpgrade(operations: readonly GkeOperation[], pool: GkeNodePool): GkeOperation | undefined {
  return operations.find((operation) => isUpgrade(operation) && nodePoolOf(operation) === pool.name);
}

/**
 * Most changes of a pool are an `UPGRADE_NODES`, so a later one hides how an upgrade ended, and a cancelled one may have
 * no error. `leftBehind` tells even so: some nodes do not run what the pool is being brought to.
 */
export function upgradeOf(
  operations: readonly GkeOperation[],
  pool: GkeNodePool,
  leftBehind: boolean,
): Omit<UpgradeView, 'weaker'> {
  const last = lastUpgrade(operations, pool);
  const phase = pool.updateInfo?.blueGreenInfo?.phase;
  if (!last || isOver(last)) {
    const why =
      last?.error?.message ??
      (phase && `it was left in ${phase}`) ??
      (last && leftBehind && 'not all nodes have its version');
    return why
      ? { state: 'stopped', detail: `GKE's upgrade of ${pool.name} ended: ${why}`, cancels: true }
      : { state: 'idle', detail: 'no upgrade is running', cancels: true };
  }
  const detail = `GKE's upgrade of ${pool.name} (${phase ?? last.detail ?? last.status})`;
  if (last.status === 'ABORTING') return { state: 'stopping', detail, cancels: true };
  const state = phase === 'NODE_POOL_SOAKING' ? 'soaking' : 'running';
  return { state, detail, cancels: phase !== 'DELETING_BLUE_POOL' && phase !== 'ROLLBACK_STARTED' };
}

/** For `apply`, whose next write GKE would refuse while this one runs. */
export async function finish(api: Api, cluster: string, started: GkeOperation, signal: AbortSignal): Promise<void> {
  const path = `v1/${parentOf(cluster)}/operations/${started.name}`;
  let operation = started;
  for (let round = 0; !isOver(operation); round += 1) {
    if (signal.aborted || round >= MOST_POLLS) {
      throw new Failure('conflict', `GKE is still writing the settings (${started.name}).`, {
        wayOut: 'In a few minutes, run noderoll apply again: it goes on where it stopped.',
      });
    }
    await api.clock.sleep(POLL_MS);
    operation = await api.read({ service: 'container', path, doing: `read ${started.name}` }, operationSchema);
  }
  if (!operation.error) return;
  throw new Failure('invalid', `GKE did not take the settings: ${operation.error.message}`, {
    wayOut: 'Correct what GKE names, and run: noderoll apply',
  });
}
