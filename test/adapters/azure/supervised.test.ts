import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../../src/config/load.ts';
import { importEstate } from '../../../src/import/estate.ts';
import { explain } from '../../../src/ports/failure.ts';
import { attempt, question } from '../../contracts/node-pool.ts';
import { startAzure } from '../../rigs/azure/index.ts';
import { siteOn } from '../../rigs/azure/site.ts';

let azure;
let serial = 0;
beforeAll(async () => {
  azure = await startAzure();
});
afterAll(() => azure?.stop());

const scratch = (name, text) => {
  const path = join(dirname(azure.tls.certPath), name);
  writeFileSync(path, text);
  return path;
};
const load = (text) => loadConfig(scratch('noderoll.yaml', text), {});
const specFrom = async (pool) => (await load(stringify({ pools: { workers: pool } }))).pools[0];
const sent = (id) => azure.writes(id).map(({ method, path, body }) => [method, path.slice(id.length), body]);
const verbs = (id) => sent(id).map(([method, path]) => method + path);
const times = (count, version) => Array(count).fill(version);
const health = { bootTimeout: '90s' };

const SET = '/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/n';
const POOL = '/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c/agentPools/n';
it.each([
  ['azure', { strategy: 'blue-green' }, /strategy.*no blue-green/],
  ['azure', { maxSurge: 2 }, /maxSurge.*5% to 100%, and no count/],
  ['azure', { batchSize: '12.5%' }, /batchSize.*whole percentage/],
  ['azure', { maxSurge: '20%', batchSize: '30%' }, /maxSurge.*must equal batchSize/],
  ['azure', { maxUnavailable: '20%' }, /maxUnavailable.*needs maxSurge: 0/],
  ['azure', { maxUnhealthy: '4%' }, /maxUnhealthy.*5% to 100%/],
  ['azure', { repair: { gracePeriod: '2h' } }, /gracePeriod.*10m to 90m/],
  ['azure', { drain: { timeout: '5m' } }, /drain\.timeout.*drains nothing/],
  ['azure', { checkpoints: [{ at: 1, soak: '1m' }] }, /checkpoints.*no checkpoints/],
  ['aks', { strategy: 'blue-green' }, /strategy.*no blue-green/],
  ['aks', { maxSurge: 1, maxUnavailable: 1 }, /maxUnavailable.*needs maxSurge: 0/],
  ['aks', { maxSurge: '12.5%' }, /maxSurge.*whole percentage/],
  ['aks', { batchSoak: '31m' }, /batchSoak.*0m to 30m/],
  ['aks', { drain: { timeout: '90s' } }, /drain\.timeout.*whole minutes from 1m to 1440m/],
  ['aks', { drain: { onTimeout: 'force' } }, /drain\.onTimeout.*pause/],
  ['aks', { repair: {} }, /repair.*itself/],
])('refuses what %s cannot express: %j', async (kind, policy, words) => {
  const address = kind === 'aks' ? { aks: { agentPool: POOL } } : { azure: { scaleSet: SET }, mode: 'supervise' };
  expect(await specFrom({ ...address, ...policy }).catch(explain)).toMatch(words);
});

describe('an imported config', () => {
  const AKS = `
    provider "azurerm" { subscription_id = "${'0'.repeat(8)}-0000-0000-0000-${'0'.repeat(12)}" }
    resource "azurerm_kubernetes_cluster" "shop" {
      name                = "shop"
      resource_group_name = "prod"
      default_node_pool {
        name = "system"
        upgrade_settings {
          max_surge                     = "33%"
          drain_timeout_in_minutes      = 20
          node_soak_duration_in_minutes = 2
        }
      }
    }
    resource "azurerm_kubernetes_cluster_node_pool" "apps" {
      name                  = "apps"
      kubernetes_cluster_id = azurerm_kubernetes_cluster.shop.id
      upgrade_settings { max_unavailable = "2" }
    }`;

  it.each(['azure-workers.tf', 'azure-max-surge.tf', 'azure-scale-set.arm.json'])(
    'of %s validates, supervised too',
    async (name) => {
      const { yaml } = await importEstate(fileURLToPath(new URL(`../../fixtures/import/${name}`, import.meta.url)));
      for (const mode of ['replace', 'supervise']) {
        const { pools } = await load(`defaults: {mode: ${mode}}\n${yaml.replaceAll('UNRESOLVED', 'given')}`);
        expect(new Set(pools.map((pool) => `${pool.kind} ${pool.mode}`))).toEqual(new Set([`azure ${mode}`]));
      }
    },
  );

  it('of AKS pools in Terraform validates', async () => {
    const { pools } = await load((await importEstate(scratch('main.tf', AKS))).yaml);
    expect(pools).toMatchObject([
      {
        address: { agentPool: expect.stringMatching(/prod.*shop\/agentPools\/system$/) },
        policy: { maxSurge: '33%', batchSoakMs: 120_000 },
      },
      {
        address: { agentPool: expect.stringMatching(/prod.*shop\/agentPools\/apps$/) },
        policy: { maxSurge: 0, maxUnavailable: 2 },
      },
    ]);
  });
});

