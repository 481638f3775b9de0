import { describe, expect, it } from 'vitest';
import { readEvidence } from '../../../src/engine/store/evidence.ts';
import { sweep } from '../../../src/engine/sweep.ts';
import { attempt, nodePoolContract, question } from '../../contracts/node-pool.ts';
import { engineOn, virtualGcp } from '../../rigs/gcp/engine.ts';

async function groupOn(gcp, options = {}, written = {}) {
  const group = gcp.addGroup({ name: 'web', ...options });
  const engine = await engineOn(gcp, { gcp: group.address, ...written }, { adopt: false });
  return { group, engine, pool: await engine.pool() };
}

describe.each([
  ['a zonal group', {}],
  ['a zonal group with an autoscaler, on an image family', { autoscaler: { load: 2 }, floats: true }],
  ['a regional group with regional templates', { regional: true, scope: 'regions/us-central1' }],
  ['a regional group with an autoscaler', { regional: true, autoscaler: { load: 2 } }],
])('%s', (_name, options) => {
  nodePoolContract(async () => {
    const gcp = await virtualGcp();
    const { group, pool } = await groupOn(gcp, options);
    return { pool, publish: () => group.publish(), republish: group.republish, settle: () => gcp.clock.sleep(20_000) };
  });
});

it('counts a write whose operation is still running, and takes no other meanwhile', async () => {
  const gcp = await virtualGcp({ operationMs: 20_000 });
  const { group, pool } = await groupOn(gcp);
  const look = (operation) => pool.observe({ ...question(), operations: [JSON.parse(JSON.stringify(operation))] });
  const growing = await pool.resize({ from: 3, to: 5 }, attempt());
  expect(group.size).toBe(3);
  expect(await look(growing)).toMatchObject({
    desired: 5,
    operations: [growing],
    busy: expect.stringContaining('resize'),
  });
  await gcp.clock.sleep(90_000);
  const grown = await look(growing);
  expect(grown).toMatchObject({ desired: 5, operations: [], busy: undefined });
  expect((await look(await pool.retire(grown.nodes.slice(0, 2), attempt()))).desired).toBe(3);
});

it.each([
  [undefined, 'succeeded'],
  ['out-of-balancer', 'rolled-back'],
])('counts a new node (defect: %s) only once it is healthy in the target pool', async (defect, outcome) => {
  const gcp = await virtualGcp();
  const targetPools = ['https://www.googleapis.com/compute/v1/projects/acme/regions/us-central1/targetPools/ingress'];
  const group = gcp.addGroup({ name: 'web', size: 2, targetPools });
  const engine = await engineOn(gcp, { gcp: group.address });
  gcp.compute.balancerMs = 240_000;
  await gcp.clock.sleep(240_000);
  const began = gcp.clock.now();
  const left = [];
  group.sim.listeners.push({ leaving: () => left.push(gcp.clock.now() - began) });
  group.publish(defect);
  expect(await engine.run()).toMatchObject({ outcome });
  expect(left[0]).toBeGreaterThan(240_000);
});

it('reads 1,200 nodes by pages, and looks each up only once', async () => {
  const gcp = await virtualGcp();
  const { pool } = await groupOn(gcp, { size: 1200, regional: true, listManagedInstancesResults: 'PAGINATED' });
  const { nodes, traits } = await pool.observe(question());
  expect(new Set(nodes.map(({ address }) => address)).size).toBe(1200);
  expect(traits.nodeLimit).toBe(4000);
  // The group, three pages of members, a list for each zone, the template and its image.
  expect(gcp.calls.splice(0)).toHaveLength(9);
  await pool.observe(question());
  expect(gcp.calls.map(({ method }) => method).sort()).toEqual(['GET', 'POST', 'POST', 'POST']);
});

it('does not delete a machine that was recreated under the name of a drained one', async () => {
  const gcp = await virtualGcp();
  const { group, pool } = await groupOn(gcp);
  const [drained] = (await pool.observe(question())).nodes;
  group.sim.machines.set('old-1', { ...group.sim.machines.get('old-1') });
  await expect(pool.retire([drained], attempt())).rejects.toMatchObject({ kind: 'missing' });
  expect(group.departures.size).toBe(0);
});

