import * as z from 'zod';
import type { Arm } from './arm.ts';
import { parseId } from './ids.ts';
import type { Instance } from './instances.ts';
import { isFlexible, SETS, type SetResource, subjectOf } from './set-resource.ts';

const primary = z.boolean().optional();
const interfaceSchema = z.object({
  properties: z.object({
    primary,
    virtualMachine: z.object({ id: z.string() }).nullish(),
    ipConfigurations: z
      .array(z.object({ properties: z.object({ primary, privateIPAddress: z.string().optional() }) }))
      .default([]),
  }),
});

/** Private addresses by node id. No list of VMs has them, so the interfaces are listed whenever a VM is new to us. */
export class PrivateAddresses {
  readonly #arm: Arm;
  #known = new Map<string, string>();

  constructor(arm: Arm) {
    this.#arm = arm;
  }

  async of(set: SetResource, instances: readonly Instance[]): Promise<ReadonlyMap<string, string>> {
    if (instances.every(({ node }) => node.state !== 'running' || this.#known.has(node.id))) return this.#known;
    const { subscription, group } = parseId(set.id);
    const network = 'Microsoft.Network/networkInterfaces';
    const [action, path] = isFlexible(set)
      ? [network, `/subscriptions/${subscription}/resourceGroups/${group}/providers/${network}?api-version=2024-05-01`]
      : [`${SETS}/networkInterfaces`, `${set.id}/networkInterfaces?api-version=2018-10-01`];
    const call = { subject: subjectOf(set.id), action: `${action}/read` };
    const byVm = new Map<string, string>();
    for (const { properties: card } of await this.#arm.list(call, path, interfaceSchema)) {
      const own = card.ipConfigurations.find(({ properties }) => properties.primary) ?? card.ipConfigurations[0];
      const address = own?.properties.privateIPAddress;
      const vm = card.virtualMachine?.id.toLowerCase();
      if (vm && address && (card.primary || !byVm.has(vm))) byVm.set(vm, address);
    }
    this.#known = new Map(
      instances.flatMap(({ node, resourceId }) => {
        const address = byVm.get(resourceId.toLowerCase());
        return address ? [[node.id, address]] : [];
      }),
    );
    return this.#known;
  }
}
