import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import { bicepBuild } from '../../rigs/azure/bicep.ts';
import { ROLE } from '../../rigs/azure/index.ts';
import { programs } from '../../rigs/programs.ts';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const sources = (folder) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => readFileSync(join(root, folder, file), 'utf8'))
    .join('\n');

// The rig refuses every call outside this role, so each test that passes shows that the role allows its calls.
it('has a role with no wildcard and no action that the adapter does not name', () => {
  const code = sources('src/adapters/azure')
    .replaceAll('${SETS}', 'Microsoft.Compute/virtualMachineScaleSets')
    .replaceAll('${POOLS}', '${CLUSTERS}/agentPools')
    .replaceAll('${CLUSTERS}', 'Microsoft.ContainerService/managedClusters')
    .replace(
      /\$\{shared \? [^}]*\}Galleries[\w/]+/,
      (text) => `shared${text.split('}')[1]} Microsoft.Compute/locations/community${text.split('}')[1]}`,
    );
  const named = (action) => code.includes(action) || code.includes(action.replace(/(?<=networkInterfaces)\/read$/, ''));
  expect(ROLE.calls.filter((action) => !named(action))).toEqual([]);
  expect(ROLE.linked.filter((action) => !/\/(join\w*\/action|read)$/.test(action))).toEqual([]);
  expect(JSON.stringify(ROLE)).not.toContain('*');
});

it('names one release of durable-functions, since the orchestrator imports a file that it does not export', () => {
  expect(JSON.parse(readFileSync(join(root, 'package.json'))).devDependencies['durable-functions']).toMatch(
    /^\d+\.\d+\.\d+$/,
  );
});

describe.skipIf(!programs('bicep'))('the deployment', () => {
  let template;
  let warnings;
  const resourcesOf = ({ resources }) =>
    Object.values(resources).flatMap((one) =>
      one.properties?.template ? resourcesOf(one.properties.template) : [one],
    );
  const all = (type) => resourcesOf(template).filter((one) => one.type === type && !one.existing);

  beforeAll(async () => {
    ({ template, warnings } = await bicepBuild(root));
  });

  it('compiles against the types of its resources, and lints clean', () => {
    expect(warnings).toBe('');
  });

  it('refers to the events module only where it is deployed', () => {
    const { topicId } = Object.values(template.resources).find(({ name }) => name.includes('-alerts')).properties
      .parameters;
    expect(JSON.stringify(topicId)).toMatch(/if\(parameters\('events'\), .*reference\(/);
  });

  it('gives its role the actions that the rig allows', () => {
    expect(Object.values(template.variables)).toContainEqual(ROLE);
    const [{ permissions }] = all('Microsoft.Authorization/roleDefinitions').map(({ properties }) => properties);
    expect(permissions).toEqual([{ actions: "[concat(variables('actions').calls, variables('actions').linked)]" }]);
  });

  it('joins the network, opens only the health port, and keeps no key', () => {
    const [[app], [storage], [rule]] = [
      'Web/sites',
      'Storage/storageAccounts',
      'Network/networkSecurityGroups/securityRules',
    ].map((type) => all(`Microsoft.${type}`));
    expect(app.properties).toMatchObject({ virtualNetworkSubnetId: "[parameters('subnetId')]", httpsOnly: true });
    expect(storage.properties).toMatchObject({ allowSharedKeyAccess: false, allowBlobPublicAccess: false });
    expect(rule.properties).toMatchObject({
      protocol: 'Tcp',
      destinationPortRanges: expect.stringContaining("parameters('ports')"),
    });
    expect(template.parameters.healthPort.defaultValue).toBe(10256);
    expect(JSON.stringify(template)).not.toMatch(/listKeys/i);
  });

  it('has every setting that the functions read, and alerts on lines that they write', () => {
    const text = JSON.stringify(template);
    const settings = new Set(sources('functions/azure').match(/\b(NODEROLL|AZURE)_[A-Z_]+/g));
    expect(settings.size).toBe(4);
    expect([...settings].filter((name) => !text.includes(`'${name}'`))).toEqual([]);
    const code = sources('functions/shared') + sources('src/rollout');
    for (const kind of ['halted', 'rolling-back', 'swept'])
      expect([text.includes(`\\"${kind}\\"`), code.includes(`'${kind}'`)]).toEqual([true, true]);
  });

  it('sends writes of scale sets and gallery versions to the trigger, with dead-lettering', () => {
    const [{ properties }] = all('Microsoft.EventGrid/systemTopics/eventSubscriptions');
    expect(properties.destination.properties.resourceId).toContain("'trigger'");
    expect(properties.deadLetterWithResourceIdentity.deadLetterDestination.endpointType).toBe('StorageBlob');
    expect(properties.filter.advancedFilters[0].values).toEqual(
      expect.arrayContaining([
        'Microsoft.Compute/virtualMachineScaleSets/write',
        'Microsoft.Compute/galleries/images/versions/write',
      ]),
    );
  });
});
