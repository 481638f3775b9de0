import type { InstanceViewStatus, VirtualMachine, VirtualMachineScaleSetVM } from '@azure/arm-compute';
import type { NodeState, PoolNode } from '../../rollout/model/pool.ts';
import { type Arm, all } from './arm.ts';
import { NO_ROOM } from './failures.ts';
import { parseId } from './ids.ts';
import { type ImageName, nameOf } from './image-reference.ts';
import { fieldsOf } from './model.ts';
import { isFlexible, SETS, type SetResource, stampOf, subjectOf, tagOf } from './set-resource.ts';

const NO_ZONE = 'regional';

/** A VM of either orchestration mode. */
export interface Instance {
  readonly node: Omit<PoolNode, 'revision'>;
  readonly resourceId: string;
  /** What `deleteInstances` takes. Azure may give it to a later VM. */
  readonly instanceId: string;
  readonly image: ImageName;
  readonly size: string | undefined;
  readonly tags: Record<string, string> | undefined;
  /** A time at which the profile that it was made from was the set's. */
  readonly era: number;
  /** Made from, or brought up to, the set's present profile. */
  readonly current: boolean;
  /** Of a Flexible set, where only the profile's time tells that. */
  readonly byTimeAlone: boolean;
  readonly deleting: boolean;
  /** Azure found no room for it. It counts as capacity, and is no machine. */
  readonly unallocated: boolean;
  readonly error: string | undefined;
}

type Listed = VirtualMachineScaleSetVM & Pick<VirtualMachine, 'priority'>;

function stateOf(vm: Listed, set: SetResource, statuses: readonly InstanceViewStatus[]): NodeState {
  const power = statuses.find(({ code }) => code?.startsWith('PowerState/'))?.code?.split('/')[1];
  if (power === 'deallocated' || power === 'deallocating') {
    return (vm.priority ?? set.properties.virtualMachineProfile?.priority) === 'Spot' ? 'spare' : 'standby';
  }
  // One that has shut itself down is still probed, so that it is found broken.
  return power === 'running' || (vm.provisioningState === 'Succeeded' && power !== 'starting') ? 'running' : 'starting';
}

function instanceOf(vm: Listed, set: SetResource): Instance {
  const { id = '', name = '', vmId = '', instanceView, protectionPolicy: protection } = vm;
  const statuses = instanceView?.statuses ?? [];
  const failure = statuses.find(({ code }) => code?.startsWith('ProvisioningState/failed'));
  const deleting = vm.provisioningState === 'Deleting';
  // The provisioning state tells only of the last operation. A VM that runs is a node, whatever became of that.
  const runs = statuses.some(({ code }) => code === 'PowerState/running');
  const unallocated = !deleting && !runs && NO_ROOM.test(failure?.code ?? '');
  const launchedAt = vm.timeCreated?.getTime();
  // A Flexible VM has no `latestModelApplied`. Its tag has the profile's time, cut to whole seconds, so 999 ms are
  // added: a VM tagged 10:00:00 is of the profile from 10:00:00.400.
  const tagged = Date.parse(tagOf(vm, 'VirtualMachineProfileTimeCreated') ?? '') + 999 || undefined;
  const era = tagged ?? launchedAt ?? 0;
  const stamp = stampOf(set);
  const attached = isFlexible(set) && !tagged && !name.toLowerCase().startsWith(`${set.name.toLowerCase()}_`);
  const health = instanceView?.vmHealth?.status?.code?.split('/')[1];
  return {
    node: {
      id: `${name}.${vmId.slice(0, 8)}`,
      name: vm.osProfile?.computerName ?? name,
      providerId: `azure://${id}`,
      zone: vm.zones?.[0] ?? NO_ZONE,
      state: deleting || unallocated ? 'leaving' : stateOf(vm, set, statuses),
      launchedAt,
      // A VM that someone attached to the set is theirs, and no launch would bring it back.
      protected: attached || Boolean(protection?.protectFromScaleIn || protection?.protectFromScaleSetActions),
      providerHealth: health === undefined ? undefined : health === 'healthy' ? 'healthy' : 'unhealthy',
    },
    resourceId: id,
    instanceId: vm.instanceId ?? name,
    image: nameOf(vm.storageProfile?.imageReference ?? {}),
    size: vm.sku?.name ?? vm.hardwareProfile?.vmSize,
    tags: vm.tags,
    era,
    current: vm.latestModelApplied === true || (stamp === undefined ? isFlexible(set) : era >= stamp),
    byTimeAlone: isFlexible(set),
    deleting,
    unallocated,
    error: failure && `${name}: ${failure.message?.slice(0, 600)} (${failure.code?.split('/').at(-1)})`,
  };
}

export async function listInstances(arm: Arm, set: SetResource): Promise<Instance[]> {
  const { subscription, group, name } = parseId(set.id);
  const action = isFlexible(set) ? 'Microsoft.Compute/virtualMachines/read' : `${SETS}/virtualMachines/read`;
  const expand = 'instanceView';
  const filter = `'virtualMachineScaleSet/id' eq '${set.id}'`;
  const listed = await arm.compute(subscription, { subject: subjectOf(set.id), action }, (client, options) =>
    all<Listed>(
      isFlexible(set)
        ? client.virtualMachines.list(group, { ...options, filter, expand })
        : client.virtualMachineScaleSetVMs.list(group, name, { ...options, expand }),
    ),
  );
  // A VM can be on two pages of a list that changes while it is read.
  return [...new Map(listed.map((vm) => [vm.vmId, instanceOf(vm, set)])).values()];
}

export function zonesOf(set: SetResource, instances: readonly Instance[]): string[] {
  const zones = set.zones?.length ? set.zones : [NO_ZONE];
  return [...new Set([...zones, ...instances.map(({ node }) => node.zone)])];
}

export function nodeLimitOf(set: SetResource): number {
  if (set.properties.singlePlacementGroup) return 100;
  const { id } = fieldsOf(fieldsOf(set.properties.virtualMachineProfile?.storageProfile).imageReference);
  return /\/Microsoft\.Compute\/images\//i.test(String(id)) ? 600 : 1000;
}

/**
 * A node of a set whose provider reimages VMs where they stand. A reimaged VM keeps its `vmId` and `timeCreated`, and
 * is a new node all the same: it boots again, at a time that Azure does not tell. `since` is when the upgrade began.
 */
export function reimageable(node: PoolNode, target: string, since: number | undefined): PoolNode {
  const reimaged = node.revision === target && (node.launchedAt ?? 0) < (since ?? Number.POSITIVE_INFINITY);
  return { ...node, id: `${node.id}.${node.revision.slice(0, 6)}`, launchedAt: reimaged ? undefined : node.launchedAt };
}
