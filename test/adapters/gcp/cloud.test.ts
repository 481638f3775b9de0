import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { gcpCloud } from '../../../src/adapters/gcp/cloud.ts';
import { starterConfig } from '../../../src/config/starter.ts';
import { storeContract } from '../../contracts/store.ts';
import { published, sampleEvent } from '../../rigs/gcp/deployment.ts';
import { configOf, virtualGcp } from '../../rigs/gcp/engine.ts';

async function openStore(options = {}) {
  const gcp = await virtualGcp({ pageSize: 2, ...options });
  return { gcp, store: await gcpCloud(gcp.options()).store(`${gcp.addBucket()}/some prefix/`) };
}

describe('the store', () => {
  storeContract(async () => (await openStore()).store);

  it('waits out the limit of one write a second', async () => {
    const { gcp, store } = await openStore();
    expect(await store.write('a', '2', await store.write('a', '1', undefined))).toBeTypeOf('string');
    expect(gcp.calls.map(({ status }) => status)).toEqual([200, 429, 200]);
  });

  it('never repeats a write that got no answer, but does repeat a read', async () => {
    const { gcp, store } = await openStore();
    gcp.fail(/./, { lost: true }, 2);
    await expect(store.write('a', '1', undefined)).rejects.toMatchObject({ kind: 'unanswered' });
    expect((await store.read('a')).body).toBe('1');
    expect(gcp.calls.map(({ method }) => method)).toEqual(['POST', 'GET', 'GET']);
  });

  it('does not take a missing bucket for an empty one', async () => {
    const cloud = gcpCloud((await virtualGcp()).options());
    const store = await cloud.store('gs://nowhere');
    await expect(store.read('a')).rejects.toMatchObject({ kind: 'missing' });
    await expect(store.write('a', '', '7')).rejects.toMatchObject({ kind: 'missing' });
    await expect(cloud.store('gs://No Bucket')).rejects.toMatchObject({ kind: 'invalid' });
  });

  it('says how to sign in', async () => {
    const options = (await virtualGcp()).options();
    const store = await gcpCloud({
      ...options,
      auth: { ...options.auth, keyFile: `${options.auth.keyFile}.gone` },
    }).store('gs://state');
    await expect(store.read('a')).rejects.toMatchObject({
      kind: 'credentials',
      wayOut: expect.stringContaining('gcloud auth'),
    });
  });
});

describe('an event', () => {
  const SHOP = 'projects/acme/locations/us-central1/clusters/shop';
  async function concerned(event) {
    const gcp = await virtualGcp();
    const { pools } = await configOf({
      pools: {
        web: { gcp: gcp.addGroup({ name: 'web', regional: true }).address, follow: { image: 'web-node' } },
        'web-canary': { gcp: gcp.addGroup({ name: 'web' }).address },
        floating: { gcp: gcp.addGroup({ name: 'edge', floats: true }).address },
        api: { gke: { nodePool: `${SHOP}/nodePools/api` } },
        provisioned: { gke: { autoProvisioning: SHOP } },
      },
    });
    return gcpCloud(gcp.options()).concerns(event, pools);
  }
  const changed = (name, change) => {
    const event = sampleEvent(name);
    Object.assign(event.data.protoPayload, change);
    return event;
  };
  const notice = (type, resourceType, resource) =>
    published({
      data: 'Node pool is upgrading.',
      attributes: {
        type_url: `type.googleapis.com/google.container.v1beta1.${type}`,
        payload: JSON.stringify({ resourceType, resource: resource.replace('acme', '123456789') }),
      },
    });

  it.each([
    ['a patch', sampleEvent('gcp-group-patch'), ['web']],
    ['the same name in a zone', sampleEvent('gcp-group-set-template'), ['web-canary']],
    [
      'a beta call',
      changed('gcp-group-patch', { methodName: 'beta.compute.regionInstanceGroupManagers.patch' }),
      ['web'],
    ],
    ['a failed call', changed('gcp-group-patch', { status: { code: 7 } }), []],
    ['our own resize', changed('gcp-group-patch', { methodName: 'v1.compute.regionInstanceGroupManagers.resize' }), []],
    ['a new template', changed('gcp-group-patch', { methodName: 'v1.compute.instanceTemplates.insert' }), []],
    ['an image of a followed family', sampleEvent('gcp-image-insert'), ['web']],
    ["an image of a template's family", changed('gcp-image-insert', { request: { family: 'edge' } }), ['floating']],
    ['a closing entry, which names no family', changed('gcp-image-insert', { request: {} }), ['web', 'floating']],
    ["another project's image", changed('gcp-image-insert', { resourceName: 'projects/other/global/images/x' }), []],
    ['a log sink', published({ data: sampleEvent('gcp-group-patch').data }), ['web']],
    ["a pipeline's message", published({ data: { pool: 'api' } }), ['api']],
    ["GKE's upgrade", notice('UpgradeEvent', 'NODE_POOL', `${SHOP}/nodePools/api`), ['api', 'provisioned']],
    ['an upgrade of another pool', notice('UpgradeInfoEvent', 'NODE_POOL', `${SHOP}/nodePools/nap-1`), ['provisioned']],
    ['an upgrade in another cluster', notice('UpgradeEvent', 'NODE_POOL', `${SHOP}2/nodePools/api`), []],
    ['an upgrade of the control plane', notice('UpgradeEvent', 'MASTER', SHOP), []],
    ['a version on offer', notice('UpgradeAvailableEvent', 'NODE_POOL', `${SHOP}/nodePools/api`), []],
  ])('about %s', async (_name, event, pools) => {
    expect(await concerned(event)).toEqual(pools);
  });

  it.each([
    { type: 'google.cloud.storage.object.v1.finalized', data: {} },
    { type: 'google.cloud.audit.log.v1.written', data: { protoPayload: 7 } },
    published({ data: 'hello' }),
  ])('is refused as $type', async (event) => {
    await expect(concerned(event)).rejects.toMatchObject({ kind: 'invalid' });
  });
});

