import { Draft, remark, seconds } from './draft.ts';
import { readRefresh, readUpdateConfig, regionPart } from './pools/aws.ts';
import { agentPoolId, azureId } from './pools/azure.ts';
import { clusterPath, groupPath } from './pools/google.ts';
import { Settings } from './settings.ts';
import { type Fields, fieldsOf, isFields, itemsOf, textOf, Unknown, type Value, valueFrom } from './value.ts';

const CLUSTER_LABEL = 'cluster.x-k8s.io/cluster-name';
const CURRENT = 'cluster.x-k8s.io/replicas-managed-by';
const LEGACY = 'cluster.x-k8s.io/replicas-managed-by-autoscaler';

/** clusterctl's variables: `${NAME:=default}` has a value, `${NAME}` has none. */
function substitute(text: string): Value {
  const filled = text.replace(/\$\{\w+(?::?[=-])"?([^}"$]*)"?\}/g, '$1');
  return /\$\{\w+|\{\{/.test(filled) ? new Unknown(filled) : filled;
}

/** Names match as they are written, so that `${CLUSTER_NAME}-mp-0` finds its namesake. */
const spelling = (value: Value | undefined): string => (value instanceof Unknown ? value.what : textOf(value));
const metadataOf = (object: Fields | undefined): Fields => fieldsOf(object?.metadata);

interface Parts {
  readonly draft: Draft;
  readonly name: string | undefined;
  readonly pool: Settings;
  /** The MachinePool's own spec. */
  readonly owner: Settings;
  /** The spec of the cluster's object of one of these kinds. */
  readonly cluster: (...kinds: string[]) => { spec: Settings; name: Value | undefined };
}

/** Windows allows a scale set's name 9 characters, so the provider keeps the last five of a longer one. */
function scaleSetName(name: string | undefined, pool: Settings): Value | undefined {
  const system = pool.block('template').block('osDisk').given('osType');
  if (name === undefined || name.length <= 9) return name;
  if (system instanceof Unknown) return system;
  return system === 'Windows' ? `win-${name.slice(-5)}` : name;
}

function azureMachinePool({ draft, name, pool, cluster }: Parts): void {
  const { spec } = cluster('AzureCluster');
  const place = {
    label: draft.name,
    subscription: spec.text('subscriptionID'),
    resourceGroup: spec.raw('resourceGroup'),
  };
  const resource = `Microsoft.Compute/virtualMachineScaleSets/${draft.part('its name', scaleSetName(name, pool))}`;
  draft.address = { azure: { scaleSet: azureId(draft, place, resource) } };
  const rolling = pool.block('strategy').block('rollingUpdate');
  draft.set({
    strategy: 'surge',
    maxSurge: rolling.amount('maxSurge', 1),
    maxUnavailable: rolling.amount('maxUnavailable', 0),
  });
  rolling.reportRest();
}

function azureManagedMachinePool({ draft, name, pool, cluster }: Parts): void {
  const plane = cluster('AzureManagedControlPlane');
  const place = {
    label: draft.name,
    subscription: plane.spec.text('subscriptionID'),
    resourceGroup: plane.spec.raw('resourceGroupName'),
    cluster: plane.name,
  };
  draft.address = { aks: { agentPool: agentPoolId(draft, place, draft.part('its name', pool.text('name', name))) } };
}

/** The Azure Service Operator's own resource, inside it, has the names. */
function azureOperatorMachinePool({ draft, pool, cluster }: Parts): void {
  const nameIn = (spec: Settings, kind: string): Value | undefined => {
    const resource = spec.blocks('resources').find((one) => one.raw('kind') === kind);
    return resource?.block('spec').raw('azureName') ?? resource?.block('metadata').raw('name');
  };
  const place = {
    label: draft.name,
    resourceGroup: nameIn(cluster('AzureASOManagedCluster').spec, 'ResourceGroup'),
    cluster: nameIn(cluster('AzureASOManagedControlPlane').spec, 'ManagedCluster'),
  };
  draft.address = {
    aks: { agentPool: agentPoolId(draft, place, draft.part('its name', nameIn(pool, 'ManagedClustersAgentPool'))) },
  };
}

function awsMachinePool({ draft, name, pool, cluster }: Parts): void {
  const region = regionPart(cluster('AWSCluster', 'AWSManagedControlPlane').spec.raw('region'), draft);
  draft.address = { aws: { autoScalingGroup: draft.part('its name', name), region } };
  const refresh = pool.block('refreshPreferences');
  if (refresh.flag('disable')) return;
  draft.competes('an instance refresh', 'set refreshPreferences.disable');
  if (refresh.word('strategy', 'rolling') !== 'rolling') refresh.noEquivalent(['strategy']);
  readRefresh(refresh, new Settings(undefined), draft);
}

function awsManagedMachinePool({ draft, pool, cluster }: Parts): void {
  const { spec } = cluster('AWSManagedControlPlane');
  const region = regionPart(spec.raw('region'), draft);
  const nodeGroup = draft.part('the node group', pool.text('eksNodegroupName'));
  draft.address = { eks: { cluster: draft.part('the EKS cluster', spec.text('eksClusterName')), nodeGroup, region } };
  readUpdateConfig(pool.block('updateConfig'), draft);
}

function gcpManagedMachinePool({ draft, name, pool, cluster }: Parts): void {
  const { spec } = cluster('GCPManagedControlPlane');
  const place = {
    label: draft.name,
    project: spec.text('project'),
    location: spec.text('location'),
    cluster: spec.text('clusterName'),
  };
  const nodePool = `${clusterPath(draft, place)}/nodePools/${draft.part('its name', pool.text('nodePoolName', name))}`;
  draft.address = { gke: { nodePool } };
}

/** The provider makes a zonal group, named after the cluster and the pool. */
function gcpMachinePool({ draft, name, owner, cluster }: Parts): void {
  const [zone, ...more] = itemsOf(owner.raw('failureDomains'));
  const location = (more.length === 0 && textOf(zone)) || undefined;
  const place = { label: draft.name, project: cluster('GCPCluster').spec.text('project'), location, isZonal: true };
  const clusterName = owner.text('clusterName');
  draft.address = { gcp: { instanceGroup: groupPath(draft, place, name && clusterName && `${clusterName}-${name}`) } };
}

const PROVIDERS = new Map([
  ['AzureMachinePool', azureMachinePool],
  ['AzureManagedMachinePool', azureManagedMachinePool],
  ['AzureASOManagedMachinePool', azureOperatorMachinePool],
  ['AWSMachinePool', awsMachinePool],
  ['AWSManagedMachinePool', awsManagedMachinePool],
  ['GCPManagedMachinePool', gcpManagedMachinePool],
  ['GCPMachinePool', gcpMachinePool],
]);

function readOwner(owner: Fields, machine: Settings, draft: Draft): void {
  const { annotations, name, namespace } = metadataOf(owner);
  draft.clusterApi = {
    namespace: textOf(namespace) || undefined,
    machinePool: draft.part('its name', textOf(name) || undefined),
  };
  if (namespace instanceof Unknown) draft.unresolved(`the namespace (${namespace.what})`);
  const marked = Object.entries(fieldsOf(annotations)).find(
    ([key, value]) => [CURRENT, LEGACY].includes(key) && String(value) !== 'false',
  );
  draft.report.add(
    marked
      ? `autoscaled, by the annotation ${marked[0]}`
      : `not autoscaled: its controller would undo a surge, so noderoll refuses one until it has the annotation ${CURRENT}`,
  );
  const timeout =
    machine.duration('nodeDrainTimeout') ?? seconds(machine.block('deletion').number('nodeDrainTimeoutSeconds'));
  if (timeout === '0s') draft.noEquivalent('a nodeDrainTimeout of 0, which means no limit');
  else if (timeout) {
    draft.set({ drain: { timeout } });
    draft.report.add('no exact equivalent: after nodeDrainTimeout Cluster API deletes the node; see drain.onTimeout');
  }
  machine.noEquivalent(['nodeVolumeDetachTimeout', 'nodeDeletionTimeout']);
}

function draftOf(owner: Fields | undefined, own: Fields | undefined, all: readonly Fields[]): Draft {
  const { name, namespace, labels } = metadataOf(owner ?? own);
  const draft = new Draft(spelling(name));
  const spec = new Settings(owner?.spec, draft);
  const machine = spec.block('template').block('spec');
  const reference = machine.block('infrastructureRef');
  const near = all.filter((object) => spelling(metadataOf(object).namespace) === spelling(namespace));
  const named = (kinds: readonly string[], wanted: Value | undefined): Fields | undefined =>
    near.find(
      (object) => kinds.includes(textOf(object.kind)) && spelling(metadataOf(object).name) === spelling(wanted),
    );
  const kind = textOf(own?.kind ?? reference.raw('kind'));
  const pool = own ?? named([kind], reference.raw('name'));
  const provider = PROVIDERS.get(kind);
  if (!provider) {
    draft.noEquivalent(`a MachinePool of the kind ${kind || 'that it does not name'}; it is left out`);
    return draft;
  }
  const clusterName = spec.raw('clusterName') ?? fieldsOf(labels)[CLUSTER_LABEL];
  const cluster: Parts['cluster'] = (...kinds) => {
    const links = new Settings(named(['Cluster'], clusterName)?.spec);
    const references = ['infrastructureRef', 'controlPlaneRef'].map((key) => links.block(key));
    const linked = references
      .map((link) =>
        named(
          kinds.filter((one) => one === link.raw('kind')),
          link.raw('name'),
        ),
      )
      .find(Boolean);
    const isLabelled = (object: Fields): boolean =>
      kinds.includes(textOf(object.kind)) &&
      spelling(fieldsOf(metadataOf(object).labels)[CLUSTER_LABEL]) === spelling(clusterName);
    const sure = linked ?? (clusterName === undefined ? undefined : near.find(isLabelled));
    const found = sure ?? (links.present ? undefined : named(kinds, clusterName));
    if (found && !sure)
      draft.report.add(
        `its Cluster is not in the file, so the ${textOf(found.kind)} of the same name is taken for its own`,
      );
    return { spec: new Settings(found?.spec, draft), name: metadataOf(found).name };
  };
  const settings = new Settings(pool ? pool.spec : new Unknown(`its ${kind} is not in the file`), draft);
  provider({
    draft,
    name: own ? textOf(name) || undefined : reference.text('name'),
    pool: settings,
    owner: spec,
    cluster,
  });
  if (owner) readOwner(owner, machine, draft);
  else draft.unresolved(`the MachinePool of this ${kind}; add it under clusterApi`);
  return draft;
}

/** A Cluster with a ClusterClass only lists its pools. Their objects, and their names, are made in the cluster. */
function fromTopology(cluster: Fields, owners: readonly Fields[]): Draft[] {
  const made = owners.map((owner) => fieldsOf(metadataOf(owner).labels)['topology.cluster.x-k8s.io/pool-name']);
  const line = `left out: it is a pool of the topology of the Cluster ${spelling(metadataOf(cluster).name)}, which gets its name in the management cluster. Import the output of: kubectl get cluster-api --all-namespaces -o yaml`;
  return new Settings(cluster.spec)
    .block('topology')
    .block('workers')
    .blocks('machinePools')
    .filter((pool) => !made.includes(pool.raw('name')))
    .map((pool) => remark(spelling(pool.raw('name')), line).draft);
}

/** MachinePools, each with its provider's object and its cluster's. */
export function fromClusterApi(documents: readonly Value[]): Draft[] {
  const all = documents
    .flatMap((document) => itemsOf(fieldsOf(document).items ?? document))
    .filter((object) => textOf(fieldsOf(object).apiVersion).includes('cluster.x-k8s.io/'))
    .map((object) => valueFrom(object, substitute))
    .filter(isFields);
  const owners = all.filter(({ kind }) => kind === 'MachinePool');
  const owned = owners.map(({ spec }) =>
    spelling(new Settings(spec).block('template').block('spec').block('infrastructureRef').raw('name')),
  );
  const orphans = all.filter(
    (object) => PROVIDERS.has(textOf(object.kind)) && !owned.includes(spelling(metadataOf(object).name)),
  );
  const others = all
    .filter(({ kind }) => kind === 'MachineDeployment')
    .map((deployment) => {
      const draft = new Draft(spelling(metadataOf(deployment).name));
      draft.noEquivalent('a MachineDeployment, whose machines are in no cloud pool; it is left out');
      return draft;
    });
  return [
    ...owners.map((owner) => draftOf(owner, undefined, all)),
    ...orphans.map((own) => draftOf(undefined, own, all)),
    ...others,
    ...all.filter(({ kind }) => kind === 'Cluster').flatMap((cluster) => fromTopology(cluster, owners)),
  ];
}
