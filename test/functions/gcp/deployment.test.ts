import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { gcpCloud } from '../../../src/adapters/gcp/cloud.ts';
import { gcpManifest } from '../../../src/adapters/gcp/manifest.ts';
import { publish } from '../../../src/config/published.ts';
import { adoptPool, command, listHistory, readRecord } from '../../../src/library/index.ts';
import { connect } from '../../../src/wiring/sites.ts';
import { deploy, groupChanged, packageFunctions, published } from '../../rigs/gcp/deployment.ts';
import { configOf } from '../../rigs/gcp/engine.ts';
import { startGcp } from '../../rigs/gcp/index.ts';
import { startKubernetes } from '../../rigs/kubernetes/index.ts';
import { programs } from '../../rigs/programs.ts';

const SECRET = 'projects/acme/secrets/kubeconfig';
const PATIENTLY = { timeout: 100_000, interval: 250 };

// The packaged functions under the real framework and the shipped roles, with the shipped workflow, real health
// servers and a real Kubernetes API server. The pools roll side by side, since most of their time is waiting.
describe.skipIf(!programs('kubernetes')).concurrent('a deployment', () => {
  let gcp;
  let kube;
  let packages;
  let functions;
  let connection;
  let groups;

  beforeAll(async () => {
    [gcp, kube, packages] = await Promise.all([startGcp(), startKubernetes(), packageFunctions()]);
    functions = await deploy(gcp, packages);
    groups = {
      good: gcp.addGroup({ name: 'good', size: 2, regional: true, autoscaler: {} }),
      bad: gcp.addGroup({ name: 'bad', size: 2 }),
      green: gcp.addGroup({ name: 'green', size: 2 }),
      mended: gcp.addGroup({ name: 'mended', size: 3 }),
      revived: gcp.addGroup({ name: 'revived', size: 1 }),
    };
    gcp.secrets.set(SECRET, readFileSync(kube.kubeconfig, 'utf8'));
    await kube.follow(() => gcp.nodesOf([groups.good]));
    await kube.deploy({ name: 'shop', replicas: 2, budget: { minAvailable: 1 } });
    const policies = {
      good: { kubernetes: { secretManager: SECRET }, maxSurge: 2 },
      bad: { maxUnhealthyUpgraded: 0, health: { bootTimeout: '4s' } },
      green: { strategy: 'blue-green', batchSize: 2, poolSoak: '2s' },
      mended: { repair: { gracePeriod: '1s' } },
      revived: { poolSoak: '1h' },
    };
    const config = await configOf({
      ...functions.config,
      defaults: { debounce: '0s', health: { interval: '500ms', healthyAfter: 1, unhealthyAfter: 2 } },
      pools: Object.fromEntries(
        Object.entries(groups).map(([name, { address }]) => [name, { gcp: address, ...policies[name] }]),
      ),
    });
    const clouds = [{ ...gcpManifest, open: async () => gcpCloud(gcp.options()) }];
    connection = connect(config, { clouds, log: () => {}, clock: gcp.clock, env: {} });
    await publish(config, connection.store(config.state));
    for (const site of connection.sites()) await adoptPool(site);
  });

  afterAll(async () => {
    functions?.stop();
    packages?.remove();
    await kube?.stop();
    gcp.stop();
    const denied = gcp.calls.filter(({ status }) => status === 403);
    if (denied.length > 0)
      throw new Error(`outside the roles: ${denied.map(({ who, permissions }) => `${who} ${permissions}`)}`);
  });

  const recordOf = (pool) => readRecord(connection.site(pool));
  const executionsOf = (pool) =>
    [...gcp.workflows.executions.values()].filter(({ argument }) => argument.pool === pool);
  async function ending(expect, pool) {
    await expect.poll(async () => (await recordOf(pool)).last, PATIENTLY).toBeDefined();
    await Promise.all(executionsOf(pool).map(({ ended, state }) => state === 'ACTIVE' && ended));
    return (await listHistory(connection.site(pool), 10)).map(({ summary }) => `${summary.cause} ${summary.outcome}`);
  }

  it('drains and replaces a pool for an audit log entry that comes twice', async ({ expect }) => {
    const { good } = groups;
    good.publish();
    const replies = await Promise.all([1, 2].map(() => functions.send(groupChanged(good))));
    expect(replies.map(({ code }) => code)).toEqual([204, 204]);
    expect(await ending(expect, 'good')).toEqual(['change succeeded']);
    expect([good.images(), good.size, good.mode]).toEqual([['good-v2', 'good-v2'], 2, 'ON']);
    expect(executionsOf('good').map(({ state }) => state)).toEqual(['SUCCEEDED']);
    expect(kube.calls().filter(({ subresource, status }) => subresource === 'eviction' && status < 300)).toHaveLength(
      2,
    );
    const nodes = (await kube.nodes()).map(({ metadata, spec }) => [metadata.name, spec.taints, spec.unschedulable]);
    expect(nodes).toEqual([1, 2].map((number) => [`good-new-${number}`, undefined, undefined]));
  });

  it('rolls a bad image back, and does not start it again', async ({ expect }) => {
    const { bad } = groups;
    bad.publish('answers-503');
    const [owners] = bad.fields.versions;
    await functions.send(groupChanged(bad));
    expect(await ending(expect, 'bad')).toEqual(['change rolled-back']);
    expect([bad.images(), bad.size]).toEqual([['bad-v1', 'bad-v1'], 2]);

    // The next `terraform apply`.
    const { launches } = bad.sim;
    bad.fields.versions = [owners];
    await functions.send(groupChanged(bad));
    await expect.poll(() => bad.sim.image().source, PATIENTLY).toMatch(/bad-v1$/);
    expect([await ending(expect, 'bad'), bad.sim.launches]).toEqual([['change rolled-back'], launches]);
    expect(functions.logs).toContainEqual(
      expect.objectContaining({ pool: 'bad', kind: 'rolling-back', severity: 'WARNING' }),
    );
  });

  it('rolls blue-green for a Pub/Sub message', async ({ expect }) => {
    const { green } = groups;
    let before;
    green.sim.listeners.push({ leaving: () => (before ??= green.images()) });
    green.publish();
    await functions.send(published({ data: { pool: 'green' } }));
    expect(await ending(expect, 'green')).toEqual(['change succeeded']);
    expect([before, green.images()]).toEqual([
      ['green-v1', 'green-v1', 'green-v2', 'green-v2'],
      ['green-v2', 'green-v2'],
    ]);
  });

  it('repairs a node, and revives a cancelled execution, from the sweep', async ({ expect }) => {
    const { mended, revived } = groups;
    revived.publish();
    await command(connection.site('revived'), { kind: 'start', by: 'ada' });
    executionsOf('revived')[0].state = 'CANCELLED';
    mended.sim.afflict(mended.sim.machines.get('old-2'), 'answers-503');
    const sweep = async () => (await functions.sweep()).code === 200 && executionsOf('mended').length;
    await expect.poll(sweep, { ...PATIENTLY, interval: 1000 }).toBe(1);
    expect(await ending(expect, 'mended')).toEqual(['repair succeeded']);
    expect([[...mended.departures.keys()], mended.size]).toEqual([['mended-old-2'], 3]);
    expect(executionsOf('revived').map(({ state }) => state)).toEqual(['CANCELLED', 'ACTIVE']);
    await expect.poll(async () => (await recordOf('revived')).rollout?.progress.phase, PATIENTLY).toBe('soak');
  });

  it('drops what no retry could mend, and keeps secrets out of its log', async ({ expect }) => {
    expect((await functions.send(published({ data: 'hello' }))).code).toBe(204);
    expect((await functions.step({ payload: { pool: 'nope' }, handle: 'h' })).code).toBe(422);
    expect((await functions.step([])).code).toBe(422);
    await ending(expect, 'bad');
    expect(functions.logs).toContainEqual(expect.objectContaining({ name: 'trigger', kind: 'dropped' }));
    expect(JSON.stringify(functions.logs)).not.toMatch(/hunter2|token-/);
  });

  it("packages no other cloud's SDK", ({ expect }) => {
    for (const name of ['trigger', 'step', 'sweep']) {
      expect(packages[name].inputs.filter((path) => /@aws-sdk|@azure|@smithy/.test(path))).toEqual([]);
      expect(packages[name].zippedBytes).toBeLessThan(1e6);
    }
  });
});
