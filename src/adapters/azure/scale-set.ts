import { Failure } from '../../ports/failure.ts';
import type { Attempt, NodePool, Operation } from '../../ports/pool.ts';
import type { Json } from '../../rollout/model/json.ts';
import type { HealthPolicy } from '../../rollout/model/policy.ts';
import type { PoolNode, PoolView, Revision, Setting } from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import { counted } from '../../rollout/model/wording.ts';
import { AUTOSCALE, AUTOSCALE_WRITE } from './autoscale.ts';
import { ownerConflict, rollerConflict } from './conflicts.ts';
import { extensionTarget, policyTarget } from './health-source.ts';
import { parseId } from './ids.ts';
import { floats } from './image-reference.ts';
import { type Instance, listInstances, nodeLimitOf } from './instances.ts';
import { imageOf, type Model, parseModel } from './model.ts';
import { patchFor } from './model-patch.ts';
import { follow, handleOf } from './operations.ts';
import { lackedForSet } from './permissions.ts';
import { pinnedModel, sourceOf } from './revisions.ts';
import { SetPool } from './set-pool.ts';
import { launchErrorsOf, SET_TRAITS, type SetReader } from './set-reader.ts';
import { type Fields, isFlexible, overprovisions, patchSet, SETS, type SetResource } from './set-resource.ts';

const OVERPROVISION = 'overprovision';
const REBALANCING = 'automaticZoneRebalancingPolicy';

/** Both make Azure launch and delete VMs of its own choice. */
function settingsOf(set: SetResource): Setting[] {
  const rebalancing = set.properties.resiliencyPolicy?.automaticZoneRebalancingPolicy;
  return [
    ...(isFlexible(set) ? [] : [{ key: OVERPROVISION, value: String(overprovisions(set)), needed: 'false' }]),
    ...(rebalancing ? [{ key: REBALANCING, value: String(rebalancing.enabled ?? false), needed: 'false' }] : []),
  ];
}

/**
 * The capacity counts deallocated VMs, and may go on counting deleted ones until their operation ends. At capacity 11
 * with 10 VMs staying and one going, it has not dropped yet; at 10 it has.
 */
function desiredOf(set: SetResource, instances: readonly Instance[], going: ReadonlySet<string>): number {
  const staying = instances.filter(({ node }) => !going.has(node.id));
  const lag = Math.min(going.size, Math.max(0, set.sku.capacity - staying.length));
  const parked = staying.filter(({ node }) => node.state === 'standby' || node.state === 'spare');
  return Math.max(0, set.sku.capacity - lag - parked.length);
}

/**
 * Azure does not read `customData` back, so in a Flexible set a change of it shows only in the profile's time. That
 * time also moves with updates that change nothing, so such VMs get a caveat and do not count as outdated.
 */
function unseenChange(instances: readonly (Instance & { node: PoolNode })[], target: Revision): string[] {
  const isOlder = instances.some(
    ({ byTimeAlone, current, node }) => byTimeAlone && !current && node.revision === target.id,
  );
  const text =
    'Some VMs are older than the profile, and equal to it in all that Azure reads back. If its customData has changed, start --refresh replaces them.';
  return isOlder ? [text] : [];
}

const deletingIn = (instances: readonly Instance[]): string[] =>
  instances.filter(({ deleting }) => deleting).map(({ node }) => node.id);

/** A scale set in Manual mode, Uniform or Flexible, whose nodes we replace. */
export class ScaleSet extends SetPool implements NodePool {
  readonly kind = 'nodes';
  readonly #health: HealthPolicy;

  constructor(reader: SetReader, health: HealthPolicy) {
    super(reader);
    this.#health = health;
  }

  async lacks(): Promise<string[] | undefined> {
    const setting = await this.reader.autoscale.toPause();
    const more = setting ? [{ id: setting.id, action: AUTOSCALE_WRITE }] : [];
    return lackedForSet(this.reader.arm, await this.reader.read(), [`${SETS}/write`, `${SETS}/delete/action`], more);
  }

