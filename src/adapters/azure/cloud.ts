import type { TokenCredential } from '@azure/core-auth';
import type { TlsSettings } from '@azure/core-rest-pipeline';
import pMap from 'p-map';
import type { Cloud, PoolSpec } from '../../ports/cloud.ts';
import type { Env } from '../../ports/env.ts';
import { Failure, unless } from '../../ports/failure.ts';
import type { Workflow } from '../../ports/workflow.ts';
import { oncePerKey } from '../once.ts';
import {
  agentPoolAddressSchema,
  aksClusterOf,
  aksClusterSchema,
  deploymentSchema,
  galleryImageSchema,
  keyVaultClusterSchema,
  scaleSetAddressSchema,
} from './addresses.ts';
import { AgentPool } from './aks/agent-pool.ts';
import { AgentPoolApi } from './aks/api.ts';
import { nodeImageFeed } from './aks/feed.ts';
import { Arm } from './arm.ts';
import { Catalog } from './catalog.ts';
import { consoleOf } from './console.ts';
import { defaultCredential, sharedCredential } from './credential.ts';
import { discover } from './discover.ts';
import { type Changes, readEvents, touches } from './events.ts';
import { parseAs } from './failures.ts';
import { parentOf } from './ids.ts';
import { galleryFeed } from './image-feed.ts';
import { imageOf, modelOf } from './model.ts';
import { RollingSet } from './rolling-set.ts';
import { ScaleSet } from './scale-set.ts';
import { SetReader } from './set-reader.ts';
import { BlobStore } from './store.ts';
import { FunctionApp } from './workflow.ts';

export interface AzureOptions {
  /** For `AZURE_SUBSCRIPTION_ID`, `AZURE_RESOURCE_MANAGER_URL` and `AZURE_STORAGE_SERVICE_ENDPOINT`. */
  readonly env?: Env;
  /** Without it, the SDK's own chain. */
  readonly credential?: () => Promise<TokenCredential>;
  readonly tlsOptions?: TlsSettings;
  readonly now?: () => number;
  /** The deployment's own orchestration, for its functions. */
  readonly workflow?: Workflow;
}

function idOf({ kind, address, name }: PoolSpec): string {
  return kind === 'aks'
    ? parseAs(agentPoolAddressSchema, address, `pools.${name}.aks`).agentPool
    : parseAs(scaleSetAddressSchema, address, `pools.${name}.azure`).scaleSet;
}

export function openArm({ env = {}, credential = defaultCredential, tlsOptions, now = Date.now }: AzureOptions): Arm {
  const endpoint = env.AZURE_RESOURCE_MANAGER_URL?.replace(/\/+$/, '') || 'https://management.azure.com';
  return new Arm({ credential: sharedCredential(credential, now), endpoint, tlsOptions });
}

/** Loads no SDK until a call needs it. */
export function azureCloud(options: AzureOptions = {}): Cloud {
  const { env = {}, now = Date.now, workflow } = options;
  const arm = openArm(options);
  const catalog = new Catalog(arm, now);
  const readers = oncePerKey<SetReader>();
  const readerOf = (spec: PoolSpec): SetReader => readers(idOf(spec), () => new SetReader(catalog, idOf(spec), now));

  async function isConcerned(spec: PoolSpec, changes: Changes): Promise<boolean> {
    const id = idOf(spec);
    if (touches(changes, id)) return true;
    if (spec.kind === 'aks') return changes.resources.includes(parentOf(id).toLowerCase());
    if (changes.images.length === 0) return false;
    if (changes.images.includes(String(spec.follow?.image).toLowerCase())) return true;
    // A model with a fixed version counts too: that may be our pin, which a newer version lifts.
    const set = await readerOf(spec).read().catch(unless('missing', 'denied'));
    return Boolean(
      set?.properties.virtualMachineProfile && changes.images.includes(imageOf(modelOf(set)).family.toLowerCase()),
    );
  }

  return {
    async pool(spec) {
      if (spec.kind === 'aks') return new AgentPool(catalog, idOf(spec), spec);
      const reader = readerOf(spec);
      return spec.mode === 'supervise' ? new RollingSet(reader, spec) : new ScaleSet(reader, spec.policy.health);
    },

    locate: async (spec) => idOf(spec).toLowerCase(),

    consoleOutput: (_spec, providerId) => consoleOf(arm, providerId),

    async imageFeed(spec, follow) {
      if (spec.kind === 'aks') return nodeImageFeed(new AgentPoolApi(arm, idOf(spec)), follow.minAgeMs);
      const image = parseAs(galleryImageSchema, follow.image, `pools.${spec.name}.follow.image`);
      return galleryFeed(readerOf(spec), image, follow.minAgeMs);
    },

    store: (url) => BlobStore.open(arm.connection, url, env.AZURE_STORAGE_SERVICE_ENDPOINT || undefined),

    async workflow(written) {
      if (workflow) return workflow;
      if (written !== undefined)
        return new FunctionApp(arm, parseAs(deploymentSchema, written, 'deployment.azure').functionApp);
      throw new Failure('invalid', 'The config has runner: azure, and does not say which function app that is.', {
        wayOut: 'Add deployment: {azure: {functionApp: ID}}. The deployment in docs/azure.md prints the ID.',
      });
    },

    async clusterAccess(kind, written, pool) {
      const { aksAccess, keyVaultAccess } = await import('./cluster-access.ts');
      const what = `pools.${pool.name}.kubernetes.${kind}`;
      if (kind === 'keyVault') {
        const secret = parseAs(keyVaultClusterSchema, written, what);
        return typeof secret === 'string'
          ? keyVaultAccess(arm, secret, undefined)
          : keyVaultAccess(arm, secret.id, secret.context);
      }
      const cluster = aksClusterOf(parseAs(aksClusterSchema, written, what), pool);
      if (cluster) return aksAccess(arm, cluster);
      throw new Failure('invalid', `${what} names no cluster, and the pool is no AKS agent pool.`, {
        wayOut: "Give the cluster's resource ID.",
      });
    },

    async concerns(event, pools) {
      const changes = readEvents(event);
      const concerned = await pMap(pools, (spec) => isConcerned(spec, changes), { concurrency: 16 });
      return pools.filter((_, index) => concerned[index]).map(({ name }) => name);
    },

    discover: (scope) => discover(arm, scope ?? env.AZURE_SUBSCRIPTION_ID),
  };
}
