import pMap from 'p-map';
import * as z from 'zod';
import type { Clock } from '../../ports/clock.ts';
import type { Machine } from '../../ports/cluster.ts';
import { type ClusterView, isControlPlane } from '../../rollout/model/cluster.ts';
import { MINUTE_MS, SECOND_MS } from '../../rollout/model/policy.ts';
import { type Api, CONCURRENCY } from './api.ts';
import { readControlPlane } from './control-plane.ts';
import { likelyNames } from './matching.ts';
import { sortNodes } from './nodes.ts';
import { byCount, nodeSchema } from './objects.ts';

// No selector finds a Node by its provider ID, so a pool's Nodes are first found in a list of all. A small pool in a
// large cluster then reads its own by name. That needs no watch, so every read shows our last write, and a role or a
// function that cannot watch loses nothing.

type Nodes = Pick<ClusterView, 'nodes' | 'strays' | 'foreignLabels' | 'controlPlane'>;

/**
 * For a pool of more Nodes, or a larger share of the cluster, one list is lighter on the API server than a call for
 * each.
 */
const MOST_BY_NAME = 100;
const LARGEST_SHARE = 0.1;
const COUNT_SERVES_MS = 30 * SECOND_MS;

const nodeSchemaFor = byCount(nodeSchema);

const PATH = '/api/v1/nodes';
const firstPageSchema = z.object({
  metadata: z.object({ remainingItemCount: z.number().default(0) }),
  items: z.array(z.unknown()),
});

/** What the last list showed. `names` is kept up to date since. */
interface Listed {
  readonly at: number;
  readonly others: number;
  readonly foreignLabels: ClusterView['foreignLabels'];
  /** Each of the pool's Nodes was named after its machine, so the next one is likely to be. */
  readonly isPredictable: boolean;
  names: { readonly byMachine: ReadonlyMap<string, string>; readonly strays: readonly string[] };
}

const namesIn = ({ nodes, strays }: Nodes): Listed['names'] => ({
  byMachine: new Map([...nodes].map(([id, { name }]) => [id, name])),
  strays: strays.map(({ name }) => name),
});

export function nodeReader(api: Api, pool: string, clock: Clock) {
  let listed: Listed | undefined;

  async function fromList(machines: readonly Machine[], conditions: readonly string[] | undefined): Promise<Nodes> {
    const at = clock.now();
    const all = await api.list(PATH, nodeSchemaFor(machines.length + (listed?.others ?? 0)));
    const sorted = sortNodes(all, machines, pool, conditions);
    const { nodes, strays, foreignLabels } = sorted;
    const isNamedAfter = (machine: Machine): boolean => {
      const name = nodes.get(machine.id)?.name;
      return name === undefined || machine.name === undefined || likelyNames(machine).includes(name);
    };
    const others = all.length - nodes.size - strays.length;
    listed = { at, others, foreignLabels, isPredictable: machines.every(isNamedAfter), names: namesIn(sorted) };
    return { ...sorted, controlPlane: await readControlPlane(api, all, nodes.values()) };
  }

  /** Undefined where only a list can tell. */
  async function byName(
    known: Listed,
    machines: readonly Machine[],
    conditions: readonly string[] | undefined,
  ): Promise<Nodes | undefined> {
    const { byMachine, strays } = known.names;
    const guessed = machines.flatMap((machine) => (byMachine.has(machine.id) ? [] : likelyNames(machine)));
    const names = [...new Set([...byMachine.values(), ...strays, ...guessed])];
    const found = await pMap(names, (name) => api.get(`${PATH}/${name}`, nodeSchema), { concurrency: CONCURRENCY });
    const sorted = sortNodes(
      found.filter((node) => node !== undefined),
      machines,
      pool,
      conditions,
    );
    // The guard of a control plane goes by the Nodes of other pools too.
    if ([...sorted.nodes.values()].some(isControlPlane)) return undefined;
    const mayHaveMissedOne =
      sorted.nodes.size < machines.length && (!known.isPredictable || clock.now() - known.at > MINUTE_MS);
    if (mayHaveMissedOne) {
      // The count stays the same if another pool loses a Node just as ours gains one, so it cannot serve for long.
      if (!known.isPredictable && clock.now() - known.at > COUNT_SERVES_MS) return undefined;
      // A page of one Node says how many there are. If that is as expected, no Node has joined under another name.
      const page = await api.get(`${PATH}?limit=1`, firstPageSchema);
      const total = page && page.items.length + page.metadata.remainingItemCount;
      if (total !== known.others + sorted.nodes.size + sorted.strays.length) return undefined;
    }
    known.names = namesIn(sorted);
    return { ...sorted, foreignLabels: known.foreignLabels };
  }

  return async (machines: readonly Machine[], conditions?: readonly string[], othersSince?: number): Promise<Nodes> => {
    const isSmall = listed && machines.length <= Math.min(MOST_BY_NAME, LARGEST_SHARE * listed.others);
    const known = isSmall && othersSince !== undefined && listed && listed.at >= othersSince ? listed : undefined;
    return (known && (await byName(known, machines, conditions))) ?? fromList(machines, conditions);
  };
}
