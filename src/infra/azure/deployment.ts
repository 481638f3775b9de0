import pMap from 'p-map';
import * as z from 'zod';
import { deploymentSchema } from '../../adapters/azure/addresses.ts';
import type { Arm } from '../../adapters/azure/arm.ts';
import { openArm } from '../../adapters/azure/cloud.ts';
import { parseId, sameId } from '../../adapters/azure/ids.ts';
import { digest } from '../../adapters/digest.ts';
import { unless } from '../../ports/failure.ts';
import { contextsOf } from '../contexts.ts';
import {
  asFile,
  cannotDeploy,
  type Deployment,
  distinct,
  isProbedDirectly,
  type Order,
  OWN_DEPLOYMENT,
  variablesOf,
  withOverrides,
} from '../deployment.ts';
import { shippedFor } from '../shipped.ts';
import { findNetwork } from './network.ts';
import { readPool } from './pools.ts';
import { azureClusterScript, deployScript } from './scripts.ts';

const topicSchema = z.object({ id: z.string(), properties: z.object({ topicType: z.string() }) });

/** A subscription can have only one system topic for its resources' events. */
async function foreignTopic(arm: Arm, subscription: string, name: string): Promise<string | undefined> {
  const call = { subject: `subscription ${subscription}`, action: 'Microsoft.EventGrid/systemTopics/read' };
  const path = `/subscriptions/${subscription}/providers/Microsoft.EventGrid/systemTopics?api-version=2022-06-15`;
  // A subscription that never had one has not registered their provider, and answers 409.
  const topics = await arm.list(call, path, topicSchema).catch(unless('conflict'));
  return topics?.find(
    ({ id, properties }) =>
      sameId(properties.topicType, 'Microsoft.Resources.Subscriptions') && !sameId(parseId(id).group, name),
  )?.id;
}

/** Names that are unique in all of Azure, and known before the deployment. One that exists keeps its own. */
function namesOf({ config, pools, overrides }: Order, subscription: string) {
  const written = deploymentSchema.safeParse(config.deployment.azure).data;
  const app = written && parseId(written.functionApp);
  const name = String(overrides.name ?? app?.group ?? 'noderoll');
  const unique = digest([subscription, name], 12);
  const storage = written && /^azblob:\/\/(\w+)\/state$/.exec(pools[0]?.state ?? '')?.[1];
  return {
    name,
    appName: String(overrides.appName ?? app?.name ?? `${name}-${unique}`),
    storageName: String(overrides.storageName ?? storage ?? `${name.replace(/\W/g, '').toLowerCase()}${unique}`),
    vaultName: String(overrides.vaultName ?? `${name}-${unique}`),
    written,
  };
}

export async function azureDeployment(order: Order): Promise<Deployment> {
  const arm = openArm({ env: order.env });
  const [first, ...rest] = await pMap(order.pools, (pool) => readPool(arm, pool), { concurrency: 8 });
  if (!first) throw new Error('a deployment needs a pool');
  const pools = [first, ...rest] as const;
  const { subscription } = first;
  const away = rest.find((one) => one.subscription !== subscription);
  if (away)
    throw cannotDeploy(
      away.pool,
      `it is in another subscription than ${first.pool.name}, and the role holds for one.`,
      `${OWN_DEPLOYMENT}.`,
    );

  const { name, appName, storageName, vaultName, written } = namesOf(order, subscription);
  const contexts = await contextsOf(order);
  const network = await findNetwork(arm, pools, contexts, {
    name,
    subnetId: z.string().optional().catch(undefined).parse(order.overrides.subnetId),
  });
  const topic = await foreignTopic(arm, subscription, name);
  const shipped = await shippedFor('azure', ['build/azure.zip']);

  const resources = pools.flatMap((one) => one.resources).map(parseId);
  const elsewhere = distinct(resources.flatMap((one) => (sameId(one.subscription, subscription) ? [] : [one.id])));
  const groups = resources.flatMap((one) => (sameId(one.subscription, subscription) ? [one.group.toLowerCase()] : []));
  const [healthPort = 10256, ...moreHealthPorts] = distinct(
    order.pools.filter(isProbedDirectly).map(({ policy }) => policy.health.port),
  );
  const found = {
    ...{ name, appName, storageName, healthPort, moreHealthPorts },
    ...(contexts.length > 0 && { vaultName }),
    location: network.location,
    // A rollback may go back to a gallery that the model no longer names.
    resourceGroups: distinct([...groups, ...z.array(z.string()).catch([]).parse(order.previous.resourceGroups)]),
    subnetId: network.subnetId,
    nodeSecurityGroups: [...network.securityGroups],
    rulePriority: network.rulePriority,
    events: topic === undefined,
  };
  const parameters = withOverrides(found, order, String(shipped['infra/azure/main.bicep']).matchAll(/^param (\w+)/gm));

  const home = { subscription, name, location: String(parameters.location) };
  const providers = `/subscriptions/${subscription}/resourceGroups/${name}/providers`;
  const kubeconfig = written?.kubeconfig ?? `${providers}/Microsoft.KeyVault/vaults/${vaultName}/secrets/kubeconfig`;
  return {
    state: `azblob://${storageName}/state`,
    address: {
      functionApp: written?.functionApp ?? `${providers}/Microsoft.Web/sites/${appName}`,
      ...(contexts.length > 0 && { kubeconfig }),
    },
    parameters,
    files: {
      ...shipped,
      'parameters.json': asFile({
        $schema: 'https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#',
        contentVersion: '1.0.0.0',
        parameters: Object.fromEntries(Object.entries(parameters).map(([key, value]) => [key, { value }])),
      }),
      'deploy.sh': deployScript(home, network, variablesOf(order), {
        events: parameters.events === true,
        operator: 'operator' in parameters,
      }),
      'cluster.sh': azureClusterScript(home, pools, contexts, kubeconfig),
    },
    notes: [
      `The functions get the subnet ${network.range}. If Terraform lists the subnets or the security rules inside their parent resource, add ours there too.`,
      ...(topic
        ? [
            `The subscription's events go to ${topic}, and it can have no second topic. Point that one at the function trigger, or the sweep finds a change within five minutes.`,
          ]
        : []),
      ...elsewhere.map(
        (id) => `${id} is in another subscription. Give the identity ${name} a role there; doctor names the action.`,
      ),
      ...distinct(pools.flatMap(({ secret }) => secret ?? [])).map(
        (id) => `Give the identity ${name} the role Key Vault Secrets User on ${id}.`,
      ),
    ],
  };
}
