import { Failure, unless } from '../../ports/failure.ts';
import type { Attempt, NodePool, Operation } from '../../ports/pool.ts';
import type { NodeAddress } from '../../rollout/model/evidence.ts';
import { canonical, type Json } from '../../rollout/model/json.ts';
import type { PoolNode, PoolView, Revision, Setting } from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import type { GroupAddress } from './addresses.ts';
import {
  AUTOSCALER,
  type Autoscaler,
  autoscalerSetting,
  PAUSED,
  readAutoscaler,
  resumedValue,
  setAutoscaler,
} from './autoscaler.ts';
import type { Catalog } from './catalog.ts';
import { rollerConflict } from './conflicts.ts';
import { versionsIn } from './definition.ts';
import { GroupReader } from './group-reader.ts';
import { deleteInstance } from './instances.ts';
import { hasMachine, isGoing, nodeIdOf } from './machines.ts';
import {
  listMembers,
  type Manager,
  type Member,
  mainTemplate,
  patchManager,
  readManager,
  type Versions,
  versionsOf,
} from './manager.ts';
import { briefly, finish, type Handle, operationOf, start } from './operations.ts';
import { nameOf, partOf } from './paths.ts';
import { lackedForGroup } from './permissions.ts';
import { imageOf, isFamily } from './properties.ts';
import { sourceOf, templateFor } from './revisions.ts';

const REDISTRIBUTION = 'instanceRedistributionType';

/** Undefined for a group that never moves machines between zones. */
function redistributionOf({ selfLink, distributionPolicy, updatePolicy }: Manager): string | undefined {
  const even = partOf(selfLink, 'regions') !== '' && (distributionPolicy?.targetShape ?? 'EVEN') === 'EVEN';
  return even ? (updatePolicy.instanceRedistributionType ?? 'PROACTIVE') : undefined;
}

function overtaken(what: string): Failure {
  return new Failure('conflict', what, { wayOut: 'The next step looks again.' });
}

/** A managed instance group whose nodes we replace. */
export class Group extends GroupReader implements NodePool {
  readonly kind = 'nodes';
  readonly #autoscalerChoice: GroupAddress['autoscaler'];
  readonly #keepsFailed: boolean;

  constructor(catalog: Catalog, address: GroupAddress, healthPort: number, keepsFailed = false) {
    super(catalog, address.instanceGroup, healthPort);
    this.#autoscalerChoice = address.autoscaler;
    this.#keepsFailed = keepsFailed;
  }

  async observe(question: Question): Promise<PoolView> {
    const { manager, view } = await this.look(question);
    const autoscaler = await readAutoscaler(this.api, manager);
    return {
      ...view,
      minimum: autoscaler?.minimum ?? 0,
      traits: { ...view.traits, rebalances: redistributionOf(manager) === 'PROACTIVE' },
      settings: this.#settingsOf(manager, autoscaler),
      conflict: view.conflict ?? rollerConflict(manager),
    };
  }

