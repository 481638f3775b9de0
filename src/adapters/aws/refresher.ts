import type { AutoScalingGroup, InstanceRefresh, RefreshPreferences } from '@aws-sdk/client-auto-scaling';
import * as z from 'zod';
import type { PoolSpec } from '../../ports/cloud.ts';
import { Failure } from '../../ports/failure.ts';
import type { Attempt, Difference, ProviderUpgrade } from '../../ports/pool.ts';
import { shareOf } from '../../rollout/model/amount.ts';
import { asJson } from '../../rollout/model/json.ts';
import { type Policy, SECOND_MS } from '../../rollout/model/policy.ts';
import { isLive, type PoolHead, type PoolView, type Revision, type UpgradeView } from '../../rollout/model/pool.ts';
import { PLAIN_QUESTION, type Question } from '../../rollout/model/question.ts';
import { type Catalog, SSM_PREFIX } from './catalog.ts';
import { conflictOf, liveRefresh } from './conflicts.ts';
import { type Definition, definitionOf, definitionSchema, updateFor, variantsOf } from './definition.ts';
import { codeOf, unlessMissing } from './failures.ts';
import { GroupReader } from './group-reader.ts';
import { lackedForGroup, REFRESH_WRITES } from './permissions.ts';
import { pinned } from './pin.ts';
import { healthyRange } from './refusals.ts';
import { resolveSource, revisionOf } from './revisions.ts';

const WEAKER = [
  'An instance refresh drains nothing: without a termination hook it deletes nodes with their pods running.',
  'It does not wait for our gates, so it may replace more nodes before a failure stops it. batchSoak slows it.',
  'It goes by percentages, and exceeds them by one node where no whole node fits. Unless maxSurge or maxUnavailable is written, it may delete a node before its replacement is up.',
  'With an SSM image or a launch configuration it cannot skip nodes, so a rollback or a resume replaces every one.',
  'A protected or standby node stalls it for an hour, and then fails it.',
];

const STATES: Readonly<Record<string, UpgradeView['state']>> = {
  Pending: 'running',
  InProgress: 'running',
  // Only a refresh of someone else's bakes. Our own soak follows it.
  Baking: 'running',
  Cancelling: 'stopping',
  RollbackInProgress: 'stopping',
  Successful: 'idle',
};

function upgradeOf(refresh: InstanceRefresh | undefined, ours: boolean): UpgradeView {
  const about = { cancels: ours, points: true, weaker: WEAKER };
  if (!refresh) return { ...about, state: 'idle', detail: 'no instance refresh' };
  const { InstanceRefreshId, Status = '', StatusReason } = refresh;
  const reason = StatusReason ? `: ${StatusReason.replace(/\.$/, '')}` : '';
  return {
    ...about,
    state: STATES[Status] ?? 'stopped',
    detail: `instance refresh ${InstanceRefreshId} (${Status})${reason}`,
  };
}

/** A refresh with a desired configuration launches from that, and gives it to the group only once it has succeeded. */
function launching(group: AutoScalingGroup, refreshes: readonly InstanceRefresh[]): Definition {
  const { Status = '', DesiredConfiguration: desired } = liveRefresh(refreshes) ?? {};
  const template =
    desired?.LaunchTemplate ?? desired?.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification;
  return definitionOf(STATES[Status] === 'running' && desired && template?.LaunchTemplateId ? desired : group);
}

const writtenSchema = z.object({ written: definitionSchema });

/**
 * An Auto Scaling group whose instance refresh replaces the nodes. AWS's own rollback is refused for whatever floats,
 * and once a refresh has ended, so both ways are the same here: point the group, then refresh it.
 */
