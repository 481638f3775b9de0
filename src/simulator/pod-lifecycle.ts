import { nextMove } from './controllers.ts';
import type { Kubelets } from './kubelets.ts';
import {
  DEFAULT_GRACE_MS,
  isTerminating,
  type SimNode,
  type SimPod,
  type SimTemplate,
  type SimVolume,
  type SimWorkload,
} from './objects.ts';
import { choose } from './scheduler.ts';
import type { Timeline } from './timeline.ts';

/** How long a pod takes from its eviction until it is gone. */
export type StopMs = (pod: SimPod, node: SimNode) => number;

/** An operator notices this late that a member is gone. */
const OPERATOR_LAG_MS = 2000;

/** Takes each pod from its creation, through the scheduler and its kubelet, to its end. */
export class PodLifecycle {
  readonly pods = new Map<string, SimPod>();
  /** Also those that were lost with their machine. */
  readonly localVolumes: SimVolume[] = [];
  private readonly pending = new Set<SimPod>();
  private readonly timeline: Timeline;
  private readonly nodes: ReadonlyMap<string, SimNode>;
  private readonly kubelets: Kubelets;
  private readonly stopMs: StopMs | undefined;

  constructor(timeline: Timeline, nodes: ReadonlyMap<string, SimNode>, kubelets: Kubelets, stopMs: StopMs | undefined) {
    this.timeline = timeline;
    this.nodes = nodes;
    this.kubelets = kubelets;
    this.stopMs = stopMs;
  }

  /**
   * Runs the workload's controller until it has nothing left to do. `last` is the Node that a pod has just left. If the
   * pod tolerates a cordon, its successor lands there again, which is the worst case for a drain.
   */
  control(workload: SimWorkload, last?: SimNode): void {
    const home = workload.toleratesCordon && last?.ready ? last : undefined;
    for (let move = nextMove(workload, this.nodes); move; move = nextMove(workload, this.nodes)) {
      if (move.kind === 'delete') this.stop(move.pod);
      else this.create(workload, move.template, move.member, move.node ?? home);
    }
  }

  create(workload: SimWorkload, template: SimTemplate, member: number | undefined, home?: SimNode): void {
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
  placePending(): void {
    for (let before = 0; before !== this.pending.size; ) {
      before = this.pending.size;
      for (const pod of this.pending) {
        const node = choose(pod, this.nodes);
        if (node) this.place(pod, node);
      }
    }
  }

  /** Begins a graceful shutdown. */
  stop(pod: SimPod): void {
    const { node, workload } = pod;
    if (isTerminating(pod)) return;
    if (!node) {
      this.forget(pod);
      return;
    }
    const graceMs = workload.graceMs ?? DEFAULT_GRACE_MS;
    pod.goneBy = this.timeline.now + graceMs;
    this.timeline.after(Math.min(graceMs, this.stopMs?.(pod, node) ?? 5000), () => {
      // Only its kubelet can end a pod, so on a dead Node it stays Terminating.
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

  /** The pod is gone, and its controller reacts. */
  drop(pod: SimPod): void {
    const { workload } = pod;
    if (!workload.pods.has(pod)) return;
    this.forget(pod);
    if (workload.kind === 'operator') this.timeline.after(OPERATOR_LAG_MS, () => this.control(workload));
    else this.control(workload);
    this.placePending();
  }
}
