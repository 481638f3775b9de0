import type { AutoScalingGroup, InstanceRefresh, UpdateAutoScalingGroupType } from '@aws-sdk/client-auto-scaling';
import { asPoolGone, Failure } from '../../ports/failure.ts';
import type { Attempt, PoolReader } from '../../ports/pool.ts';
import { asJson, type Json } from '../../rollout/model/json.ts';
import { type HealthPolicy, MAX_NODES } from '../../rollout/model/policy.ts';
import {
  isLive,
  type PoolHead,
  type PoolNode,
  type PoolView,
  type Revision,
  type Traits,
} from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import type { Catalog } from './catalog.ts';
import { conflictOf, isSuspended } from './conflicts.ts';
import { type Definition, definitionOf, definitionSchema, updateFor } from './definition.ts';
import { parseAs } from './failures.ts';
import { launchErrorsOf } from './launch-errors.ts';
import { birthKey, forgottenOrigins, identify } from './lineage.ts';
import { Machines } from './machines.ts';
import { birthOf, type Member, nodeOf } from './members.ts';
import { allPages } from './paging.ts';
import { namesExactly, obstacle } from './pin.ts';
import { referenced, resolveSource, revisionOf } from './revisions.ts';
import { balancerHealthOf, providerHealthOf, watchersOf } from './target-groups.ts';

export const REBALANCE = 'AZRebalance';

export const SCALING_TRAITS: Traits = {
  replaces: true,
  protection: 'available',
  rebalances: true,
  repairs: false,
  removeAtOnce: 1,
  // AWS sets no limit of its own. This is ours, with room for a whole green set.
  nodeLimit: 2 * MAX_NODES,
  readEveryMs: 1000,
  writeEveryMs: 0,
  lagMs: 2000,
};

/** Reads an Auto Scaling group, whoever replaces its nodes, and sets what it launches. */
export class GroupReader implements PoolReader {
  protected readonly catalog: Catalog;
  protected readonly name: string;
  protected readonly subject: string;
  readonly #health: HealthPolicy;
  readonly #machines: Machines;

  constructor(catalog: Catalog, name: string, health: HealthPolicy) {
    this.catalog = catalog;
    this.name = name;
    this.subject = `Auto Scaling group ${name}`;
    this.#health = health;
    this.#machines = new Machines(catalog.account, name);
  }

  async head(): Promise<PoolHead> {
    return this.headOf(definitionOf(await this.catalog.outline(this.name)));
  }

  async resolve(definition: Json): Promise<Revision> {
    return this.revisionFor(parseAs(definitionSchema, definition, `the saved definition of ${this.subject}`));
  }

  async find(reference: string): Promise<Revision> {
    const present = definitionOf(await this.catalog.outline(this.name));
    return this.revisionFor(await referenced(this.catalog, present, reference));
  }

  obstacle(revision: Revision): Promise<string | undefined> {
    return obstacle(this.catalog, revision);
  }

  /** It starts no instance refresh. */
  async point(saved: Json, attempt: Attempt): Promise<undefined> {
    const definition = parseAs(definitionSchema, saved, `the saved definition of ${this.subject}`);
    await this.update(updateFor(definition, await this.catalog.outline(this.name)), attempt);
  }

  async namesExactly(definition: Json, revision: Revision): Promise<boolean> {
    return namesExactly(
      this.catalog,
      parseAs(definitionSchema, definition, `the definition of ${this.subject}`),
      revision,
    );
  }

  async observe(question: Question): Promise<PoolView> {
    const [group, refreshes] = await Promise.all([this.catalog.group(this.name), this.refreshes()]);
    const { view } = await this.look(group, definitionOf(group), question);
    return { ...view, conflict: conflictOf(group, refreshes) ?? view.conflict };
  }

