import type { Resources, Taint } from '../rollout/model/cluster.ts';
import { type Machine, shows } from './machine.ts';
import type { Ailment, SimNode, SimPod } from './objects.ts';
import { PODS_A_NODE } from './scheduler.ts';
import type { Timeline } from './timeline.ts';

export interface KubeletOptions {
  /** From a pod's placing until it is Ready. */
  readonly startMs?: number;
  /** What a sound machine offers beside 4 cores and 16 GiB, or in their place. */
  readonly offers?: Resources;
  /** What every Node of the pool has. */
  readonly taints?: readonly Taint[];
}

export const GPU = 'nvidia.com/gpu';
export const STARTUP_TAINT: Taint = { key: 'node.cilium.io/agent-not-ready', value: 'true', effect: 'NoSchedule' };
const UNREACHABLE = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'node.kubernetes.io/unreachable', effect }));
/** A pod that flaps is Ready for this long, then down for as long. */
const FLAP_MS = 15_000;

export function works({ booted, state, mishap, defect }: Machine): boolean {
  return booted && state !== 'leaving' && mishap !== 'dead' && defect !== 'never-joins';
}

function ailmentOf({ template, workload, member }: SimPod): Ailment | undefined {
  // `brokenMember` narrows the first template's ailment to one member. A later release's ailment is in all its pods.
  const isUnaffected = template === workload.templates[0] && (workload.brokenMember ?? member) !== member;
  return isUnaffected ? undefined : template.ailment;
}

/** What each machine reports of its Node, and makes of the pods that it is given. */
export class Kubelets {
  /** No Node can pull an image. What runs already goes on. */
  registryDown = false;
  private readonly timeline: Timeline;
  private readonly options: KubeletOptions;
  private readonly onReady: (pod: SimPod) => void;

  constructor(timeline: Timeline, options: KubeletOptions, onReady: (pod: SimPod) => void) {
    this.timeline = timeline;
    this.options = options;
    this.onReady = onReady;
  }

  register(machine: Machine): SimNode {
    return {
      name: machine.id,
      machine,
      labels: { 'topology.kubernetes.io/zone': machine.zone },
      pods: new Set(),
      attached: new Set(),
      joinedAt: this.timeline.now,
      ready: true,
      readySince: this.timeline.now,
      faults: [],
      marks: [],
      taints: [],
      cordonedByOther: false,
      offers: {},
    };
  }

  report(node: SimNode): void {
    const { machine } = node;
    if (works(machine) && !node.ready) node.readySince = this.timeline.now;
    node.ready = works(machine);
    node.taints = [
      ...(this.options.taints ?? []),
      ...(shows(machine, 'startup-taint') ? [STARTUP_TAINT] : []),
      ...(node.ready ? [] : UNREACHABLE),
    ];
    node.cordonedByOther = shows(machine, 'cordoned') || machine.cordoned === true;
    const offers = Object.entries({ cpu: 4, memory: 2 ** 34, pods: PODS_A_NODE, ...this.options.offers });
    node.offers = Object.fromEntries(offers.filter(([resource]) => resource !== GPU || !shows(machine, 'no-gpu')));
  }

  /** Starts a pod as if it had been there for long. */
  adopt(pod: SimPod): void {
    pod.startsAt = this.timeline.now;
    if (ailmentOf(pod) === 'flaps') pod.crashedAt = this.timeline.now - FLAP_MS;
    this.sync(pod);
  }

  /** Brings a pod's status up to date. Call it whenever its Node or the registry has changed. */
  sync(pod: SimPod): void {
    const { node, workload } = pod;
    if (!node || !workload.pods.has(pod)) return;
    if (node.ready && pod.startedAt === undefined) this.start(pod, node);
    const { now } = this.timeline;
    const ailment = ailmentOf(pod);
    const runs = node.ready && pod.startedAt !== undefined;
    const isDown = ailment === 'flaps' && Math.floor((now - (pod.startedAt ?? now)) / FLAP_MS) % 2 === 1;
    const imageBreaksIt = node.machine.defect === (workload.kind === 'daemon' ? 'breaks-daemon' : 'crashes-pods');
    const wasReady = pod.ready;
    pod.crashing = runs && (imageBreaksIt || ailment === 'crashes' || isDown);
    if (pod.crashing) pod.crashedAt = now;
    pod.ready = runs && !pod.crashing && ailment !== 'never-ready';
    pod.unreadySince = pod.ready ? undefined : (pod.unreadySince ?? now);
    if (pod.ready && !wasReady) this.onReady(pod);
  }

  private start(pod: SimPod, node: SimNode): void {
    const { now } = this.timeline;
    const obstacle = this.obstacleTo(pod, node);
    if (pod.startsAt === undefined || (pod.startsAt < now && !obstacle)) {
      const startMs = Math.round(pod.workload.startMs ?? this.options.startMs ?? 10_000);
      pod.startsAt = now + startMs;
      pod.waiting = 'ContainerCreating';
      this.timeline.after(startMs, () => this.sync(pod));
    } else if (pod.startsAt <= now) {
      pod.waiting = obstacle;
      if (obstacle) return;
      pod.startedAt = now;
      if (ailmentOf(pod) === 'flaps') this.flap(pod);
    }
  }

  /** DaemonSets get past an image's defects here: they use the host's network, and their images are baked in. */
  private obstacleTo(pod: SimPod, { machine }: SimNode): SimPod['waiting'] {
    const defect = pod.workload.kind === 'daemon' ? undefined : machine.defect;
    if (defect === 'no-sandbox') return 'ContainerCreating';
    const cannotPull = defect === 'no-pull' || this.registryDown || ailmentOf(pod) === 'no-such-image';
    return cannotPull ? 'ImagePullBackOff' : undefined;
  }

  private flap(pod: SimPod): void {
    this.timeline.after(FLAP_MS, () => {
      this.sync(pod);
      if (pod.workload.pods.has(pod) && ailmentOf(pod) === 'flaps') this.flap(pod);
    });
  }
}
