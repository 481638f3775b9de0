import pMap from 'p-map';
import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { PoolNode, PoolView } from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import type { Api } from './api.ts';
import type { Manager } from './manager.ts';
import { nameOf, partOf } from './paths.ts';

// A group names its target pools. It does not name the backend services that it is in, so those are not asked.

/** How many nodes are asked about at most. Each takes one call for each target pool. */
const MOST_BOOTING = 100;
const OLD_SAMPLE = 10;

const healthSchema = z.object({ healthStatus: z.array(z.object({ healthState: z.string().optional() })).default([]) });

/** Gives all the nodes. Those that were asked about get `healthyIn`: the target pools in which they are healthy. */
export async function withBalancerHealth(
  api: Api,
  { targetPools, selfLink }: Manager,
  nodes: readonly PoolNode[],
  { balancers, booting = [] }: Question,
): Promise<Pick<PoolView, 'nodes' | 'blindSpots'>> {
  if (!balancers || targetPools.length === 0) return { nodes };
  const running = nodes.filter(({ state }) => state === 'running');
  const asked =
    booting.length > 0
      ? running.filter(({ id }) => booting.includes(id)).slice(0, MOST_BOOTING)
      : running.slice(0, OLD_SAMPLE);

  const isHealthy = async (pool: string, { zone, name }: PoolNode): Promise<boolean> => {
    const instance = `https://www.googleapis.com/compute/v1/projects/${partOf(selfLink, 'projects')}/zones/${zone}/instances/${name}`;
    const doing = `read the health of ${name} in target pool ${nameOf(pool)}`;
    const call = { service: 'compute', method: 'POST', path: `${pool}/getHealth`, body: { instance }, doing } as const;
    // An instance that the group has yet to add to the pool is refused.
    const reply = await api.read(call, healthSchema).catch(unless('missing', 'invalid'));
    const states = reply?.healthStatus ?? [];
    return states.length > 0 && states.every(({ healthState }) => healthState === 'HEALTHY');
  };
  const read = async (node: PoolNode): Promise<[string, string[]]> => {
    const healthy = await Promise.all(targetPools.map((pool) => isHealthy(pool, node)));
    return [node.id, targetPools.filter((_, index) => healthy[index]).map(nameOf)];
  };
  const found = await pMap(asked, read, { concurrency: 8 }).catch(unless('denied'));
  if (!found)
    return {
      nodes,
      blindSpots: [{ what: 'whether new nodes are healthy in their target pools', grant: 'compute.targetPools.get' }],
    };
  const healthyIn = new Map(found);
  return { nodes: nodes.map((node) => ({ ...node, healthyIn: healthyIn.get(node.id) })) };
}
