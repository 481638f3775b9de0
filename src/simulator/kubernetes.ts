import type { Budget, Mark } from '../rollout/model/cluster.ts';
import { nextMove, templateOf } from './controllers.ts';
import type { Group, Machine } from './group.ts';
import { type KubeletOptions, Kubelets, works } from './kubelets.ts';
import {
  type Ailment,
  countReady,
  DEFAULT_GRACE_MS,
  hasMembers,
  type SimNode,
  type SimPod,
  type SimSmokeRun,
  type SimTemplate,
  type SimVolume,
  type SimWorkload,
  type WorkloadSpec,
} from './objects.ts';
import { choose } from './scheduler.ts';
import type { Timeline } from './timeline.ts';

export interface KubernetesOptions extends KubeletOptions {
  /** From a pod's eviction until it is gone. */
  readonly stopMs?: (pod: SimPod, node: SimNode) => number;
  /** What our role may not read. */
  readonly forbidden?: readonly Forbidden[];
}

export type Forbidden = 'daemonsets' | 'persistentvolumes';

/** An operator notices this late that a member is gone. */
const OPERATOR_LAG_MS = 2000;

/** A cluster on a group's machines: kubelets, a scheduler, controllers and budgets. Nothing deletes a Node by itself. */
export class Kubernetes {
  readonly nodes = new Map<string, SimNode>();
  readonly workloads = new Map<string, SimWorkload>();
  /** By the key of a pod's own controller. */
  readonly owners = new Map<string, SimWorkload>();
  readonly daemons: SimWorkload[] = [];
  readonly pods = new Map<string, SimPod>();
  /** Those that were lost with their machine too. */
  readonly localVolumes: SimVolume[] = [];
  readonly forbidden: Set<Forbidden>;
  readonly timeline: Timeline;
  readonly smokeRuns = new Map<string, SimSmokeRun>();
  /** It fails on every Node. */
  smokeTestIsBroken = false;
  evictions = 0;
  private readonly pending = new Set<SimPod>();
  private readonly kubelets: Kubelets;
  private readonly options: KubernetesOptions;

  constructor(timeline: Timeline, group: Group, options: KubernetesOptions = {}) {
    this.timeline = timeline;
    this.options = options;
    this.forbidden = new Set(options.forbidden);
    this.kubelets = new Kubelets(timeline, options, ({ workload }) => {
      workload.gotReadyAt = timeline.now;
      if (workload.ordered || workload.templates.length > 1) timeline.after(0, () => this.control(workload));
    });
    for (const machine of group.machines.values()) this.follow(machine);
    for (const node of this.nodes.values()) node.readySince = node.machine.launchedAt;
    group.listeners.push({
      changed: (machine) => this.follow(machine),
      leaving: (machine, why) => {
        if (why === 'detached') return;
        for (const volume of this.localVolumes) if (volume.node?.machine === machine) volume.lost = why;
      },
      gone: (machine, why) => {
        const node = why === 'detached' ? undefined : this.nodes.get(machine.id);
        for (const pod of [...(node?.pods ?? [])]) this.drop(pod);
      },
    });
  }

  /** Its first pods have started by the time that this returns. */
  deploy(spec: WorkloadSpec): SimWorkload {
    const template = templateOf(spec, 1, spec.ailment);
    const workload: SimWorkload = {
      ...spec,
      pods: new Set(),
      template,
      templates: [template],
      memberTemplates: hasMembers(spec) ? Array.from({ length: spec.replicas }, () => template) : [],
      memberVolumes: new Map(),
      made: 0,
      gotReadyAt: Number.NEGATIVE_INFINITY,
    };
    this.workloads.set(spec.name, workload);
    this.owners.set(template.owner, workload);
    if (spec.kind === 'daemon') {
      this.daemons.push(workload);
      this.control(workload);
    } else {
      for (let index = 0; index < spec.replicas; index += 1)
        this.create(workload, template, hasMembers(spec) ? index : undefined, this.nodes.get(spec.on?.[index] ?? ''));
    }
    for (const pod of workload.pods) if (pod.node) this.kubelets.adopt(pod);
    return workload;
  }

  /** Its team ships a new template, which its controller rolls out. */
  release(workload: SimWorkload, ailment?: Ailment): void {
    workload.template = templateOf(workload, workload.templates.length + 1, ailment);
    workload.templates.push(workload.template);
    this.owners.set(workload.template.owner, workload);
    this.control(workload);
  }

  /** Mends what ails its pods, where they are. */
  cure(workload: SimWorkload): void {
    for (const template of workload.templates) template.ailment = undefined;
    for (const pod of [...workload.pods]) this.kubelets.sync(pod);
  }

  get registryDown(): boolean {
    return this.kubelets.registryDown;
  }

  set registryDown(isDown: boolean) {
    this.kubelets.registryDown = isDown;
    for (const pod of [...this.pods.values()]) this.kubelets.sync(pod);
  }

  readyPods({ pods }: SimWorkload): number {
    return countReady(pods);
  }

  budgetsOf(workload: SimWorkload): Budget[] {
    return (workload.budgets ?? []).map((required, index) => {
      const healthy = this.readyPods(workload);
      const name = `shop/${workload.name}${index > 0 ? `-${index + 1}` : ''}`;
      return { name, allowed: Math.max(0, healthy - required), healthy, required, expected: workload.replicas };
    });
  }

  /** The Eviction API, which asks no budget about a pod that is still Pending. Gives its words if it refuses. */
  evict(pod: SimPod): string | undefined {
    if (pod.goneBy !== undefined) return undefined;
    if (pod.workload.webhook) return pod.workload.webhook;
    const [budget, second] = pod.startedAt === undefined ? [] : this.budgetsOf(pod.workload);
    if (second) return 'more than one budget selects the pod';
    if (budget && budget.healthy - Number(pod.ready) < budget.required)
      return `the budget ${budget.name} would be broken`;
    this.evictions += 1;
    this.terminate(pod);
    return undefined;
  }