it('keeps metadata out of what people see, and tells a label named kind from a field', async () => {
  const gcp = await virtualGcp();
  const { group, pool } = await groupOn(gcp, { properties: { labels: { kind: 'a' } } });
  const { target } = await pool.head();
  expect(JSON.stringify([target.label, target.facts])).not.toContain('hunter2');
  group.setTemplate(gcp.compute.addTemplate('other', target.image, { labels: { kind: 'b' } }));
  expect((await pool.head()).target.id).not.toBe(target.id);
  expect((await pool.find('web-1')).id).toBe(target.id);
  await expect(pool.find('../../x')).rejects.toMatchObject({ kind: 'missing' });
});

it.each([
  [{ status: 403, reason: 'rateLimitExceeded', message: 'Quota exceeded for quota metric' }, 'throttled', 'shortly'],
  [{ status: 403, reason: 'quotaExceeded', message: "Quota 'CPUS' exceeded." }, 'capacity', 'Raise the quota'],
  [{ status: 403, reason: 'forbidden', message: "Required 'compute.x' permission" }, 'denied', 'permissions.json'],
  [{ status: 401, reason: 'authError', message: 'Invalid Credentials' }, 'credentials', 'application-default login'],
  [{ status: 503, reason: 'backendError', message: 'Internal error' }, 'unanswered', 'Try again'],
  [{ lost: true }, 'unanswered', 'Try again'],
])('sends a resize once, and gives %j as %s', async (fault, kind, wayOut) => {
  const gcp = await virtualGcp();
  const { pool } = await groupOn(gcp);
  gcp.fail(/resize$/, fault);
  const failure = await pool.resize({ from: 3, to: 4 }, attempt()).catch((error) => error);
  expect(failure).toMatchObject({
    kind,
    message: expect.stringContaining(fault.message ?? 'resize instance group web'),
    wayOut: expect.stringContaining(wayOut),
  });
  expect(JSON.stringify([failure.message, failure.cause])).not.toContain('token-');
  expect(gcp.calls.filter(({ path }) => path.endsWith('/resize'))).toHaveLength(1);
});

it('takes the verdicts of autohealing only if it asks our port', async () => {
  const gcp = await virtualGcp();
  const healthCheck = 'projects/acme/global/healthChecks/proxy';
  for (const [port, providerHealth] of [
    [10256, 'healthy'],
    [80, undefined],
  ]) {
    gcp.compute.healthChecks.set(healthCheck, { type: 'HTTP', httpHealthCheck: { port } });
    const { pool } = await groupOn(gcp, { name: `on-${port}`, autoHealingPolicies: [{ healthCheck }] });
    const { nodes, traits } = await pool.observe({ ...question(), providerHealth: true });
    expect([nodes[0].providerHealth, traits.repairs]).toEqual([providerHealth, port === 10256]);
  }
});

it('names the permissions that it lacks, or says that it cannot tell', async () => {
  const gcp = await virtualGcp();
  const group = gcp.addGroup({ name: 'web', autoscaler: {} });
  gcp.grant('ada', [
    'compute.instanceTemplates.get',
    'compute.instanceGroupManagers.get',
    'compute.instanceGroupManagers.update',
    'compute.disks.create',
  ]);
  const pool = await (await engineOn(gcp, { gcp: group.address }, { who: 'ada', adopt: false })).pool();
  expect(await pool.lacks()).toEqual([
    'compute.autoscalers.update',
    'compute.instanceTemplates.create',
    'compute.instanceTemplates.useReadOnly',
    'compute.instances.create',
  ]);
  gcp.fail(/testIamPermissions/, { status: 403, reason: 'accessNotConfigured' });
  expect(await pool.lacks()).toBeUndefined();
});

it('keeps one failed machine outside the group, with its console on record, until the sweep deletes it', async () => {
  const gcp = await virtualGcp();
  const group = gcp.addGroup({ name: 'web', size: 2 });
  const engine = await engineOn(gcp, { gcp: group.address, keepFailed: '2h', health: { bootTimeout: '3m' } });
  group.publish('answers-503');
  const { outcome, record } = await engine.run();
  expect([outcome, group.size, gcp.compute.abandoned.length]).toEqual(['rolled-back', 2, 1]);
  const { site } = engine.open();
  expect((await readEvidence(site, record.last.id))[0].console.at(-1)).toBe('answers-503');

  await sweep([site], { budgetMs: 60_000 });
  expect(gcp.compute.abandoned).toHaveLength(1);
  await gcp.clock.sleep(7_200_000);
  await sweep([site], { budgetMs: 60_000 });
  await gcp.clock.sleep(60_000);
  expect([gcp.compute.abandoned, (await engine.record()).kept, group.size]).toEqual([[], undefined, 2]);
});
