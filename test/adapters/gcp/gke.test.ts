import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { importEstate } from '../../../src/import/estate.ts';
import { command } from '../../../src/library/index.ts';
import { attempt } from '../../contracts/node-pool.ts';
import { published } from '../../rigs/gcp/deployment.ts';
import { configOf, engineOn, virtualGcp } from '../../rigs/gcp/engine.ts';
import { ROLES } from '../../rigs/gcp/roles.ts';

const [OLD, NEW] = ['1.33.9-gke.100', '1.33.10-gke.100'];
const STRICT = { debounce: '0s', maxUnhealthyUpgraded: 0, health: { bootTimeout: '20s' } };
const LIMITS = [{ resourceType: 'cpu', maximum: '400' }];
const SURGE = {
  policy: { maxSurge: 1, maxUnavailable: 0 },
  settings: { strategy: 'SURGE', maxSurge: 1, maxUnavailable: 0 },
};
const BLUE_GREEN = {
  policy: { strategy: 'blue-green', batchSize: '28%', batchSoak: '3.5s', poolSoak: '1m' },
  settings: {
    strategy: 'BLUE_GREEN',
    blueGreenSettings: {
      standardRolloutPolicy: { batchPercentage: 0.28, batchSoakDuration: '3.5s' },
      nodePoolSoakDuration: '60s',
    },
  },
};

/** A cluster with the node pool `api` and two auto-provisioned ones. `pools` are those that the config means. */
async function stage(kind, policy = {}, { provisioned = 2, perZone = 2, ...fields } = {}) {
  const gcp = await virtualGcp({ bootMs: 12_000 });
  gcp.grant('step', ROLES.step);
  const upgradeSettings = { maxSurge: 2, maxUnavailable: 1 };
  const autoprovisioningNodePoolDefaults = { diskSizeGb: 50, upgradeSettings };
  const autoscaling = { enableNodeAutoprovisioning: true, resourceLimits: LIMITS, autoprovisioningNodePoolDefaults };
  const cluster = gcp.addCluster({ version: NEW, autoscaling, ...fields });
  const api = cluster.addPool({ name: 'api', version: OLD, perZone, upgradeSettings });
  const naps = Array.from({ length: provisioned }, (_, index) =>
    cluster.addPool({ name: `nap-${index}`, version: OLD, autoprovisioned: true }),
  );
  await gcp.clock.sleep(60_000);
  const gke = kind === 'a node pool' ? { nodePool: api.path } : { autoProvisioning: cluster.path };
  const engine = await engineOn(gcp, { gke, ...STRICT, ...policy }, { who: 'step' });
  const [pools, others] = kind === 'a node pool' ? [[api], naps] : [naps, [api]];
  const versions = (some = pools) => [...new Set(some.flatMap((pool) => [pool.version, ...pool.versions()]))];
  const writes = () =>
    gcp.calls
      .filter(({ service, method }) => service === 'container' && method !== 'GET')
      .map(({ path, body: { etag: _etag, ...body } }) => [
        path
          .split('/')
          .at(-1)
          .replace(/operation-\d+/, ''),
        body,
      ]);
  return { gcp, cluster, engine, pools, others, versions, writes };
}

