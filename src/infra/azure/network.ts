import * as z from 'zod';
import type { Arm } from '../../adapters/azure/arm.ts';
import { parseId, sameId } from '../../adapters/azure/ids.ts';
import type { ContextUse } from '../contexts.ts';
import { cannotDeploy, distinct, isProbedDirectly, oneNetwork } from '../deployment.ts';
import { freeRange } from '../ranges.ts';
import type { AzurePool } from './pools.ts';

const VERSION = 'api-version=2024-05-01';
const DELEGATION = 'Microsoft.App/environments';
const USUAL_PRIORITY = 1256;

const texts = z.array(z.string()).default([]);
const reference = z.object({ id: z.string() }).optional();
const networkSchema = z.object({
  location: z.string(),
  properties: z.object({
    addressSpace: z.object({ addressPrefixes: texts }),
    subnets: z.array(
      z.object({
        id: z.string(),
        properties: z.object({
          addressPrefix: z.string().default(''),
          addressPrefixes: texts,
          networkSecurityGroup: reference,
          natGateway: reference,
          delegations: z.array(z.object({ properties: z.object({ serviceName: z.string() }) })).default([]),
        }),
      }),
    ),
  }),
});
const rulesSchema = z.object({
  properties: z.object({
    securityRules: z
      .array(
        z.object({
          name: z.string(),
          properties: z.object({ priority: z.int(), direction: z.string(), access: z.string() }),
        }),
      )
      .default([]),
  }),
});

export interface Network {
  readonly location: string;
  readonly subnetId: string;
  /** Of the functions' subnet, whether it exists or is to be made. */
  readonly range: string;
  readonly securityGroups: readonly string[];
  readonly rulePriority: number;
}

/** One that is free in every group, and comes before every rule that denies. */
async function priorityIn(arm: Arm, groups: readonly string[], name: string): Promise<number | undefined> {
  const read = (id: string) =>
    arm.get({ subject: id, action: 'Microsoft.Network/networkSecurityGroups/read' }, `${id}?${VERSION}`, rulesSchema);
  const rules = (await Promise.all(groups.map(read)))
    .flatMap(({ properties }) => properties.securityRules)
    .flatMap((rule) =>
      rule.name !== `${name}-probes` && rule.properties.direction === 'Inbound' ? [rule.properties] : [],
    );
  const highest = Math.min(
    USUAL_PRIORITY,
    ...rules.flatMap(({ access, priority }) => (access === 'Deny' ? [priority] : [])),
  );
  return Array.from({ length: highest - 99 }, (_, below) => highest - below).find((one) =>
    rules.every(({ priority }) => priority !== one),
  );
}

/** A function app always joins a network: the one that a pool needs, or else the first pool's. */
export async function findNetwork(
  arm: Arm,
  pools: readonly [AzurePool, ...AzurePool[]],
  contexts: readonly ContextUse[],
  own: { name: string; subnetId: string | undefined },
): Promise<Network> {
  const needsNetwork = ({ pool, aks }: AzurePool): boolean =>
    isProbedDirectly(pool) ||
    aks?.apiServerAccessProfile?.enablePrivateCluster === true ||
    contexts.some((use) => use.pool === pool && use.isPrivate);
  const { pool, network } = oneNetwork(pools.filter(needsNetwork)) ?? pools[0];
  const call = {
    subject: `virtual network ${parseId(network).name}`,
    action: 'Microsoft.Network/virtualNetworks/read',
  };
  const { location, properties } = await arm.get(call, `${network}?${VERSION}`, networkSchema);

  const subnetId = own.subnetId ?? `${network}/subnets/${own.name}`;
  const present = properties.subnets.find(({ id }) => sameId(id, subnetId))?.properties;
  if (present && !present.delegations.some((one) => one.properties.serviceName === DELEGATION)) {
    throw cannotDeploy(
      pool,
      `${subnetId} is not delegated to ${DELEGATION}.`,
      'Name an empty subnet that is, as subnetId in overrides.json.',
    );
  }
  const rangesOf = ({ addressPrefix, addressPrefixes }: NonNullable<typeof present>): string[] =>
    [addressPrefix, ...addressPrefixes].filter(Boolean);
  const taken = properties.subnets.flatMap((subnet) => rangesOf(subnet.properties));
  const range = present ? rangesOf(present)[0] : freeRange(properties.addressSpace.addressPrefixes, taken, 26);
  if (!range)
    throw cannotDeploy(pool, `${call.subject} has no free /26 for the functions.`, 'Add a range to its address space.');

  const closed = pools.find(({ aks }) => aks?.apiServerAccessProfile?.authorizedIPRanges?.length);
  if (closed && !present?.natGateway) {
    throw cannotDeploy(
      closed.pool,
      'its API server admits only listed addresses, and the functions have no fixed one.',
      `Make the subnet ${subnetId}, delegated to ${DELEGATION}, give it a NAT gateway, and add that address to the list.`,
    );
  }

  // AKS keeps its own groups, which let the whole network in.
  const probed = pools.filter((one) => isProbedDirectly(one.pool));
  const onSubnets = properties.subnets.flatMap(
    ({ id, properties: subnet }) =>
      (probed.some(({ subnets }) => subnets.some((one) => sameId(one, id))) && subnet.networkSecurityGroup?.id) || [],
  );
  const securityGroups = distinct(
    [...probed.flatMap((one) => one.securityGroups), ...onSubnets].map((id) => id.toLowerCase()),
  ).filter((id) => !parseId(id).name.startsWith('aks-agentpool-'));
  const rulePriority = await priorityIn(arm, securityGroups, own.name);
  if (rulePriority) return { location, subnetId, range, securityGroups, rulePriority };
  throw cannotDeploy(
    pool,
    'its security groups have no free priority before their first rule that denies.',
    'Give that rule a higher number.',
  );
}