describe('a scale set in Rolling mode', () => {
  async function supervise(options, policy = { maxSurge: 0, maxUnavailable: '25%', batchSoak: '1m' }) {
    const set = azure.scaleSet(`set${++serial}`, { size: 4, bootMs: 30_000, deleteMs: 5000, ...options });
    const spec = await specFrom({ azure: { scaleSet: set.id }, mode: 'supervise', health, ...policy });
    return { set, ...(await siteOn(azure, spec)) };
  }
  async function configured(...args) {
    const world = await supervise(...args);
    await world.pool.configure(attempt());
    await azure.clock.sleep(60_000);
    expect([await world.pool.differences(), await world.sweep()]).toEqual([[], undefined]);
    azure.calls.length = 0;
    return world;
  }
  const point = (set, version) =>
    set.change({ storageProfile: { imageReference: { id: `${set.image.id}/versions/${version}` } } });

  it('shows and writes exactly the policy', async () => {
    const policy = {
      maxSurge: '25%',
      batchSoak: '2m30s',
      maxUnhealthy: '30%',
      maxUnhealthyUpgraded: '15%',
      repair: { gracePeriod: '15m' },
    };
    const { set, pool } = await supervise({}, policy);
    expect(await pool.differences()).toEqual(
      expect.arrayContaining([
        { setting: 'upgradePolicy.mode', is: 'Manual', shouldBe: 'Rolling' },
        { setting: 'overprovision', is: 'true', shouldBe: 'false' },
        { setting: expect.stringContaining('Health extension'), is: 'none', shouldBe: 'http:10256/healthz' },
      ]),
    );
    await pool.configure(attempt());
    const extension = {
      publisher: 'Microsoft.ManagedServices',
      type: 'ApplicationHealthLinux',
      typeHandlerVersion: '1.0',
      autoUpgradeMinorVersion: true,
      settings: { protocol: 'http', port: 10256, requestPath: '/healthz' },
    };
    const rollingUpgradePolicy = {
      maxBatchInstancePercent: 25,
      maxSurge: true,
      maxUnhealthyInstancePercent: 30,
      maxUnhealthyUpgradedInstancePercent: 15,
      pauseTimeBetweenBatches: 'PT150S',
    };
    const properties = {
      overprovision: false,
      upgradePolicy: { mode: 'Rolling', rollingUpgradePolicy },
      automaticRepairsPolicy: { enabled: true, gracePeriod: 'PT15M' },
      virtualMachineProfile: { extensionProfile: { extensions: [{ name: 'noderoll-health', properties: extension }] } },
    };
    expect(sent(set.id)).toEqual([['PATCH', '', { properties }]]);
    set.properties.upgradePolicy.rollingUpgradePolicy.pauseTimeBetweenBatches = 'PT2M30S';
    expect(await pool.differences()).toEqual([]);
    expect((await pool.observe(question())).upgrade.weaker[0]).toMatch(/drains nothing/);
  });

  it('sets no upgrade going for drift that was there before, until start', async () => {
    const set = azure.scaleSet(`set${++serial}`, { fixed: true, bootMs: 30_000 });
    set.image.publish('1.1.0');
    point(set, '1.1.0');
    const { pool, run } = await siteOn(
      azure,
      await specFrom({ azure: { scaleSet: set.id }, mode: 'supervise', maxSurge: '100%' }),
    );
    await pool.configure(attempt());
    await azure.clock.sleep(300_000);
    expect(set.versions()).toEqual(times(3, '1.0.0'));
    expect(await run('start')).toMatchObject({ outcome: 'succeeded' });
    expect(set.versions()).toEqual(times(3, '1.1.0'));
  });

  it.each(['Uniform', 'Flexible'])('is watched through an upgrade that its owner began (%s)', async (mode) => {
    const { set, sweep } = await configured({ mode, fixed: true });
    set.image.publish('1.1.0');
    point(set, '1.1.0');
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect([set.versions(), sent(set.id)]).toEqual([times(4, '1.1.0'), []]);
  });

  it('has a version that Azure accepted cancelled and pinned away, and floats again for the next', async () => {
    const { set, sweep } = await configured(
      {},
      { maxSurge: 0, maxUnavailable: '25%', batchSoak: '1m', maxUnhealthyUpgraded: '0%' },
    );
    set.image.publish('1.1.0', { defect: 'answers-503', afterMs: 40_000 });
    expect(await sweep()).toMatchObject({ outcome: 'rolled-back', reason: expect.stringContaining('10256') });
    expect(verbs(set.id)).toEqual(['POST/osRollingUpgrade', 'POST/rollingUpgrades/cancel', 'PATCH']);
    expect([set.group.image().name, ...set.versions()]).toEqual(times(5, '1.0.0'));
    expect(set.group.live().filter(({ reimaged }) => reimaged).length).toBeLessThan(3);
    expect(await sweep()).toBeUndefined();

    set.image.publish('1.2.0');
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect([set.versions(), set.profile.storageProfile.imageReference]).toEqual([
      times(4, '1.2.0'),
      { id: set.image.id },
    ]);
    expect(azure.calls.filter(({ status }) => status === 429)).toEqual([]);
  });

  it('lets a reimaged VM boot, though the model is older than the VM', async () => {
    const extensions = [
      {
        name: 'h',
        properties: {
          type: 'ApplicationHealthLinux',
          settings: { protocol: 'http', port: 10256, requestPath: 'healthz' },
        },
      },
    ];
    const properties = {
      upgradePolicy: { mode: 'Rolling' },
      virtualMachineProfile: { extensionProfile: { extensions } },
    };
    const { set, sweep } = await supervise({ properties, bootMs: 70_000 }, { health: { via: 'provider' } });
    set.image.publish('1.1.0');
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect([verbs(set.id), set.versions()]).toEqual([['POST/osRollingUpgrade'], times(4, '1.1.0')]);
  });

  it('is refused, and not configured, when it belongs to AKS', async () => {
    const { set, pool } = await supervise({ tags: { 'aks-managed-poolName': 'apps' } });
    await expect(pool.configure(attempt())).rejects.toThrow(/aks: \{agentPool: .*agentPools\/apps\}/);
    expect(sent(set.id)).toEqual([]);
  });
});

