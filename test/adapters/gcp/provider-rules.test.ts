import { describe, expect, it } from 'vitest';
import { attempt, question } from '../../contracts/node-pool.ts';
import { engineOn, virtualGcp } from '../../rigs/gcp/engine.ts';
import { linkTo } from '../../rigs/gcp/managed-group.ts';
import { TO_USE_DNS_ENDPOINT } from '../../rigs/gcp/needs.ts';
import { ROLES } from '../../rigs/gcp/roles.ts';

// Rules from Google's own guides, each under the role that we ship.

const QUICK = { debounce: '0s', health: { interval: '2s', bootTimeout: '20s' } };

async function project() {
  const gcp = await virtualGcp({ bootMs: 6000 });
  gcp.grant('step', ROLES.step);
  return gcp;
}

describe.each([
  ['a global check', 'global/healthChecks', { type: 'HTTP', httpHealthCheck: { port: 10256 } }],
  ['a regional check', 'regions/us-central1/healthChecks', { type: 'HTTP', httpHealthCheck: { port: 10256 } }],
  ['a legacy check', 'global/httpHealthChecks', { port: 10256, requestPath: '/healthz' }],
])("Typhoon's workers, autohealed by %s,", (_name, collection, check) => {
  async function workers() {
    const gcp = await project();
    const path = `projects/acme/${collection}/worker-health`;
    gcp.compute.healthChecks.set(path, check);
    const group = gcp.addGroup({
      name: 'worker',
      regional: true,
      scope: 'regions/us-central1',
      targetPools: [linkTo('projects/acme/regions/us-central1/targetPools/workers')],
      autoHealingPolicies: [{ healthCheck: linkTo(path), initialDelaySec: 300 }],
      properties: {
        canIpForward: true,
        tags: { items: ['worker'] },
        serviceAccounts: [{ email: 'nodes@acme.iam.gserviceaccount.com' }],
        networkInterfaces: [{ network: linkTo('projects/acme/global/networks/default'), accessConfigs: [{}] }],
      },
    });
    return { gcp, group, engine: await engineOn(gcp, { gcp: group.address, ...QUICK }, { who: 'step' }) };
  }

  it('roll forward and back', async () => {
    const { group, engine } = await workers();
    group.publish();
    expect(await engine.look()).toMatchObject({ outcome: 'succeeded' });
    group.publish('answers-503');
    expect(await engine.look()).toMatchObject({ outcome: 'rolled-back' });
    expect(group.images()).toEqual(Array(3).fill('worker-v2'));
    expect((await (await engine.pool()).observe(question())).traits.repairs).toBe(true);
  });

  it('show beforehand what only their rollback needs', async () => {
    const { gcp, engine } = await workers();
    expect(await (await engine.pool()).lacks()).toEqual([]);
    gcp.grant(
      'step',
      ROLES.step.filter((permission) => !/HealthChecks\.use|actAs/i.test(permission)),
    );
    expect(await (await engine.pool()).lacks()).toEqual([
      expect.stringMatching(/HealthChecks\.use$/i),
      'iam.serviceAccounts.actAs on nodes@acme.iam.gserviceaccount.com',
    ]);
  });
});

it.each(['all-instances', 'per-instance'])('applies no pending %s config by being applied', async (kind) => {
  const gcp = await project();
  const group = gcp.addGroup({ name: 'web' });
  for (const machine of group.sim.live()) machine.lacksConfig = kind;
  const engine = await engineOn(gcp, { gcp: group.address, mode: 'supervise', maxSurge: 2 });
  await (await engine.pool()).configure(attempt());
  await gcp.clock.sleep(600_000);
  gcp.catchUp();
  expect([group.departures.size, group.fields.updatePolicy.maxSurge]).toEqual([0, { fixed: 2 }]);
});

