import { Failure } from '../ports/failure.ts';
import type { ProviderUpgrade } from '../ports/pool.ts';
import type { UpgradeView } from '../rollout/model/pool.ts';
import type { Gateway } from './calls.ts';
import type { Group } from './group.ts';
import { groupReader, type Viewer, versionOf } from './group-view.ts';
import type { Timeline } from './timeline.ts';

export interface RollerOptions {
  readonly cancels: boolean;
  /** After the last node, before it calls the upgrade done. */
  readonly soakMs?: number;
}

const BEAT_MS = 5000;

/** A provider's own roller: one extra machine at a time, and any machine that boots is good enough for it. */
export class Roller {
  state: UpgradeView['state'] = 'idle';
  readonly options: RollerOptions;
  private readonly timeline: Timeline;
  private readonly group: Group;
  private surged = false;
  private soakEnds = 0;

  constructor(timeline: Timeline, group: Group, options: RollerOptions) {
    this.timeline = timeline;
    this.group = group;
    this.options = options;
  }

  begin(definition: Group['definition']): void {
    if (this.state !== 'idle' && this.state !== 'stopped') throw new Failure('conflict', 'An upgrade is running.');
    this.group.definition = definition;
    this.state = 'running';
    this.timeline.after(0, () => this.beat());
  }

  cancel(): void {
    if (this.state === 'running' || this.state === 'soaking') this.state = 'stopping';
  }

  complete(): void {
    this.soakEnds = 0;
  }

  private beat(): void {
    const { group } = this;
    const old = group.live().find(({ image }) => image.name !== group.image().name);
    if (this.surged && (this.state === 'stopping' || group.live().every(({ booted }) => booted))) {
      this.surged = false;
      const going = (this.state === 'stopping' ? undefined : old) ?? group.live().at(-1);
      if (going) group.remove([going], 'deleted', true);
    } else if (this.state === 'stopping') this.state = 'stopped';
    else if (old && !this.surged) {
      this.surged = true;
      group.resize(group.desired + 1);
    } else if (!this.surged && this.state === 'running') {
      this.state = 'soaking';
      this.soakEnds = this.timeline.now + (this.options.soakMs ?? 0);
    }
    if (this.state === 'soaking' && this.timeline.now >= this.soakEnds) this.state = 'idle';
    if (this.state !== 'idle' && this.state !== 'stopped') this.timeline.after(BEAT_MS, () => this.beat());
  }
}

export function upgradeViewOf({ state, options }: Roller): UpgradeView {
  return {
    state,
    detail: `the provider's upgrade (${state})`,
    cancels: options.cancels,
    weaker: ['It drains nothing.'],
  };
}

/** The simulated group behind the port of a pool that we supervise. */
export function providerPort(group: Group, roller: Roller, view: Viewer, gateway: Gateway): ProviderUpgrade {
  const write = (verb: string, perform: () => void): Promise<undefined> =>
    gateway({ port: 'pool', verb, writes: true }, () => void perform());
  return {
    kind: 'provider',
    ...groupReader(group, view, gateway),
    differences: async () => [],
    configure: async () => undefined,
    begin: ({ source }) => write('begin', () => roller.begin(versionOf(source))),
    revert: ({ source }) => write('revert', () => roller.begin(versionOf(source))),
    cancel: () => write('cancel', () => roller.cancel()),
    complete: () => write('complete', () => roller.complete()),
  };
}
