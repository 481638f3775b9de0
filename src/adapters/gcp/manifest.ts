import * as z from 'zod';
import type { CloudManifest } from '../../ports/cloud.ts';
import {
  deploymentSchema,
  familySchema,
  gkeAddressSchema,
  gkeClusterOf,
  gkeClusterSchema,
  groupAddressSchema,
  secretClusterSchema,
} from './addresses.ts';
import { gkeRefusals } from './gke/refusals.ts';
import { updaterRefusals } from './updater-refusals.ts';

const envelope = z.object({ type: z.string().startsWith('google.') });

export const gcpManifest: CloudManifest = {
  name: 'gcp',
  scheme: 'gs',
  pools: {
    gcp: {
      address: groupAddressSchema,
      managed: false,
      keepsFailed: true,
      image: familySchema,
      refusals: updaterRefusals,
    },
    gke: { address: gkeAddressSchema, managed: true, refusals: gkeRefusals },
  },
  clusters: { gke: gkeClusterSchema, secretManager: secretClusterSchema },
  clusterName: (kind, address, pool) =>
    kind === 'gke' ? gkeClusterOf(gkeClusterSchema.parse(address), pool) : undefined,
  checks: [],
  deployment: deploymentSchema,
  storedKubeconfig(deployment) {
    const address = deploymentSchema.parse(deployment).kubeconfig;
    return address === undefined ? undefined : { kind: 'secretManager', address };
  },
  sends: (event) => envelope.safeParse(event).success,
  open: async (env) => (await import('./cloud.ts')).gcpCloud({ env }),
};
