import type { Nodegroup, Update } from '@aws-sdk/client-eks';
import { canonical } from '../../../rollout/model/json.ts';
import { SECOND_MS } from '../../../rollout/model/policy.ts';
import type { Catalog } from '../catalog.ts';
import type { Birth } from '../lineage.ts';
import type { Version } from '../templates.ts';
import { createdAt } from './api.ts';
import { type Build, describedBuild, updatedBuild } from './builds.ts';

/** A time from which the node group was meant to run one build. */
interface Era {
  readonly since: number;
  /** Absent where it can no longer be told. */
  readonly build: Build | undefined;
  readonly failed: boolean;
}

export interface History {
  /** The last version update, however it went. */
  readonly last: Update | undefined;
  /** What that update asked for. */
  readonly wanted: Build;
  /** From the last update that succeeded, which left no older node. */
  readonly eras: readonly Era[];
}

const toTheSecond = (ms: number): number => ms - (ms % SECOND_MS);

/**
 * AWS does not say whether a node group describes its old or its new build while an update runs, or after one has
 * failed, so an update's own parameters win over that description.
 */
export function historyOf(nodegroup: Nodegroup, all: readonly Update[]): History {
  const described = describedBuild(nodegroup);
  const updates = all.filter(({ type }) => type === 'VersionUpdate');
  const settled = updates.map(({ status }) => status).lastIndexOf('Successful');
  const eras: Era[] = updates.slice(Math.max(0, settled)).map((update) => ({
    since: toTheSecond(createdAt(update)),
    build: updatedBuild(described, update),
    failed: update.status !== 'Successful' && update.status !== 'InProgress',
  }));
  if (settled < 0) {
    const overwritten = eras[0]?.build && canonical(eras[0].build) === canonical(described);
    eras.unshift({ since: 0, build: overwritten ? undefined : described, failed: false });
  }
  return { last: updates.at(-1), wanted: eras.at(-1)?.build ?? described, eras };
}

/** The last copy that was made before a time. */
async function copyBefore(catalog: Catalog, copy: Version, time: number): Promise<Version | undefined> {
  const previous = copy.number > 1 && (await catalog.templates.get({ id: copy.id, version: String(copy.number - 1) }));
  if (!previous) return undefined;
  return previous.createdAt < time ? previous : copyBefore(catalog, previous, time);
}

async function buildOfCopy(catalog: Catalog, eras: readonly Era[], copy: Version): Promise<Build | undefined> {
  const era = eras.filter(({ since }) => since <= copy.createdAt).at(-1);
  if (!era?.failed) return era?.build;
  // EKS may undo a failed update with a new copy of what it launched before.
  const before = await copyBefore(catalog, copy, era.since);
  return before && canonical(before.data) === canonical(copy.data) ? buildOfCopy(catalog, eras, before) : era.build;
}

/**
 * The build that a node runs, which EKS does not report. EKS launches nodes from a template of its own. Each update
 * adds a version to that: a copy of the owner's, with EKS's AMI and user data merged in. So the time at which a node's
 * version was made tells which update the node came from.
 */
export async function buildOfNode(
  catalog: Catalog,
  { eras }: History,
  { origin, version }: Birth,
): Promise<Build | undefined> {
  const copy = origin && version && (await catalog.templates.get({ id: origin, version: String(version) }));
  return copy ? buildOfCopy(catalog, eras, copy) : undefined;
}
