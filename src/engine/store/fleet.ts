import * as z from 'zod';
import type { Site } from '../../ports/site.ts';
import type { Store } from '../../ports/store.ts';
import {
  anyFormatSchema,
  type FleetView,
  FORMAT,
  imageKeys,
  listed,
  MINUTE_MS,
  type PoolRecord,
  withWayOut,
} from '../../rollout/index.ts';
import { readDocument, updateDocument } from './documents.ts';

const KEY = 'fleet.json';
const MOST_PROVEN = 10;
/** A slot is taken just before its rollout is recorded. One without a rollout after this long was left by a crash. */
const CLAIM_MS = MINUTE_MS;

const entrySchema = z.object({
  /** `controlPlane`: the API server, where the rollout replaces nodes of its control plane. */
  slot: z.object({ at: z.number(), cluster: z.string().optional(), controlPlane: z.string().optional() }).optional(),
  proven: z.array(z.string()),
  banned: z.array(z.string()),
});
type FleetEntry = z.infer<typeof entrySchema>;

const fleetSchema = z.object({
  format: anyFormatSchema,
  serial: z.int(),
  pausedBy: z.string().optional(),
  pools: z.record(z.string(), entrySchema),
});
export type FleetRecord = z.infer<typeof fleetSchema>;

const EMPTY: FleetRecord = { format: FORMAT, serial: 0, pools: {} };
const NOTHING: FleetEntry = { proven: [], banned: [] };

export async function readFleet(store: Store): Promise<FleetRecord> {
  return (await readDocument(store, KEY, fleetSchema)) ?? EMPTY;
}

/** Pools may differ in where their fleet's record is: a cloud's functions reach only their own cloud's store. */
export function fleetStoresOf(sites: readonly Site[]): Store[] {
  return [...new Set(sites.map(({ fleet }) => fleet.store))];
}

function updateFleet(store: Store, change: (fleet: FleetRecord) => FleetRecord | undefined): Promise<void> {
  return updateDocument(store, KEY, fleetSchema, (fleet = EMPTY) => {
    const next = change(fleet);
    return next && { ...next, serial: fleet.serial + 1 };
  });
}

function fullBecause(
  { name, fleet: limits }: Site,
  fleet: FleetRecord,
  before = Number.POSITIVE_INFINITY,
): string | undefined {
  const isEarlier = (pool: string, at: number): boolean => at < before || (at === before && pool < name);
  const rolling = Object.entries(fleet.pools).filter(
    ([pool, { slot }]) => slot && pool !== name && isEarlier(pool, slot.at),
  );
  const near = rolling.filter(([, { slot }]) => limits.cluster !== undefined && slot?.cluster === limits.cluster);
  const [key, others] = near.length >= limits.maxPerCluster ? ['maxPerCluster', near] : ['maxRollouts', rolling];
  if (key === 'maxRollouts' && rolling.length < (limits.maxRollouts ?? Number.POSITIVE_INFINITY)) return undefined;
  const [[other] = ['POOL']] = others;
  const cause = `fleet.${key} allows no rollout beside that of ${listed(others.map(([pool]) => pool))}.`;
  return withWayOut(
    cause,
    `Let that end, or raise the limit. To end it: noderoll abort ${other}, or if that pool is gone: noderoll release ${other}`,
  );
}

export function fleetView(site: Site, fleet: FleetRecord): FleetView {
  const others = Object.entries(fleet.pools).filter(([pool]) => pool !== site.name);
  return {
    pausedBy: fleet.pausedBy,
    full: fullBecause(site, fleet),
    ahead: fullBecause(site, fleet, fleet.pools[site.name]?.slot?.at),
    banned: new Map(others.flatMap(([pool, { banned }]) => banned.map((key) => [key, pool] as const))),
    upstream: new Map(site.schedule.after.map((pool) => [pool, fleet.pools[pool]?.proven ?? []])),
  };
}

function controlPlaneBusy({ name }: Site, fleet: FleetRecord, controlPlane: string | undefined): string | undefined {
  const [other] =
    Object.entries(fleet.pools).find(
      ([pool, { slot }]) => controlPlane && slot?.controlPlane === controlPlane && pool !== name,
    ) ?? [];
  return (
    other &&
    withWayOut(
      `${other} is replacing nodes of the same control plane.`,
      `Let that end. To end it: noderoll abort ${other}`,
    )
  );
}

/** Takes one of the fleet's slots. Gives the reason if there is none, and `anyway` is not set. */
export async function claimSlot(site: Site, anyway: boolean, controlPlane?: string): Promise<string | undefined> {
  let full: string | undefined;
  await updateFleet(site.fleet.store, (fleet) => {
    full = anyway ? undefined : (fullBecause(site, fleet) ?? controlPlaneBusy(site, fleet, controlPlane));
    const entry = {
      ...(fleet.pools[site.name] ?? NOTHING),
      slot: { at: site.clock.now(), cluster: site.fleet.cluster, controlPlane },
    };
    return full ? undefined : { ...fleet, pools: { ...fleet.pools, [site.name]: entry } };
  });
  return full;
}

function entryFor({ rollout, last, good, quarantined }: PoolRecord, before: FleetEntry, now: number): FleetEntry {
  const { slot } = before;
  const claimed = slot && slot.at > (last?.endedAt ?? 0) && now - slot.at < CLAIM_MS;
  const goodKeys = good ? imageKeys(good) : [];
  const banned = quarantined
    .flatMap((entry) => (entry.blamesImage ? imageKeys(entry) : []))
    .filter((key) => !goodKeys.includes(key));
  const proven = [...new Set([...before.proven, ...goodKeys])].filter((key) => !banned.includes(key));
  return { slot: rollout || claimed ? slot : undefined, proven: proven.slice(-MOST_PROVEN), banned };
}

/** Tells the fleet what this pool's record says: its slot, and the images that it has proved or failed. */
export async function reportToFleet(site: Site, record: PoolRecord, known?: FleetRecord): Promise<void> {
  const change = (fleet: FleetRecord): FleetRecord | undefined => {
    const before = fleet.pools[site.name] ?? NOTHING;
    const entry = entryFor(record, before, site.clock.now());
    if (JSON.stringify(entry) === JSON.stringify(before)) return undefined;
    return { ...fleet, pools: { ...fleet.pools, [site.name]: entry } };
  };
  if (!known || change(known)) await updateFleet(site.fleet.store, change);
}

export function leaveFleet(store: Store, name: string): Promise<void> {
  return updateFleet(store, (fleet) => {
    const { [name]: entry, ...pools } = fleet.pools;
    return entry && { ...fleet, pools };
  });
}

/** While the fleet is paused no rollout begins, and none goes forward. Undefined lifts that. */
export function pauseFleet(store: Store, by: string | undefined): Promise<void> {
  return updateFleet(store, (fleet) => (fleet.pausedBy === by ? undefined : { ...fleet, pausedBy: by }));
}
