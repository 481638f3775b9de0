import type { Observation } from '../model/observation.ts';
import type { ProbeResult } from '../model/probe.ts';
import { withWayOut } from '../model/wording.ts';
import { giveUpCommand, type Rollout } from '../state/rollout.ts';
import { wrongCluster } from './preflight.ts';

// A rollout knows where it runs, and what to do when its cluster is not there.

function nameOf({ name, server }: NonNullable<Rollout['cluster']>): string {
  return server ? `${name} (${server})` : name;
}

/** Why these credentials or this config lead to another pool than the rollout's, if they do. */
export function otherLocation({ id, location }: Rollout, here: string | undefined): string | undefined {
  const differs = location !== undefined && here !== undefined && here !== location;
  return differs ? `Rollout ${id} runs on ${location}, and this is ${here}.` : undefined;
}

/** One cluster can have several addresses and names. So it is another only if it also lacks the pool's Nodes. */
export function otherCluster(
  { id, cluster: own }: Rollout,
  { cluster, clusterError, brief }: Pick<Observation, 'cluster' | 'clusterError' | 'brief'>,
): string | undefined {
  if (!own || brief || clusterError !== undefined) return undefined;
  const isSame = cluster && (cluster.nodes.size > 0 || (cluster.server ?? cluster.name) === (own.server ?? own.name));
  if (isSame) return undefined;
  const here = cluster ? `this is ${nameOf(cluster)}` : 'the config now names no cluster';
  return withWayOut(
    `Rollout ${id} runs in the cluster ${nameOf(own)}, and ${here}.`,
    `Point kubernetes at ${own.name} again`,
  );
}

/** The rollout, with what this step has learnt of where it runs. */
export function withPlace(rollout: Rollout, { location, cluster }: Observation): Rollout {
  const found = cluster && cluster.nodes.size > 0 ? { name: cluster.name, server: cluster.server } : undefined;
  return { ...rollout, location: rollout.location ?? location, cluster: rollout.cluster ?? found };
}

const UNASKED: ProbeResult = { kind: 'ok', detail: 'it cannot be probed without the API server' };

/**
 * What a running rollout may go by. A cluster that is not its own is one that it cannot reach. Where a person has said
 * what to do without the cluster, the pool then counts as one that has none, and `undrainable` is set.
 */
export function asSeenBy(
  rollout: Rollout,
  read: Observation,
): { observation: Observation; undrainable: Rollout['lifecycle']['withoutCluster'] } {
  const clusterError = read.clusterError ?? (rollout.cluster ? otherCluster(rollout, read) : wrongCluster(read));
  if (clusterError === undefined) return { observation: read, undrainable: undefined };
  const unread = { ...read, cluster: undefined, pods: new Map(), workloads: new Map(), peers: new Map() };
  const undrainable = rollout.lifecycle.withoutCluster;
  if (!undrainable) return { observation: { ...unread, clusterError }, undrainable };
  const probes =
    rollout.policy.health.via === 'apiserver' ? new Map(read.pool.nodes.map(({ id }) => [id, UNASKED])) : read.probes;
  return { observation: { ...unread, clusterError: undefined, probes }, undrainable };
}

/** The way out for a rollout whose cluster will not come back. */
export function forcedWayOut(rollout: Rollout, poolName: string): string {
  const command = rollout.lifecycle.direction === 'back' ? 'rollback' : giveUpCommand(rollout);
  return `If the cluster is gone for good: noderoll ${command} ${poolName} --force, which removes machines undrained`;
}
