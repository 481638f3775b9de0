import pMap from 'p-map';
import { Failure } from '../../ports/failure.ts';
import type { Attempt, NodePool } from '../../ports/pool.ts';
import type { NodeAddress } from '../../rollout/model/evidence.ts';
import type { Policy } from '../../rollout/model/policy.ts';
import type { PoolNode, Revision } from '../../rollout/model/pool.ts';
import type { Catalog } from './catalog.ts';
import { definitionOf, updateFor } from './definition.ts';
import { GroupReader, REBALANCE } from './group-reader.ts';
import { chunks } from './paging.ts';
import { GROUP_WRITES, lackedForGroup } from './permissions.ts';
import { pinned } from './pin.ts';

const IDS_A_CALL = 50;
const PROTECTABLE = ['InService', 'EnteringStandby', 'Standby'];
const LOOK_AGAIN = 'Nothing was changed; the next step looks again.';

/** An Auto Scaling group. Each write is sent once, and AWS has applied it by the time that it answers. */
export class Group extends GroupReader implements NodePool {
  readonly kind = 'nodes';
  readonly #writes: readonly string[];

  constructor(catalog: Catalog, name: string, { health, keepFailedMs }: Policy) {
    super(catalog, name, health);
    this.#writes = keepFailedMs ? [...GROUP_WRITES, 'autoscaling:EnterStandby'] : GROUP_WRITES;
  }

