import { DAY_MS } from '../rollout/model/policy.ts';
import { type Departure, type Machine, portOf, type SimImage, shows } from './machine.ts';
import type { Random } from './random.ts';
import type { Timeline } from './timeline.ts';

export interface GroupListener {
  changed?(machine: Machine): void;
  leaving?(machine: Machine, why: Departure): void;
  gone?(machine: Machine, why: Departure): void;
}

export interface GroupOptions {
  readonly size: number;
  /** Names the machines by their number, from 1. By default the first are `old-N`, and later ones `new-N`. */
  readonly idOf?: (number: number) => string;
  readonly zones?: readonly string[];
  /** The zone of each first machine. By default they take the zones in turn. */
  readonly firstZones?: readonly string[] | undefined;
  readonly minimum?: number;
  readonly maximum?: number;
  /** From the launch call until the port answers and the Node is Ready. */
  readonly bootMs?: (id: string) => number;
  readonly terminateMs?: number;
  readonly rebalances?: boolean;
  /** Which machines go first when the size is lowered. */
  readonly scaleIn?: 'oldest' | 'newest';
  /** The group's load balancers, and how long after its boot a machine is healthy in them. */
  readonly balancers?: { readonly names: readonly string[]; readonly afterMs: number } | undefined;
  /** How long a new machine has run in a warm pool. */
  readonly warmedMs?: ((id: string) => number) | undefined;
}

const REBALANCE_MS = 30_000;
const NOTICES_RECLAIM_MS = 60_000;

/** A cloud's group of machines. It launches and deletes them to meet its desired size, and drains none first. */
export class Group {
  readonly zones: readonly string[];
  readonly balancers: GroupOptions['balancers'];
  readonly machines = new Map<string, Machine>();
  readonly listeners: GroupListener[] = [];
  /** Version N is at index N - 1. */
  readonly versions: SimImage[] = [{ name: 'v1' }];
  readonly publishedAt = new Map<SimImage, number>();
  definition: number | 'latest' = 'latest';
  desired: number;
  minimum: number;
  maximum: number;
  rebalancing: boolean;
  /** The most live machines that the cloud has room for. */
  quota = Number.POSITIVE_INFINITY;
  /** A resize beyond this is turned down whole, as a scale set's is. */
  sizeQuota = Number.POSITIVE_INFINITY;
  launchError: string | undefined;
  launches = 0;
  deleted = false;
  private readonly timeline: Timeline;
  private readonly random: Random;
  private readonly options: GroupOptions;
  private rebalanceDue = false;

  constructor(timeline: Timeline, random: Random, options: GroupOptions) {
    this.timeline = timeline;
    this.random = random;
    this.options = options;
    this.zones = options.zones ?? ['a', 'b', 'c'];
    this.balancers = options.balancers;
    this.desired = options.size;
    this.minimum = options.minimum ?? 0;
    this.maximum = options.maximum ?? options.size;
    this.rebalancing = options.rebalances ?? true;
    for (let index = 1; index <= options.size; index += 1) {
      const id = options.idOf?.(index) ?? `old-${index}`;
      const zone = options.firstZones?.[index - 1] ?? this.zones[(index - 1) % this.zones.length] ?? '';
      const launchedAt = timeline.now - DAY_MS + index;
      this.machines.set(id, {
        id,
        zone,
        image: this.image(),
        launchedAt,
        state: 'running',
        booted: true,
        bootedAt: launchedAt,
        protected: false,
      });
    }
  }

  /** What a definition launches now. */
  image(definition = this.definition): SimImage {
    const image = definition === 'latest' ? this.versions.at(-1) : this.versions[definition - 1];
    if (!image) throw new Error(`there is no version ${definition}`);
    return image;
  }

  /** Adds a version, and gives its number. */
  publish(image: SimImage): number {
    this.publishedAt.set(image, this.timeline.now);
    return this.versions.push(image);
  }

  live(): Machine[] {
    return [...this.machines.values()].filter(({ state }) => state === 'starting' || state === 'running');
  }

  countByZone(): Map<string, number> {
    const counts = new Map(this.zones.map((zone) => [zone, 0]));
    for (const { zone } of this.live()) counts.set(zone, (counts.get(zone) ?? 0) + 1);
    return counts;
  }

  resize(desired: number): void {
    this.desired = desired;
    this.reconcile();
  }

  /** Its owner deletes the whole group. */
  delete(): void {
    this.deleted = true;
    this.minimum = 0;
    this.maximum = 0;
    this.desired = 0;
    this.remove(this.live(), 'reclaimed', false);
  }

  /** Ends machines. Unless the size is lowered with them, others take their place. */
  remove(machines: readonly Machine[], why: Departure, lowersSize: boolean): void {
    for (const machine of machines) this.end(machine, why);
    if (lowersSize) this.desired -= machines.length;
    this.reconcile();
  }

  afflict(machine: Machine, mishap: Machine['mishap']): void {
    machine.mishap = machine.reclaimed ? 'dead' : mishap;
    this.tell(machine);
  }

