import type { RollingUpgradeStatusInfo } from '@azure/arm-compute';
import type { PoolSpec } from '../../ports/cloud.ts';
import { Failure, unless } from '../../ports/failure.ts';
import type { Attempt, Difference, Operation, ProviderUpgrade } from '../../ports/pool.ts';
import type { Policy } from '../../rollout/model/policy.ts';
import type { PoolView, Revision, UpgradeView } from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import { ownerConflict } from './conflicts.ts';
import { extensionTarget, hasBalancerProbe, policyTarget } from './health-source.ts';
import { parseId } from './ids.ts';
import { floats } from './image-reference.ts';
import { listInstances, nodeLimitOf, reimageable } from './instances.ts';
import { imageOf, type Model, modelOf } from './model.ts';
import { lackedForSet } from './permissions.ts';
import { pinnedModel, sourceOf } from './revisions.ts';
import { rollingPatch } from './rolling-patch.ts';
import { SetPool } from './set-pool.ts';
import { launchErrorsOf, SET_TRAITS, type SetReader } from './set-reader.ts';
import { isFlexible, patchSet, SETS, type SetResource, stampOf } from './set-resource.ts';

const CANCEL = `${SETS}/rollingUpgrades/action`;
const START = `${SETS}/osRollingUpgrade/action`;
/** A look takes two of the twelve reads that Azure refills a minute. */
const EVERY_MS = 15_000;

function weaknessesOf(set: SetResource): string[] {
  const surges = set.properties.upgradePolicy.rollingUpgradePolicy?.maxSurge === true;
  return [
    'Azure drains nothing: pods on a VM end with it, whatever their budgets say.',
    'Azure begins when the model is written, and noderoll may join as late as the next sweep.',
    surges
      ? 'When quota is short, Azure upgrades in place, without the surge.'
      : 'Each batch is down while it is reimaged.',
    ...(hasBalancerProbe(set.properties.virtualMachineProfile)
      ? ["Azure goes by the set's load balancer probe, whose port noderoll neither reads nor sets."]
      : []),
  ];
}

function progressOf(
  set: SetResource,
  status: RollingUpgradeStatusInfo | undefined,
): Pick<UpgradeView, 'state' | 'detail'> {
  const { code, startTime, lastAction } = status?.runningStatus ?? {};
  const { successfulInstanceCount: done = 0, pendingInstanceCount: pending = 0 } = status?.progress ?? {};
  if (code === 'RollingForward') {
    const detail = `Azure's rolling upgrade (${done} done, ${pending} pending)`;
    return { state: lastAction === 'Cancel' ? 'stopping' : 'running', detail };
  }
  // The status of an earlier upgrade shows until the next one has begun.
  if ((startTime?.getTime() ?? 0) < (stampOf(set) ?? 0)) {
    const begins = set.properties.provisioningState === 'Updating' && set.properties.upgradePolicy.mode === 'Rolling';
    return begins
      ? { state: 'running', detail: 'Azure to begin its rolling upgrade' }
      : { state: 'idle', detail: 'no upgrade runs' };
  }
  if (code !== 'Cancelled' && code !== 'Faulted') return { state: 'idle', detail: 'no upgrade runs' };
  return { state: 'stopped', detail: status?.error?.message?.slice(0, 600) ?? `the rolling upgrade is ${code}` };
}

