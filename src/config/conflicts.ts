import * as z from 'zod';
import type { CloudManifest } from '../ports/cloud.ts';
import { canonical } from '../rollout/model/json.ts';
import { nearest } from '../rollout/model/nearest.ts';
import { type Config, LOCAL_RUNNER, type PoolConfig, schemeOf } from './config.ts';
import { isPoolName, MAX_NAME_LENGTH, poolNameFor } from './pool-name.ts';
import { type Path, type Problem, problemsOf } from './problem.ts';
import type { WrittenPool } from './schema.ts';

const at = (path: Path, message: string, wayOut: string): Problem => ({ path, message, wayOut });

function* stateProblems(url: string, clouds: readonly CloudManifest[]): Generator<Problem> {
  const schemes = ['file', ...clouds.map((cloud) => cloud.scheme)];
  if (schemes.includes(schemeOf(url)) && /:\/\/./.test(url)) return;
  const wayOut = `Write a URL that begins with one of: ${schemes.map((scheme) => `${scheme}://`).join(', ')}.`;
  yield at(['state'], 'is not the URL of a store.', wayOut);
}

/** A cloud's functions carry that cloud's SDK alone. */
function* runnerProblems(pool: PoolConfig, cloud: CloudManifest): Generator<Problem> {
  const { runner, kubernetes } = pool;
  if (runner === LOCAL_RUNNER) return;
  if (runner !== cloud.name) {
    yield at(['runner'], `${runner} cannot drive a pool in ${cloud.name}.`, `Give the pool runner: ${cloud.name}.`);
    return;
  }
  if (schemeOf(pool.state) !== cloud.scheme) {
    const message = `functions in ${runner} cannot keep state in a ${schemeOf(pool.state)}:// store.`;
    yield at(['runner'], message, `Set state to ${cloud.scheme}://…, or runner to local.`);
  }
  if (kubernetes && 'cloud' in kubernetes && kubernetes.cloud !== runner) {
    yield at(['kubernetes'], `functions in ${runner} cannot sign in to ${kubernetes.cloud}.`, 'Use runner: local.');
  }
  for (const [point, list] of Object.entries(pool.policy.hooks ?? {})) {
    const index = list.findIndex(({ kind }) => kind === 'command');
    if (index >= 0)
      yield at(['hooks', point, index], `functions in ${runner} run no command.`, 'Use a webhook, or runner: local.');
  }
  for (const [index, { kind }] of pool.policy.checks.entries()) {
    if (kind === 'prometheus' || kind === 'webhook' || cloud.checks.includes(kind)) continue;
    yield at(['checks', index], `functions in ${runner} cannot read ${kind}.`, 'Remove it, or use runner: local.');
  }
}

function* followProblems(pool: PoolConfig, schema: z.ZodType | undefined): Generator<Problem> {
  if (!pool.follow) return;
  if (!schema) {
    yield at(['follow'], `a pool of kind ${pool.kind} cannot follow an image.`, 'Remove it.');
    return;
  }
  const { error } = schema.safeParse(pool.follow.image, { reportInput: true });
  if (!error) return;
  for (const problem of problemsOf(error.issues, z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }))) {
    yield { ...problem, path: ['follow', 'image', ...problem.path] };
  }
}

