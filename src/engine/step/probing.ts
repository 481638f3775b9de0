import pMap from 'p-map';
import type { Site } from '../../ports/site.ts';
import {
  type ClusterView,
  type HealthPolicy,
  type PoolNode,
  type ProbeResult,
  SECOND_MS,
} from '../../rollout/index.ts';

/** A function may hold 1,024 sockets and files in all. The API server is spared more. */
const AT_ONCE = { direct: 256, apiserver: 64 };
/** No probe begins after this, so that a pool whose nodes all hang cannot outlast the function. */
const BUDGET_MS = 20 * SECOND_MS;

const SAMPLE = 1000;
const PRESUMED: ProbeResult = { kind: 'ok', detail: 'its Node is Ready, and a sample of its like passed' };

/**
 * Probes running nodes, newest first: it is their health that decides. Of the `settled` ones a step probes a thousand,
 * and the rest only if one of those fails.
 */
export async function probeNodes(
  { probe, clock }: Site,
  nodes: readonly PoolNode[],
  cluster: ClusterView | undefined,
  health: HealthPolicy,
  isSettled: (node: PoolNode) => boolean,
): Promise<Map<string, ProbeResult>> {
  const results = new Map<string, ProbeResult>();
  if (health.via !== 'direct' && health.via !== 'apiserver') return results;
  const deadline = clock.now() + BUDGET_MS;
  const concurrency = AT_ONCE[health.via];
  const ask = async ({ id, address }: PoolNode): Promise<void> => {
    const kube = cluster?.nodes.get(id);
    const late: ProbeResult = { kind: 'unmeasured', detail: 'no time was left to probe it' };
    const target = { address: address ?? kube?.address, nodeName: kube?.name };
    results.set(id, clock.now() > deadline ? late : await probe(target, health));
  };
  const askAll = (queue: readonly PoolNode[]): Promise<unknown> =>
    queue.length <= concurrency ? Promise.all(queue.map(ask)) : pMap(queue, ask, { concurrency });

  const launch = (node: PoolNode): number => node.launchedAt ?? Number.MAX_VALUE;
  const running = nodes.filter(({ state }) => state === 'running').sort((a, b) => launch(b) - launch(a));
  const settled = running.length > SAMPLE ? running.filter(isSettled) : [];
  // The time, scrambled, moves the sample at any beat of steps and with no stored cursor.
  const turn = Math.floor((Math.abs(Math.sin(clock.now()) * 10_000) % 1) * settled.length);
  const spared = new Set(settled.filter((_, index) => (index + turn) % settled.length >= SAMPLE));
  await askAll(running.filter((node) => !spared.has(node)));
  if (settled.every(({ id }) => (results.get(id)?.kind ?? 'ok') === 'ok')) {
    for (const { id } of spared) results.set(id, PRESUMED);
  } else await askAll([...spared]);
  // Silence counts against a node only while another is heard. The last old node may be on its way out, and still answer.
  if (running.length > 0 && [...results.values()].every(({ kind }) => kind === 'silent'))
    await askAll(nodes.filter(({ state, id }) => state === 'leaving' && cluster?.nodes.get(id)?.ready).slice(0, 3));
  return results;
}
