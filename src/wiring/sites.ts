import * as z from 'zod';
import { prometheusCheck, webhookCheck } from '../adapters/http/checks.ts';
import { webhookHook } from '../adapters/http/hook.ts';
import { slackNotifier, webhookNotifier } from '../adapters/http/notifiers.ts';
import { directProbe } from '../adapters/http/probe.ts';
import type { Api } from '../adapters/kubernetes/api.ts';
import { commandHook } from '../adapters/local/command-hook.ts';
import { fileStore } from '../adapters/local/file-store.ts';
import { once, oncePerKey } from '../adapters/once.ts';
import { type ClusterConfig, type Config, LOCAL_RUNNER, type PoolConfig, schemeOf } from '../config/config.ts';
import { withinDeployedFormat } from '../config/deployed-format.ts';
import type { Clock } from '../ports/clock.ts';
import type { Cloud, CloudManifest, ClusterAccess } from '../ports/cloud.ts';
import type { Env } from '../ports/env.ts';
import { explain, Failure } from '../ports/failure.ts';
import type { Check, HealthProbe } from '../ports/health.ts';
import type { Hook } from '../ports/hook.ts';
import type { Log, Notifier } from '../ports/notifier.ts';
import type { Pool } from '../ports/pool.ts';
import type { Site } from '../ports/site.ts';
import type { Store } from '../ports/store.ts';
import { canonical } from '../rollout/model/json.ts';
import { nearest } from '../rollout/model/nearest.ts';
import { evidenceFrom } from './evidence.ts';

export interface Surroundings {
  readonly clouds: readonly CloudManifest[];
  readonly log: Log;
  readonly clock: Clock;
  readonly env: Env;
  /** Only the pools that this runner drives. A deployed function gives its cloud's name. */
  readonly runner?: string | undefined;
  /** In place of the plain one, for `health.via: direct`. */
  readonly directProbe?: HealthProbe | undefined;
}

export interface Connection {
  site(name: string): Site;
  sites(): Site[];
  /** The names of the pools that a cloud's event may concern. */
  concerns(event: unknown): Promise<string[]>;
  /** The store at one of the config's URLs. */
  store(url: string): Store;
}

const nodePoolSchema = z.object({ nodePool: z.string() });
const loadKubernetes = () => import('../adapters/kubernetes/index.ts');

function lazyStore(url: string, open: () => Promise<Store>): Store {
  return {
    url,
    read: async (key) => (await open()).read(key),
    write: async (key, body, expected) => (await open()).write(key, body, expected),
    list: async (prefix) => (await open()).list(prefix),
    remove: async (key) => (await open()).remove(key),
  };
}

/** What pools of one cluster have in common. A context is named the same on every laptop, which a path is not. */
function clusterName(cluster: ClusterConfig, pool: PoolConfig, clouds: readonly CloudManifest[]): string {
  if (!('cloud' in cluster)) return cluster.context ?? cluster.path ?? 'current-context';
  const { cloud, kind, address } = cluster;
  return `${kind} ${canonical(clouds.find(({ name }) => name === cloud)?.clusterName(kind, address, pool) ?? address)}`;
}

function notifiersOf({ notify }: Config, { env, clock }: Surroundings): Notifier[] {
  return notify.map((receiver) => {
    const send = receiver.kind === 'slack' ? slackNotifier(receiver, env) : webhookNotifier(receiver, env, clock);
    return async (notice, signal) => (receiver.on.includes(notice.kind) ? send(notice, signal) : undefined);
  });
}

function unknownPool(name: string, known: readonly string[]): Failure {
  const meant = nearest(name, known);
  const listed = `${known.slice(0, 20).join(', ')}${known.length > 20 ? `, and ${known.length - 20} more` : ''}`;
  return new Failure('invalid', `The config has no pool ${JSON.stringify(name)}.`, {
    wayOut: `${meant ? `Did you mean ${meant}? ` : ''}Its pools are: ${listed || 'none'}.`,
  });
}