  async observe(question: Question): Promise<PoolView> {
    // Operations first: one that has ended by then shows in all that is read after it.
    const { running, errors } = await follow(this.reader.arm, this.subject, question.operations);
    const { set, instances, view } = await this.reader.look(question);
    const going = new Set([...deletingIn(instances), ...running.flatMap(({ deletes }) => deletes)]);
    const autoscale = await this.reader.autoscale.view();
    const { automaticRepairsPolicy, virtualMachineProfile } = set.properties;
    const watched = extensionTarget(virtualMachineProfile) === policyTarget(this.#health);
    return {
      ...view,
      desired: desiredOf(set, instances, going),
      nodes: instances.map(({ node }) => ({
        ...node,
        state: going.has(node.id) ? 'leaving' : node.state,
        providerHealth: watched ? node.providerHealth : undefined,
      })),
      traits: {
        ...SET_TRAITS,
        nodeLimit: nodeLimitOf(set),
        repairs: watched && automaticRepairsPolicy?.enabled === true,
      },
      ...autoscale,
      caveats: [...(autoscale.caveats ?? []), ...unseenChange(instances, view.target)],
      settings: [...autoscale.settings, ...settingsOf(set)],
      conflict: ownerConflict(set) ?? rollerConflict(set),
      // Only deletions make the set busy. A launch of a bad image can hang, and the rollback must not wait for it.
      busy: going.size > 0 ? `Azure to delete ${counted(going.size, 'VM')}` : undefined,
      launchErrors: [...errors, ...launchErrorsOf(instances)],
      operations: running,
    };
  }

  async resize({ from, to }: { from: number; to: number }, attempt: Attempt): Promise<Operation> {
    const { arm } = this.reader;
    const set = await this.reader.read();
    const instances = await listInstances(arm, set);
    const desired = desiredOf(set, instances, new Set());
    if (desired !== from || deletingIn(instances).length > 0) {
      const now = desired === from ? 'is deleting VMs' : `has size ${desired}, not ${from}`;
      throw new Failure('conflict', `${this.subject} ${now}.`);
    }
    const capacity = set.sku.capacity + to - from;
    if (capacity >= instances.length) return this.#patch(set, { sku: { capacity } }, attempt);

    // With a capacity below the number of its VMs, Azure would choose which to delete, undrained. So we delete by name
    // those that it found no room for.
    const excess = instances.length - capacity;
    const unallocated = instances.filter((instance) => instance.unallocated).slice(0, excess);
    if (unallocated.length < excess) throw new Failure('conflict', `${this.subject} has more nodes than ${to}.`);
    if (set.sku.capacity > instances.length) await this.#patch(set, { sku: { capacity: instances.length } }, attempt);
    return this.#delete(unallocated, attempt);
  }

  /** Only for spares, which are outside the desired size: a deletion always lowers the capacity. */
  async replace(nodes: readonly PoolNode[], attempt: Attempt): Promise<Operation> {
    const instances = await this.#present(nodes);
    if (instances.every(({ node }) => node.state === 'spare')) return this.#delete(instances, attempt);
    throw new Failure('conflict', `${this.subject} cannot delete a running VM and keep its size.`);
  }

  async retire(nodes: readonly PoolNode[], attempt: Attempt): Promise<Operation> {
    return this.#delete(await this.#present(nodes), attempt);
  }

  protect(): Promise<Operation> {
    return Promise.reject(new Failure('invalid', `${this.subject} takes no protection from noderoll.`));
  }

  setMaximum(): Promise<Operation> {
    return Promise.reject(new Failure('invalid', `${this.subject} has no maximum.`));
  }

  async adjust(key: string, value: string, attempt: Attempt): Promise<Operation> {
    const enabled = value === 'true';
    if (key === AUTOSCALE) return this.reader.autoscale.enable(enabled, attempt.signal);
    const properties: Fields =
      key === OVERPROVISION ? { overprovision: enabled } : { resiliencyPolicy: { [REBALANCING]: { enabled } } };
    return this.#patch(await this.reader.read(), { properties }, attempt);
  }

  pin(revision: Revision, attempt: Attempt): Promise<Operation> {
    return this.#give(pinnedModel(sourceOf(revision)), attempt);
  }

  point(definition: Json, attempt: Attempt): Promise<Operation> {
    return this.#give(parseModel(definition), attempt);
  }

  /** A model that launches the revision and does not float is the revision itself. */
  async namesExactly(definition: Json): Promise<boolean> {
    return !floats(imageOf(parseModel(definition)));
  }

  async #give(model: Model, attempt: Attempt): Promise<Operation> {
    const set = await this.reader.read();
    // In another mode, Azure would answer a new model by replacing every node, undrained.
    const conflict = ownerConflict(set) ?? rollerConflict(set);
    if (conflict) throw new Failure('refused', conflict);
    const patch = patchFor(set, model);
    return Object.keys(patch).length > 0 ? this.#patch(set, patch, attempt) : undefined;
  }

  async #patch(set: SetResource, body: Fields, { signal }: Attempt): Promise<Operation> {
    return handleOf(await patchSet(this.reader.arm, set, body, signal));
  }

  /** Read afresh, since an instance ID may by now be another VM's. */
  async #present(nodes: readonly PoolNode[]): Promise<Instance[]> {
    const listed = await listInstances(this.reader.arm, await this.reader.lastRead());
    const byId = new Map(listed.map((instance) => [instance.node.id, instance]));
    return nodes.map(({ id }) => {
      const instance = byId.get(id);
      if (instance && !instance.deleting) return instance;
      throw new Failure('missing', `${this.subject} has no VM ${id} any more.`);
    });
  }

  async #delete(instances: readonly Instance[], { signal }: Attempt): Promise<Operation> {
    const { subscription, group, name } = parseId(this.reader.id);
    const instanceIds = instances.map(({ instanceId }) => instanceId);
    const call = { subject: this.subject, action: `${SETS}/delete/action`, signal };
    let link: string | undefined;
    await this.reader.arm.compute(subscription, call, (client, options) =>
      client.virtualMachineScaleSets
        .deleteInstances(
          group,
          name,
          { instanceIds },
          {
            ...options,
            onResponse: ({ headers }) => {
              link = headers.get('azure-asyncoperation');
            },
          },
        )
        .submitted(),
    );
    return handleOf(
      link,
      instances.map(({ node }) => node.id),
    );
  }
}