  async lacks(): Promise<string[] | undefined> {
    const manager = await readManager(this.api, this.path);
    return lackedForGroup(this.catalog, manager, [
      ...(manager.status.autoscaler ? ['compute.autoscalers.update'] : []),
      ...(this.#keepsFailed ? ['compute.instances.delete'] : []),
    ]);
  }

  async resize({ from, to }: { from: number; to: number }, attempt: Attempt): Promise<Operation> {
    const manager = await this.#sized(from, attempt);
    if (to < from) return this.#dropUnfilled(manager, from - to, attempt);
    const autoscaler = await readAutoscaler(this.api, manager, attempt.signal);
    if (!autoscaler) return operationOf(await this.#grow(to, attempt));

    if (autoscaler.mode !== 'OFF') {
      await finish(this.api, await setAutoscaler(this.api, autoscaler, PAUSED, attempt), attempt);
    }
    let growing: Handle | undefined;
    try {
      // The autoscaler may have changed the size just before it was paused.
      await this.#sized(from, attempt);
      growing = await briefly(this.api, await this.#grow(to, attempt), attempt);
      return operationOf(growing);
    } finally {
      if (!growing) await this.#resume(autoscaler, attempt);
    }
  }

  async retire(nodes: readonly PoolNode[], attempt: Attempt): Promise<Operation> {
    const [manager, members] = await Promise.all([
      readManager(this.api, this.path, attempt.signal),
      listMembers(this.api, this.path, attempt.signal),
    ]);
    // Google deletes by name, which a recreated machine shares with the one that we drained.
    const ids = new Set(nodes.map(({ id }) => id));
    const going = members.filter((member) => !isGoing(member) && ids.has(nodeIdOf(member)));
    if (going.length === ids.size) return this.#delete(manager, going, attempt);
    throw new Failure('missing', `Not all of the nodes to delete are still in ${nameOf(this.path)}.`, {
      wayOut: 'The next step looks again.',
    });
  }

  /** An abandoned machine leaves the group, its size and its load balancers. */
  async setAside({ id }: PoolNode, _lowersSize: boolean, attempt: Attempt): Promise<Operation> {
    const manager = await readManager(this.api, this.path, attempt.signal);
    const member = await this.#member(id, attempt);
    if (!member) throw new Failure('missing', `${id} is no longer in ${nameOf(this.path)}.`);
    const [path, doing] = [`${this.path}/abandonInstances`, `abandon ${id} from ${nameOf(this.path)}`];
    const handle = await start(
      this.api,
      { method: 'POST', path, body: { instances: [member.instance] }, doing },
      attempt,
    );
    return operationOf(handle && { ...handle, size: manager.targetSize - 1 });
  }

  async discard(node: NodeAddress, attempt: Attempt): Promise<boolean> {
    const member = await this.#member(node.id, attempt).catch(unless('missing'));
    return member === undefined && deleteInstance(this.api, node, attempt);
  }

  async #member(id: string, { signal }: Attempt): Promise<Member | undefined> {
    return (await listMembers(this.api, this.path, signal)).find(
      (member) => !isGoing(member) && nodeIdOf(member) === id,
    );
  }

  async replace(): Promise<Operation> {
    throw new Error('an instance group cannot delete a node and keep its size');
  }

  async protect(): Promise<Operation> {
    throw new Error('an instance group cannot protect a node');
  }

  async setMaximum(): Promise<Operation> {
    throw new Error('an instance group has no maximum');
  }

  async adjust(key: string, value: string, attempt: Attempt): Promise<Operation> {
    const { api } = this;
    const manager = await readManager(api, this.path, attempt.signal);
    if (key === AUTOSCALER) {
      const autoscaler = await readAutoscaler(api, manager, attempt.signal);
      return (
        autoscaler && operationOf(await briefly(api, await setAutoscaler(api, autoscaler, value, attempt), attempt))
      );
    }
    try {
      const patching = await patchManager(api, manager, { updatePolicy: { [REDISTRIBUTION]: value } }, attempt);
      return operationOf(await briefly(api, patching, attempt));
    } catch (error) {
      if (!(error instanceof Failure) || error.kind !== 'invalid') throw error;
      const wayOut =
        value === 'NONE'
          ? "If the group's autoscaler is the cause, turn its mode off until the rollout has ended."
          : 'Google takes it only while no two zones differ by two nodes: grow the group, which fills the emptiest zone.';
      throw new Failure('invalid', error.message, { wayOut });
    }
  }

  async pin(revision: Revision, attempt: Attempt): Promise<Operation> {
    const instanceTemplate = await templateFor(this.catalog, revision, attempt);
    return this.#launch(([first]) => [{ name: first?.name, instanceTemplate }], attempt);
  }

  point(definition: Json, attempt: Attempt): Promise<Operation> {
    return this.#launch(() => versionsIn(definition), attempt);
  }

  async namesExactly(definition: Json, revision: Revision): Promise<boolean> {
    const path = mainTemplate(versionsIn(definition));
    if (nameOf(path) === `noderoll-${revision.id}`) return true;
    const source = sourceOf(revision);
    return path === source?.template && !isFamily(imageOf(source.properties, path));
  }

  /**
   * Google lets redistribution be turned off only while the autoscaler cannot scale in. But with the autoscaler off and
   * redistribution still on, it deletes machines to even out the zones. So the order is: make the autoscaler scale out
   * only, turn redistribution off, and only then pause the autoscaler.
   */
  #settingsOf(manager: Manager, autoscaler: Autoscaler | undefined): Setting[] {
    const value = redistributionOf(manager);
    const choice = value === 'PROACTIVE' ? 'scale-out' : this.#autoscalerChoice;
    const maySwitchOff = value === 'NONE' || autoscaler?.mode !== 'ON';
    return [
      ...(value !== undefined && maySwitchOff ? [{ key: REDISTRIBUTION, value, needed: 'NONE' }] : []),
      ...(autoscaler ? [autoscalerSetting(autoscaler, choice, this.api.clock.now())] : []),
    ];
  }

  async #sized(size: number, { signal }: Attempt): Promise<Manager> {
    const manager = await readManager(this.api, this.path, signal);
    if (manager.targetSize === size) return manager;
    throw overtaken(`The size of ${nameOf(this.path)} is ${manager.targetSize}, and no longer ${size}.`);
  }

