import type { ManagedCluster, AgentPool as Resource } from '@azure/arm-containerservice';
import type { PoolSpec } from '../../ports/cloud.ts';
import { asPoolGone, Failure, unless } from '../../ports/failure.ts';
import type { Attempt, Difference, ImageFeed, Operation, ProviderUpgrade } from '../../ports/pool.ts';
import type { Json } from '../../rollout/model/json.ts';
import type { Policy } from '../../rollout/model/policy.ts';
import type { PoolHead, PoolView, Revision, UpgradeView } from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import { upgradeSettingsOf } from './agent-pool-settings.ts';
import type { Arm } from './arm.ts';
import type { Catalog } from './catalog.ts';
import { agentPoolOf } from './conflicts.ts';
import { parseId, type ResourceId, sameId } from './ids.ts';
import { byVersion } from './image-reference.ts';
import { Addresses, listInstances, reimageable, zonesOf } from './instances.ts';
import { buildOf, builtAt, parseVersions, revisionAt, type Versions, versionsRunBy } from './node-versions.ts';
import { lackedOn } from './permissions.ts';
import { launchErrorsOf, SET_TRAITS } from './set-reader.ts';
import { listSets, readSet, type SetResource, stampOf } from './set-resource.ts';

const CLUSTERS = 'Microsoft.ContainerService/managedClusters';
const POOLS = `${CLUSTERS}/agentPools`;
const WRITES = [`${POOLS}/write`, `${POOLS}/upgradeNodeImageVersion/action`, `${POOLS}/abort/action`] as const;
/** AKS and its autoscaler read the scale set out of the same allowance. */
const EVERY_MS = 15_000;

/** The `SecurityPatch` channel may add the date of its patches to an image's name. The VMs keep their image. */
const PATCH_DATE = /-\d{4}\.\d\d\.\d\d$/;

/** Under these channels the earlier versions may not come back, and the PUT that asks for them resumes the upgrade. */
function channelObstacle({ autoUpgradeProfile }: ManagedCluster): string | undefined {
  const { upgradeChannel = 'none', nodeOSUpgradeChannel: os = 'None' } = autoUpgradeProfile ?? {};
  if (upgradeChannel !== 'none')
    return `AKS rolls back only with auto-upgrade off, and the cluster's channel is ${upgradeChannel}`;
  if (os === 'None' || os === 'Unmanaged') return undefined;
  return `AKS may not bring back a node image under the node OS channel ${os}; with None or Unmanaged it does`;
}

