import type { Clock } from '../ports/clock.ts';
import type { HealthProbe } from '../ports/health.ts';
import type { LogLine } from '../ports/notifier.ts';
import type { Pool } from '../ports/pool.ts';
import type { Site } from '../ports/site.ts';
import type { Store } from '../ports/store.ts';
import type { NodeAddress } from '../rollout/model/evidence.ts';
import { defaultPolicy, type Policy } from '../rollout/model/policy.ts';
import type { PoolView, Traits } from '../rollout/model/pool.ts';
import type { ProbeResult } from '../rollout/model/probe.ts';
import type { Question } from '../rollout/model/question.ts';
import { anyTime, type Schedule } from '../rollout/model/schedule.ts';
import type { Call, Gateway, Recorder } from './calls.ts';
import { Group, type GroupOptions } from './group.ts';
import { groupPort } from './group-port.ts';
import { answerTo, SCALING_GROUP, type Viewer, viewOf } from './group-view.ts';
import { Kubernetes, type KubernetesOptions } from './kubernetes.ts';
import { kubernetesPort } from './kubernetes-port.ts';
import { type PortState, portOf } from './machine.ts';
import { memoryStore } from './memory-store.ts';
import { type Random, seeded } from './random.ts';
import { providerPort, Roller, type RollerOptions, upgradeViewOf } from './roller.ts';
import { type StagedOptions, StagedRoller, stagedPort } from './staged-roller.ts';
import { Timeline } from './timeline.ts';

export interface WorldOptions extends GroupOptions {
  readonly name?: string;
  readonly seed?: number;
  readonly policy?: Policy;
  readonly schedule?: Schedule;
  readonly traits?: Traits;
  /** `false`: the pool is no Kubernetes cluster. */
  readonly kubernetes?: KubernetesOptions | false;
  /** Present: the provider replaces the nodes. */
  readonly roller?: RollerOptions | undefined;
  /** Present, with a cluster: the provider replaces the nodes that we release to it. */
  readonly staged?: StagedOptions | undefined;
  /** For pools of one fleet. */
  readonly store?: Store;
}

/** Sees each call as it takes effect. What it returns is called afterwards. */
export type Observer = (call: Call) => (() => void) | undefined;

const REPLIES: Record<PortState, ProbeResult> = {
  ok: { kind: 'ok', detail: 'answers 200' },
  failing: { kind: 'failing', detail: 'port 10256 answers 503' },
  refused: { kind: 'refused', detail: 'port 10256 refuses connections' },
  silent: { kind: 'silent', detail: 'port 10256 does not answer' },
};

/** One pool, its cluster and its state store, on a virtual or a real clock. */
export class World {
  readonly clock: Clock;
  readonly timeline: Timeline;
  readonly random: Random;
  readonly group: Group;
  readonly cluster: Kubernetes | undefined;
  readonly roller: Roller | undefined;
  readonly staged: StagedRoller | undefined;
  readonly store: Store;
  readonly name: string;
  readonly policy: Policy;
  readonly schedule: Schedule;
  readonly traits: Traits;
  readonly lines: LogLine[] = [];
  readonly observers: Observer[] = [];
  recorder: Recorder | undefined;
  /** When each view of the pool was true. A stale read serves an earlier one. */
  readonly viewTimes = new WeakMap<PoolView, number>();
  /** What every probe meets, while something between the runner and the pool is broken. */
  outage: PortState | undefined;
  /** What a read of the pool shows. Faults replace it to serve stale ones. */
  read: () => PoolView = () => this.view();
  private runners = 0;

  constructor(clock: Clock, options: WorldOptions) {
    this.clock = clock;
    this.name = options.name ?? 'workers';
    this.policy = options.policy ?? defaultPolicy;
    this.schedule = options.schedule ?? anyTime;
    this.traits = options.traits ?? SCALING_GROUP;
    this.store = options.store ?? memoryStore();
    this.timeline = new Timeline(clock.now());
    this.random = seeded(options.seed ?? 1);
    this.group = new Group(this.timeline, this.random, { rebalances: this.traits.rebalances, ...options });
    this.cluster =
      options.kubernetes === false ? undefined : new Kubernetes(this.timeline, this.group, options.kubernetes);
    this.roller = options.roller && new Roller(this.timeline, this.group, options.roller);
    this.staged =
      options.staged && this.cluster && new StagedRoller(this.timeline, this.group, this.cluster, options.staged);
  }