describe.each([
  ['a node pool', 'SURGE', SURGE],
  ['a node pool', 'BLUE_GREEN', BLUE_GREEN],
  ['auto-provisioning', 'SURGE', SURGE],
  ['auto-provisioning', 'BLUE_GREEN', BLUE_GREEN],
])('%s with %s', (kind, _strategy, { policy, settings: upgradeSettings }) => {
  it('is given exactly the policy, and no node is replaced for it', async () => {
    const { cluster, engine, pools, writes } = await stage(kind, policy);
    const pool = await engine.pool();
    expect(await pool.differences()).toContainEqual(
      policy.strategy
        ? { setting: `${pools[0].name} strategy`, is: 'SURGE', shouldBe: 'BLUE_GREEN' }
        : { setting: `${pools[0].name} maxSurge`, is: '2', shouldBe: '1' },
    );
    await pool.configure(attempt());
    const desiredClusterAutoscaling = {
      enableNodeAutoprovisioning: true,
      resourceLimits: LIMITS,
      autoprovisioningNodePoolDefaults: { diskSizeGb: 50, upgradeSettings },
    };
    expect(writes()).toEqual([
      ...(kind === 'a node pool' ? [] : [['shop', { update: { desiredClusterAutoscaling } }]]),
      ...pools.map(({ name }) => [name, { upgradeSettings }]),
    ]);
    cluster.addPool({ name: 'nap-later', version: OLD, autoprovisioned: true });
    expect(await pool.differences()).toEqual([]);
    const groups = [...cluster.pools.values()].flatMap((one) => one.groups);
    expect([groups.length > 0, groups.flatMap((group) => [...group.departures.keys()])]).toEqual([true, []]);
  });

  it('is upgraded', async () => {
    const { engine, pools, others, versions, writes } = await stage(kind, policy);
    expect(await engine.run('start', { to: '-' })).toMatchObject({ outcome: 'succeeded' });
    expect(writes()).toEqual(
      pools.map(({ name }) => [name, { nodeVersion: NEW, imageType: 'COS_CONTAINERD', upgradeSettings }]),
    );
    expect([versions(), versions(others)]).toEqual([[NEW], [OLD]]);
    expect(await engine.look()).toMatchObject({ outcome: 'ignored' });
  });

  it.each(['early', 'late'])(
    'has a bad version that GKE began stopped and reverted (version changes %s)',
    async (versionChanges) => {
      const { cluster, engine, pools, versions, writes } = await stage(kind, policy, {
        versionChanges,
        provisioned: 0,
      });
      if (pools.length === 0)
        pools.push(cluster.addPool({ name: 'nap', version: OLD, perZone: 3, autoprovisioned: true }));
      await engine.look();
      await (await engine.pool()).configure(attempt());
      const before = writes().length;
      cluster.defects[NEW] = { defect: 'answers-503' };
      pools[0].upgrade(NEW);

      const payload = JSON.stringify({ resourceType: 'NODE_POOL', resource: pools[0].path, targetVersion: NEW });
      const attributes = { type_url: 'type.googleapis.com/google.container.v1beta1.UpgradeEvent', payload };
      expect(await engine.open().connection.concerns(published({ data: 'Upgrading.', attributes }))).toEqual(['web']);
      expect(await engine.look()).toMatchObject({ outcome: 'rolled-back', reason: expect.stringContaining('failing') });
      expect(writes().slice(before)).toEqual([
        [':cancel', {}],
        [`${pools[0].name}:rollback`, { respectPdb: true }],
      ]);
      expect(versions()).toEqual([OLD]);
      expect(await engine.look()).toMatchObject({ outcome: 'ignored' });
      expect(await engine.run('start', { to: NEW })).toMatchObject({
        outcome: 'refused',
        reason: expect.stringContaining('quarantined'),
      });
    },
  );
});

it('downgrades a node pool whose version turns bad after GKE has finished', async () => {
  const { engine, pools, versions, writes } = await stage('a node pool', { maxSurge: 2, poolSoak: '5m' });
  const onStep = ({ record }) => {
    const { sim } = pools[0].groups[0];
    if (record.rollout?.progress.phase === 'soak') sim.afflict(sim.live()[0], 'answers-503');
  };
  expect(await engine.run('start', { to: NEW, onStep })).toMatchObject({ outcome: 'rolled-back' });
  expect([writes().map(([, { nodeVersion }]) => nodeVersion), versions()]).toEqual([[NEW, OLD], [OLD]]);
});

it('does not call it a success when the only node is bad', async () => {
  const lone = { perZone: 1, zones: ['us-central1-a'] };
  const { cluster, engine, versions } = await stage('a node pool', { maxUnhealthyUpgraded: '20%' }, lone);
  cluster.defects[NEW] = { defect: 'answers-503' };
  expect((await engine.run('start', { to: NEW })).outcome).toMatch(/rolled-back|halted/);
  expect([(await engine.record()).good.facts.version, versions().length]).toEqual([OLD, 1]);
});

it('leaves the second auto-provisioned pool alone until the first has passed our gates', async () => {
  const { cluster, engine, versions, writes } = await stage('auto-provisioning', { health: { bootTimeout: '90s' } });
  cluster.defects[NEW] = { defect: 'answers-503' };
  expect(await engine.run('start', { to: NEW })).toMatchObject({ outcome: 'rolled-back' });
  expect([writes().map(([name]) => name), versions()]).toEqual([['nap-0', 'nap-0'], [OLD]]);
});

it('reverts again when auto-upgrade retries a quarantined version', async () => {
  const { cluster, engine, pools, versions } = await stage('a node pool', SURGE.policy, { perZone: 3 });
  cluster.defects[NEW] = { defect: 'refuses' };
  for (const _try of [1, 2]) {
    pools[0].upgrade(NEW);
    expect(await engine.look()).toMatchObject({ outcome: 'rolled-back' });
    expect(versions()).toEqual([OLD]);
  }
});

it('changes the image type, and ends the soak on approve', async () => {
  const { gcp, engine, pools, writes } = await stage('a node pool', {
    strategy: 'blue-green',
    batchSize: 0,
    poolSoak: '7d',
  });
  const began = gcp.clock.now();
  let approved;
  const { outcome } = await engine.run('start', {
    to: 'ubuntu_containerd',
    onStep({ record }) {
      if (record.rollout?.progress.phase === 'soak')
        approved ??= command(engine.open().site, { kind: 'approve', by: 'ada' });
    },
  });
  const blueGreenSettings = {
    standardRolloutPolicy: { batchNodeCount: 0, batchSoakDuration: '0s' },
    nodePoolSoakDuration: '604800s',
  };
  expect(writes()).toEqual([
    [
      'api',
      {
        nodeVersion: OLD,
        imageType: 'UBUNTU_CONTAINERD',
        upgradeSettings: { strategy: 'BLUE_GREEN', blueGreenSettings },
      },
    ],
    ['api:completeUpgrade', {}],
  ]);
  await approved;
  expect([outcome, pools[0].imageType, gcp.clock.now() - began < 600_000]).toEqual([
    'succeeded',
    'UBUNTU_CONTAINERD',
    true,
  ]);
});