  async lacks(): Promise<string[] | undefined> {
    return lackedForGroup(this.catalog, await this.catalog.outline(this.name), this.#writes);
  }

  /** AWS has no conditional resize, so a change between this read and the write goes unseen. */
  async resize({ from, to }: { from: number; to: number }, { signal }: Attempt): Promise<undefined> {
    const { DesiredCapacity, MinSize = 0, MaxSize = 0 } = await this.catalog.outline(this.name);
    if (DesiredCapacity !== from || to < MinSize || to > MaxSize) {
      const now = `it wants ${DesiredCapacity} nodes, within ${MinSize} to ${MaxSize}`;
      throw new Failure('conflict', `${this.subject} cannot go from ${from} to ${to}: ${now}`, { wayOut: LOOK_AGAIN });
    }
    const request = { AutoScalingGroupName: this.name, DesiredCapacity: to, HonorCooldown: false };
    await this.catalog.account.autoscaling.once('SetDesiredCapacity', this.subject, (client, sdk) =>
      client.send(new sdk.SetDesiredCapacityCommand(request), { abortSignal: signal }),
    );
  }

  async replace(nodes: readonly PoolNode[], attempt: Attempt): Promise<undefined> {
    for (const node of nodes) await this.#terminate(node, false, attempt);
  }

  async retire(nodes: readonly PoolNode[], attempt: Attempt): Promise<undefined> {
    for (const node of nodes) await this.#terminate(node, true, attempt);
  }

  /** In standby it is out of the group's size and of its target groups, and still ends with the group. */
  async setAside({ id }: PoolNode, lowersSize: boolean, { signal }: Attempt): Promise<undefined> {
    const request = { AutoScalingGroupName: this.name, InstanceIds: [id], ShouldDecrementDesiredCapacity: lowersSize };
    await this.catalog.account.autoscaling.once('EnterStandby', `instance ${id} of ${this.subject}`, (client, sdk) =>
      client.send(new sdk.EnterStandbyCommand(request), { abortSignal: signal }),
    );
  }

  async discard({ id }: NodeAddress, attempt: Attempt): Promise<boolean> {
    if (!(await this.#lookUp([id]))[0]?.LifecycleState?.endsWith('Standby')) return false;
    await this.#terminate({ id, state: 'standby' }, false, attempt);
    return true;
  }

  async protect(nodes: readonly PoolNode[], on: boolean, { signal }: Attempt): Promise<undefined> {
    const send = (InstanceIds: string[]) =>
      this.catalog.account.autoscaling.call('SetInstanceProtection', this.subject, (client, sdk) =>
        client.send(
          new sdk.SetInstanceProtectionCommand({
            AutoScalingGroupName: this.name,
            InstanceIds,
            ProtectedFromScaleIn: on,
          }),
          { abortSignal: signal },
        ),
      );
    // One instance that cannot take it fails the whole call.
    const protectChunk = (ids: string[]) =>
      send(ids).catch(async (error: unknown) => {
        if (!(error instanceof Failure) || !['conflict', 'missing', 'invalid'].includes(error.kind)) throw error;
        const able = (await this.#lookUp(ids)).flatMap(({ InstanceId = '', LifecycleState = '' }) =>
          PROTECTABLE.includes(LifecycleState) ? InstanceId : [],
        );
        if (able.length > 0) await send(able);
      });
    const ids = nodes.filter(({ state }) => state !== 'leaving' && state !== 'spare').map(({ id }) => id);
    await pMap(chunks(ids, IDS_A_CALL), protectChunk, { concurrency: 4 });
  }

  /** A maximum below the desired size would lower that too, and AWS would end nodes of its own choice. */
  async setMaximum(maximum: number, attempt: Attempt): Promise<undefined> {
    const { DesiredCapacity = 0 } = await this.catalog.outline(this.name);
    await this.update({ MaxSize: Math.max(maximum, DesiredCapacity) }, attempt);
  }

  async adjust(key: string, value: string, { signal }: Attempt): Promise<undefined> {
    if (key !== REBALANCE || (value !== 'suspended' && value !== 'active')) {
      throw new Failure('invalid', `${this.subject} has no setting ${key} that can be ${value}`, {
        wayOut: 'Run the version of noderoll that started this rollout.',
      });
    }
    const { autoscaling } = this.catalog.account;
    const request = { AutoScalingGroupName: this.name, ScalingProcesses: [REBALANCE] };
    await (value === 'suspended'
      ? autoscaling.once('SuspendProcesses', this.subject, (client, sdk) =>
          client.send(new sdk.SuspendProcessesCommand(request), { abortSignal: signal }),
        )
      : autoscaling.once('ResumeProcesses', this.subject, (client, sdk) =>
          client.send(new sdk.ResumeProcessesCommand(request), { abortSignal: signal }),
        ));
  }

  async pin(revision: Revision, attempt: Attempt): Promise<undefined> {
    const group = await this.catalog.outline(this.name);
    const definition = await pinned(
      this.catalog,
      { name: this.name, definition: definitionOf(group) },
      revision,
      attempt,
    );
    await this.update(updateFor(definition, group), attempt);
  }

  /** Those of at most 50 instances that are in this group now. */
  async #lookUp(InstanceIds: string[]) {
    const answer = await this.catalog.account.autoscaling.call(
      'DescribeAutoScalingInstances',
      this.subject,
      (client, sdk) => client.send(new sdk.DescribeAutoScalingInstancesCommand({ InstanceIds })),
    );
    return (answer.AutoScalingInstances ?? []).filter(({ AutoScalingGroupName }) => AutoScalingGroupName === this.name);
  }

  /**
   * Looks first: the call names no group, a repeat might lower the size twice, and a node that was spare when the step
   * began may be serving by now.
   */
  async #terminate({ id, state }: Pick<PoolNode, 'id' | 'state'>, shrink: boolean, { signal }: Attempt): Promise<void> {
    const { autoscaling, ec2 } = this.catalog.account;
    const subject = `instance ${id} of ${this.subject}`;
    const lifecycle = (await this.#lookUp([id]))[0]?.LifecycleState;
    if (!lifecycle || /Terminat|Detach/.test(lifecycle)) {
      throw new Failure('missing', `${subject} has already left it`, { wayOut: LOOK_AGAIN });
    }
    const warm = lifecycle.startsWith('Warmed:');
    if (warm !== (state === 'spare') || (warm && shrink) || lifecycle.endsWith('Standby') !== (state === 'standby')) {
      throw new Failure('conflict', `${subject} is now ${lifecycle}`, { wayOut: LOOK_AGAIN });
    }
    const options = { abortSignal: signal };
    if (warm) {
      await ec2.once('TerminateInstances', subject, (client, sdk) =>
        client.send(new sdk.TerminateInstancesCommand({ InstanceIds: [id] }), options),
      );
      return;
    }
    const request = { InstanceId: id, ShouldDecrementDesiredCapacity: shrink };
    await autoscaling.once('TerminateInstanceInAutoScalingGroup', subject, (client, sdk) =>
      client.send(new sdk.TerminateInstanceInAutoScalingGroupCommand(request), options),
    );
  }
}
