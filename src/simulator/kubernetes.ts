import type { Budget, Mark } from '../rollout/model/cluster.ts';
import type { Group, Machine } from './group.ts';
import type { Timeline } from './timeline.ts';

export interface SimNode {
  readonly name: string;
  readonly machine: Machine;
  readonly labels: Record<string, string>;
  readonly pods: Set<SimPod>;
  readonly attached: Set<string>;
  readonly joinedAt: number;
  ready: boolean;
  faults: string[];
  marks: readonly Mark[];
}

export interface SimPod {
  readonly name: string;
  readonly workload: SimWorkload;
  node?: SimNode | undefined;
  ready: boolean;
  crashing: boolean;
  goneBy?: number | undefined;
}

export interface WorkloadSpec {
  readonly name: string;
  readonly replicas: number;
  readonly kind?: 'managed' | 'daemon' | 'bare';
  /** One budget for each: how many pods must stay Ready. */
  budgets?: number[];
  readonly graceMs?: number;
  doNotDisrupt?: boolean;
  /** An admission webhook's refusal of evictions. */
  webhook?: string | undefined;
  readonly toleratesCordon?: boolean;
  readonly requires?: Readonly<Record<string, string>>;
  /** Each pod has a volume, which takes this long to detach. */
  readonly detachMs?: number;
  /** Its volumes are bound to this zone. */
  readonly zone?: string;
  /** Where its first pods run, by machine id. */
  readonly on?: readonly string[];
}

export interface SimWorkload extends WorkloadSpec {
  readonly pods: Set<SimPod>;
  replicas: number;
  made: number;
}

export interface KubernetesOptions {
  /** From a pod's placing until it is Ready. */
  readonly startMs?: number;
  /** From a pod's eviction until it is gone. */
  readonly stopMs?: (pod: SimPod, node: SimNode) => number;
}

export const DEFAULT_GRACE_MS = 30_000;
const PODS_A_NODE = 110;

/** A cluster on a group's machines: kubelets, a scheduler, controllers and budgets. Nothing deletes a Node by itself. */
export class Kubernetes {
  readonly nodes = new Map<string, SimNode>();
  readonly workloads = new Map<string, SimWorkload>();
  readonly pods = new Map<string, SimPod>();
  evictions = 0;
  private readonly pending = new Set<SimPod>();
  private readonly timeline: Timeline;
  private readonly options: KubernetesOptions;

  constructor(timeline: Timeline, group: Group, options: KubernetesOptions = {}) {
    this.timeline = timeline;
    this.options = options;
    for (const machine of group.machines.values()) this.follow(machine);
    group.listeners.push({
      changed: (machine) => this.follow(machine),
      gone: (machine, why) => {
        const node = why === 'detached' ? undefined : this.nodes.get(machine.id);
        for (const pod of [...(node?.pods ?? [])]) this.drop(pod);
      },
    });
  }

  deploy(spec: WorkloadSpec): SimWorkload {
    const workload: SimWorkload = { ...spec, pods: new Set(), made: 0 };
    this.workloads.set(spec.name, workload);
    const homes =
      spec.kind === 'daemon'
        ? [...this.nodes.keys()]
        : Array.from({ length: spec.replicas }, (_, index) => spec.on?.[index]);
    for (const home of homes) {
      const pod = this.create(workload, this.nodes.get(home ?? ''));
      pod.ready = pod.node?.ready === true;
    }
    return workload;
  }

  readyPods({ pods }: SimWorkload): number {
    let ready = 0;
    for (const pod of pods) if (pod.ready && pod.goneBy === undefined) ready += 1;
    return ready;
  }

  budgetsOf(workload: SimWorkload): Budget[] {
    return (workload.budgets ?? []).map((required, index) => {
      const healthy = this.readyPods(workload);
      const name = `shop/${workload.name}${index > 0 ? `-${index + 1}` : ''}`;
      return { name, allowed: Math.max(0, healthy - required), healthy, required, expected: workload.replicas };
    });
  }

  /** The Eviction API. Gives its words if it refuses. */
  evict(pod: SimPod): string | undefined {
    if (pod.goneBy !== undefined) return undefined;
    if (pod.workload.webhook) return pod.workload.webhook;
    const [budget, second] = this.budgetsOf(pod.workload);
    if (second) return 'more than one budget selects the pod';
    if (budget && budget.healthy - Number(pod.ready) < budget.required)
      return `the budget ${budget.name} would be broken`;
    this.evictions += 1;
    this.terminate(pod);
    return undefined;
  }

  terminate(pod: SimPod): void {
    const { node, workload } = pod;
    if (pod.goneBy !== undefined || !node) return;
    const graceMs = workload.graceMs ?? DEFAULT_GRACE_MS;
    pod.goneBy = this.timeline.now + graceMs;
    this.timeline.after(Math.min(graceMs, this.options.stopMs?.(pod, node) ?? 5000), () => {
      // Only a kubelet ends a pod.
      if (node.ready) this.drop(pod);
    });
    this.refill(workload, node);
  }

