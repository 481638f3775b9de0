import { awsManifest } from '../adapters/aws/manifest.ts';
import { azureManifest } from '../adapters/azure/manifest.ts';
import { gcpManifest } from '../adapters/gcp/manifest.ts';
import type { CloudManifest } from '../ports/cloud.ts';

/** Every cloud. None loads its SDK until a pool or a store needs it. */
export const clouds: readonly CloudManifest[] = [awsManifest, azureManifest, gcpManifest];
