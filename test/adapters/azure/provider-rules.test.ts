import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { attempt, question } from '../../contracts/node-pool.ts';
import { startAzure } from '../../rigs/azure/index.ts';
import { siteOn, specOf } from '../../rigs/azure/site.ts';

// Rules from Azure's own guides and trackers, each under the role that we ship.

let azure;
let serial = 0;
beforeAll(async () => {
  azure = await startAzure();
});
afterAll(() => azure?.stop());

const health = { ...specOf({ id: '' }).policy.health, bootTimeoutMs: 120_000 };
async function scaleSet(options, prepare = () => undefined) {
  const set = azure.scaleSet(`set${++serial}`, { bootMs: 70_000, deleteMs: 5000, ...options });
  const prepared = prepare(set);
  return { set, prepared, ...(await siteOn(azure, specOf(set, { policy: { maxSurge: 2, health } }))) };
}
function deny(...actions) {
  azure.denied = actions;
  onTestFinished(() => {
    azure.denied = [];
  });
}

describe("Typhoon's workers, whose autoscale setting has minimum = maximum,", () => {
  const network = () => `${azure.groupId}/providers/Microsoft.Network`;
  const workers = () => {
    const configuration = (name) => ({
      name,
      properties: {
        subnet: { id: `${network()}/virtualNetworks/net/subnets/nodes` },
        loadBalancerBackendAddressPools: [{ id: `${network()}/loadBalancers/cluster/backendAddressPools/${name}` }],
      },
    });
    const card = {
      primary: true,
      networkSecurityGroup: { id: `${network()}/networkSecurityGroups/worker` },
      ipConfigurations: ['ipv4', 'ipv6'].map(configuration),
    };
    const virtualMachineProfile = {
      userData: btoa('ignition'),
      networkProfile: { networkInterfaceConfigurations: [{ name: 'nic0', properties: card }] },
    };
    const options = { mode: 'Flexible', properties: { virtualMachineProfile } };
    return scaleSet(options, (set) => set.autoscale({ minimum: 3, maximum: 3 }));
  };

  it('roll forward and back, and the setting ends as it was', async () => {
    const { set, prepared: setting, sweep } = await workers();
    const before = structuredClone(setting);
    set.image.publish('1.1.0');
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    set.change({ userData: btoa('broken') });
    expect(await sweep()).toMatchObject({ outcome: 'rolled-back' });
    expect([set.versions(), set.profile.userData]).toEqual([Array(3).fill('1.1.0'), btoa('ignition')]);
    expect([set.victims, setting]).toEqual([[], before]);
  });

  it('halt soon under a role that cannot see the setting', async () => {
    deny('Microsoft.Insights/AutoscaleSettings/Read');
    const { set, sweep, lines } = await workers();
    set.image.publish('1.1.0');
    expect(await sweep()).toMatchObject({ reason: expect.stringMatching(/taken our surge away 3 times/) });
    expect(set.group.launches).toBeLessThan(10);
    expect(lines.map(({ text }) => text).join()).toContain('Microsoft.Insights/AutoscaleSettings/Read');
  });

  it('show beforehand what only their rollback needs', async () => {
    const { pool } = await workers();
    expect(await pool.lacks()).toEqual([]);
    deny('Microsoft.Insights/AutoscaleSettings/Write', 'Microsoft.Network/networkSecurityGroups/join/action');
    expect(await pool.lacks()).toEqual([
      expect.stringMatching(/^Microsoft.Insights\/AutoscaleSettings\/Write on .*-hold$/),
      `Microsoft.Network/networkSecurityGroups/join/action on ${network()}/networkSecurityGroups/worker`,
    ]);
  });
});

it('leaves an autoscale setting with rules on, and doctor says what that risks', async () => {
  const rules = [{ scaleAction: { direction: 'Decrease' } }];
  const { run, record, pool } = await scaleSet({}, (one) => one.autoscale({ minimum: 1, maximum: 9, rules }));
  await run('examine');
  expect((await record()).answers[0].reason).toMatch(/-hold.*undrained/);
  expect((await pool.observe(question())).settings.map(({ key }) => key)).toEqual(['overprovision']);
});

it('keeps the disks when a pin changes the image alone', async () => {
  const osDisk = {
    caching: 'ReadOnly',
    managedDisk: { diskEncryptionSet: { id: `${azure.groupId}/providers/Microsoft.Compute/diskEncryptionSets/keys` } },
  };
  const dataDisks = [{ lun: 0, createOption: 'Empty', diskSizeGB: 64 }];
  const { set, sweep } = await scaleSet({
    properties: { virtualMachineProfile: { storageProfile: { osDisk, dataDisks } } },
  });
  const before = structuredClone(set.profile.storageProfile);
  set.image.publish('1.1.0', { defect: 'answers-503' });
  expect(await sweep()).toMatchObject({ outcome: 'rolled-back' });
  expect(set.profile.storageProfile).toEqual({ ...before, imageReference: { id: `${set.image.id}/versions/1.0.0` } });
});

it.each(['Uniform', 'Flexible'])(
  'takes a running VM of a %s set for a node, though its last operation failed',
  async (mode) => {
    const { set, pool } = await scaleSet({ mode });
    set.group.live()[0].lastOperationFailed = true;
    expect((await pool.observe(question())).nodes.map(({ state }) => state)).toEqual(Array(3).fill('running'));
    await expect(pool.resize({ from: 3, to: 2 }, attempt())).rejects.toMatchObject({ kind: 'conflict' });
    expect(set.group.live()).toHaveLength(3);
  },
);

it("condemns no node of a Flexible set when only its profile's time has moved", async () => {
  const { set, run, sweep } = await scaleSet({ mode: 'Flexible' });
  await azure.clock.sleep(60_000);
  set.touch();
  expect([await sweep(), await sweep()]).toEqual([undefined, undefined]);
  expect(await run('start')).toMatchObject({ outcome: 'up-to-date' });
});

describe('AKS', () => {
  async function agentPool(options) {
    const aks = azure.agentPool(`shop${++serial}`, { size: 8, bootMs: 30_000, ...options });
    const policy = { maxSurge: 1, batchSoakMs: 60_000, health: { ...health, bootTimeoutMs: 90_000 } };
    const spec = { ...specOf(aks, { policy }), written: ['maxSurge', 'batchSoak'] };
    return { aks, ...(await siteOn(azure, spec)) };
  }

  it.each(['NodeImage', 'SecurityPatch'])(
    'under the OS channel %s says first that there is no way back, aborts and halts',
    async (osChannel) => {
      const { aks, run, lines, pool, record } = await agentPool({ osChannel });
      aks.release('202602.09.0', { defect: 'answers-503' });
      expect(await run('start', { to: 'latest' })).toMatchObject({
        outcome: 'halted (failed)',
        reason: expect.stringMatching(new RegExp(`no way back.*${osChannel}`, 's')),
      });
      expect(lines[1].text).toMatch(/there is no way back/);
      await azure.clock.sleep(3_600_000);
      await expect(pool.revert((await record()).good, {}, attempt())).rejects.toMatchObject({ kind: 'refused' });
      expect([azure.writes(aks.id).at(-1).path.split('/').at(-1), aks.state]).toEqual(['abort', 'Canceled']);
      expect(aks.set.versions().filter((version) => version === '202601.05.0').length).toBeGreaterThan(4);
    },
  );

  it('takes the date of a security patch for no new image', async () => {
    const { aks, run } = await agentPool({ osChannel: 'SecurityPatch' });
    aks.patchedOn = '2026.01.20';
    expect(await run('start')).toMatchObject({ outcome: 'up-to-date' });
  });
});