  /** A rolling restart of a one-replica Deployment: the old pod goes once the new one is Ready. */
  restart(workload: SimWorkload): void {
    const old = [...workload.pods];
    const successor = this.create(workload);
    const handOver = (): void => {
      if (successor.ready) for (const pod of old) this.terminate(pod);
      else if (workload.pods.has(successor)) this.timeline.after(1000, handOver);
    };
    handOver();
  }

  /** Scales a workload to nothing: its pods go at once, wherever they are. */
  undeploy(workload: SimWorkload): void {
    workload.replicas = 0;
    workload.budgets = [];
    for (const pod of [...workload.pods]) {
      this.pending.delete(pod);
      this.drop(pod);
    }
  }

  mark(node: SimNode, marks: readonly Mark[]): void {
    node.marks = marks;
    this.placePending();
  }

  deleteNode(node: SimNode): void {
    this.nodes.delete(node.name);
    for (const pod of [...node.pods]) this.drop(pod);
  }

  private follow(machine: Machine): void {
    const works =
      machine.booted && machine.state !== 'leaving' && machine.mishap !== 'dead' && machine.defect !== 'never-joins';
    let node = this.nodes.get(machine.id);
    if (!node && !works) return;
    if (!node) {
      const labels = { 'topology.kubernetes.io/zone': machine.zone };
      node = {
        name: machine.id,
        machine,
        labels,
        pods: new Set(),
        attached: new Set(),
        joinedAt: this.timeline.now,
        ready: true,
        faults: [],
        marks: [],
      };
      this.nodes.set(node.name, node);
      for (const workload of this.workloads.values()) if (workload.kind === 'daemon') this.create(workload, node);
    }
    const isBack = works && !node.ready;
    node.ready = works;
    for (const pod of [...node.pods]) {
      if (isBack && pod.goneBy !== undefined) this.drop(pod);
      else this.run(pod);
    }
    this.placePending();
  }

  private run(pod: SimPod): void {
    const { node, workload } = pod;
    const defect = node?.machine.defect;
    pod.crashing = node?.ready === true && defect === (workload.kind === 'daemon' ? 'breaks-daemon' : 'crashes-pods');
    pod.ready = node?.ready === true && !pod.crashing;
  }

  private create(workload: SimWorkload, home?: SimNode): SimPod {
    workload.made += 1;
    const pod: SimPod = { name: `${workload.name}-${workload.made}`, workload, ready: false, crashing: false };
    workload.pods.add(pod);
    this.pods.set(pod.name, pod);
    this.place(pod, home ?? this.choose(workload));
    return pod;
  }

  private place(pod: SimPod, node: SimNode | undefined): void {
    if (!node) {
      this.pending.add(pod);
      return;
    }
    this.pending.delete(pod);
    pod.node = node;
    node.pods.add(pod);
    if (pod.workload.detachMs !== undefined) node.attached.add(`pv-${pod.name}`);
    if (pod.workload.kind !== 'daemon') this.timeline.after(this.options.startMs ?? 10_000, () => this.run(pod));
  }

  /** The emptiest Node that fits, and a tainted one only if there is no other. */
  private choose({ requires, zone }: SimWorkload): SimNode | undefined {
    let best: SimNode | undefined;
    let bestLoad = Number.POSITIVE_INFINITY;
    for (const node of this.nodes.values()) {
      const load = node.pods.size + (node.marks.includes('taint') ? PODS_A_NODE : 0);
      if (load >= bestLoad || !node.ready || node.pods.size >= PODS_A_NODE || node.marks.includes('cordon')) continue;
      if (zone !== undefined && node.machine.zone !== zone) continue;
      if (requires && !Object.entries(requires).every(([key, value]) => node.labels[key] === value)) continue;
      [best, bestLoad] = [node, load];
    }
    return best;
  }

  private placePending(): void {
    for (const pod of this.pending) this.place(pod, this.choose(pod.workload));
  }

  private refill(workload: SimWorkload, last: SimNode | undefined): void {
    if (workload.kind === 'daemon' || workload.kind === 'bare') return;
    const standing = [...workload.pods].filter(({ goneBy }) => goneBy === undefined).length;
    if (standing < workload.replicas) this.create(workload, workload.toleratesCordon && last?.ready ? last : undefined);
  }

  private drop(pod: SimPod): void {
    const { node, workload } = pod;
    if (!workload.pods.delete(pod)) return;
    this.pods.delete(pod.name);
    node?.pods.delete(pod);
    if (workload.detachMs !== undefined)
      this.timeline.after(workload.detachMs, () => node?.attached.delete(`pv-${pod.name}`));
    if (pod.goneBy === undefined) this.refill(workload, undefined);
  }
}