  async #grow(size: number, attempt: Attempt): Promise<Handle | undefined> {
    const [path, doing] = [`${this.path}/resize`, `resize instance group ${nameOf(this.path)}`];
    const handle = await start(this.api, { method: 'POST', path, query: { size: String(size) }, doing }, attempt);
    return handle && { ...handle, size };
  }

  /** Its failure must not hide what became of the resize. A later step finds the pause, and ends it. */
  async #resume(autoscaler: Autoscaler, attempt: Attempt): Promise<void> {
    const value = resumedValue(autoscaler, this.#autoscalerChoice);
    try {
      if (value !== PAUSED) await briefly(this.api, await setAutoscaler(this.api, autoscaler, value, attempt), attempt);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
  }

  /** A lower size would let Google choose whom to delete, so the empty places are deleted by name. */
  async #dropUnfilled(manager: Manager, count: number, attempt: Attempt): Promise<Operation> {
    const members = await listMembers(this.api, this.path, attempt.signal);
    const unfilled = members.filter((member) => !hasMachine(member) && !isGoing(member));
    // A machine that is being recreated has none for a moment, and goes last.
    unfilled.sort((a, b) => Number(a.currentAction === 'RECREATING') - Number(b.currentAction === 'RECREATING'));
    if (unfilled.length >= count) return this.#delete(manager, unfilled.slice(0, count), attempt);
    throw overtaken(`${nameOf(this.path)} has filled a place that was to be taken back.`);
  }

  async #delete(manager: Manager, members: readonly Member[], attempt: Attempt): Promise<Operation> {
    const body = { instances: members.map(({ instance }) => instance), skipInstancesOnValidationError: true };
    const [path, doing] = [`${this.path}/deleteInstances`, `delete instances of ${nameOf(this.path)}`];
    const handle = await start(this.api, { method: 'POST', path, body, doing }, attempt);
    return operationOf(handle && { ...handle, size: manager.targetSize - members.length });
  }

  async #launch(change: (present: Versions) => Versions, attempt: Attempt): Promise<Operation> {
    const manager = await readManager(this.api, this.path, attempt.signal);
    const versions = change(versionsOf(manager));
    if (canonical(versions) === canonical(versionsOf(manager))) return undefined;
    return operationOf(await briefly(this.api, await patchManager(this.api, manager, { versions }, attempt), attempt));
  }
}