  /** Whether a provider, and not the engine, launches and removes the machines. */
  get isSupervised(): boolean {
    return this.roller !== undefined || this.staged !== undefined;
  }

  /** Brings the world up to the clock. */
  catchUp(): void {
    this.timeline.advanceTo(this.clock.now());
  }

  view(): PoolView {
    const plain = viewOf(this.group, this.traits);
    const view = this.roller
      ? { ...plain, upgrade: upgradeViewOf(this.roller) }
      : (this.staged?.viewOf(plain) ?? plain);
    this.viewTimes.set(view, this.timeline.now);
    return view;
  }

  /** The world as one runner sees it. Its calls pass through `faults` first. */
  site(more: Partial<Site> = {}, faults: Gateway = async (_call, perform) => perform()): Site {
    this.runners += 1;
    const runner = this.runners;
    const gateway = this.gatewayFor(runner, faults);
    const { cluster } = this;
    const read = (question: Question): PoolView => this.answer(question);
    const pool = this.portFor(read, gateway);
    const api = cluster && kubernetesPort(cluster, gateway);
    const store = this.storeThrough(gateway);
    const probe: HealthProbe = async ({ address = '' }) => {
      const machine = this.group.machines.get(address);
      return REPLIES[this.outage ?? (machine ? portOf(machine) : 'silent')];
    };
    const site: Site = {
      name: this.name,
      policy: this.policy,
      schedule: this.schedule,
      store,
      fleet: { store, maxPerCluster: 1 },
      pool: async () => pool,
      cluster: api && (async () => api),
      probe,
      check: async () => ({ verdict: 'unknown', detail: 'nothing measures it' }),
      evidence: async (node, control) => {
        const look = async ({ id, address }: NodeAddress) => ({
          node: id,
          probe: (await probe({ address }, this.policy.health)).detail,
          conditions: [],
          taints: [],
        });
        return {
          ...(await look(node)),
          control: control && (await look(control)),
          events: [],
          pods: [],
          console: [],
          gaps: [],
        };
      },
      notifiers: [],
      log: (line) => void this.lines.push(line),
      clock: this.clock,
      ...more,
    };
    return {
      ...site,
      probe: async (target, health) => {
        const result = await site.probe(target, health);
        this.recorder?.probed(runner, target.address, result);
        return result;
      },
      check: async (spec, subject) => {
        const result = await site.check(spec, subject);
        this.recorder?.measured(runner, spec, result);
        return result;
      },
    };
  }

  private portFor(read: Viewer, gateway: Gateway): Pool {
    const { group, roller, staged } = this;
    if (staged) return stagedPort(group, staged, read, gateway);
    return roller ? providerPort(group, roller, read, gateway) : groupPort(group, read, gateway);
  }

  private answer(question: Question): PoolView {
    const view = this.read();
    const answer = answerTo(question, view, this.group);
    this.viewTimes.set(answer, this.viewTimes.get(view) ?? this.timeline.now);
    return answer;
  }

  private gatewayFor(runner: number, faults: Gateway): Gateway {
    return (call, perform) => {
      const recorder = this.recorder?.called(runner, call);
      const answer = faults(call, () => {
        this.catchUp();
        const after = call.writes ? [recorder?.lands(), ...this.observers.map((observer) => observer(call))] : [];
        const result = perform();
        for (const see of after) see?.();
        return result;
      });
      if (recorder) answer.then(recorder.answered, recorder.failed);
      return answer;
    };
  }

  private storeThrough(gateway: Gateway): Store {
    const { store } = this;
    const call = (verb: string, key: string, writes: boolean): Call => ({
      port: 'store',
      verb,
      writes,
      subjects: [key],
    });
    return {
      url: store.url,
      read: (key) => gateway(call('read', key, false), () => store.read(key)),
      write: (key, body, expected) => gateway(call('write', key, true), () => store.write(key, body, expected)),
      list: (prefix) => gateway(call('list', prefix, false), () => store.list(prefix)),
      remove: (key) => gateway(call('remove', key, true), () => store.remove(key)),
    };
  }
}