it('pauses the autoscaler of an uneven regional group without Google deleting a machine', async () => {
  const gcp = await project();
  const firstZones = [...'aaaabc'].map((letter) => `us-central1-${letter}`);
  const group = gcp.addGroup({ name: 'web', regional: true, size: 6, firstZones, autoscaler: {} });
  const before = structuredClone([group.fields.updatePolicy, group.autoscaler.fields]);
  const engine = await engineOn(gcp, { gcp: { ...group.address, autoscaler: 'pause' }, ...QUICK }, { who: 'step' });
  group.publish();
  expect(await engine.look()).toMatchObject({ outcome: 'succeeded' });
  expect(new Set(group.departures.values())).toEqual(new Set(['deleted']));
  expect([group.fields.updatePolicy, group.autoscaler.fields]).toEqual(before);
});

it('takes a recreated machine for a new node, though it keeps its name and its ID', async () => {
  const gcp = await project();
  const group = gcp.addGroup({ name: 'web', size: 1, statefulPolicy: {} });
  const pool = await (await engineOn(gcp, { gcp: group.address, mode: 'supervise' })).pool();
  const [before] = (await pool.observe(question())).nodes;
  group.publish();
  group.sim.live()[0].image.template = (await pool.head()).definition.versions[0].instanceTemplate;
  const [after] = (await pool.observe(question())).nodes;
  expect([after.name === before.name, after.id === before.id]).toEqual([true, false]);
});

describe('GKE', () => {
  const [OLD, NEW] = ['1.33.9-gke.100', '1.33.10-gke.100'];
  async function nodePool(options, policy) {
    const gcp = await project();
    const cluster = gcp.addCluster({ version: NEW });
    const pool = cluster.addPool({ name: 'api', version: OLD, perZone: 3, ...options });
    await gcp.clock.sleep(60_000);
    const engine = await engineOn(gcp, { gke: { nodePool: pool.path }, ...QUICK, ...policy }, { who: 'step' });
    return { gcp, cluster, pool, engine };
  }

  it("lets the step use a cluster's DNS endpoint", () => {
    expect(ROLES.step).toContain(TO_USE_DNS_ENDPOINT);
  });

  it('says first that autoscaled blue-green has no way back, and asks for no rollback', async () => {
    const upgradeSettings = { strategy: 'BLUE_GREEN', blueGreenSettings: { autoscaledRolloutPolicy: {} } };
    const { gcp, cluster, engine } = await nodePool({ upgradeSettings }, { strategy: 'blue-green' });
    cluster.defects[NEW] = { defect: 'answers-503' };
    expect(await engine.run('start', { to: NEW })).toMatchObject({
      outcome: 'halted',
      reason: expect.stringMatching(/no way back.*autoscaled/s),
    });
    expect(engine.lines[1].text).toMatch(/there is no way back/);
    expect(gcp.calls.filter(({ path }) => path.endsWith(':rollback'))).toEqual([]);
  });

  it.each([
    ['a later update of its settings', false],
    ['an operation that ends with no error', true],
  ])('knows a cancelled upgrade behind %s', async (_name, silently) => {
    const { gcp, cluster, pool, engine } = await nodePool();
    cluster.cancelsSilently = silently;
    pool.upgrade(NEW);
    const pass = (ms) => gcp.clock.sleep(ms).then(gcp.catchUp);
    await pass(15_000);
    cluster.cancel(cluster.running());
    await pass(60_000);
    if (!silently) pool.update({ upgradeSettings: { maxSurge: 2 } });
    await pass(60_000);
    expect((await (await engine.pool()).observe(question())).upgrade.state).toBe('stopped');
    expect(await engine.run('rollback')).toMatchObject({ outcome: 'rolled-back' });
    expect(gcp.calls.filter(({ path }) => path.endsWith(':rollback'))).toHaveLength(1);
  });

  // 25% of 6 nodes is 1, so there are 6 batches of 30 hours. Rounded up there would be 3.
  it('rounds a batch down when it adds up the soaks', async () => {
    const { engine } = await nodePool({}, { strategy: 'blue-green', batchSize: '25%', batchSoak: '30h' });
    await expect((await engine.pool()).differences()).rejects.toThrow('GKE allows 604800s');
  });
});
