import * as z from 'zod';
import { jsonSchema } from '../../../rollout/model/json.ts';
import type { Api } from '../api.ts';
import { linkSchema } from '../manager.ts';

// A cluster and its node pools, as GKE describes them. It leaves out whatever is zero or false.

const upgradeSettingsSchema = z.object({
  strategy: z.string().optional(),
  maxSurge: z.int().optional(),
  maxUnavailable: z.int().optional(),
  blueGreenSettings: z
    .object({
      nodePoolSoakDuration: z.string().optional(),
      standardRolloutPolicy: z
        .object({
          batchNodeCount: z.int().optional(),
          batchPercentage: z.number().optional(),
          batchSoakDuration: z.string().optional(),
        })
        .optional(),
      autoscaledRolloutPolicy: jsonSchema.optional(),
    })
    .optional(),
});
export type UpgradeSettings = z.infer<typeof upgradeSettingsSchema>;

const links = z.array(linkSchema).default([]);

const nodePoolSchema = z.object({
  name: z.string(),
  etag: z.string().optional(),
  status: z.string().optional(),
  version: z.string().default(''),
  config: z.object({ imageType: z.string().default(''), machineType: z.string().default('') }).prefault({}),
  instanceGroupUrls: links,
  autoscaling: z.object({ autoprovisioned: z.boolean().optional() }).optional(),
  upgradeSettings: upgradeSettingsSchema.optional(),
  updateInfo: z
    .object({
      blueGreenInfo: z
        .object({ phase: z.string().optional(), blueInstanceGroupUrls: links, greenInstanceGroupUrls: links })
        .optional(),
    })
    .optional(),
});
export type GkeNodePool = z.infer<typeof nodePoolSchema>;

const endpoint = z.string().optional();

export const clusterSchema = z.object({
  name: z.string(),
  location: z.string(),
  etag: z.string().optional(),
  currentMasterVersion: z.string().default(''),
  resourceLabels: z.record(z.string(), z.string()).default({}),
  autopilot: z.object({ enabled: z.boolean().optional() }).optional(),
  endpoint,
  masterAuth: z.object({ clusterCaCertificate: z.string().optional() }).optional(),
  controlPlaneEndpointsConfig: z
    .object({
      ipEndpointsConfig: z.object({ privateEndpoint: endpoint }).optional(),
      dnsEndpointConfig: z.object({ endpoint }).optional(),
    })
    .optional(),
  /** It is written back whole, so what we do not read is kept. */
  autoscaling: z
    .looseObject({
      enableNodeAutoprovisioning: z.boolean().optional(),
      autoprovisioningNodePoolDefaults: z.looseObject({ upgradeSettings: upgradeSettingsSchema.optional() }).optional(),
    })
    .optional(),
  nodePools: z.array(nodePoolSchema).default([]),
});
export type Cluster = z.infer<typeof clusterSchema>;

export function readCluster(api: Api, path: string, signal?: AbortSignal): Promise<Cluster> {
  return api.read(
    { service: 'container', path: `v1/${path}`, doing: `read GKE cluster ${path}`, signal },
    clusterSchema,
  );
}

/** By their paths. */
export async function listClusters(api: Api, project: string): Promise<Map<string, Cluster>> {
  const path = `v1/projects/${project}/locations/-/clusters`;
  const call = { service: 'container', path, doing: `list the clusters of project ${project}` } as const;
  const { clusters } = await api.read(call, z.object({ clusters: z.array(clusterSchema).default([]) }));
  return new Map(clusters.map((one) => [`projects/${project}/locations/${one.location}/clusters/${one.name}`, one]));
}
