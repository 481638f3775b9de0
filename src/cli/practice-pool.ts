import { adoptPool } from '../engine/adoption.ts';
import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { defaultPolicy } from '../rollout/index.ts';
import { VirtualClock } from '../simulator/virtual-clock.ts';
import { World } from '../simulator/world.ts';
import { evidenceFrom } from '../wiring/evidence.ts';
import type { Connection } from '../wiring/sites.ts';
import { storyLine } from './story.ts';
import { type Terminal, table } from './terminal.ts';

const REPLICAS = 6;
const USUAL_BUDGET = 4;
const BAD_CONSOLE = [
  'systemd[1]: Started kubelet.',
  'modprobe: FATAL: Module nf_conntrack not found',
  'kube-proxy: cannot sync the rules without conntrack',
].join('\n');

/** Three simulated nodes that run the Deployment `shop/cart`, on a clock that skips every wait. */
export class PracticePool {
  readonly clock = new VirtualClock();
  private readonly world: World = new World(this.clock, {
    size: 3,
    idOf: (number) => `node-${number}`,
    maximum: 6,
    policy: { ...defaultPolicy, health: { ...defaultPolicy.health, learnsBootTimeout: true } },
    bootMs: () => 90_000,
    kubernetes: { startMs: 10_000, stopMs: () => 5000 },
  });
  private readonly cart = this.world.cluster?.deploy({ name: 'cart', replicas: REPLICAS, budgets: [USUAL_BUDGET] });

  /** What stands in for the cloud's console and for kubectl, by the line that does it. Each gives its answer. */
  readonly actions: Readonly<Record<string, { readonly summary: string; readonly run: () => string[] }>> = {
    nodes: { summary: 'list the machines and their images', run: () => this.nodes() },
    'publish good': { summary: "put a good image in the pool's template", run: () => this.publish(false) },
    'publish bad': { summary: 'put a bad image there', run: () => this.publish(true) },
    'budget close': { summary: 'let no pod of shop/cart be evicted', run: () => this.setBudget(REPLICAS) },
    'budget open': { summary: 'let them be evicted again', run: () => this.setBudget(USUAL_BUDGET) },
  };

  adopt(): Promise<unknown> {
    return this.clock.run(adoptPool(this.world.site()));
  }

  connect(terminal: Terminal): Connection {
    const { world } = this;
    const plain = world.site({ log: (line) => terminal.say(...storyLine(line)) });
    const consoleOutput = async (providerId: string): Promise<string> =>
      world.group.live().some(({ id, defect }) => defect && providerId.endsWith(id)) ? BAD_CONSOLE : '';
    const site: Site = { ...plain, evidence: evidenceFrom({ ...plain, consoleOutput }) };
    return {
      sites: () => [site],
      site(name) {
        if (name === site.name) return site;
        throw new Failure('invalid', 'There is no such pool.', { wayOut: `The one pool here is ${site.name}.` });
      },
      concerns: async () => [site.name],
      store: () => site.store,
    };
  }

  private nodes(): string[] {
    this.world.catchUp();
    const rows = this.world.group.live().map(({ id, zone, image }) => [id, zone, image.name]);
    return table([['NODE', 'ZONE', 'IMAGE'], ...rows]);
  }

  private publish(isBad: boolean): string[] {
    const { group } = this.world;
    const name = `v${group.versions.length + 1}`;
    group.publish({ name, defect: isBad ? 'answers-503' : undefined });
    return [`The pool's template now has image ${name}.`];
  }

  private setBudget(minAvailable: number): string[] {
    if (this.cart) this.cart.budgets = [minAvailable];
    return [`The disruption budget of shop/cart now needs ${minAvailable} of its ${REPLICAS} pods.`];
  }
}