describe('an AKS agent pool', () => {
  const [OLD, NEW] = ['202601.05.0', '202602.10.0'];
  async function supervise(policy, options) {
    const aks = azure.agentPool(`shop${++serial}`, { size: 4, bootMs: 30_000, osChannel: 'None', ...options });
    return { aks, ...(await siteOn(azure, await specFrom({ aks: { agentPool: aks.id }, health, ...policy }))) };
  }
  const autoscaled = { properties: { enableAutoScaling: true, minCount: 1, maxCount: 9 } };

  it('shows and writes exactly the policy, and no count to a pool that autoscales', async () => {
    const { aks, pool } = await supervise({ maxSurge: '33%', batchSoak: '2m', drain: { timeout: '20m' } }, autoscaled);
    expect(await pool.differences()).toEqual([
      { setting: 'upgradeSettings.maxSurge', is: '10%', shouldBe: '33%' },
      { setting: 'upgradeSettings.drainTimeoutInMinutes', is: 'not set', shouldBe: '20' },
      { setting: 'upgradeSettings.nodeSoakDurationInMinutes', is: 'not set', shouldBe: '2' },
    ]);
    await pool.configure(attempt());
    const properties = {
      ...autoscaled.properties,
      vmSize: 'Standard_D4s_v3',
      mode: 'User',
      type: 'VirtualMachineScaleSets',
      nodeLabels: { team: 'shop' },
      orchestratorVersion: '1.33.2',
      upgradeSettings: {
        maxSurge: '33%',
        maxUnavailable: '0',
        drainTimeoutInMinutes: 20,
        nodeSoakDurationInMinutes: 2,
      },
    };
    expect(sent(aks.id)).toEqual([['PUT', '', { properties }]]);
    expect(azure.writes(aks.id)[0].headers['if-match']).toBe('etag-1');
    expect([await pool.differences(), await pool.lacks()]).toEqual([[], []]);
  });

  it('follows the node image: settings first, then the upgrade, and a reimaged node is a new one', async () => {
    const { aks, pool, sweep } = await supervise({ maxSurge: 2, follow: { image: 'latest' } });
    const before = (await pool.observe(question())).nodes;
    expect(await sweep()).toBeUndefined();
    aks.release(NEW);
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect([verbs(aks.id), aks.set.versions(), sent(aks.set.id)]).toEqual([
      ['PUT', 'POST/upgradeNodeImageVersion'],
      times(4, NEW),
      [],
    ]);
    await azure.clock.sleep(60_000);
    const after = (await pool.observe(question())).nodes;
    expect(after.map(({ providerId, launchedAt }) => [providerId, launchedAt])).toEqual(
      before.map(({ providerId }) => [providerId, undefined]),
    );
    expect(new Set([...before, ...after].map(({ id }) => id)).size).toBe(8);
    expect(await sweep()).toBeUndefined();
  });

  it('upgrades Kubernetes on the same image, to the newest patch of a version', async () => {
    const { aks, run, lines } = await supervise({ maxSurge: 0, maxUnavailable: 2 }, autoscaled);
    expect(await run('start', { to: '1.35' })).toMatchObject({
      outcome: 'refused',
      reason: expect.stringContaining('1.34.1'),
    });
    expect(await run('start', { to: '1.34' })).toMatchObject({ outcome: 'succeeded' });
    expect(sent(aks.id)).toMatchObject([['PUT', '', { properties: { orchestratorVersion: '1.34.1' } }]]);
    expect(lines.filter(({ kind }) => kind === 'healthy')).toHaveLength(4);
  });

  it('has an image that AKS accepted aborted and rolled back, and does not start it again', async () => {
    const { aks, run, sweep } = await supervise(
      {},
      { size: 8, properties: { upgradeSettings: { maxSurge: '1', nodeSoakDurationInMinutes: 1 } } },
    );
    aks.release(NEW, { defect: 'answers-503' });
    aks.upgrade();
    expect(await sweep()).toMatchObject({ outcome: 'rolled-back', reason: expect.stringContaining('10256') });
    expect(sent(aks.id)).toMatchObject([
      ['POST', '/abort', null],
      [
        'PUT',
        '',
        { properties: { count: 8, orchestratorVersion: '1.33.2', nodeImageVersion: expect.stringContaining(OLD) } },
      ],
    ]);
    expect(aks.set.versions()).toEqual(times(8, OLD));
    expect(aks.set.group.live().filter(({ reimaged }) => reimaged).length).toBeLessThan(4);
    expect(await sweep()).toBeUndefined();
    expect(await run('start', { to: 'latest' })).toMatchObject({
      outcome: 'refused',
      reason: expect.stringContaining('quarantined'),
    });
  });

  it('stops a bad image and halts with the reason, where auto-upgrade rules out a rollback', async () => {
    const { aks, run, pool } = await supervise({ maxSurge: 1, batchSoak: '1m' }, { size: 8 });
    aks.channel = 'stable';
    aks.release(NEW, { defect: 'answers-503' });
    expect(await run('start', { to: 'latest' })).toMatchObject({
      outcome: 'halted (failed)',
      reason: expect.stringMatching(/no way back.*channel is stable/s),
    });
    await azure.clock.sleep(600_000);
    expect([aks.state, aks.set.versions().filter((version) => version === OLD).length > 4]).toEqual(['Canceled', true]);
    aks.properties.upgradeSettings.maxSurge = '3';
    await expect(pool.configure(attempt())).rejects.toMatchObject({ kind: 'refused' });
  });

  it('waits for another operation, and knows when the way back has run out', async () => {
    const { aks, pool } = await supervise({});
    const { target: good } = await pool.head(question());
    aks.release(NEW);
    aks.state = 'Scaling';
    expect((await pool.observe(question())).busy).toMatch(/Scaling/);
    await expect(pool.begin(await pool.find('latest'), {}, attempt())).rejects.toMatchObject({ kind: 'conflict' });
    expect(sent(aks.id)).toEqual([]);
    aks.state = 'Succeeded';
    aks.upgrade();
    await azure.clock.sleep(86_400_000);
    expect(await pool.obstacle(good)).toBeUndefined();
    await azure.clock.sleep(7 * 86_400_000);
    expect(await pool.obstacle(good)).toMatch(/within 7 days/);
  });

  it('refuses maxUnavailable on a system pool', async () => {
    const { pool } = await supervise({ maxSurge: 0, maxUnavailable: 1 }, { properties: { mode: 'System' } });
    await expect(pool.differences()).rejects.toThrow(/maxUnavailable.*system pool/);
  });
});
