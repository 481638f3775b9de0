import type { ProviderUpgrade } from '../ports/pool.ts';
import type { PoolView } from '../rollout/model/pool.ts';
import type { Gateway } from './calls.ts';
import type { Group } from './group.ts';
import { groupReader, type Viewer, versionOf } from './group-view.ts';
import type { Kubernetes } from './kubernetes.ts';
import type { Machine } from './machine.ts';
import { isTerminating } from './objects.ts';
import type { Timeline } from './timeline.ts';

export interface StagedOptions {
  /** The owner's limit on how many nodes go at once. */
  readonly budget: number;
  /** How often it looks for a node to take. */
  readonly loopMs: number;
}

const POLL_MS = 1000;

/**
 * Karpenter's replacement of drifted nodes. While it is open, it takes any outdated node that we do not withhold: it
 * launches another unless the node is empty, waits until that is Ready, evicts, and removes. It finishes a node that it
 * has begun even after it is shut.
 */
export class StagedRoller {
  isOpen = false;
  readonly withheld = new Set<Machine>();
  /** The nodes that it has taken and not yet removed. Those in `going` are being drained. */
  private readonly taken = new Set<Machine>();
  readonly going = new Set<Machine>();
  private readonly timeline: Timeline;
  private readonly group: Group;
  private readonly cluster: Kubernetes;
  private readonly options: StagedOptions;
  private isLooping = false;

  constructor(timeline: Timeline, group: Group, cluster: Kubernetes, options: StagedOptions) {
    this.timeline = timeline;
    this.group = group;
    this.cluster = cluster;
    this.options = options;
  }

  /**
   * It opens only on a call that finds every other Node withheld already. So the first call for node 1 of 3 withholds
   * nodes 2 and 3, and the second one opens. A released node that is not Ready is deleted.
   */
  release(ids: readonly string[]): void {
    const chosen = this.staying().filter(({ id }) => ids.includes(id));
    const exposed = this.free().filter((machine) => !chosen.includes(machine));
    for (const machine of exposed) this.withheld.add(machine);
    for (const machine of chosen) this.withheld.delete(machine);
    for (const machine of chosen.filter((one) => !this.isReady(one))) {
      if (!this.taken.has(machine)) this.group.resize(this.group.desired + 1);
      this.drain(machine);
    }
    if (exposed.length === 0) this.open();
  }

  open(): void {
    this.isOpen = true;
    if (this.isLooping) return;
    this.isLooping = true;
    this.timeline.after(this.options.loopMs, () => this.loop());
  }

  shut(): void {
    if (!this.isOpen) this.withheld.clear();
    this.isOpen = false;
  }

  viewOf(plain: PoolView): PoolView {
    const going = [...this.going].map(({ id }) => id);
    const nodes = plain.nodes.map((node) => (going.includes(node.id) ? { ...node, state: 'leaving' as const } : node));
    const releases = {
      released: this.isOpen ? this.free().map(({ id }) => id) : undefined,
      going,
      atRest: !this.isOpen && !this.staying().some((machine) => this.withheld.has(machine)),
      delay: { text: 'A budget may be in its way.', ms: 0 },
    };
    return {
      ...plain,
      nodes,
      desired: this.staying().length,
      minimum: 0,
      maximum: undefined,
      upgrade: { state: 'idle', detail: 'drift', cancels: true, points: true, weaker: [], releases },
    };
  }

  private staying(): Machine[] {
    return this.group.live().filter((machine) => !this.going.has(machine));
  }

  private free(): Machine[] {
    return this.staying().filter((machine) => this.cluster.nodes.has(machine.id) && !this.withheld.has(machine));
  }

  private isReady({ id, mishap }: Machine): boolean {
    return this.cluster.nodes.has(id) && mishap !== 'dead';
  }

  private podsOn({ id }: Machine) {
    return [...(this.cluster.nodes.get(id)?.pods ?? [])].filter(({ workload }) => workload.kind !== 'daemon');
  }

  private loop(): void {
    this.isLooping = this.isOpen;
    if (!this.isOpen) return;
    const outdated = this.free().filter((one) => one.image.name !== this.group.image().name && !this.taken.has(one));
    for (const machine of outdated.slice(0, Math.max(0, this.options.budget - this.taken.size))) this.take(machine);
    this.timeline.after(this.options.loopMs, () => this.loop());
  }

  private take(machine: Machine): void {
    const { group } = this;
    const before = group.live();
    this.taken.add(machine);
    if (this.podsOn(machine).length > 0 || before.length - this.taken.size < 1) group.resize(group.desired + 1);
    const replacements = group.live().filter((one) => !before.includes(one));
    const wait = (): void => {
      const isLost = replacements.some((one) => !this.staying().includes(one));
      if (this.going.has(machine)) return;
      if (isLost || !group.live().includes(machine)) {
        this.taken.delete(machine);
        // A node was launched in place of the lost one, and none is needed.
        const surplus = this.staying().findLast((one) => !before.includes(one) && !one.booted);
        if (surplus && replacements.length > 0) group.remove([surplus], 'deleted', true);
      } else if (replacements.every((one) => this.isReady(one))) this.drain(machine);
      else this.timeline.after(POLL_MS, wait);
    };
    wait();
  }

  private drain(machine: Machine): void {
    const { group } = this;
    this.going.add(machine);
    group.cordon(machine, true);
    const evict = (): void => {
      const isLive = group.live().includes(machine);
      const pods = isLive && this.isReady(machine) ? this.podsOn(machine) : [];
      for (const pod of pods) if (!isTerminating(pod)) this.cluster.evict(pod);
      if (pods.length > 0) {
        this.timeline.after(POLL_MS, evict);
        return;
      }
      this.going.delete(machine);
      this.taken.delete(machine);
      if (isLive) group.remove([machine], 'deleted', true);
    };
    evict();
  }
}

/** The simulated group behind the port of a pool whose nodes we release. A `release` has as subjects the nodes that it frees. */
export function stagedPort(group: Group, roller: StagedRoller, view: Viewer, gateway: Gateway): ProviderUpgrade {
  const write = (verb: string, perform: () => void, subjects: readonly string[] = []): Promise<undefined> =>
    gateway({ port: 'pool', verb, writes: true, subjects }, () => void perform());
  const neverAsked = (): Promise<never> => Promise.reject(new Error('it has no upgrade of its own'));
  const point = (verb: string, version: Group['definition']) =>
    write(verb, () => {
      group.definition = version;
      group.reconcile();
    });
  return {
    kind: 'provider',
    ...groupReader(group, view, gateway),
    differences: async () => [],
    configure: async () => undefined,
    begin: neverAsked,
    revert: neverAsked,
    cancel: neverAsked,
    complete: neverAsked,
    pin: ({ source }) => point('pin', versionOf(source)),
    point: (definition) => point('point', versionOf(definition)),
    namesExactly: async (definition, { source }) => definition === source,
    release(nodes) {
      const ids = nodes.map(({ id }) => id);
      const freed = ids.filter((id) => !roller.isOpen || [...roller.withheld].some((machine) => machine.id === id));
      return write('release', () => roller.release(ids), freed);
    },
    shut: () => write('shut', () => roller.shut()),
  };
}
