import type { Budget, Mark } from '../rollout/model/cluster.ts';
import { templateOf } from './controllers.ts';
import type { Group } from './group.ts';
import { type KubeletOptions, Kubelets, works } from './kubelets.ts';
import type { Machine } from './machine.ts';
import {
  type Ailment,
  countReady,
  hasMembers,
  isTerminating,
  type SimNode,
  type SimPod,
  type SimSmokeRun,
  type SimVolume,
  type SimWorkload,
  type WorkloadSpec,
} from './objects.ts';
import { PodLifecycle, type StopMs } from './pod-lifecycle.ts';
import type { Timeline } from './timeline.ts';

export interface KubernetesOptions extends KubeletOptions {
  readonly stopMs?: StopMs;
  /** What our role may not read. */
  readonly forbidden?: readonly Forbidden[];
}

export type Forbidden = 'daemonsets' | 'persistentvolumes';

/** A cluster on a group's machines: kubelets, a scheduler, controllers and budgets. Nothing deletes a Node by itself. */
export class Kubernetes {
  readonly nodes = new Map<string, SimNode>();
  readonly workloads = new Map<string, SimWorkload>();
  /** By the key of a pod's own controller. */
  readonly owners = new Map<string, SimWorkload>();
  readonly daemons: SimWorkload[] = [];
  readonly pods: ReadonlyMap<string, SimPod>;
  readonly localVolumes: SimVolume[];
  readonly forbidden: Set<Forbidden>;
  readonly timeline: Timeline;
  readonly smokeRuns = new Map<string, SimSmokeRun>();
  /** The smoke test fails on every Node, whatever its image. */
  smokeTestIsBroken = false;
  evictions = 0;
  private readonly kubelets: Kubelets;
  private readonly lifecycle: PodLifecycle;

  constructor(timeline: Timeline, group: Group, options: KubernetesOptions = {}) {
    this.timeline = timeline;
    this.forbidden = new Set(options.forbidden);
    this.kubelets = new Kubelets(timeline, options, ({ workload }) => {
      workload.gotReadyAt = timeline.now;
      if (workload.ordered || workload.templates.length > 1) timeline.after(0, () => this.lifecycle.control(workload));
    });
    this.lifecycle = new PodLifecycle(timeline, this.nodes, this.kubelets, options.stopMs);
    this.pods = this.lifecycle.pods;
    this.localVolumes = this.lifecycle.localVolumes;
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
        for (const pod of [...(node?.pods ?? [])]) this.lifecycle.drop(pod);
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
      this.lifecycle.control(workload);
    } else {
      for (let index = 0; index < spec.replicas; index += 1)
        this.lifecycle.create(
          workload,
          template,
          hasMembers(spec) ? index : undefined,
          this.nodes.get(spec.on?.[index] ?? ''),
        );
    }
    for (const pod of workload.pods) if (pod.node) this.kubelets.adopt(pod);
    return workload;
  }

  /** Its team ships a new template, which its controller rolls out. */
  release(workload: SimWorkload, ailment?: Ailment): void {
    workload.template = templateOf(workload, workload.templates.length + 1, ailment);
    workload.templates.push(workload.template);
    this.owners.set(workload.template.owner, workload);
    this.lifecycle.control(workload);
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

  /** The Eviction API, which asks no budget about a pod that is still Pending. Gives the reason if it refuses. */
  evict(pod: SimPod): string | undefined {
    if (isTerminating(pod)) return undefined;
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
    this.lifecycle.stop(pod);
    this.lifecycle.control(pod.workload, pod.node);
    this.lifecycle.placePending();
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
    for (const pod of [...workload.pods]) this.lifecycle.drop(pod);
  }

  mark(node: SimNode, marks: readonly Mark[]): void {
    node.marks = marks;
    this.lifecycle.placePending();
  }

  deleteNode(node: SimNode): void {
    this.nodes.delete(node.name);
    for (const pod of [...node.pods]) this.lifecycle.drop(pod);
    this.lifecycle.placePending();
  }

  /** Brings a machine's Node and pods up to date. A Node that comes back ends the pods that were left Terminating. */
  private follow(machine: Machine): void {
    if (!this.nodes.has(machine.id) && !works(machine)) return;
    const node = this.nodes.get(machine.id) ?? this.kubelets.register(machine);
    this.nodes.set(node.name, node);
    const isBack = works(machine) && !node.ready;
    this.kubelets.report(node);
    for (const pod of [...node.pods]) {
      if (isBack && isTerminating(pod)) this.lifecycle.drop(pod);
      else this.kubelets.sync(pod);
    }
    for (const daemon of this.daemons) this.lifecycle.control(daemon);
    this.lifecycle.placePending();
  }
}
