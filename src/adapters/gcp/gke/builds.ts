import * as z from 'zod';
import type { Revision } from '../../../rollout/model/pool.ts';
import { digest } from '../../digest.ts';
import { metadataOf, type Properties } from '../properties.ts';
import type { GkeNodePool } from './cluster.ts';

/** What a GKE node is built from. Auto-provisioned pools differ in the rest, and share only the version. */
export const buildSchema = z.object({
  version: z.string(),
  imageType: z.string().optional(),
  machineType: z.string().optional(),
});
export type Build = z.infer<typeof buildSchema>;

export function revisionOf({ version, imageType, machineType }: Build): Revision {
  const more = { ...(imageType && { imageType }), ...(machineType && { machineType }) };
  const details = Object.values(more).join(', ');
  return {
    id: digest({ version, ...more }),
    label: details ? `${version} (${details})` : version,
    facts: { version, ...more },
    source: { version, ...more },
  };
}

export function declaredBuild({ version, config }: GkeNodePool): Build {
  return { version, imageType: config.imageType.toUpperCase(), machineType: config.machineType };
}

/**
 * GKE's API does not say what each node runs. Its templates do, in the metadata that the node boots from. Undefined
 * for one that does not.
 */
export function buildIn(properties: Properties, pool: GkeNodePool): Build | undefined {
  const environment = metadataOf(properties, 'kube-env') ?? '';
  const version = /^(?:SERVER|NODE)_BINARY_TAR_URL: \S*?\/v(\d+\.\d+\.\d+[\w.-]*)\//m.exec(environment)?.[1];
  if (!version) return undefined;
  const labels = metadataOf(properties, 'kube-labels') ?? environment;
  const system = /gke-os-distribution=(cos|ubuntu)\b/.exec(labels)?.[1]?.toUpperCase();
  const declared = declaredBuild(pool);
  const imageType = !system || declared.imageType?.startsWith(system) ? declared.imageType : `${system}_CONTAINERD`;
  return { version, imageType, machineType: properties.machineType ?? declared.machineType };
}

export function compareVersions(a: Build, b: Build): number {
  return a.version.localeCompare(b.version, 'en', { numeric: true });
}

/** The first of those with the highest version. */
export function highest(builds: readonly Build[]): Build | undefined {
  return builds.toSorted((a, b) => compareVersions(b, a))[0];
}
