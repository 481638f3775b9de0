import * as z from 'zod';
import type { CloudManifest } from '../../ports/cloud.ts';
import {
  agentPoolAddressSchema,
  aksClusterOf,
  aksClusterSchema,
  deploymentSchema,
  galleryImageSchema,
  keyVaultClusterSchema,
  scaleSetAddressSchema,
} from './addresses.ts';
import { agentPoolRefusals } from './aks/settings.ts';
import { rollingRefusals } from './rolling-settings.ts';

const azureType = z.string().regex(/^Microsoft\./i);
const envelope = z.union([z.object({ eventType: azureType }), z.object({ type: azureType })]);

export const azureManifest: CloudManifest = {
  name: 'azure',
  scheme: 'azblob',
  pools: {
    azure: { address: scaleSetAddressSchema, managed: false, image: galleryImageSchema, refusals: rollingRefusals },
    // AKS offers one node image at a time.
    aks: { address: agentPoolAddressSchema, managed: true, image: z.literal('latest'), refusals: agentPoolRefusals },
  },
  clusters: { aks: aksClusterSchema, keyVault: keyVaultClusterSchema },
  clusterName: (kind, address, pool) => (kind === 'aks' ? aksClusterOf(address, pool)?.toLowerCase() : undefined),
  checks: [],
  deployment: deploymentSchema,
  storedKubeconfig(deployment) {
    const address = deploymentSchema.parse(deployment).kubeconfig;
    return address === undefined ? undefined : { kind: 'keyVault', address };
  },
  sends: (event) => envelope.safeParse(Array.isArray(event) ? event[0] : event).success,
  open: async (env) => (await import('./cloud.ts')).azureCloud({ env }),
};