/** A scale set whose nodes Azure replaces, in Rolling mode. */
export class RollingSet extends SetPool implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #spec: PoolSpec;

  constructor(reader: SetReader, spec: PoolSpec) {
    super(reader);
    this.#spec = spec;
  }

  lacks = async () => lackedForSet(this.reader.arm, await this.reader.read(), [`${SETS}/write`, CANCEL, START]);

  async observe(question: Question): Promise<PoolView> {
    const status = await this.#status();
    const { set, instances, view } = await this.reader.look(question);
    // An upgrade to a new latest version leaves the model, and its time, as they were.
    const since = Math.max(stampOf(set) ?? 0, status?.runningStatus?.startTime?.getTime() ?? 0);
    const watched = extensionTarget(set.properties.virtualMachineProfile) === policyTarget(this.#spec.policy.health);
    return {
      ...view,
      desired: set.sku.capacity,
      nodes: instances.map((instance) => ({
        ...reimageable(instance.node, view.target.id, since),
        providerHealth: watched ? instance.node.providerHealth : undefined,
      })),
      traits: {
        ...SET_TRAITS,
        nodeLimit: nodeLimitOf(set),
        repairs: set.properties.automaticRepairsPolicy?.enabled === true,
        readEveryMs: EVERY_MS,
        lagMs: EVERY_MS,
      },
      settings: [],
      conflict: ownerConflict(set),
      launchErrors: launchErrorsOf(instances),
      operations: [],
      upgrade: { ...progressOf(set, status), cancels: true, weaker: weaknessesOf(set) },
    };
  }

  async differences(): Promise<Difference[]> {
    const set = await this.#owned();
    return this.#change(set, modelOf(set), this.#spec.policy, !(await this.#hasDrift(set))).differences;
  }

  /** It starts no upgrade of nodes that were outdated already: those wait for `start`. */
  async configure({ signal }: Attempt): Promise<Operation> {
    const set = await this.#owned();
    const drifted = await this.#hasDrift(set);
    const { patch, differences } = this.#change(set, modelOf(set), this.#spec.policy, !drifted);
    if (differences.length === 0) return undefined;
    if (drifted && set.properties.upgradePolicy.mode !== 'Manual') {
      throw new Failure('refused', `${this.subject} has outdated nodes, and any write would set its upgrade going.`, {
        wayOut: `Run noderoll start ${this.#spec.name}, which writes the settings too, or apply again when it is up to date.`,
      });
    }
    await patchSet(this.reader.arm, set, patch, signal);
    return undefined;
  }

  async begin(to: Revision, policy: Policy, { signal }: Attempt): Promise<Operation> {
    const source = sourceOf(to);
    const set = await this.#atRest();
    // Flexible sets have no OS upgrade, so only a fixed version moves their VMs.
    const keepsFloating =
      floats(imageOf(source.model)) && !isFlexible(set) && (await this.resolve(source.model)).id === to.id;
    const { patch, changes } = this.#change(set, keepsFloating ? source.model : pinnedModel(source), policy, true);
    if (changes || !keepsFloating || (await this.#hasDrift(set))) {
      await patchSet(this.reader.arm, set, patch, signal);
      return undefined;
    }
    // A new latest version leaves the model as it is, so no write of the model would start anything.
    const { subscription, group, name } = parseId(set.id);
    await this.reader.arm.compute(subscription, { subject: this.subject, action: START, signal }, (client, options) =>
      client.virtualMachineScaleSetRollingUpgrades.startOSUpgrade(group, name, options).submitted(),
    );
    return undefined;
  }

  async revert(to: Revision, policy: Policy, { signal }: Attempt): Promise<Operation> {
    const set = await this.#atRest();
    await patchSet(this.reader.arm, set, this.#change(set, pinnedModel(sourceOf(to)), policy, true).patch, signal);
    return undefined;
  }

  async cancel({ signal }: Attempt): Promise<Operation> {
    const { subscription, group, name } = parseId(this.reader.id);
    await this.reader.arm.compute(subscription, { subject: this.subject, action: CANCEL, signal }, (client, options) =>
      client.virtualMachineScaleSetRollingUpgrades.cancel(group, name, options).submitted(),
    );
    return undefined;
  }

  complete(): Promise<Operation> {
    return Promise.reject(new Failure('invalid', `${this.subject} has no soak of its own to end.`));
  }

  #status(): Promise<RollingUpgradeStatusInfo | undefined> {
    const { subscription, group, name } = parseId(this.reader.id);
    const call = { subject: this.subject, action: `${SETS}/rollingUpgrades/read` };
    return this.reader.arm
      .compute(subscription, call, (client, options) =>
        client.virtualMachineScaleSetRollingUpgrades.getLatest(group, name, options),
      )
      .catch(unless('missing'));
  }

  async #owned(): Promise<SetResource> {
    const set = await this.reader.read();
    const conflict = ownerConflict(set);
    if (conflict) throw new Failure('refused', conflict);
    return set;
  }

  async #atRest(): Promise<SetResource> {
    if ((await this.#status())?.runningStatus?.code !== 'RollingForward') return this.#owned();
    throw new Failure('conflict', `${this.subject} is in a rolling upgrade already.`);
  }

  async #hasDrift(set: SetResource): Promise<boolean> {
    const instances = await listInstances(this.reader.arm, set);
    return instances.some(({ node, current }) => !current && node.state !== 'leaving');
  }

  #change(set: SetResource, model: Model, policy: Policy, rolls: boolean) {
    return rollingPatch(set, model, { policy, written: this.#spec.written }, rolls);
  }
}