/** `orchestratorVersion` may be a minor version alone, and `currentOrchestratorVersion` may lag behind an upgrade. */
function versionsOf(pool: Resource): Versions {
  const { orchestratorVersion: asked = '', currentOrchestratorVersion: current = '', nodeImageVersion = '' } = pool;
  return {
    kubernetes: !asked || current.startsWith(`${asked}.`) ? current : asked,
    image: nodeImageVersion.replace(PATCH_DATE, ''),
  };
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
  readonly #arm: Arm;
  readonly #catalog: Catalog;
  readonly #id: ResourceId;
  readonly #names: [group: string, cluster: string, pool: string];
  readonly #spec: PoolSpec;
  readonly #subject: string;
  readonly #addresses: Addresses;
  #setId: string | undefined;

  constructor(catalog: Catalog, id: string, spec: PoolSpec) {
    const { arm } = catalog;
    this.#catalog = catalog;
    this.#arm = arm;
    this.#id = parseId(id);
    this.#names = [this.#id.group, this.#id.name, this.#id.children[0] ?? ''];
    this.#spec = spec;
    this.#subject = `agent pool ${this.#id.name}/${this.#names[2]}`;
    this.#addresses = new Addresses(arm);
  }

  lacks = () => lackedOn(this.#arm, this.#id.id, WRITES);
  resolve = async (definition: Json) => revisionAt(parseVersions(definition));

  async head(): Promise<PoolHead> {
    const listed = await this.#catalog.listedAgentPool(this.#id.id);
    const definition = versionsOf(listed?.nodeImageVersion ? listed : await this.#read());
    return { target: revisionAt(definition), definition };
  }

  async observe({ revisions: saved }: Question): Promise<PoolView> {
    const pool = await this.#read();
    const set = await this.#scaleSet();
    const instances = await listInstances(this.#arm, set);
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
    const [pool, { upgrades = [], latestNodeImageVersion }] = await Promise.all([this.#read(), this.#offers()]);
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
    const [pool, cluster, offers] = await Promise.all([this.#read(), this.#cluster(), this.#offers()]);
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
    return this.#differences(await this.#read(), this.#spec.policy);
  }

  async configure(attempt: Attempt): Promise<Operation> {
    const pool = await this.#read();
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
    const { latestNodeImageVersion: latest } = await this.#offers();
    if (latest !== wanted.image) {
      throw new Failure(
        'invalid',
        `AKS upgrades only to its latest node image, ${latest}, and not to ${wanted.image}.`,
        {
          wayOut: `Run: noderoll start ${this.#spec.name} --to latest`,
        },
      );
    }
    await this.#arm.aks(this.#id.subscription, this.#call(WRITES[1], attempt), (sdk, context, options) =>
      sdk.upgradeNodeImageVersion(context, ...this.#names, options).submitted(),
    );
    return undefined;
  }

  async revert(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation> {
    const channel = channelObstacle(await this.#cluster());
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
    await this.#arm.aks(this.#id.subscription, this.#call(WRITES[2], attempt), (sdk, context, options) =>
      sdk.abortLatestOperation(context, ...this.#names, options).submitted(),
    );
    return undefined;
  }

  complete(): Promise<Operation> {
    return Promise.reject(new Failure('invalid', `The ${this.#subject} has no soak of its own to end.`));
  }

  /** AKS's latest node image. Its age is that of its build. */
  feed(minAgeMs: number): ImageFeed {
    return {
      minAgeMs,
      newest: async (madeBy, { image: own = '' }) => {
        const { latestNodeImageVersion: id = own } = await this.#offers();
        const createdAt = builtAt(id) ?? 0;
        return byVersion(buildOf(id), buildOf(own)) > 0 && createdAt <= madeBy ? { id, createdAt } : undefined;
      },
      derive: async (definition, { id }) => ({ ...parseVersions(definition), image: id }),
    };
  }

  #call(action: string, attempt?: Attempt) {
    return { subject: this.#subject, action, ...(attempt && { signal: attempt.signal }) };
  }

  #read(): Promise<Resource> {
    return this.#arm
      .aks(this.#id.subscription, this.#call(`${POOLS}/read`), (sdk, context, options) =>
        sdk.getAgentPool(context, ...this.#names, options),
      )
      .catch(asPoolGone);
  }

  #offers() {
    return this.#arm.aks(this.#id.subscription, this.#call(`${POOLS}/upgradeProfiles/read`), (sdk, context, options) =>
      sdk.getUpgradeProfile(context, ...this.#names, options),
    );
  }

  #cluster() {
    return this.#arm.aks(this.#id.subscription, this.#call(`${CLUSTERS}/read`), (sdk, context, options) =>
      sdk.getCluster(context, this.#id.group, this.#id.name, options),
    );
  }

  async #scaleSet(): Promise<SetResource> {
    const known = this.#setId && (await readSet(this.#arm, this.#setId).catch(unless('missing')));
    if (known) return known;
    const { nodeResourceGroup } = await this.#cluster();
    const sets = await listSets(
      this.#arm,
      `/subscriptions/${this.#id.subscription}/resourceGroups/${nodeResourceGroup}`,
    );
    const set = sets.find((one) => sameId(agentPoolOf(one), this.#names[2]));
    this.#setId = set?.id;
    if (set) return set;
    throw new Failure('invalid', `The ${this.#subject} has no scale set in ${nodeResourceGroup} that we can see.`, {
      wayOut:
        'Give this identity the role on that resource group too. Pools of type VirtualMachines are not supported.',
    });
  }

  async #atRest(): Promise<Resource> {
    const pool = await this.#read();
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
      // The count of a pool that autoscales is the autoscaler's, and to name an image is to ask for a rollback.
      count: pool.enableAutoScaling ? undefined : pool.count,
      nodeImageVersion: undefined,
      upgradeSettings: { ...pool.upgradeSettings, ...upgradeSettingsOf({ policy, written: this.#spec.written }) },
      ...change,
    };
    await this.#arm.aks(this.#id.subscription, this.#call(WRITES[0], attempt), (sdk, context, options) =>
      sdk.putAgentPool(context, ...this.#names, body, { ...options, ifMatch: pool.eTag }).submitted(),
    );
    return undefined;
  }
}