it("discovers groups and node pools, but not GKE's own groups, as a config that loads", async () => {
  const gcp = await virtualGcp();
  gcp.addGroup({ name: 'web', regional: true, properties: { labels: { team: 'shop' } } });
  const cluster = gcp.addCluster({ version: '1.33.5-gke.100', autoscaling: { enableNodeAutoprovisioning: true } });
  cluster.addPool({ name: 'api', perZone: 2 });
  cluster.addPool({ name: 'nap-1', autoprovisioned: true });
  const cloud = gcpCloud(gcp.options());
  const found = await cloud.discover(undefined);
  expect(found.map(({ name, kind, size, tags }) => [name, kind, size, tags])).toEqual([
    ['web', 'gcp', 3, { team: 'shop' }],
    ['shop-api', 'gke', 4, {}],
    ['shop', 'gke', 2, {}],
  ]);
  expect((await configOf(parse(starterConfig(found)))).pools).toHaveLength(3);

  gcp.fail(/clusters$/, { status: 403, reason: 'accessNotConfigured' });
  expect(await cloud.discover('acme')).toHaveLength(1);
  await expect(cloud.discover('a/b')).rejects.toMatchObject({ kind: 'invalid' });
});

it("reaches a GKE cluster at the endpoint that is asked for, with Google's token", async () => {
  const gcp = await virtualGcp();
  const cluster = gcp.addCluster({ version: '1.33.5-gke.100' });
  const { path: nodePool } = cluster.addPool({ name: 'api' });
  cluster.fields = {
    endpoint: '127.0.0.2',
    masterAuth: { clusterCaCertificate: 'Q0E=' },
    controlPlaneEndpointsConfig: { ipEndpointsConfig: { privateEndpoint: '127.0.0.3' } },
  };
  const [pool] = (await configOf({ pools: { api: { gke: { nodePool } } } })).pools;
  const reach = (address, spec = pool) => gcpCloud(gcp.options('step')).clusterAccess('gke', address, spec);
  const access = await reach({});
  expect(access).toMatchObject({ name: 'shop', server: 'https://127.0.0.2', caData: 'Q0E=' });
  const { value, expiresAt } = await access.token();
  expect([value, Math.round((expiresAt - Date.now()) / 60_000)]).toEqual(['token-step', 60]);
  expect((await reach({ cluster: cluster.path, endpoint: 'private' })).server).toBe('https://127.0.0.3');
  await expect(reach({ endpoint: 'dns' })).rejects.toMatchObject({ kind: 'invalid' });
  const group = { ...pool, kind: 'gcp', address: { instanceGroup: 'projects/acme/zones/a/instanceGroupManagers/web' } };
  await expect(reach({}, group)).rejects.toMatchObject({ kind: 'invalid' });
});