  terminate(pod: SimPod): void {
    this.stop(pod);
    this.control(pod.workload, pod.node);
    this.placePending();
  }

  /** A rolling restart of a one-replica Deployment: the old pod goes once the new one is Ready. */
  restart(workload: SimWorkload): void {
    this.release(workload, workload.template.ailment);
  }

  /** Scales a workload to nothing: its pods go at once, wherever they are. Its claims are deleted. */
  undeploy(workload: SimWorkload): void {
    workload.replicas = 0;
    workload.budgets = [];
    for (const template of workload.templates) template.desired = 0;
    const claimed = new Set(workload.memberVolumes.values());
    const kept = this.localVolumes.filter((volume) => volume.lost || !claimed.has(volume));
    this.localVolumes.splice(0, this.localVolumes.length, ...kept);
    for (const pod of [...workload.pods]) this.drop(pod);
  }

  mark(node: SimNode, marks: readonly Mark[]): void {
    node.marks = marks;
    this.placePending();
  }

  deleteNode(node: SimNode): void {
    this.nodes.delete(node.name);
    for (const pod of [...node.pods]) this.drop(pod);
    this.placePending();
  }

  private follow(machine: Machine): void {
    if (!this.nodes.has(machine.id) && !works(machine)) return;
    const node = this.nodes.get(machine.id) ?? this.kubelets.register(machine);
    this.nodes.set(node.name, node);
    const isBack = works(machine) && !node.ready;
    this.kubelets.report(node);
    for (const pod of [...node.pods]) {
      if (isBack && pod.goneBy !== undefined) this.drop(pod);
      else this.kubelets.sync(pod);
    }
    for (const daemon of this.daemons) this.control(daemon);
    this.placePending();
  }

  /** A pod that tolerates a cordon comes back to `last`, the worst that a scheduler can do with it. */
  private control(workload: SimWorkload, last?: SimNode): void {
    const home = workload.toleratesCordon && last?.ready ? last : undefined;
    for (let move = nextMove(workload, this.nodes); move; move = nextMove(workload, this.nodes)) {
      if (move.kind === 'delete') this.stop(move.pod);
      else this.create(workload, move.template, move.member, move.node ?? home);
    }
  }

  private create(workload: SimWorkload, template: SimTemplate, member: number | undefined, home?: SimNode): void {
    workload.made += 1;
    const name = `${workload.name}-${member ?? workload.made}`;
    const { now } = this.timeline;
    const pod: SimPod = {
      name,
      uid: member === undefined ? name : `${name}.${workload.made}`,
      workload,
      template,
      createdAt: now,
      member,
      volume: member === undefined ? undefined : workload.memberVolumes.get(member),
      ready: false,
      unreadySince: now,
      crashing: false,
    };
    if (!workload.volumes && (workload.detachMs !== undefined || workload.zone !== undefined))
      pod.volume = { name: `pv-${name}`, claim: `shop/data-${name}`, zone: workload.zone };
    workload.pods.add(pod);
    this.pods.set(name, pod);
    const node = home ?? choose(pod, this.nodes);
    if (node) this.place(pod, node);
    else this.pending.add(pod);
  }

  private place(pod: SimPod, node: SimNode): void {
    const { workload, member, name } = pod;
    this.pending.delete(pod);
    pod.node = node;
    pod.placedAt = this.timeline.now;
    node.pods.add(pod);
    if (workload.volumes && member !== undefined && !pod.volume) {
      const bond = workload.volumes === 'local' ? { node } : { zone: node.machine.zone };
      pod.volume = { name: `pv-${name}`, claim: `shop/data-${name}`, ...bond };
      workload.memberVolumes.set(member, pod.volume);
      if (pod.volume.node) this.localVolumes.push(pod.volume);
    }
    if (pod.volume && workload.detachMs !== undefined) node.attached.add(pod.volume.name);
    this.kubelets.sync(pod);
  }

  /** Under a spread constraint, placing one pod can make room for one that was passed over. */
  private placePending(): void {
    for (let before = 0; before !== this.pending.size; ) {
      before = this.pending.size;
      for (const pod of this.pending) {
        const node = choose(pod, this.nodes);
        if (node) this.place(pod, node);
      }
    }
  }

  private stop(pod: SimPod): void {
    const { node, workload } = pod;
    if (pod.goneBy !== undefined) return;
    if (!node) {
      this.forget(pod);
      return;
    }
    const graceMs = workload.graceMs ?? DEFAULT_GRACE_MS;
    pod.goneBy = this.timeline.now + graceMs;
    this.timeline.after(Math.min(graceMs, this.options.stopMs?.(pod, node) ?? 5000), () => {
      // Only a kubelet ends a pod.
      if (node.ready) this.drop(pod);
    });
  }

  private forget(pod: SimPod): void {
    const { node, workload, volume } = pod;
    workload.pods.delete(pod);
    this.pods.delete(pod.name);
    this.pending.delete(pod);
    node?.pods.delete(pod);
    if (volume && workload.detachMs !== undefined)
      this.timeline.after(workload.detachMs, () => {
        if (![...(node?.pods ?? [])].some((other) => other.volume === volume)) node?.attached.delete(volume.name);
      });
  }

  private drop(pod: SimPod): void {
    const { workload } = pod;
    if (!workload.pods.has(pod)) return;
    this.forget(pod);
    if (workload.kind === 'operator') this.timeline.after(OPERATOR_LAG_MS, () => this.control(workload));
    else this.control(workload);
    this.placePending();
  }
}
