import * as z from 'zod';
import type { Json } from '../../../rollout/model/json.ts';
import type { Revision } from '../../../rollout/model/pool.ts';
import type { PoolProfile } from '../catalog.ts';
import { parseAs } from '../failures.ts';
import type { Instance } from '../instances.ts';
import { hashOf } from '../revisions.ts';
import { tagOf } from '../set-resource.ts';

/** What an AKS node is built from: all that an upgrade changes, and all that a rollback restores. */
const versionsSchema = z.object({ kubernetes: z.string(), image: z.string() });
export type Versions = z.infer<typeof versionsSchema>;

export function parseVersions(saved: Json): Versions {
  return parseAs(versionsSchema, saved, "The agent pool's saved versions");
}

/** The `SecurityPatch` channel may add the date of its patches to an image's name. The VMs keep their image. */
const PATCH_DATE = /-\d{4}\.\d\d\.\d\d$/;

/** `orchestratorVersion` may be a minor version alone, and `currentOrchestratorVersion` may lag behind an upgrade. */
export function versionsOf(pool: PoolProfile): Versions {
  const { orchestratorVersion: asked = '', currentOrchestratorVersion: current = '', nodeImageVersion = '' } = pool;
  return {
    kubernetes: !asked || current.startsWith(`${asked}.`) ? current : asked,
    image: nodeImageVersion.replace(PATCH_DATE, ''),
  };
}

export function revisionAt({ kubernetes, image }: Versions): Revision {
  const versions = { kubernetes, image };
  return { id: hashOf(versions), label: `${kubernetes} on ${image}`, image, facts: versions, source: versions };
}

/** `AKSUbuntu-2204gen2containerd-202502.09.0` is version `202502.09.0` of its VMs' image. */
export function buildOf(image: string): string {
  return image.slice(image.lastIndexOf('-') + 1);
}

/** A Linux build begins with its date, and a Windows build such as `20348.3207.250214` ends with it. */
export function builtAt(image: string): number | undefined {
  const build = buildOf(image);
  const [, year, month, day] = /^20(\d\d)(\d\d)\.(\d\d)\.\d+$/.exec(build) ?? /\.(\d\d)(\d\d)(\d\d)$/.exec(build) ?? [];
  return Date.parse(`20${year}-${month}-${day}`) || undefined;
}

/** The versions that a VM of the pool's scale set runs. `settled`: AKS says that every node has the pool's. */
export function versionsRunBy(
  instance: Instance,
  pool: Versions,
  saved: readonly Revision[],
  settled: boolean,
): Versions {
  const build = instance.image.version ?? buildOf(pool.image);
  const known = saved
    .flatMap(({ source }) => versionsSchema.safeParse(source).data ?? [])
    .filter(({ image }) => buildOf(image) === build);
  const hasImage = build === buildOf(pool.image);
  if (hasImage && (settled || instance.current)) return pool;
  // The set's tags can reach a VM before the upgrade does, so a tag counts only where it differs.
  const tagged = tagOf(instance, 'aks-managed-orchestrator')?.split(':')[1];
  const earlier = known.find(({ kubernetes }) => !hasImage || kubernetes !== pool.kubernetes);
  return {
    kubernetes: (tagged === pool.kubernetes ? undefined : tagged) ?? earlier?.kubernetes ?? pool.kubernetes,
    image: known[0]?.image ?? pool.image.replace(/[^-]*$/, build),
  };
}