  /**
   * The group's nodes, compared with a definition, and what each came from. The caller checks whether the group is ours
   * to roll.
   */
  async look(group: AutoScalingGroup, definition: Definition, question: Question) {
    const { account } = this.catalog;
    const balancerRepairs =
      (group.HealthCheckType ?? '').includes('ELB') &&
      !['HealthCheck', 'ReplaceUnhealthy'].some((process) => isSuspended(group, process));
    const [head, { instances, machines }, watchers] = await Promise.all([
      this.headOf(definition),
      this.#instances(group, question.doubted),
      question.providerHealth || balancerRepairs ? watchersOf(account, group, this.#health.port) : [],
    ]);
    const originOf = await forgottenOrigins(this.catalog, head.target, question.revisions, instances);
    const members = instances.map((instance): Member => {
      const machine = machines.get(instance.InstanceId ?? '');
      const birth = birthOf(instance, machine);
      return { instance, machine, birth: birth.origin || !machine ? birth : originOf(birth, machine.launchedAt) };
    });
    const births = members.map(({ birth }) => birth);
    const [revisions, providerHealth, balancers] = await Promise.all([
      identify(this.catalog, births, head.target, question.revisions),
      providerHealthOf(account, question.providerHealth ? watchers : []),
      question.balancers ? balancerHealthOf(account, group) : undefined,
    ]);

    const nodes = members.map((member): PoolNode => {
      const node = nodeOf(member, revisions.get(birthKey(member.birth)), head.target);
      return { ...node, providerHealth: providerHealth.get(node.id), healthyIn: balancers?.healthyIn?.(node.id) };
    });
    const desired = group.DesiredCapacity ?? 0;
    const zones = group.AvailabilityZones ?? [];
    const rebalancing = isSuspended(group, REBALANCE) ? 'suspended' : 'active';
    const unwatched =
      question.providerHealth && this.#health.via === 'provider' && watchers.length === 0
        ? `${this.subject} has no target group that checks port ${this.#health.port}, which health.via: provider needs. Attach one, or choose another health.via.`
        : undefined;
    const view: PoolView = {
      ...head,
      desired,
      minimum: group.MinSize ?? 0,
      maximum: group.MaxSize,
      zones,
      nodes,
      revisions: [...new Map([...revisions.values()].map((revision) => [revision.id, revision])).values()],
      traits: {
        ...SCALING_TRAITS,
        protection: group.NewInstancesProtectedFromScaleIn ? 'automatic' : 'available',
        rebalances: zones.length > 1,
        repairs: balancerRepairs && watchers.length > 0,
      },
      settings: zones.length > 1 ? [{ key: REBALANCE, value: rebalancing, needed: 'suspended' }] : [],
      conflict: unwatched,
      blindSpots: balancers?.blindSpots,
      launchErrors: nodes.filter(isLive).length < desired ? await launchErrorsOf(this.catalog, this.name) : [],
      operations: [],
    };
    return { view, births: new Map(members.map(({ instance, birth }) => [instance.InstanceId, birth])) };
  }

  protected async revisionFor(definition: Definition): Promise<Revision> {
    return revisionOf(this.catalog, await resolveSource(this.catalog, definition));
  }

  protected async headOf(definition: Definition): Promise<PoolHead> {
    return { target: await this.revisionFor(definition), definition: asJson(definition) };
  }

  protected async update(change: Partial<UpdateAutoScalingGroupType>, { signal }: Attempt): Promise<void> {
    const request = { ...change, AutoScalingGroupName: this.name };
    await this.catalog.account.autoscaling
      .once('UpdateAutoScalingGroup', this.subject, (client, sdk) =>
        client.send(new sdk.UpdateAutoScalingGroupCommand(request), { abortSignal: signal }),
      )
      .catch((error: unknown) => {
        // Auto Scaling may not see a template that was just made, and then calls it missing or forbidden.
        const isEarly =
          error instanceof Failure && /launch template/i.test(error.message) && this.catalog.namesNewTemplate(change);
        throw isEarly
          ? new Failure('conflict', error.message, { wayOut: 'The template is new. The next step tries again.' })
          : error;
      });
  }

  async #instances(group: AutoScalingGroup, doubted: Question['doubted']) {
    const warm = group.WarmPoolConfiguration
      ? await allPages(
          (NextToken) =>
            this.catalog.account.autoscaling.call('DescribeWarmPool', this.subject, (client, sdk) =>
              client.send(new sdk.DescribeWarmPoolCommand({ AutoScalingGroupName: this.name, NextToken })),
            ),
          (page) => page.Instances,
        )
      : [];
    // An instance that moved between the two reads is in both. The group's entry wins, since it came in the same
    // answer as the desired size.
    const instances = [...new Map([...warm, ...(group.Instances ?? [])].map((one) => [one.InstanceId, one])).values()];
    return { instances, machines: await this.#machines.of(instances, doubted) };
  }

  /** Newest first, and only one can run at a time. */
  protected async refreshes(): Promise<InstanceRefresh[]> {
    const answer = await this.catalog.account.autoscaling
      .call('DescribeInstanceRefreshes', this.subject, (client, sdk) =>
        client.send(new sdk.DescribeInstanceRefreshesCommand({ AutoScalingGroupName: this.name, MaxRecords: 5 })),
      )
      .catch(asPoolGone);
    return answer.InstanceRefreshes ?? [];
  }
}
