import { Refusal } from './refusal.ts';
import { Roller } from './roller.ts';

const FAMILY = 'AKSUbuntu-2204gen2containerd';
const WEEK_MS = 7 * 86_400_000;

/** An AKS cluster with one agent pool, and the scale set behind it. */
export class AgentPool {
  state = 'Succeeded';
  etag = 1;
  kubernetes = '1.33.2';
  build = '202601.05.0';
  latest = this.build;
  upgrades = ['1.34.0', '1.34.1'];
  recent = [];
  channel = 'none';

  constructor(azure, cluster, { size = 3, properties, kubeconfig, bootMs, osChannel = 'NodeImage' } = {}) {
    Object.assign(this, { azure, cluster, kubeconfig, count: size, osChannel });
    this.clusterId = `${azure.groupId}/providers/Microsoft.ContainerService/managedClusters/${cluster}`;
    this.id = `${this.clusterId}/agentPools/apps`;
    this.nodeGroup = `MC_${azure.groupId.split('/').at(-1)}_${cluster}_westeurope`;
    this.properties = {
      vmSize: 'Standard_D4s_v3',
      mode: 'User',
      nodeLabels: { team: 'shop' },
      upgradeSettings: { maxSurge: '10%' },
      ...properties,
    };
    this.image = azure.galleryImage(`${cluster}-aks`);
    this.image.publish(this.build);
    this.set = azure.scaleSet(`aks-apps-${cluster}-vmss`, {
      size,
      bootMs,
      resourceGroup: this.nodeGroup,
      image: this.image,
      properties: { virtualMachineProfile: { osProfile: { customData: btoa(this.kubernetes) } } },
      ...this.#model(),
    });
  }

  #model() {
    return {
      imageReference: { id: `${this.image.id}/versions/${this.build}` },
      tags: { 'aks-managed-poolName': 'apps', 'aks-managed-orchestrator': `Kubernetes:${this.kubernetes}` },
    };
  }

  /** AKS releases a node image. */
  release(build, more) {
    this.image.publish(build, more);
    this.latest = build;
  }

  #refuseIfBusy() {
    if (['Succeeded', 'Canceled', 'Failed'].includes(this.state)) return;
    throw new Refusal(
      409,
      'OperationNotAllowed',
      `Operation is not allowed: Another operation (${this.state}) is in progress.`,
    );
  }

  /** AKS takes any node that turns Ready. */
  upgrade(kubernetes = this.kubernetes, build = this.latest, state = 'Upgrading') {
    this.azure.now();
    this.#refuseIfBusy();
    if (this.state === 'Succeeded')
      this.recent = [{ kubernetes: this.kubernetes, build: this.build, at: this.azure.now() }];
    Object.assign(this, { kubernetes, build, state, etag: this.etag + 1 });
    const { imageReference, tags } = this.#model();
    this.set.change({ storageProfile: { imageReference }, osProfile: { customData: btoa(kubernetes) } }, { tags });
    const { maxSurge = '10%', maxUnavailable = '0', nodeSoakDurationInMinutes = 0 } = this.properties.upgradeSettings;
    const nodes = (amount) => Math.ceil(Number.parseInt(amount, 10) * (amount.endsWith('%') ? this.count / 100 : 1));
    this.roller = new Roller(this.set, {
      batch: nodes(maxSurge) || nodes(maxUnavailable),
      surge: nodes(maxSurge) > 0 ? 'buffer' : undefined,
      pauseMs: nodeSoakDurationInMinutes * 60_000,
      accepts: ({ booted, defect }) => booted && defect !== 'never-joins',
      ended: (how) => {
        this.state = { completed: 'Succeeded', cancelled: 'Canceled', faulted: 'Failed' }[how];
      },
    });
  }

  put({ properties }, ifMatch) {
    if (ifMatch && ifMatch !== `etag-${this.etag}`)
      throw new Refusal(412, 'PreconditionFailed', 'The ETag does not match.');
    this.#refuseIfBusy();
    const { orchestratorVersion, nodeImageVersion, count, ...rest } = properties;
    const build = nodeImageVersion?.split('-').at(-1);
    const offered = this.#recent().some((used) => used.kubernetes === orchestratorVersion && used.build === build);
    if (build && build !== this.build && (!offered || this.channel !== 'none')) {
      throw new Refusal(400, 'InvalidParameter', 'Only values from recentlyUsedVersions are allowed.');
    }
    this.properties = rest;
    this.etag += 1;
    if (count !== undefined && count !== this.count) {
      this.count = count;
      this.set.group.resize(count);
    }
    // Under that channel the old image may not come back, and the PUT resumes the upgrade like any other.
    if (offered) this.upgrade(orchestratorVersion, this.osChannel === 'NodeImage' ? this.build : build);
    else if (orchestratorVersion !== this.kubernetes) this.upgrade(orchestratorVersion);
    else if (this.state !== 'Succeeded') this.upgrade(this.kubernetes, this.build);
    else {
      this.state = 'Updating';
      this.azure.timeline.after(20_000, () => Object.assign(this, { state: 'Succeeded' }));
    }
  }

  abort() {
    if (this.roller?.state !== 'running') throw new Refusal(409, 'OperationNotAllowed', 'No operation can be aborted.');
    this.roller.state = 'stopping';
    this.state = 'Canceling';
  }

  #recent() {
    return this.recent.filter(({ at }) => this.azure.now() - at < WEEK_MS);
  }

  resource() {
    const error = { code: 'NodesNotReady', message: 'Nodes did not become Ready in time.' };
    return {
      id: this.id,
      name: 'apps',
      properties: {
        ...this.properties,
        eTag: `etag-${this.etag}`,
        count: this.count,
        type: 'VirtualMachineScaleSets',
        orchestratorVersion: this.kubernetes,
        currentOrchestratorVersion: this.kubernetes,
        nodeImageVersion: [FAMILY, this.build, this.patchedOn].filter(Boolean).join('-'),
        provisioningState: this.state,
        status: this.state === 'Failed' ? { provisioningError: error } : undefined,
      },
    };
  }

  upgradeProfile() {
    const properties = {
      kubernetesVersion: this.kubernetes,
      osType: 'Linux',
      upgrades: this.upgrades.map((kubernetesVersion) => ({ kubernetesVersion })),
      latestNodeImageVersion: `${FAMILY}-${this.latest}`,
      recentlyUsedVersions: this.#recent().map(({ kubernetes, build }) => ({
        orchestratorVersion: kubernetes,
        nodeImageVersion: `${FAMILY}-${build}`,
      })),
    };
    return { properties };
  }

  clusterResource() {
    const { orchestratorVersion, currentOrchestratorVersion, nodeImageVersion } = this.resource().properties;
    const properties = {
      nodeResourceGroup: this.nodeGroup,
      autoUpgradeProfile: { upgradeChannel: this.channel, nodeOSUpgradeChannel: this.osChannel },
      agentPoolProfiles: [
        { name: 'apps', count: this.count, orchestratorVersion, currentOrchestratorVersion, nodeImageVersion },
      ],
      ...this.clusterProperties,
    };
    return { id: this.clusterId, name: this.cluster, location: 'westeurope', properties };
  }
}
