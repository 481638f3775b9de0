import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { CloudManifest } from '../ports/cloud.ts';
import { asJson } from '../rollout/model/json.ts';
import { NOTICES } from '../rollout/model/notice.ts';
import { DAY_MS } from '../rollout/model/policy.ts';
import { WEEKDAYS } from '../rollout/model/schedule.ts';
import { type ClusterConfig, type Config, LOCAL_RUNNER, type PoolConfig, type Receiver, schemeOf } from './config.ts';
import { fleetProblems, poolProblems } from './conflicts.ts';
import { contradictions } from './contradictions.ts';
import type { Problem } from './problem.ts';
import type { WrittenFile, WrittenPool } from './schema.ts';
import { overlay, policyOf, writtenKeys } from './written-policy.ts';

export interface Surroundings {
  readonly clouds: readonly CloudManifest[];
  /** Of the config file. Relative paths begin here. */
  readonly folder: string;
  readonly home: string;
}

const DEFAULT_STATE = 'file://.noderoll';

function pathOf(written: string, { folder, home }: Surroundings): string {
  return /^~([/\\]|$)/.test(written) ? resolve(home, `.${written.slice(1)}`) : resolve(folder, written);
}

function stateOf(written: string, around: Surroundings): string {
  if (schemeOf(written) !== 'file') return written.replace(/(?<=[^/:])\/+$/, '');
  const path = written.slice('file://'.length);
  return path.startsWith('/') ? new URL(written).href : pathToFileURL(pathOf(path, around)).href;
}

function kubeconfigOf(written: { kubeconfig?: string; context?: string }, around: Surroundings) {
  return { path: written.kubeconfig && pathOf(written.kubeconfig, around), context: written.context };
}

function clusterOf(written: NonNullable<WrittenPool['kubernetes']>, around: Surroundings): ClusterConfig {
  for (const [kind, address] of Object.entries(written)) {
    const cloud = around.clouds.find(({ clusters }) => Object.hasOwn(clusters, kind));
    if (cloud) return { cloud: cloud.name, kind, address: asJson(address) };
  }
  return kubeconfigOf(written, around);
}

function scheduleOf(pool: WrittenPool, defaults: WrittenPool): PoolConfig['schedule'] {
  return {
    windows: (pool.windows ?? defaults.windows ?? []).map(({ days, from, to, timeZone }) => ({
      days: WEEKDAYS.filter((day) => days?.flat().includes(day) ?? true),
      fromMinute: from,
      toMinute: to,
      timeZone,
    })),
    // A pool adds to the fleet's freezes and cannot lift them.
    freezes: [...(pool.freezes ?? []), ...(defaults.freezes ?? [])].map(({ from, to, reason }) => ({
      from: from.at,
      to: to.wholeDay ? to.at + DAY_MS : to.at,
      reason,
    })),
    after: pool.after ?? [],
  };
}

function receiversOf(file: WrittenFile): Receiver[] {
  return (file.notify ?? []).flatMap(({ slack, webhook }) => {
    const receivers: Receiver[] = [];
    if (slack) receivers.push({ kind: 'slack', on: [...NOTICES], ...slack });
    if (webhook) receivers.push({ kind: 'webhook', on: [...NOTICES], ...webhook });
    return receivers;
  });
}

function resolvePool(name: string, own: WrittenPool, file: WrittenFile, around: Surroundings) {
  const [named, ...more] = Object.entries(own).flatMap(([kind, address]) =>
    around.clouds.flatMap((cloud) => (Object.hasOwn(cloud.pools, kind) ? [{ cloud, kind, address }] : [])),
  );
  if (!named || more.length > 0) {
    const kinds = around.clouds.flatMap((cloud) => Object.keys(cloud.pools)).join(', ');
    const message = named ? 'names more than one pool.' : 'does not say which pool it is.';
    return { problems: [{ path: [], message, wayOut: `Give it exactly one of: ${kinds}.` }] };
  }
  const { cloud, kind, address } = named;
  const written = overlay(file.defaults ?? {}, own);
  const runner = own.runner ?? file.runner ?? LOCAL_RUNNER;
  const shared = stateOf(file.state ?? DEFAULT_STATE, around);
  const state = own.state ? stateOf(own.state, around) : shared;
  const pool: PoolConfig = {
    name,
    cloud: cloud.name,
    kind,
    address: asJson(address),
    mode: cloud.pools[kind]?.managed ? 'supervise' : (written.mode ?? 'replace'),
    follow: own.follow && { image: asJson(own.follow.image), minAgeMs: own.follow.minAge ?? 0 },
    policy: policyOf(written, around.folder),
    written: writtenKeys(written),
    schedule: scheduleOf(own, file.defaults ?? {}),
    state,
    fleetState: runner === LOCAL_RUNNER || schemeOf(shared) === cloud.scheme ? shared : state,
    runner,
    kubernetes: written.kubernetes && clusterOf(written.kubernetes, around),
    clusterApi: own.clusterApi && {
      ...kubeconfigOf(own.clusterApi, around),
      namespace: own.clusterApi.namespace ?? 'default',
      machinePool: own.clusterApi.machinePool,
    },
  };
  const problems = [
    ...contradictions(written),
    ...poolProblems(pool, { ...written, mode: own.mode }, cloud, around.clouds),
  ];
  return { pool, problems };
}

/** Fills in defaults and finds what contradicts itself. The config is of use only if there are no problems. */
export function resolveFile(file: WrittenFile, around: Surroundings): { config: Config; problems: Problem[] } {
  const pools: PoolConfig[] = [];
  const problems: Problem[] = [];
  for (const [name, written] of Object.entries(file.pools)) {
    const resolved = resolvePool(name, written, file, around);
    if (resolved.pool) pools.push(resolved.pool);
    for (const problem of resolved.problems) problems.push({ ...problem, path: ['pools', name, ...problem.path] });
  }
  const config: Config = {
    state: stateOf(file.state ?? DEFAULT_STATE, around),
    fleet: { maxRollouts: file.fleet?.maxRollouts, maxPerCluster: file.fleet?.maxPerCluster ?? 1 },
    notify: receiversOf(file),
    deployment: Object.fromEntries(Object.entries(file.deployment ?? {}).map(([cloud, part]) => [cloud, asJson(part)])),
    pools,
  };
  return { config, problems: problems.length > 0 ? problems : [...fleetProblems(config, around.clouds)] };
}