  /** Spot takes a machine. The group lists it as running until its next health check. */
  reclaim(machine: Machine, noticedAfterMs = NOTICES_RECLAIM_MS): void {
    machine.reclaimed = true;
    this.afflict(machine, 'dead');
    this.timeline.after(noticedAfterMs, () => {
      if (this.live().includes(machine)) this.remove([machine], 'reclaimed', false);
    });
  }

  /** A person cordons its Node, or uncordons it. */
  cordon(machine: Machine, cordoned: boolean): void {
    machine.cordoned = cordoned;
    this.tell(machine);
  }

  /** Undefined for a group that has no balancers. */
  healthyIn(machine: Machine): readonly string[] | undefined {
    if (!this.balancers) return undefined;
    const { names, afterMs } = this.balancers;
    const isChecked = machine.bootedAt !== undefined && this.timeline.now >= machine.bootedAt + afterMs;
    return isChecked && portOf(machine) === 'ok' && !shows(machine, 'out-of-balancer') ? names : [];
  }

  /** Launches into the emptiest zone, and trims unprotected machines from the fullest. Call it after any change. */
  reconcile(): void {
    const live = this.live();
    const counts = this.countByZone();
    this.launchError = undefined;
    for (let count = live.length; count < this.desired; count += 1) {
      if (this.image().deleted) this.launchError = `The image ${this.image().name} does not exist.`;
      else if (count >= this.quota) this.launchError = `The quota allows ${this.quota} machines.`;
      if (this.launchError) break;
      const zone = this.emptiestZone(counts);
      counts.set(zone, (counts.get(zone) ?? 0) + 1);
      this.launch(zone);
    }
    for (let count = live.length; count > this.desired; count -= 1) {
      const victim = this.victim(counts);
      if (!victim) break;
      counts.set(victim.zone, (counts.get(victim.zone) ?? 0) - 1);
      this.end(victim, 'scaled-in');
    }
    if (this.rebalancing && !this.rebalanceDue && spread(counts) > 1) {
      this.rebalanceDue = true;
      this.timeline.after(REBALANCE_MS, () => this.rebalance());
    }
  }

  private rebalance(): void {
    this.rebalanceDue = false;
    const counts = this.countByZone();
    const victim = this.victim(counts);
    if (!this.rebalancing || spread(counts) <= 1 || !victim || counts.get(victim.zone) !== Math.max(...counts.values()))
      return;
    this.remove([victim], 'rebalanced', false);
  }

  private emptiestZone(counts: Map<string, number>): string {
    const fewest = Math.min(...counts.values());
    return this.random.oneOf(this.zones.filter((zone) => counts.get(zone) === fewest)) ?? '';
  }

  private victim(counts: Map<string, number>): Machine | undefined {
    const age = this.options.scaleIn === 'newest' ? -1 : 1;
    const fullness = ({ zone }: Machine): number => counts.get(zone) ?? 0;
    return this.live()
      .filter((machine) => !machine.protected)
      .sort((a, b) => fullness(b) - fullness(a) || age * (a.launchedAt - b.launchedAt))[0];
  }

  private launch(zone: string): void {
    this.launches += 1;
    const id = this.options.idOf?.(this.options.size + this.launches) ?? `new-${this.launches}`;
    const image = this.image();
    const machine: Machine = {
      id,
      zone,
      image,
      launchedAt: this.timeline.now,
      warmedMs: this.options.warmedMs?.(id),
      settling: image.settles?.from,
      state: 'starting',
      booted: false,
      protected: false,
    };
    const bootMs = this.options.bootMs?.(id) ?? 90_000;
    const later = (ms: number, change: () => void): void =>
      this.timeline.after(ms, () => {
        if (machine.state === 'leaving') return;
        change();
        this.tell(machine);
      });
    this.machines.set(id, machine);
    this.tell(machine);
    later(bootMs / 3, () => {
      machine.state = 'running';
    });
    if (image.defect) {
      later(bootMs + (image.afterMs ?? 0), () => {
        machine.defect = image.defect;
      });
    }
    later(bootMs, () => {
      machine.booted = true;
      machine.bootedAt = this.timeline.now;
    });
    if (image.settles) {
      later(bootMs + image.settles.afterMs, () => {
        machine.settling = undefined;
      });
    }
  }

  private end(machine: Machine, why: Departure): void {
    for (const listener of this.listeners) listener.leaving?.(machine, why);
    if (why !== 'detached') {
      machine.state = 'leaving';
      this.tell(machine);
    }
    const vanish = (): void => {
      this.machines.delete(machine.id);
      for (const listener of this.listeners) listener.gone?.(machine, why);
    };
    if (why === 'detached') vanish();
    else this.timeline.after(this.options.terminateMs ?? 0, vanish);
  }

  private tell(machine: Machine): void {
    for (const listener of this.listeners) listener.changed?.(machine);
  }
}

/** How uneven the zones are: 2 for zones of 3, 1 and 2 machines. */
export function spread(counts: ReadonlyMap<string, number>): number {
  return Math.max(...counts.values()) - Math.min(...counts.values());
}
