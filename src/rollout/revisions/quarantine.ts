import type { FleetView } from '../model/observation.ts';
import type { Revision } from '../model/pool.ts';
import type { PoolRecord, Quarantine } from '../state/record.ts';

const MOST_QUARANTINED = 100;
const MOST_LIFTED = 20;

/** The names by which other pools know a revision's image. */
export function imageKeys({ image, release }: Pick<Revision, 'image' | 'release'>): string[] {
  return [...(release ? [`release:${release}`] : []), ...(image ? [`image:${image}`] : [])];
}

export function quarantine(
  record: PoolRecord,
  bad: Revision,
  good: Revision | undefined,
  reason: string,
  at: number,
): PoolRecord {
  const { id, label, image, release } = bad;
  const blamesImage = image !== undefined && image !== good?.image;
  const others = record.quarantined.filter((entry) => entry.id !== id);
  const quarantined = [...others, { id, label, image, release, reason, at, blamesImage }].slice(-MOST_QUARANTINED);
  return { ...record, quarantined };
}

/** The revision counts as newly published from here on, so it is rolled out through the gates, and not just let in. */
export function liftQuarantine(record: PoolRecord, entries: readonly Quarantine[], by: string, at: number): PoolRecord {
  const isLifted = (id: string | undefined): boolean => entries.some((entry) => entry.id === id);
  return {
    ...record,
    quarantined: record.quarantined.filter(({ id }) => !isLifted(id)),
    lifted: [...(record.lifted ?? []), ...entries.map(({ label }) => ({ label, by, at }))].slice(-MOST_LIFTED),
    passedOver: isLifted(record.passedOver) ? undefined : record.passedOver,
    seen: isLifted(record.seen?.id) ? (record.good ?? record.seen) : record.seen,
  };
}

/** Why the pool must not launch a revision, if it must not. */
export function whyForbidden(record: PoolRecord, revision: Revision, fleet: FleetView): string | undefined {
  const entry = record.quarantined.find(({ id }) => id === revision.id);
  if (entry) return `${revision.label} is quarantined: ${entry.reason}`;
  if (revision.id === record.good?.id || (revision.image !== undefined && revision.image === record.good?.image))
    return undefined;
  const keys = imageKeys(revision);
  const failedOn = keys.map((key) => fleet.banned.get(key)).find((pool) => pool !== undefined);
  if (failedOn) return `the image of ${revision.label} is quarantined: it failed on ${failedOn}`;
  const awaited = [...fleet.upstream].find(([, proven]) => !keys.some((key) => proven.includes(key)));
  return awaited && `the image of ${revision.label} has not succeeded on ${awaited[0]} yet`;
}