/** Joins a config to its adapters. Nothing is loaded or called until it is used. */
export function connect(config: Config, around: Surroundings): Connection {
  const { clouds: manifests, clock, env, log } = around;
  const pools = config.pools.filter(({ runner }) => runner === (around.runner ?? runner));
  const notifiers = notifiersOf(config, around);
  const clouds = new Map(manifests.map(({ name, open }) => [name, once(() => open(env))]));
  const stores = oncePerKey<Store>();
  const sites = oncePerKey<Site>();
  const apis = oncePerKey<() => Promise<Api>>();

  async function cloud(name: string | undefined, purpose: string): Promise<Cloud> {
    const load = clouds.get(name ?? '');
    if (load) return load();
    throw new Failure('invalid', `This runner has no access to ${name ?? 'the cloud'}, which ${purpose} needs.`, {
      wayOut: 'Give the pool the runner of its own cloud, or runner: local.',
    });
  }

  function store(url: string): Store {
    return stores(url, () => {
      if (schemeOf(url) === 'file') return fileStore(url);
      const owner = manifests.find(({ scheme }) => scheme === schemeOf(url));
      const open = once(async () => (await cloud(owner?.name, url)).store(url));
      const readByFunctions = config.pools.some(
        (pool) => pool.runner !== LOCAL_RUNNER && [pool.state, pool.fleetState].includes(url),
      );
      return readByFunctions && !around.runner ? withinDeployedFormat(lazyStore(url, open)) : lazyStore(url, open);
    });
  }

  /** A function has no kubeconfig file, and finds a context in its deployment's secret. */
  async function accessTo(cluster: ClusterConfig, pool: PoolConfig): Promise<ClusterAccess> {
    if ('cloud' in cluster)
      return (await cloud(cluster.cloud, pool.name)).clusterAccess(cluster.kind, cluster.address, pool);
    const deployment = config.deployment[around.runner ?? ''];
    const stored = deployment && manifests.find(({ name }) => name === around.runner)?.storedKubeconfig?.(deployment);
    if (!stored) return { kind: 'file', path: cluster.path, context: cluster.context };
    const access = await (await cloud(around.runner, pool.name)).clusterAccess(stored.kind, stored.address, pool);
    return access.kind === 'token' ? access : { ...access, context: cluster.context };
  }

  /** Pools of one kubeconfig share its connections and its token. */
  function api(cluster: ClusterConfig, pool: PoolConfig): Promise<Api> {
    const open = async (): Promise<Api> =>
      (await loadKubernetes()).openApi(await accessTo(cluster, pool), { clock, env });
    // A cloud may complete a cluster's address from the pool's, so those are not shared.
    return apis(canonical('cloud' in cluster ? pool.name : cluster), () => once(open))();
  }

  /** For a pool that exists only in its cluster, as Karpenter's does: that cluster's API and the NodePool's name. */
  async function nodePoolOf(spec: PoolConfig): Promise<[Api, string] | undefined> {
    const inCluster = manifests.some(({ pools }) => pools[spec.kind]?.inCluster);
    return inCluster && spec.kubernetes
      ? [await api(spec.kubernetes, spec), nodePoolSchema.parse(spec.address).nodePool]
      : undefined;
  }

  async function locate(spec: PoolConfig): Promise<string | undefined> {
    const nodePool = await nodePoolOf(spec);
    return nodePool
      ? (await loadKubernetes()).locationOf(...nodePool)
      : (await cloud(spec.cloud, spec.name)).locate?.(spec);
  }

  async function openPool(spec: PoolConfig): Promise<Pool> {
    const nodePool = await nodePoolOf(spec);
    if (nodePool) return new (await loadKubernetes()).KarpenterPool(...nodePool);
    const pool = await (await cloud(spec.cloud, spec.name)).pool(spec);
    if (!spec.clusterApi) return pool;
    const { path, context, namespace, machinePool } = spec.clusterApi;
    const { ownedByMachinePool } = await loadKubernetes();
    return ownedByMachinePool(pool, await api({ path, context }, spec), { namespace, name: machinePool });
  }

  function probeOf(spec: PoolConfig): HealthProbe {
    return async (target, health) => {
      if (health.via !== 'apiserver' || !spec.kubernetes) return (around.directProbe ?? directProbe)(target, health);
      try {
        return await (await loadKubernetes()).proxyProbe(await api(spec.kubernetes, spec))(target, health);
      } catch (error) {
        return { kind: 'unmeasured', detail: explain(error) };
      }
    };
  }

  const check: Check = async (spec, subject) => {
    if (spec.kind === 'prometheus') return prometheusCheck(spec, env);
    if (spec.kind === 'webhook') return webhookCheck(spec, subject, env);
    try {
      const owner = await cloud(manifests.find(({ checks }) => checks.includes(spec.kind))?.name, spec.name);
      return (await owner.check?.(spec, subject)) ?? { verdict: 'unknown', detail: `nothing measures ${spec.kind}` };
    } catch (error) {
      return { verdict: 'unknown', detail: explain(error) };
    }
  };

  /** A rollout's policy is stored, and whoever can write the store must not thereby run programs. So the config must have the command too. */
  const hook: Hook = async ({ spec, message }, signal) => {
    if (spec.kind === 'webhook') return webhookHook(spec, message, env, signal);
    const written = pools.find(({ name }) => name === message.pool)?.policy.hooks?.[message.hook] ?? [];
    const own = written.find((one) => one.kind === 'command' && canonical(one.command) === canonical(spec.command));
    if (own?.kind === 'command' && !around.runner) return commandHook(own, message, env, signal);
    return { kind: 'no', words: "it is not in this runner's config; resume --reconfigure goes by that" };
  };

  function siteOf(spec: PoolConfig): Site {
    const { name, kubernetes, follow, runner } = spec;
    // Two configs may each call a pool of one cluster `workers`, and must not take each other's marks for strays.
    const owner = `${name} ${canonical(spec.address)}`;
    const workflow = async () => (await cloud(runner, name)).workflow(config.deployment[runner]);
    const cluster =
      kubernetes &&
      once(async () => (await loadKubernetes()).kubernetesCluster(await api(kubernetes, spec), owner, clock));
    const consoleOutput = async (providerId: string) =>
      (await cloud(spec.cloud, name)).consoleOutput?.(spec, providerId);
    return sites(name, () => ({
      name,
      policy: spec.policy,
      schedule: spec.schedule,
      store: store(spec.state),
      fleet: {
        ...config.fleet,
        store: store(spec.fleetState),
        cluster: kubernetes && clusterName(kubernetes, spec, manifests),
      },
      pool: once(() => openPool(spec)),
      locate: once(() => locate(spec)),
      images: follow && once(async () => (await cloud(spec.cloud, name)).imageFeed(spec, follow)),
      cluster,
      workflow: runner === LOCAL_RUNNER ? undefined : once(workflow),
      probe: probeOf(spec),
      check,
      hook,
      evidence: evidenceFrom({ probe: probeOf(spec), cluster, consoleOutput, clock }),
      notifiers,
      log,
      clock,
    }));
  }

  return {
    store,
    sites: () => pools.map(siteOf),
    site(name) {
      const spec = pools.find((pool) => pool.name === name);
      if (spec) return siteOf(spec);
      throw unknownPool(
        name,
        pools.map((pool) => pool.name),
      );
    },
    async concerns(event) {
      const sender = manifests.find((manifest) => manifest.sends(event));
      if (!sender) {
        throw new Failure('invalid', 'This is not an event of any cloud that noderoll knows.', {
          wayOut: 'Give the whole event as the cloud delivers it, envelope included.',
        });
      }
      const candidates = pools.filter((pool) => pool.cloud === sender.name);
      return (await cloud(sender.name, 'this event')).concerns(event, candidates);
    },
  };
}
