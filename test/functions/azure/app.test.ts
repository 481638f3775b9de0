import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { azureCloud } from '../../../src/adapters/azure/cloud.ts';
import { azureManifest } from '../../../src/adapters/azure/manifest.ts';
import { loadConfig } from '../../../src/config/load.ts';
import { publish } from '../../../src/config/published.ts';
import { adoptPool, listHistory, readRecord } from '../../../src/engine/index.ts';
import { connect } from '../../../src/wiring/sites.ts';
import { storeContract } from '../../contracts/store.ts';
import { deployFunctions } from '../../rigs/azure/function-app.ts';
import { startAzure } from '../../rigs/azure/index.ts';
import { siteOn } from '../../rigs/azure/site.ts';
import { startKubernetes, until } from '../../rigs/kubernetes/index.ts';
import { programs, withServers } from '../../rigs/programs.ts';

const fixture = (name) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/azure-events/${name}.json`, import.meta.url), 'utf8'));

let azure;
beforeAll(async () => {
  azure = await startAzure({ storage: true, ports: true });
});
afterAll(() => azure?.stop());

async function configure(file) {
  const path = join(dirname(azure.tls.certPath), 'noderoll.yaml');
  writeFileSync(path, stringify(file));
  const config = await loadConfig(path, {});
  const clouds = [{ ...azureManifest, open: async () => azureCloud(azure.options) }];
  return { config, ...connect(config, { clouds, clock: azure.clock, env: {}, log() {} }) };
}

describe.skipIf(!withServers)('the Blob store', () => {
  let serial = 0;
  const open = (url) => azureCloud(azure.options).store(url);
  storeContract(() => open(`${azure.state}/contract-${++serial}/`));

  it('names a container that is not there, and a URL that names none', async () => {
    const store = await open('azblob://devstoreaccount1/absent');
    await expect(store.read('a')).rejects.toMatchObject({
      kind: 'invalid',
      wayOut: expect.stringContaining('Create the container'),
    });
    await expect(open('azblob://account')).rejects.toMatchObject({ kind: 'invalid' });
  });
});

describe.skipIf(!programs('kubernetes'))('the packaged functions', () => {
  const sets = {};
  let app;
  let cluster;
  let connection;
  const outcomes = async (pool) =>
    (await listHistory(connection.site(pool), 10)).map(({ summary }) => summary.outcome).sort();
  /** Delivers what has happened, our own writes included, until nothing more does. */
  async function settle() {
    do {
      for (const event of azure.events.splice(0)) await app.deliver(event);
      await app.hub.drain();
      await azure.clock.sleep(30_000);
    } while (azure.events.length > 0);
  }

  beforeAll(async () => {
    [app, cluster] = await Promise.all([deployFunctions(azure), startKubernetes()]);
    const small = { size: 2, bootMs: 9000, deleteMs: 1000 };
    sets.batch = azure.scaleSet('batch', { ...small, fixed: true });
    sets.web = azure.scaleSet('web', { ...small, mode: 'Flexible' });
    sets.green = azure.scaleSet('green', small);
    sets.mended = azure.scaleSet('mended', { ...small, size: 5 });
    const user = { exec: { command: 'kubelogin' } };
    const server = { server: cluster.server, 'certificate-authority-data': btoa(cluster.tls.cert) };
    const aks = azure.agentPool('shop', {
      size: 0,
      kubeconfig: stringify({ clusters: [{ cluster: server }], users: [{ user }] }),
    });
    await cluster.follow(() => sets.batch.nodes(), { everyMs: 50 });
    await cluster.deploy({ name: 'cart', replicas: 2, budget: { minAvailable: 1 } });

    const pool = (name, more) => ({ azure: { scaleSet: sets[name].id }, ...more });
    const pools = {
      batch: pool('batch', { kubernetes: { aks: aks.clusterId } }),
      web: pool('web', { health: { bootTimeout: '30s' } }),
      green: pool('green', { strategy: 'blue-green', batchSize: 2, poolSoak: '1m' }),
      mended: pool('mended', { repair: { gracePeriod: '5m' } }),
    };
    const deployment = { azure: { functionApp: app.id } };
    connection = await configure({ state: azure.state, runner: 'azure', deployment, defaults: { maxSurge: 2 }, pools });
    await publish(connection.config, connection.store(azure.state));
    for (const site of connection.sites()) await adoptPool(site);
    await settle();
    expect(app.hub.instances.size).toBe(0);
  });
  afterAll(() => Promise.all([app?.stop(), cluster?.stop()]));

  it('replace and drain a pool for a write to its scale set, once, whichever schema tells of it', async () => {
    const { batch } = sets;
    batch.image.publish('1.1.0');
    batch.change({ storageProfile: { imageReference: { id: `${batch.image.id}/versions/1.1.0` } } });
    // The cluster lives in real time, so the rig's waits for it.
    app.afterWait = () =>
      until('the Nodes', async () => {
        const joined = (await cluster.nodes()).map(({ metadata }) => metadata.name);
        return batch.nodes().every(({ name }) => joined.includes(name));
      });
    await app.deliver(fixture('azure-scale-set-write.eventgrid')[0]);
    await app.deliver(fixture('azure-scale-set-write.cloudevent'));
    expect(app.hub.instances.size).toBe(1);
    await settle();
    app.afterWait = () => {};

    expect([await outcomes('batch'), batch.versions(), batch.capacity]).toEqual([['succeeded'], ['1.1.0', '1.1.0'], 2]);
    const [instance, ...others] = app.hub.instances.values();
    expect([instance.runtimeStatus, others]).toEqual(['Completed', []]);
    expect(instance.waits.map(({ phase }) => phase)).toEqual(
      expect.arrayContaining(['preflight', 'check-health', 'step-batch']),
    );
    const names = batch.nodes().map(({ name }) => name);
    const nodes = (await cluster.nodes()).map(({ metadata, spec }) => [metadata.name, spec.taints, spec.unschedulable]);
    expect(nodes).toEqual(names.map((name) => [name, undefined, undefined]));
    expect(
      cluster.calls().filter(({ subresource, status }) => subresource === 'eviction' && status === 201).length,
    ).toBeGreaterThan(1);
    expect(names).toEqual(
      expect.arrayContaining([...new Set((await cluster.pods()).map(({ spec }) => spec.nodeName))]),
    );
  });

  it('roll back a bad gallery version, and do not start it again', async () => {
    const { web } = sets;
    const kept = web.group.live();
    web.image.publish('1.1.0', { defect: 'answers-503' });
    const [event] = azure.events;
    await settle();
    expect([await outcomes('web'), web.group.live(), web.group.image().name]).toEqual([['rolled-back'], kept, '1.0.0']);
    const writes = azure.writes(web.id).length;
    await app.deliver(event);
    await app.sweep();
    await settle();
    expect([await outcomes('web'), azure.writes(web.id).length]).toEqual([['rolled-back'], writes]);
    const warnings = app.logs.filter(({ level }) => level === 'warning').map(({ message }) => JSON.parse(message));
    expect(warnings).toContainEqual(expect.objectContaining({ pool: 'web', kind: 'rolling-back' }));
  });

  it('roll blue-green, and revive an instance that someone terminated', async () => {
    const { green } = sets;
    green.image.publish('1.1.0');
    app.afterWait = () => {
      const running = [...app.hub.instances.values()].find(({ customStatus }) => customStatus?.phase === 'soak');
      if (running?.runtimeStatus === 'Running') running.runtimeStatus = 'Terminated';
    };
    await app.deliver(azure.events.at(-1));
    await app.hub.drain();
    expect(green.versions()).toEqual(['1.0.0', '1.0.0', '1.1.0', '1.1.0']);
    app.afterWait = () => {};
    azure.events.length = 0;
    await app.sweep();
    await settle();
    expect([await outcomes('green'), green.versions(), green.capacity]).toEqual([['succeeded'], ['1.1.0', '1.1.0'], 2]);
  });

  it('repair a broken node from the timer', async () => {
    const { mended } = sets;
    const [broken] = mended.group.live();
    mended.group.afflict(broken, 'answers-503');
    for (let sweeps = 0; sweeps < 5 && mended.group.live().includes(broken); sweeps++) {
      await app.sweep();
      await settle();
      await azure.clock.sleep(300_000);
    }
    expect([await outcomes('mended'), mended.capacity, mended.group.launches]).toEqual([['succeeded'], 5, 1]);
    expect(mended.group.live()).not.toContain(broken);
  });

  it('start over HTTP only for someone who may read the key, and once a name', async () => {
    const workflow = await connection.site('green').workflow();
    await expect(workflow.start('by-hand', { pool: 'green' })).rejects.toMatchObject({ kind: 'denied' });
    azure.allowed.push('Microsoft.Web/sites/read', 'Microsoft.Web/sites/functions/listkeys/action');
    azure.apps[0].key = 'an earlier key';
    await expect(workflow.isRunning('by-hand')).rejects.toMatchObject({ kind: 'credentials' });
    azure.apps[0].key = app.key;
    await expect(workflow.start('typo', { pool: 'gren' })).rejects.toThrow(/no pool "gren"/);

    expect(await workflow.isRunning('by-hand')).toBe(false);
    expect(await workflow.start('by-hand', { pool: 'green' })).toBe('by-hand');
    expect(await workflow.isRunning('by-hand')).toBe(true);
    await app.hub.drain();
    expect((await readRecord(connection.site('green'))).answers.at(-1).outcome).toBe('up-to-date');
    await workflow.start('by-hand', { pool: 'green' });
    expect(await workflow.isRunning('by-hand')).toBe(false);
  });

  it('drop a malformed event, and fail one that should be retried', async () => {
    await app.deliver({ eventType: 'Microsoft.Resources.ResourceWriteSuccess' });
    expect(JSON.parse(app.logs.at(-1).message)).toMatchObject({ kind: 'dropped' });
    azure.denied.push('Microsoft.Compute/virtualMachineScaleSets/read');
    await expect(app.deliver(fixture('azure-scale-set-write.cloudevent'))).rejects.toThrow(/AuthorizationFailed/);
    azure.denied.pop();
  });

  describe('beside them, an AKS pool that a MachinePool owns', () => {
    const CURRENT = 'cluster.x-k8s.io/replicas-managed-by';
    const LEGACY = `${CURRENT}-autoscaler`;
    const GROUPS = { MachinePool: 'cluster.x-k8s.io', AzureManagedMachinePool: 'infrastructure.cluster.x-k8s.io' };
    const pathOf = (kind) => `/apis/${GROUPS[kind]}/v1beta1/namespaces/default/${kind.toLowerCase()}s`;
    beforeAll(async () => {
      for (const [kind, group] of Object.entries(GROUPS)) {
        const names = { kind, plural: `${kind.toLowerCase()}s` };
        const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
        await cluster.api.post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
          metadata: { name: `${names.plural}.${group}` },
          spec: {
            group,
            scope: 'Namespaced',
            names,
            versions: [{ name: 'v1beta1', served: true, storage: true, schema }],
          },
        });
        for (const path of [pathOf(kind), `/apis/${group}`])
          await until(path, () => cluster.api.get(path).catch(() => false));
      }
    });

    it.each([
      ['current', { [CURRENT]: 'other' }, true, 'succeeded', {}],
      ['legacy', { [LEGACY]: 'true' }, true, 'succeeded', { [CURRENT]: 'aks' }],
      ['both', { [CURRENT]: '', [LEGACY]: 'true' }, true, 'succeeded', {}],
      ['neither', {}, true, 'succeeded', { [CURRENT]: 'aks' }],
      ['switched-off', {}, false, 'refused', {}],
      ['switched-off-legacy', { [LEGACY]: 'true' }, false, 'succeeded', {}],
    ])('%s', async (name, annotations, enableAutoScaling, outcome, added) => {
      const create = (kind, metadata, spec) =>
        cluster.api.post(pathOf(kind), { apiVersion: `${GROUPS[kind]}/v1beta1`, kind, metadata, spec });
      const spec = {
        replicas: 7,
        template: { spec: { infrastructureRef: { kind: 'AzureManagedMachinePool', name } } },
      };
      await create(
        'AzureManagedMachinePool',
        { name },
        enableAutoScaling ? { scaling: { minSize: 1, maxSize: 9 } } : {},
      );
      await create('MachinePool', { name, annotations }, spec);
      const aks = azure.agentPool(name, { size: 1, bootMs: 3000, properties: { enableAutoScaling } });
      const clusterApi = { kubeconfig: cluster.kubeconfig, machinePool: name };
      const { config, site } = await configure({ pools: { apps: { aks: { agentPool: aks.id }, clusterApi } } });
      const { run } = await siteOn(azure, config.pools[0], { pool: site('apps').pool });

      const reason = expect.stringMatching(outcome === 'refused' ? 'would undo a surge' : '1.34.1');
      expect(await run('start', { to: '1.34' })).toMatchObject({ outcome, reason });
      const after = await cluster.api.get(`${pathOf('MachinePool')}/${name}`);
      expect([after.metadata.annotations ?? {}, after.spec]).toEqual([{ ...annotations, ...added }, spec]);
      const counts = azure.writes(aks.id).map(({ body }) => body.properties.count);
      expect(counts).toEqual(outcome === 'refused' ? [] : [enableAutoScaling ? undefined : 1]);
    });
  });

  it('carry no other cloud, stay under the limits, and log no secret', () => {
    expect(app.built.inputs.filter((path) => /aws-sdk|google|adapters\/(aws|gcp)\/cloud/.test(path))).toEqual([]);
    expect(azure.calls.filter(({ status }) => status === 429)).toEqual([]);
    expect(JSON.stringify([app.logs, [...app.hub.instances.values()]])).not.toMatch(new RegExp(`eyJ|${app.key}`));
  });
});