it('pauses by cancelling, and resumes', async () => {
  const { engine, versions, writes } = await stage('a node pool', SURGE.policy, { perZone: 3 });
  let paused;
  const onStep = ({ record }) => {
    if (record.rollout?.progress.done > 0) paused ??= command(engine.open().site, { kind: 'pause', by: 'ada' });
  };
  expect(await engine.run('start', { to: NEW, onStep })).toMatchObject({ outcome: 'halted' });
  await paused;
  expect(await engine.run('resume')).toMatchObject({ outcome: 'succeeded' });
  expect([writes().map(([name]) => name), versions()]).toEqual([['api', ':cancel', 'api'], [NEW]]);
});

it('upgrades five auto-provisioned pools while one is deleted and another made', async () => {
  const { cluster, engine, versions } = await stage(
    'auto-provisioning',
    {},
    { provisioned: 5, zones: ['us-central1-a'] },
  );
  const onStep = ({ record }) => {
    if (!(record.rollout?.progress.done > 0 && cluster.pools.has('nap-4'))) return;
    cluster.deletePool('nap-4');
    cluster.addPool({ name: 'nap-new', autoprovisioned: true });
  };
  expect(await engine.run('start', { to: NEW, onStep })).toMatchObject({ outcome: 'succeeded' });
  expect(versions([...cluster.pools.values()].filter((pool) => pool.autoprovisioned))).toEqual([NEW]);
});

it("waits for someone else's operation, and says so", async () => {
  const { gcp, cluster, engine, writes } = await stage('a node pool');
  const ends = gcp.clock.now() + 60_000;
  cluster.operate('UPGRADE_MASTER', cluster, function* () {
    while (gcp.timeline.now < ends) yield;
  });
  const waits = new Set();
  const onStep = ({ record }) => waits.add(record.rollout?.progress.waitingFor);
  expect(await engine.run('start', { to: NEW, onStep })).toMatchObject({ outcome: 'succeeded' });
  expect(writes()).toEqual([['api', { nodeVersion: NEW, imageType: 'COS_CONTAINERD' }]]);
  expect([...waits].join()).toContain('UPGRADE_MASTER');
});

it("gives GKE's own words for a version that it refuses", async () => {
  const { engine, versions } = await stage('a node pool');
  expect(await engine.run('start', { to: '1.40.0-gke.1' })).toMatchObject({
    outcome: 'aborted',
    reason: expect.stringContaining('must not be greater'),
  });
  expect(await engine.run('start', { to: 'latest' })).toMatchObject({ outcome: 'refused' });
  expect(versions()).toEqual([OLD]);
  expect((await engine.record()).pin).toBeUndefined();
});

it('refuses soaks that are too long for the size of the pool', async () => {
  const { engine } = await stage('a node pool', { strategy: 'blue-green', batchSize: 1, batchSoak: '2d' });
  await expect((await engine.pool()).differences()).rejects.toThrow(/4 nodes of api.*694800s/);
});

it.each([
  [{ maxSurge: '10%' }, /maxSurge: GKE takes a count/],
  [{ maxSurge: 90, maxUnavailable: 11 }, /maxSurge: .*at most 100/],
  [{ maxSurge: 0, maxUnavailable: 0 }, /both 0/],
  [{ batchSoak: '1m' }, /batchSoak: .*only with strategy: blue-green/],
  [{ strategy: 'blue-green', maxSurge: 2 }, /maxSurge: .*whole second pool/],
  [{ strategy: 'blue-green', batchSize: '10%', batchSoak: '1d' }, /batchSoak: .*867600s.*604800s/],
  [{ drain: { onTimeout: 'skip' } }, /drain\.onTimeout: /],
  [{ repair: true }, /repair: /],
  [{ mode: 'replace' }, /always supervised/],
])('refuses %j in the config', async (policy, words) => {
  const gke = { nodePool: 'projects/acme/locations/us-central1/clusters/shop/nodePools/api' };
  await expect(configOf({ pools: { api: { gke, ...policy } } })).rejects.toThrow(words);
});

it.each([
  ['gcp-workers.tf', ['kestrel-nodes']],
  ['gke-auto-provisioning.tf', ['lab', 'shop', 'reports']],
  ['gke-node-pools.tf', ['general', 'api', 'search', 'ledger', 'queue']],
])('imports %s as a config that validates once its address is whole', async (name, names) => {
  let filled = 0;
  const { yaml } = await importEstate(fileURLToPath(new URL(`../../fixtures/import/${name}`, import.meta.url)));
  expect(
    (await configOf(parse(yaml.replaceAll('UNRESOLVED', () => `part-${++filled}`)))).pools.map((pool) => pool.name),
  ).toEqual(names);
});
