import * as z from 'zod';
import type { CloudManifest } from '../../ports/cloud.ts';
import {
  deploymentSchema,
  eksClusterSchema,
  groupAddressSchema,
  imageSchema,
  nodeGroupAddressSchema,
  nodePoolAddressSchema,
  secretClusterSchema,
} from './addresses.ts';
import { karpenterRefusals, nodeGroupRefusals, refreshRefusals } from './refusals.ts';

const envelope = z.object({ source: z.string(), 'detail-type': z.string() });

export const awsManifest: CloudManifest = {
  name: 'aws',
  scheme: 's3',
  pools: {
    aws: {
      address: groupAddressSchema,
      managed: false,
      keepsFailed: true,
      image: imageSchema,
      refusals: refreshRefusals,
    },
    eks: { address: nodeGroupAddressSchema, managed: true, image: imageSchema, refusals: nodeGroupRefusals },
    karpenter: { address: nodePoolAddressSchema, managed: true, inCluster: true, refusals: karpenterRefusals },
  },
  clusters: { eks: eksClusterSchema, secret: secretClusterSchema },
  clusterName(kind, address) {
    const cluster = kind === 'eks' ? eksClusterSchema.parse(address) : undefined;
    return typeof cluster === 'object' ? cluster.name : cluster;
  },
  checks: ['cloudwatch'],
  deployment: deploymentSchema,
  storedKubeconfig(deployment) {
    const address = deploymentSchema.parse(deployment).kubeconfig;
    return address === undefined ? undefined : { kind: 'secret', address };
  },
  sends: (event) => envelope.safeParse(event).success,
  open: async () => (await import('./cloud.ts')).awsCloud(),
};