/** What does not fit together in one pool. Paths begin below the pool's name. */
export function* poolProblems(
  pool: PoolConfig,
  written: WrittenPool,
  cloud: CloudManifest,
  clouds: readonly CloudManifest[],
): Generator<Problem> {
  const kind = cloud.pools[pool.kind];
  const { health, repair } = pool.policy;
  if (!isPoolName(pool.name)) {
    const rule = `Use up to ${MAX_NAME_LENGTH} letters and digits, with "-", "_" or "." between them`;
    yield at([], 'is not a safe name for a pool.', `${rule}, such as ${poolNameFor(pool.name, [])}.`);
  }
  if (kind?.managed && written.mode === 'replace') {
    yield at(['mode'], `the machines of ${pool.kind} belong to the service, so it is always supervised.`, 'Remove it.');
  }
  if (pool.kubernetes && 'cloud' in pool.kubernetes && Object.keys(written.kubernetes ?? {}).length > 1) {
    yield at(['kubernetes'], 'gives more than one way to the cluster.', `Keep ${pool.kubernetes.kind}, or the rest.`);
  }
  if (kind?.inCluster && !pool.kubernetes) yield at([pool.kind], 'needs a cluster.', 'Add kubernetes to the pool.');
  if (health.via === 'apiserver' && !pool.kubernetes) {
    yield at(['health', 'via'], 'apiserver needs a cluster.', 'Add kubernetes to the pool, or use via: direct.');
  }
  for (const key of ['smokeTest', 'conditions'] as const) {
    if (health[key] && !pool.kubernetes)
      yield at(['health', key], 'needs a cluster.', 'Add kubernetes to the pool, or remove it.');
  }
  for (const point of pool.mode === 'supervise' && !kind?.inCluster ? (['beforeDrain', 'afterRemove'] as const) : []) {
    if (pool.policy.hooks?.[point])
      yield at(
        ['hooks', point],
        'the provider drains and removes the nodes, and waits for no hook of ours.',
        `Write ${point}: [] for this pool.`,
      );
  }
  if (pool.policy.keepFailedMs !== undefined && (pool.mode === 'supervise' || !kind?.keepsFailed)) {
    const why =
      pool.mode === 'supervise'
        ? 'the provider deletes the failed machines.'
        : `noderoll cannot take a running machine out of a pool of kind ${pool.kind}.`;
    yield at(['keepFailed'], why, 'Write keepFailed: false for this pool. Its evidence is taken all the same.');
  }
  if (repair && health.via === 'none' && !pool.kubernetes) {
    yield at(['repair'], 'nothing tells a broken node from a good one.', 'Set health.via, or add kubernetes.');
  }
  for (const [index, { days }] of pool.schedule.windows.entries()) {
    if (days.length === 0) yield at(['windows', index], 'never opens.', 'Name its days, or leave days out.');
  }
  const ownFreezes = pool.schedule.freezes.length;
  for (const [index, { from, to }] of pool.schedule.freezes.entries()) {
    const path = ownFreezes === written.freezes?.length ? ['freezes', index] : ['freezes'];
    if (to <= from) yield at(path, 'a freeze ends before it begins.', 'Put its to after its from.');
  }
  yield* stateProblems(pool.state, clouds);
  yield* runnerProblems(pool, cloud);
  yield* followProblems(pool, kind?.image);
  for (const { key, message } of kind?.refusals?.(pool) ?? []) {
    yield at(key.split('.'), message, "Change it, or leave it out to take the provider's default.");
  }
}

function cycleAmong(pools: ReadonlyMap<string, PoolConfig>): string[] | undefined {
  const cleared = new Set<string>();
  const trail: string[] = [];
  function visit(name: string): string[] | undefined {
    if (cleared.has(name)) return undefined;
    if (trail.includes(name)) return [...trail.slice(trail.indexOf(name)), name];
    trail.push(name);
    for (const next of pools.get(name)?.schedule.after ?? []) {
      const cycle = visit(next);
      if (cycle) return cycle;
    }
    trail.pop();
    cleared.add(name);
    return undefined;
  }
  for (const name of pools.keys()) {
    const cycle = visit(name);
    if (cycle) return cycle;
  }
  return undefined;
}

/** What does not fit together between pools. */
export function* fleetProblems(config: Config, clouds: readonly CloudManifest[]): Generator<Problem> {
  if (config.pools.length === 0) yield at(['pools'], 'names no pool.', 'Add one, or run: noderoll init');
  yield* stateProblems(config.state, clouds);
  const byName = new Map(config.pools.map((pool) => [pool.name, pool]));
  const names = new Map<string, string>();
  const addresses = new Map<string, string>();
  for (const { name, kind, address, kubernetes, schedule, fleetState } of config.pools) {
    const inCluster = clouds.some(({ pools }) => pools[kind]?.inCluster);
    const place = canonical([kind, address, inCluster && kubernetes]).toLowerCase();
    const twin = addresses.get(place);
    const namesake = names.get(name.toLowerCase());
    if (twin) yield at(['pools', name, kind], `is the same pool as ${twin}, and the two would fight.`, 'Keep one.');
    if (namesake) yield at(['pools', name], `differs from ${namesake} only in case.`, 'Rename one of them.');
    addresses.set(place, name);
    names.set(name.toLowerCase(), name);
    const path = ['pools', name, 'after'];
    const stranger = schedule.after.find((other) => byName.get(other)?.fleetState !== fleetState);
    if (stranger === undefined) continue;
    if (byName.has(stranger)) {
      const message = `${stranger} keeps its fleet record in a store that this pool's runner does not share.`;
      yield at(path, message, 'Give both pools the same state and runner, or runner: local.');
      continue;
    }
    const meant = nearest(stranger, [...byName.keys()]);
    yield at(path, `there is no pool ${stranger}.`, meant ? `Did you mean ${meant}?` : 'Name a pool of this file.');
    return;
  }
  const cycle = cycleAmong(byName);
  if (cycle) {
    const message = `pools wait for each other: ${cycle.join(' after ')}.`;
    yield at(['pools', cycle[0] ?? '', 'after'], message, 'Remove one of these links.');
  }
}
