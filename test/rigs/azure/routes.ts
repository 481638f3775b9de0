import { notFound, Refusal } from './refusal.ts';
import { bodyFaults, routeFault } from './spec.ts';

const [COMPUTE, AKS] = ['Microsoft.Compute', 'Microsoft.ContainerService'];
const SETS = `${COMPUTE}/virtualMachineScaleSets`;
const CLUSTERS = `${AKS}/managedClusters`;
const PAGE = 100;

const same = (a, b) => a.toLowerCase() === b.toLowerCase();

/**
 * Resource Manager's operations: `[method, pattern, action, answer]`. `action` is from Azure's list of permissions.
 * `answer` gets the request and the pattern's groups, and gives `{status, body, headers}`.
 */
export function routesOf(azure) {
  const find = (list, id, key = 'id') => {
    const found = list.find((resource) => same(resource[key], id));
    if (found) return found;
    throw notFound(id);
  };
  const set = (id, policy) => {
    if (policy) azure.spend(policy, id.toLowerCase());
    return find(azure.sets, id);
  };
  const checked = (provider, model, body) => {
    const faults = bodyFaults(provider, model, body);
    azure.violations.push(...faults);
    if (faults.length > 0) throw new Refusal(400, 'InvalidParameter', faults.join('; '));
    return body;
  };
  const one = (provider, model, body) => ({ body: checked(provider, model, body) });
  const page = ({ url }, items, show = (item) => item) => {
    const from = Number(url.searchParams.get('$skiptoken') ?? 0);
    const next = new URL(url);
    next.searchParams.set('$skiptoken', String(from + PAGE));
    return {
      body: {
        value: items.slice(from, from + PAGE).map(show),
        nextLink: from + PAGE < items.length ? next.href : undefined,
      },
    };
  };
  const accepted = ({ id }, more = { status: 202 }) => {
    const link = `${azure.url}/subscriptions/${azure.subscription}/providers/${COMPUTE}/locations/westeurope/operations/${id}?api-version=2026-03-01`;
    return { ...more, headers: { 'azure-asyncoperation': link, location: `${link}&monitor=true` } };
  };
  const vms = (request, owner, model) => {
    azure.spend('list', '');
    const withView = request.url.searchParams.get('$expand') === 'instanceView';
    return page(request, owner.machines(), (machine) => checked(COMPUTE, model, owner.vm(machine, withView)));
  };
  const within = (scope) => azure.sets.filter(({ id }) => id.toLowerCase().startsWith(`${scope.toLowerCase()}/`));
  const offered = (name) =>
    find(azure.images, `${azure.groupId}/providers/${COMPUTE}/galleries/images/images/${name}`).versions;
  const pool = (id) => find(azure.agentPools, id);
  const cluster = (id) => find(azure.agentPools, id, 'clusterId');
  const [SET, POOL, CLUSTER] = [`(.*/${SETS}/[^/]+)`, '(.*/agentPools/[^/]+)', `(.*/${CLUSTERS}/[^/]+)`];
  const LOCATION = `.*/${COMPUTE}/locations/westeurope`;

  /** `azure.consoleUrl` stands for the blob. Without it, boot diagnostics are off. */
  const bootDiagnostics = () => {
    if (!azure.consoleUrl) throw new Refusal(409, 'OperationNotAllowed', 'Boot diagnostics is not enabled on the VM.');
    return one(COMPUTE, 'RetrieveBootDiagnosticsDataResult', { serialConsoleLogBlobUri: azure.consoleUrl });
  };

  const routes = [
    [
      'POST',
      `${SET}/virtualMachines/[^/]+/retrieveBootDiagnosticsData`,
      `${SETS}/virtualMachines/retrieveBootDiagnosticsData/action`,
      bootDiagnostics,
    ],
    [
      'POST',
      `.*/${COMPUTE}/virtualMachines/[^/]+/retrieveBootDiagnosticsData`,
      `${COMPUTE}/virtualMachines/retrieveBootDiagnosticsData/action`,
      bootDiagnostics,
    ],
    [
      'GET',
      '.*/providers/Microsoft.Authorization/permissions',
      'Microsoft.Authorization/permissions/read',
      () => ({ body: { value: [{ actions: azure.allowed, notActions: azure.denied }] } }),
    ],
    [
      'GET',
      SET,
      `${SETS}/read`,
      ({ url }, id) =>
        one(COMPUTE, 'VirtualMachineScaleSet', set(id, 'get').resource(url.searchParams.get('$expand') === 'userData')),
    ],
    [
      'GET',
      `(.*)/providers/${SETS}`,
      `${SETS}/read`,
      (request, scope) =>
        page(request, within(scope), (found) => checked(COMPUTE, 'VirtualMachineScaleSet', found.resource())),
    ],
    [
      'PATCH',
      SET,
      `${SETS}/write`,
      ({ body, headers }, id) => {
        const operation = set(id, 'update').patch(
          checked(COMPUTE, 'VirtualMachineScaleSetUpdate', body),
          headers['if-match'],
        );
        return accepted(operation, { body: set(id).resource() });
      },
    ],
    [
      'POST',
      `${SET}/delete`,
      `${SETS}/delete/action`,
      ({ body }, id) =>
        accepted(
          set(id, 'update').deleteInstances(
            checked(COMPUTE, 'VirtualMachineScaleSetVMInstanceRequiredIDs', body).instanceIds,
          ),
        ),
    ],
    [
      'GET',
      `${SET}/virtualMachines`,
      `${SETS}/virtualMachines/read`,
      (request, id) => {
        if (!set(id).flexible) return vms(request, set(id), 'VirtualMachineScaleSetVM');
        throw new Refusal(400, 'BadRequest', 'Operation is not allowed on a set with Flexible orchestration.');
      },
    ],
    [
      'GET',
      `.*/providers/${COMPUTE}/virtualMachines`,
      `${COMPUTE}/virtualMachines/read`,
      (request) => {
        const [, id = ''] =
          /^'virtualMachineScaleSet\/id' eq '(.*)'$/.exec(request.url.searchParams.get('$filter')) ?? [];
        return vms(request, set(id), 'VirtualMachine');
      },
    ],
    [
      'GET',
      `${SET}/networkInterfaces`,
      `${SETS}/networkInterfaces/read`,
      (request, id) => page(request, set(id).flexible ? [] : set(id).interfaces()),
      'unlisted',
    ],
    [
      'GET',
      '(.*)/providers/Microsoft.Network/networkInterfaces',
      'Microsoft.Network/networkInterfaces/read',
      (request, scope) =>
        page(
          request,
          within(scope).flatMap((found) => (found.flexible ? found.interfaces() : [])),
        ),
    ],
    [
      'GET',
      `${SET}/rollingUpgrades/latest`,
      `${SETS}/rollingUpgrades/read`,
      (_, id) => one(COMPUTE, 'RollingUpgradeStatusInfo', set(id, 'get').rollingStatus()),
    ],
    [
      'POST',
      `${SET}/rollingUpgrades/cancel`,
      `${SETS}/rollingUpgrades/action`,
      (_, id) => accepted(set(id, 'update').cancel()),
    ],
    [
      'POST',
      `${SET}/osRollingUpgrade`,
      `${SETS}/osRollingUpgrade/action`,
      (_, id) => accepted(set(id, 'update').roll()),
    ],
    [
      'GET',
      `${LOCATION}/operations/([^/]+)`,
      `${COMPUTE}/locations/operations/read`,
      (_, id) => {
        azure.spend('operation', id);
        const { status, error } = find(azure.operations, id);
        return { body: { name: id, status, error } };
      },
      'unlisted',
    ],
    [
      'GET',
      '(.*/galleries/[^/]+/images/[^/]+)/versions(?:/([^/]+))?',
      `${COMPUTE}/galleries/images/versions/read`,
      (request, id, name) => {
        const image = find(azure.images, id);
        const show = (version, withStatus) =>
          checked(COMPUTE, 'GalleryImageVersion', image.resource(version, withStatus));
        if (!name) return page(request, image.versions, (version) => show(version, false));
        return {
          body: show(
            find(image.versions, name, 'name'),
            request.url.searchParams.get('$expand') === 'ReplicationStatus',
          ),
        };
      },
    ],
    [
      'GET',
      `${LOCATION}/publishers/[^/]+/artifacttypes/vmimage/offers/([^/]+)/skus/[^/]+/versions`,
      `${COMPUTE}/locations/publishers/artifacttypes/offers/skus/versions/read`,
      (_, offer) => ({
        body: offered(offer).map(({ name }) =>
          checked(COMPUTE, 'VirtualMachineImageResource', { name, location: 'westeurope' }),
        ),
      }),
    ],
    ...['shared', 'community'].map((kind) => [
      'GET',
      `${LOCATION}/${kind}Galleries/[^/]+/images/([^/]+)/versions`,
      `${COMPUTE}/locations/${kind}Galleries/images/versions/read`,
      (request, image) =>
        page(request, offered(image), ({ name, excluded }) =>
          checked(COMPUTE, `${kind}GalleryImageVersion`, { name, properties: { excludeFromLatest: excluded } }),
        ),
    ]),
    [
      'GET',
      `(.*/${COMPUTE}/images/[^/]+)`,
      `${COMPUTE}/images/read`,
      (_, id) => one(COMPUTE, 'Image', { id: find(azure.managedImages, id).id, location: 'westeurope' }),
    ],

    [
      'GET',
      `.*/providers/${CLUSTERS}`,
      `${CLUSTERS}/read`,
      (request) => page(request, azure.agentPools, (found) => checked(AKS, 'ManagedCluster', found.clusterResource())),
    ],
    ['GET', CLUSTER, `${CLUSTERS}/read`, (_, id) => one(AKS, 'ManagedCluster', cluster(id).clusterResource())],
    [
      'POST',
      `${CLUSTER}/listClusterUserCredential`,
      `${CLUSTERS}/listClusterUserCredential/action`,
      (_, id) =>
        one(AKS, 'CredentialResults', { kubeconfigs: [{ name: 'clusterUser', value: btoa(cluster(id).kubeconfig) }] }),
    ],
    ['GET', POOL, `${CLUSTERS}/agentPools/read`, (_, id) => one(AKS, 'AgentPool', pool(id).resource())],
    [
      'GET',
      `${POOL}/upgradeProfiles/default`,
      `${CLUSTERS}/agentPools/upgradeProfiles/read`,
      (_, id) => one(AKS, 'AgentPoolUpgradeProfile', pool(id).upgradeProfile()),
    ],
    [
      'PUT',
      POOL,
      `${CLUSTERS}/agentPools/write`,
      ({ body, headers }, id) => {
        pool(id).put(checked(AKS, 'AgentPool', body), headers['if-match']);
        return accepted(azure.operation(), { body: pool(id).resource() });
      },
    ],
    [
      'POST',
      `${POOL}/upgradeNodeImageVersion`,
      `${CLUSTERS}/agentPools/upgradeNodeImageVersion/action`,
      (_, id) => {
        pool(id).upgrade(undefined, undefined, 'UpgradingNodeImageVersion');
        return accepted(azure.operation());
      },
    ],
    [
      'POST',
      `${POOL}/abort`,
      `${CLUSTERS}/agentPools/abort/action`,
      (_, id) => {
        pool(id).abort();
        return accepted(azure.operation());
      },
    ],

    [
      'GET',
      '(.*)/providers/Microsoft.Insights/autoscalesettings',
      'Microsoft.Insights/AutoscaleSettings/Read',
      (request, scope) =>
        page(
          request,
          azure.autoscaleSettings.filter(({ id }) => id.toLowerCase().startsWith(scope.toLowerCase())),
        ),
      'unlisted',
    ],
    [
      'PATCH',
      '(.*/Microsoft.Insights/autoscalesettings/[^/]+)',
      'Microsoft.Insights/AutoscaleSettings/Write',
      ({ body: { properties } }, id) => {
        if (!properties.profiles) throw new Refusal(400, 'InvalidRequest', 'The profiles are required.');
        return { body: Object.assign(find(azure.autoscaleSettings, id), { properties }) };
      },
      'unlisted',
    ],
    ...['virtualNetworks', 'networkSecurityGroups'].map((type) => [
      'GET',
      `(.*/Microsoft.Network/${type}/[^/]+)`,
      `Microsoft.Network/${type}/read`,
      (_, id) => ({ body: find(azure.resources, id) }),
      'unlisted',
    ]),
    [
      'GET',
      '.*/providers/Microsoft.EventGrid/systemTopics',
      'Microsoft.EventGrid/systemTopics/read',
      (request) =>
        page(
          request,
          azure.resources.filter(({ id }) => id.includes('/systemTopics/')),
        ),
      'unlisted',
    ],
    [
      'GET',
      '(.*/Microsoft.KeyVault/vaults/[^/]+/secrets/[^/]+)',
      'Microsoft.KeyVault/vaults/secrets/read',
      (_, id) => ({ body: { properties: { secretUri: `${azure.url}/secrets/${find(azure.secrets, id).name}` } } }),
    ],
    ['GET', '/secrets/([^/]+)', undefined, (_, name) => ({ body: { value: find(azure.secrets, name, 'name').value } })],
    [
      'GET',
      '(.*/Microsoft.Web/sites/[^/]+)',
      'Microsoft.Web/sites/read',
      (_, id) => ({ body: { properties: { defaultHostName: find(azure.apps, id).host } } }),
    ],
    [
      'POST',
      '(.*/Microsoft.Web/sites/[^/]+)/functions/rollouts/listkeys',
      'Microsoft.Web/sites/functions/listkeys/action',
      (_, id) => ({ body: { default: find(azure.apps, id).key } }),
    ],
  ].map(([method, pattern, action, answer, unlisted]) => ({
    method,
    pattern: new RegExp(`^${pattern}$`, 'i'),
    action,
    answer,
    unlisted,
  }));

  return (method, url) => {
    const route = routes.find((one) => one.method === method && one.pattern.test(url.pathname));
    // The Compute SDK lists neither the status of an operation nor Network's view of a scale set.
    const fault = route ? !route.unlisted && routeFault(method, url) : 'the rig does not serve it';
    if (!fault)
      return {
        action: route.action,
        answer: (request) => route.answer(request, ...route.pattern.exec(url.pathname).slice(1)),
      };
    azure.violations.push(`${method} ${url.pathname}: ${fault}`);
    throw new Refusal(400, 'BadRequest', fault);
  };
}
