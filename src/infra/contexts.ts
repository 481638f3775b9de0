import { lookup } from 'node:dns/promises';
import { readContext } from '../adapters/kubernetes/kubeconfig.ts';
import type { PoolConfig } from '../config/config.ts';
import { cannotDeploy, type Order } from './deployment.ts';
import { isWithin } from './ranges.ts';

const PRIVATE = ['10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'];

/** A pool's use of a cluster that only a kubeconfig on this machine leads to. */
export interface ContextUse {
  readonly pool: PoolConfig;
  readonly context: string;
  readonly path: string | undefined;
  readonly server: string;
  /** Its server has a private address, or a name that only its own network knows. */
  readonly isPrivate: boolean;
  readonly roles: readonly string[];
}

/** The roles of infra/kubernetes/role.yaml that a pool needs in its cluster. One for a single namespace is `NAMESPACE/ROLE`. */
export function rolesOf({ kind, policy }: PoolConfig): string[] {
  return [
    'noderoll',
    ...(kind === 'karpenter' ? ['noderoll-karpenter'] : []),
    ...(policy.drain.singleReplica === 'restart' ? ['noderoll-restart'] : []),
    ...(policy.health.via === 'apiserver' ? ['noderoll-node-proxy'] : []),
    ...(policy.health.smokeTest ? [`${policy.health.smokeTest.namespace}/noderoll-smoke-test`] : []),
  ];
}

export async function contextsOf({ pools, env }: Order): Promise<ContextUse[]> {
  const named = pools.flatMap((pool) => [
    ...(pool.kubernetes && !('cloud' in pool.kubernetes) ? [{ pool, ...pool.kubernetes, roles: rolesOf(pool) }] : []),
    ...(pool.clusterApi ? [{ pool, ...pool.clusterApi, roles: ['noderoll-cluster-api'] }] : []),
  ]);
  const uses: ContextUse[] = [];
  for (const { pool, context, path, roles } of named) {
    if (context === undefined)
      throw cannotDeploy(
        pool,
        'it goes by the current context, and a function has none.',
        'Name its context in the config.',
      );
    const { server } = (await readContext({ kind: 'file', path, context }, env)).cluster;
    const namesake = uses.find((use) => use.context === context);
    if (namesake && namesake.server !== server) {
      throw cannotDeploy(
        pool,
        `its context ${context} is another cluster than that of ${namesake.pool.name}.`,
        'Rename one: kubectl config rename-context',
      );
    }
    const found = await lookup(new URL(server).hostname, 4).catch(() => undefined);
    uses.push({ pool, context, path, server, roles, isPrivate: !found || isWithin(found.address, PRIVATE) });
  }
  return uses;
}
