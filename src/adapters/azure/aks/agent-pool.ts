import type { ManagedCluster, AgentPool as Resource } from '@azure/arm-containerservice';
import type { PoolSpec } from '../../../ports/cloud.ts';
import { Failure } from '../../../ports/failure.ts';
import type { Attempt, Difference, Operation, ProviderUpgrade } from '../../../ports/pool.ts';
import type { Json } from '../../../rollout/model/json.ts';
import type { Policy } from '../../../rollout/model/policy.ts';
import type { PoolHead, PoolView, Revision, UpgradeView } from '../../../rollout/model/pool.ts';
import type { Question } from '../../../rollout/model/question.ts';
import type { Catalog } from '../catalog.ts';
import { byVersion } from '../image-reference.ts';
import { listInstances, reimageable, zonesOf } from '../instances.ts';
import { lackedOn } from '../permissions.ts';
import { PrivateAddresses } from '../private-addresses.ts';
import { launchErrorsOf, SET_TRAITS } from '../set-reader.ts';
import { stampOf } from '../set-resource.ts';
import { AGENT_POOL_WRITES, AgentPoolApi } from './api.ts';
import { parseVersions, revisionAt, versionsOf, versionsRunBy } from './node-versions.ts';
import { upgradeSettingsOf } from './settings.ts';

/** AKS and its autoscaler read the scale set out of the same allowance. */
const EVERY_MS = 15_000;

/**
 * Why the cluster's auto-upgrade channels rule out a rollback. Under such a channel AKS may not restore the earlier
 * versions, and the PUT that asks for them would then resume the upgrade that we stopped.
 */
function channelObstacle({ autoUpgradeProfile }: ManagedCluster): string | undefined {
  const { upgradeChannel = 'none', nodeOSUpgradeChannel: os = 'None' } = autoUpgradeProfile ?? {};
  if (upgradeChannel !== 'none')
    return `AKS rolls back only with auto-upgrade off, and the cluster's channel is ${upgradeChannel}`;
  if (os === 'None' || os === 'Unmanaged') return undefined;
  return `AKS may not bring back a node image under the node OS channel ${os}; with None or Unmanaged it does`;
}

function stateOf({ provisioningState: state = '' }: Resource): UpgradeView['state'] | 'busy' {
  if (state === 'Succeeded') return 'idle';
  if (/^(Cancell?ed|Failed)$/.test(state)) return 'stopped';
  if (/^Cancel/.test(state)) return 'stopping';
  return /Upgrad|Roll/i.test(state) ? 'running' : 'busy';
}

function weaknessesOf({ upgradeSettings }: Resource): string[] {
  return [
    'AKS goes on as soon as a node is Ready. Without batchSoak, more nodes may be replaced before a gate fails.',
    'AKS rolls back only the Kubernetes version and the node image, one step, within 7 days.',
    ...(upgradeSettings?.maxUnavailable?.endsWith('%') ? ['AKS rounds a maxUnavailable percentage up, not down.'] : []),
  ];
}