export class Refresher extends GroupReader implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #spec: PoolSpec;

  constructor(catalog: Catalog, name: string, spec: PoolSpec) {
    super(catalog, name, spec.policy.health);
    this.#spec = spec;
  }

  override async head(): Promise<PoolHead> {
    const [group, refreshes] = await Promise.all([this.catalog.outline(this.name), this.refreshes()]);
    return this.headOf(launching(group, refreshes));
  }

  override async observe(question: Question): Promise<PoolView> {
    // In this order: a refresh that succeeds between the two reads has then given the group its configuration.
    const refreshes = await this.refreshes();
    const group = await this.catalog.group(this.name);
    const { view } = await this.look(group, launching(group, refreshes), question);
    const foreign = conflictOf(group, []);
    const upgrade = upgradeOf(liveRefresh(refreshes) ?? refreshes[0], foreign === undefined);
    return { ...view, settings: [], conflict: conflictOf(group, [], ['InstanceRefresh']) ?? view.conflict, upgrade };
  }

  async lacks(): Promise<string[] | undefined> {
    return lackedForGroup(this.catalog, await this.catalog.outline(this.name), REFRESH_WRITES);
  }

  /** The maintenance policy is all that a group keeps, and what a refresh of someone else's goes by. */
  async differences(): Promise<Difference[]> {
    const present = new Map(Object.entries((await this.#own()).InstanceMaintenancePolicy ?? {}));
    return Object.entries(this.#range(this.#spec.policy) ?? {})
      .filter(([key, value]) => present.get(key) !== value)
      .map(([key, value]) => ({
        setting: `InstanceMaintenancePolicy.${key}`,
        is: String(present.get(key) ?? 'none'),
        shouldBe: String(value),
      }));
  }

  async configure(attempt: Attempt): Promise<undefined> {
    await this.#own();
    const InstanceMaintenancePolicy = this.#range(this.#spec.policy);
    if (InstanceMaintenancePolicy) await this.update({ InstanceMaintenancePolicy }, attempt);
  }

  begin(to: Revision, policy: Policy, attempt: Attempt): Promise<undefined> {
    const [first] = policy.checkpoints;
    const pauses = {
      ...(this.#spec.written.includes('batchSoak') && { InstanceWarmup: policy.batchSoakMs / SECOND_MS }),
      ...(first && {
        CheckpointPercentages: [...policy.checkpoints.map(({ at }) => shareOf(at, 100)), 100],
        CheckpointDelay: first.soakMs / SECOND_MS,
      }),
    };
    return this.#refresh(to, { ...this.#range(policy), ...pauses }, attempt);
  }

  revert(to: Revision, policy: Policy, attempt: Attempt): Promise<undefined> {
    return this.#refresh(to, { ...this.#range(policy) }, attempt);
  }

  async cancel({ signal }: Attempt): Promise<undefined> {
    const request = { AutoScalingGroupName: this.name };
    await this.catalog.account.autoscaling
      .once('CancelInstanceRefresh', this.subject, (client, sdk) =>
        client.send(new sdk.CancelInstanceRefreshCommand(request), { abortSignal: signal }),
      )
      .catch((error: unknown) => {
        if (!codeOf(error)?.startsWith('ActiveInstanceRefreshNotFound')) throw error;
      });
  }

  async complete(): Promise<undefined> {
    throw new Error('an instance refresh has no soak that can be ended');
  }

  /** A revision keeps the definition that it was read from, so that a pinned group can float again. */
  protected override async revisionFor(written: Definition): Promise<Revision> {
    const source = await resolveSource(this.catalog, written);
    return { ...(await revisionOf(this.catalog, source)), source: asJson({ ...source, written }) };
  }

  #range(policy: Policy) {
    const written = this.#spec.written.some((key) => key === 'maxSurge' || key === 'maxUnavailable');
    return written ? healthyRange(policy) : undefined;
  }

  async #own(): Promise<AutoScalingGroup> {
    const group = await this.catalog.outline(this.name);
    const conflict = conflictOf(group, []);
    if (conflict)
      throw new Failure('invalid', `${this.#spec.name}: ${conflict}`, { wayOut: 'Then run: noderoll apply' });
    return group;
  }

  async #launches(definition: Definition, revision: Revision): Promise<boolean> {
    return (await this.revisionFor(definition).catch(unlessMissing))?.id === revision.id;
  }

  /** Makes the group launch the revision: as it is, by the definition that its owner wrote, or by a pin. */
  async #aim(group: AutoScalingGroup, to: Revision, attempt: Attempt): Promise<Definition> {
    const present = definitionOf(group);
    if (await this.#launches(present, to)) return present;
    const written = writtenSchema.safeParse(to.source).data?.written;
    const definition = written && (await this.#launches(written, to)) ? written : await this.#pin(present, to, attempt);
    await this.update(updateFor(definition, group), attempt);
    return definition;
  }

  async #pin(definition: Definition, to: Revision, attempt: Attempt): Promise<Definition> {
    const obstacle = await this.obstacle(to);
    if (obstacle === undefined) return pinned(this.catalog, { name: this.name, definition }, to, attempt);
    throw new Failure('invalid', `${this.subject} cannot launch ${to.label}: ${obstacle}`, {
      wayOut: 'Publish a launch template version that works, and start a rollout to it.',
    });
  }

  /** AWS tells matching nodes by their template's version, which says nothing where the image floats. */
  async #canSkip(definition: Definition): Promise<boolean> {
    if (definition.kind === 'configuration') return false;
    const images = await Promise.all(
      variantsOf(definition).map(
        async ({ template, image }) => image ?? (await this.catalog.templates.get(template))?.data.ImageId,
      ),
    );
    return !images.some((image) => image?.startsWith(SSM_PREFIX));
  }

  async #refresh(to: Revision, preferences: RefreshPreferences, attempt: Attempt): Promise<undefined> {
    const [group, refreshes] = await Promise.all([this.catalog.group(this.name), this.refreshes()]);
    const conflict = conflictOf(group, refreshes);
    if (conflict) throw new Failure('conflict', conflict);
    const definition = await this.#aim(group, to, attempt);
    const { view } = await this.look(group, definition, { ...PLAIN_QUESTION, revisions: [to] });
    // With only the definition to put back, a refresh could replace good nodes for nothing.
    if (!view.nodes.some((node) => (isLive(node) || node.state === 'spare') && node.revision !== to.id)) return;
    const Preferences = { ...preferences, SkipMatching: await this.#canSkip(definition) };
    await this.catalog.account.autoscaling.once('StartInstanceRefresh', this.subject, (client, sdk) =>
      client.send(
        new sdk.StartInstanceRefreshCommand({ AutoScalingGroupName: this.name, Strategy: 'Rolling', Preferences }),
        { abortSignal: attempt.signal },
      ),
    );
  }
}