/** An AKS agent pool. AKS replaces its nodes; its scale set is only read. */
export class AgentPool implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #catalog: Catalog;
  readonly #api: AgentPoolApi;
  readonly #spec: PoolSpec;
  readonly #subject: string;
  readonly #addresses: PrivateAddresses;

  constructor(catalog: Catalog, id: string, spec: PoolSpec) {
    this.#catalog = catalog;
    this.#api = new AgentPoolApi(catalog.arm, id);
    this.#spec = spec;
    this.#subject = this.#api.subject;
    this.#addresses = new PrivateAddresses(catalog.arm);
  }

  lacks = () => lackedOn(this.#catalog.arm, this.#api.id, AGENT_POOL_WRITES);
  resolve = async (definition: Json) => revisionAt(parseVersions(definition));

  async head(): Promise<PoolHead> {
    const listed = await this.#catalog.listedAgentPool(this.#api.id);
    const definition = versionsOf(listed?.nodeImageVersion ? listed : await this.#api.read());
    return { target: revisionAt(definition), definition };
  }

  async observe({ revisions: saved }: Question): Promise<PoolView> {
    const pool = await this.#api.read();
    const set = await this.#api.scaleSet();
    const instances = await listInstances(this.#catalog.arm, set);
    const addresses = await this.#addresses.of(set, instances);
    const definition = versionsOf(pool);
    const target = revisionAt(definition);
    const state = stateOf(pool);
    const revisions = new Map<string, Revision>();
    const nodes = instances.map((instance) => {
      const revision = revisionAt(versionsRunBy(instance, definition, saved, state === 'idle' || state === 'busy'));
      revisions.set(revision.id, revision);
      const address = addresses.get(instance.node.id);
      const node = { ...instance.node, revision: revision.id, address, providerHealth: undefined };
      return reimageable(node, target.id, stampOf(set));
    });
    const error = state === 'stopped' ? pool.status?.provisioningError?.message?.slice(0, 600) : undefined;
    const detail = error ?? `AKS (${pool.provisioningState})`;
    return {
      target,
      definition,
      desired: pool.count ?? 0,
      minimum: pool.minCount ?? 0,
      zones: zonesOf(set, instances),
      nodes,
      revisions: [...revisions.values()],
      traits: { ...SET_TRAITS, repairs: true, readEveryMs: EVERY_MS, lagMs: EVERY_MS },
      settings: [],
      conflict:
        pool.powerState?.code === 'Stopped' ? `The ${this.#subject} is stopped. Run: az aks nodepool start` : undefined,
      busy: state === 'busy' ? `another operation of ${detail}` : undefined,
      launchErrors: launchErrorsOf(instances),
      operations: [],
      upgrade: { state: state === 'busy' ? 'idle' : state, detail, cancels: true, weaker: weaknessesOf(pool) },
    };
  }

  /** `latest`, a node image, or a Kubernetes version. A new version comes with the latest image. */
  async find(reference: string): Promise<Revision> {
    const [pool, { upgrades = [], latestNodeImageVersion }] = await Promise.all([this.#api.read(), this.#api.offers()]);
    const own = versionsOf(pool);
    const image = latestNodeImageVersion ?? own.image;
    if (reference === 'latest' || reference === image) return revisionAt({ ...own, image });
    if (reference === own.kubernetes || reference === own.image) return revisionAt(own);
    const offered = upgrades.flatMap(({ kubernetesVersion }) => kubernetesVersion ?? []).sort(byVersion);
    const kubernetes = offered.findLast((version) => `${version}.`.startsWith(`${reference}.`));
    if (kubernetes) return revisionAt({ kubernetes, image });
    throw new Failure('missing', `AKS offers no upgrade of ${this.#subject} to ${reference}.`, {
      wayOut: `Name one of: ${['latest', ...offered].join(', ')}. For a newer version, upgrade the control plane first.`,
    });
  }

  async obstacle(revision: Revision): Promise<string | undefined> {
    const [pool, cluster, offers] = await Promise.all([this.#api.read(), this.#api.cluster(), this.#api.offers()]);
    const channel = channelObstacle(cluster);
    if (channel) return channel;
    // The versions that an upgrade leaves are listed only once it has ended.
    if (stateOf(pool) !== 'idle' || revisionAt(versionsOf(pool)).id === revision.id) return undefined;
    const { kubernetes, image } = parseVersions(revision.source);
    const recent = offers.recentlyUsedVersions ?? [];
    if (recent.some((used) => used.orchestratorVersion === kubernetes && used.nodeImageVersion === image))
      return undefined;
    return `AKS goes back one step, within 7 days, and no longer offers ${revision.label}`;
  }

  async differences(): Promise<Difference[]> {
    return this.#differences(await this.#api.read(), this.#spec.policy);
  }

  async configure(attempt: Attempt): Promise<Operation> {
    const pool = await this.#api.read();
    if (this.#differences(pool, this.#spec.policy).length === 0) return undefined;
    if (stateOf(pool) === 'idle') return this.#put(pool, this.#spec.policy, {}, attempt);
    // Any PUT resumes an upgrade that was stopped.
    throw new Failure(
      'refused',
      `The ${this.#subject} is ${pool.provisioningState}, so its settings were not written.`,
      {
        wayOut: `Apply again when it is Succeeded, or run noderoll start ${this.#spec.name}, which writes them too.`,
      },
    );
  }

  async begin(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation> {
    const pool = await this.#atRest();
    const [own, wanted] = [versionsOf(pool), parseVersions(to.source)];
    if (wanted.kubernetes !== own.kubernetes)
      return this.#put(pool, policy, { orchestratorVersion: wanted.kubernetes }, attempt);
    // An image upgrade carries no settings, so they go first and the engine asks again.
    const resumes = wanted.image === own.image && stateOf(pool) === 'stopped';
    if (resumes || this.#differences(pool, policy).length > 0) return this.#put(pool, policy, {}, attempt);
    const { latestNodeImageVersion: latest } = await this.#api.offers();
    if (latest !== wanted.image) {
      throw new Failure(
        'invalid',
        `AKS upgrades only to its latest node image, ${latest}, and not to ${wanted.image}.`,
        {
          wayOut: `Run: noderoll start ${this.#spec.name} --to latest`,
        },
      );
    }
    await this.#api.upgradeImage(attempt);
    return undefined;
  }

  async revert(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation> {
    const channel = channelObstacle(await this.#api.cluster());
    if (channel) {
      throw new Failure('refused', `The ${this.#subject} was not rolled back: ${channel}.`, {
        wayOut: `Change the channel, and run: noderoll resume ${this.#spec.name}`,
      });
    }
    const { kubernetes, image } = parseVersions(to.source);
    return this.#put(
      await this.#atRest(),
      policy,
      { orchestratorVersion: kubernetes, nodeImageVersion: image },
      attempt,
    );
  }

  async cancel(attempt: Attempt): Promise<Operation> {
    await this.#api.abort(attempt);
    return undefined;
  }

  complete(): Promise<Operation> {
    return Promise.reject(new Failure('invalid', `The ${this.#subject} has no soak of its own to end.`));
  }

  async #atRest(): Promise<Resource> {
    const pool = await this.#api.read();
    if (stateOf(pool) === 'idle' || stateOf(pool) === 'stopped') return pool;
    throw new Failure('conflict', `The ${this.#subject} is in another operation: ${pool.provisioningState}.`);
  }

  #differences(pool: Resource, policy: Policy): Difference[] {
    const wanted = upgradeSettingsOf({ policy, written: this.#spec.written });
    if (pool.mode === 'System' && (wanted.maxUnavailable ?? '0') !== '0') {
      throw new Failure('invalid', `maxUnavailable: the ${this.#subject} is a system pool, where AKS allows only 0.`, {
        wayOut: 'Use maxSurge instead.',
      });
    }
    const present = new Map<string, unknown>(Object.entries(pool.upgradeSettings ?? {}));
    return Object.entries(wanted).flatMap(([key, value]) => {
      const [is, shouldBe] = [present.get(key), String(value)];
      const same = String(is ?? (key === 'maxSurge' ? '' : 0)) === shouldBe;
      return same ? [] : [{ setting: `upgradeSettings.${key}`, is: String(is ?? 'not set'), shouldBe }];
    });
  }

  /** A pool takes only a whole PUT, so this sends back what was read, if nobody has written since. */
  async #put(pool: Resource, policy: Policy, change: Resource, attempt: Attempt): Promise<Operation> {
    const body: Resource = {
      ...pool,
      // The count of a pool that autoscales is the autoscaler's to set.
      count: pool.enableAutoScaling ? undefined : pool.count,
      // AKS takes a PUT that names an image for a rollback to that image.
      nodeImageVersion: undefined,
      upgradeSettings: { ...pool.upgradeSettings, ...upgradeSettingsOf({ policy, written: this.#spec.written }) },
      ...change,
    };
    await this.#api.put(body, pool.eTag, attempt);
    return undefined;
  }
}
