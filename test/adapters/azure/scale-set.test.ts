import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { azureCloud } from '../../../src/adapters/azure/cloud.ts';
import { explain } from '../../../src/ports/failure.ts';
import { attempt, nodePoolContract, question } from '../../contracts/node-pool.ts';
import { startAzure } from '../../rigs/azure/index.ts';
import { Refusal } from '../../rigs/azure/refusal.ts';
import { siteOn, specOf } from '../../rigs/azure/site.ts';
import { serve } from '../../rigs/checks.ts';

const SETS = 'Microsoft.Compute/virtualMachineScaleSets';
let azure;
let serial = 0;
beforeAll(async () => {
  azure = await startAzure();
});
afterAll(() => azure?.stop());

const newSet = (options) => azure.scaleSet(`set${++serial}`, { bootMs: 30_000, deleteMs: 5000, ...options });
const open = (set) => azureCloud(azure.options).pool(specOf(set));
const quick = { maxSurge: 3, health: { ...specOf({ id: '' }).policy.health, bootTimeoutMs: 60_000 } };
async function rolling(options, policy, more) {
  const set = newSet(options);
  return { set, ...(await siteOn(azure, specOf(set, { policy: { ...quick, ...policy }, ...more }))) };
}
const times = (count, version) => Array(count).fill(version);

describe.each(['Uniform', 'Flexible'])('a %s scale set', (mode) => {
  nodePoolContract(async () => {
    const resiliencyPolicy = { automaticZoneRebalancingPolicy: { enabled: true } };
    const set = newSet({ mode, properties: { resiliencyPolicy } });
    return {
      pool: await open(set),
      publish: () => set.image.publish('1.1.0'),
      republish: () => set.change(structuredClone(set.profile)),
      settle: () => azure.clock.sleep(20_000),
    };
  });

  it("gives the end of a VM's console, and never the signed link", async ({ onTestFinished }) => {
    const set = newSet({ mode });
    const [{ providerId }] = (await (await open(set)).observe(question())).nodes;
    const read = () => azureCloud(azure.options).consoleOutput(specOf(set), providerId).catch(explain);
    expect(await read()).toContain('Boot diagnostics is not enabled');
    const blob = `${'booting\n'.repeat(10_000)}Kernel panic\n`;
    const url = await serve(onTestFinished, ({ url, headers }, response) => {
      const [from = 0, to = blob.length] = /^bytes=(\d+)-(\d+)$/.exec(headers.range)?.slice(1).map(Number) ?? [];
      const part = blob.slice(from, to + 1);
      response.writeHead(url.endsWith('sig=open') ? 200 : 403, { 'content-length': part.length }).end(part);
    });
    onTestFinished(() => void Object.assign(azure, { consoleUrl: undefined }));
    azure.consoleUrl = `${url}?sig=open`;
    expect(await read()).toBe(blob.slice(-32_768));
    azure.consoleUrl = `${url}?sig=sesame`;
    expect(await read()).toBe('The blob of its boot diagnostics answers HTTP 403.');
  });

  it('pins the exact good version after a bad one, and floats again for a newer one', async () => {
    const { set, sweep, run } = await rolling({ mode });
    const kept = set.group.live();
    set.image.publish('1.1.0', { defect: 'answers-503' });
    expect(await sweep()).toMatchObject({ outcome: 'rolled-back' });
    expect(set.profile.storageProfile.imageReference).toEqual({ id: `${set.image.id}/versions/1.0.0` });
    expect(set.group.live()).toEqual(kept);
    expect(await sweep()).toBeUndefined();
    expect(await run('start')).toMatchObject({ outcome: 'refused', reason: expect.stringContaining('quarantined') });

    set.image.publish('1.10.0');
    set.image.publish('1.9.0', { defect: 'answers-503' });
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect(set.profile.storageProfile.imageReference).toEqual({ id: set.image.id });
    await azure.clock.sleep(5000);
    expect([set.versions(), set.capacity, set.victims]).toEqual([times(3, '1.10.0'), 3, []]);
    expect(set.properties.overprovision).toBe(mode === 'Uniform' ? true : undefined);
  });

  it('undoes a change that no VM shows, and keeps the balancer that Kubernetes added meanwhile', async () => {
    const { set, sweep, pool, record } = await rolling({ mode });
    const kept = set.group.live();
    const { networkProfile } = structuredClone(set.profile);
    const pools = [{ id: `${azure.groupId}/providers/Microsoft.Network/loadBalancers/k/backendAddressPools/k` }];
    const [card] = networkProfile.networkInterfaceConfigurations;
    card.properties.enableIPForwarding = true;
    card.properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = pools;
    set.change({ userData: btoa('broken'), networkProfile });
    expect(await sweep()).toMatchObject({ outcome: 'rolled-back' });

    delete card.properties.enableIPForwarding;
    expect([set.profile.userData, set.profile.networkProfile]).toEqual([undefined, networkProfile]);
    expect(set.group.live()).toEqual(kept);
    const { good, seen } = await record();
    expect((await pool.observe(question([good, seen]))).nodes.map(({ revision }) => revision)).toEqual(
      times(3, good.id),
    );
  });

  it('says that a change of customData has no way back, and halts with the old nodes kept', async () => {
    const { set, run, lines, record, pool } = await rolling({ mode });
    const kept = set.group.live();
    set.change({ osProfile: { customData: btoa('broken') } });
    if (mode === 'Flexible') {
      // There, only the profile's time has moved, which condemns no node. It takes the tag.
      expect(await run('start')).toMatchObject({ outcome: 'up-to-date' });
      expect((await run('examine')) ?? (await record()).answers.at(-1)).toMatchObject({
        reason: expect.stringContaining('customData'),
      });
      set.change({}, { tags: { 'noderoll-revision': '2' } });
      return expect((await pool.head(question())).target.id).not.toBe((await record()).good.id);
    }
    expect(await run('start')).toMatchObject({
      outcome: 'halted (failed)',
      reason: expect.stringContaining('customData'),
    });
    const kinds = lines.map(({ kind, text }) => (text.startsWith('there is no way back') ? 'warned' : kind));
    expect(kinds.slice(0, kinds.indexOf('grow'))).toContain('warned');
    expect(set.group.live()).toEqual(expect.arrayContaining(kept));
  });

  it('reads 900 instances by the page', async () => {
    const pool = await open(newSet({ mode, size: 900 }));
    const counts = [];
    for (const _look of [1, 2]) {
      const before = azure.calls.length;
      expect((await pool.observe(question())).nodes.filter(({ address }) => address)).toHaveLength(900);
      counts.push(azure.calls.length - before);
    }
    // The set, its image's versions and nine pages of VMs; at first also the pages of the resource group's interfaces.
    expect(counts[1]).toBe(11);
    expect(counts[0]).toBeLessThanOrEqual(22);
    azure.sets.pop();
  });
});

describe('a rollout', () => {
  it('replaces every node for a new size alone, and for customData under a new tag', async () => {
    const { set, sweep } = await rolling({ fixed: true });
    set.patch({ sku: { name: 'Standard_D8s_v3' } });
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    set.change({ osProfile: { customData: btoa('two') } }, { tags: { 'noderoll-revision': '2' } });
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    const made = set.group.live().map(({ image }) => [image.sku, atob(image.profile.osProfile.customData)]);
    expect(made).toEqual(times(3, ['Standard_D8s_v3', 'two']));
  });

  it('goes back to the image that the nodes run, when it first meets the set after the change', async () => {
    const set = newSet({ fixed: true });
    set.image.publish('1.1.0', { defect: 'refuses' });
    set.change({ storageProfile: { imageReference: { id: `${set.image.id}/versions/1.1.0` } } });
    const { run, sweep } = await siteOn(azure, specOf(set, { policy: quick }));
    expect(await sweep()).toBeUndefined();
    expect(await run('start')).toMatchObject({ outcome: 'rolled-back' });
    expect([set.group.image().name, ...set.versions()]).toEqual(times(4, '1.0.0'));
  });

  it('tells versions apart by age where Azure gives no exactVersion', async () => {
    const { set, sweep } = await rolling({ exactVersion: false, capacityLags: false });
    set.image.publish('1.1.0');
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect([set.versions(), set.group.launches]).toEqual([times(3, '1.1.0'), 3]);
  });

  it('follows only versions that are old enough, replicated here and not excluded from latest', async () => {
    const set = newSet({ fixed: true });
    const follow = { image: set.image.id.toUpperCase(), minAgeMs: 3_600_000 };
    const { sweep, record } = await siteOn(azure, specOf(set, { policy: quick, follow }));
    set.image.publish('1.1.0', { tags: { 'noderoll-release': 'r7' } });
    set.image.publish('1.2.0', { excluded: true });
    set.image.publish('1.3.0', { excludedHere: true });
    set.image.publish('1.4.0', { regions: ['East US'] });
    set.image.publish('1.5.0', { replicating: true });
    expect(await sweep()).toBeUndefined();
    await azure.clock.sleep(3_600_000);
    expect(await sweep()).toMatchObject({ outcome: 'succeeded' });
    expect([set.versions(), (await record()).good.release]).toEqual([times(3, '1.1.0'), 'r7']);
  });

  it('keeps its count when answers are lost and a deletion fails late', async () => {
    const { set, run } = await rolling({ size: 4 }, { maxSurge: 1 });
    set.image.publish('1.1.0');
    set.failsDeletion = { code: 'InternalOperationError', message: 'Try again.' };
    let deletions = 0;
    azure.fail(`${SETS}/write`, 'lost', 2);
    const result = await run('start', {}, () => {
      if (set.failsDeletion === undefined && deletions++ === 0) azure.fail(`${SETS}/delete/action`, 'lost', 2);
    });
    expect(result).toMatchObject({ outcome: 'succeeded' });
    await azure.clock.sleep(10_000);
    expect([set.versions(), set.capacity, set.peak, set.victims]).toEqual([times(4, '1.1.0'), 4, 5, []]);
  });

  it('halts on a quota in Azure’s words, and blames no revision', async () => {
    const { set, run, record } = await rolling();
    set.quota = 3;
    set.image.publish('1.1.0');
    expect(await run('start')).toMatchObject({
      outcome: 'halted (capacity)',
      reason: expect.stringMatching(/exceeding approved standardDSv3Family Cores quota.*maxUnavailable/s),
    });
    expect((await record()).quarantined).toEqual([]);
  });

  it('takes back VMs that were never allocated by name, so that Azure chooses none', async () => {
    const { set, run, record } = await rolling();
    set.stock = 3;
    set.image.publish('1.1.0');
    expect(await run('start')).toMatchObject({
      outcome: 'halted (capacity)',
      reason: expect.stringContaining('We do not have sufficient capacity'),
    });
    await azure.clock.sleep(10_000);
    expect([set.capacity, set.husks, set.victims, (await record()).quarantined]).toEqual([3, [], [], []]);
    set.stock = Infinity;
    expect(await run('resume')).toMatchObject({ outcome: 'succeeded' });
  });

  it.each(['quota', 'stock'])('goes on with the part of its surge that the %s has room for', async (limit) => {
    const { set, run } = await rolling({ size: 4 });
    set[limit] = 5;
    set.image.publish('1.1.0');
    expect(await run('start')).toMatchObject({ outcome: 'succeeded' });
    await azure.clock.sleep(10_000);
    expect([set.versions(), set.capacity, set.victims]).toEqual([times(4, '1.1.0'), 4, []]);
  });

  it('deletes evicted Spot VMs of the old revision', async () => {
    const { set, run } = await rolling({ properties: { virtualMachineProfile: { priority: 'Spot' } } });
    Object.assign(set.group.live()[0], { deallocated: true, mishap: 'dead' });
    set.image.publish('1.1.0');
    expect(await run('start')).toMatchObject({ outcome: 'succeeded' });
    expect(set.versions()).toEqual(times(2, '1.1.0'));
  });

  it.each([
    ['Uniform', 'protected', 'protected'],
    ['Flexible', 'attached', 'protected'],
    ['Uniform', 'deallocated', 'standby'],
  ])('leaves a %s VM that is %s, and says so', async (mode, mark, words) => {
    const { set, run } = await rolling({ mode });
    const [theirs] = set.group.live();
    theirs[mark] = true;
    set.image.publish('1.1.0');
    expect(await run('start')).toMatchObject({ outcome: 'halted (drain)', reason: expect.stringContaining(words) });
    expect(set.versions()).toEqual(['1.0.0', '1.1.0', '1.1.0']);
    expect(set.group.live()).toContain(theirs);
  });

  it.each([
    [{ properties: { upgradePolicy: { mode: 'Rolling' } } }, /upgrade mode Rolling.*mode: supervise/],
    [{ properties: { upgradePolicy: { mode: 'Automatic' } } }, /upgrade mode Automatic.*mode: supervise/],
    [
      { properties: { upgradePolicy: { automaticOSUpgradePolicy: { enableAutomaticOSUpgrade: true } } } },
      /OS image upgrades/,
    ],
    [{ size: 99, properties: { singlePlacementGroup: true } }, /more than the 100/],
    [
      { resourceGroup: 'MC_prod_shop_westeurope', tags: { 'aks-managed-poolName': 'apps' } },
      /aks: \{agentPool: \/subscriptions\/.*\/resourceGroups\/prod\/.*\/managedClusters\/shop\/agentPools\/apps\}/,
    ],
  ])('is refused before any write: %j', async (options, words) => {
    const { set, run } = await rolling(options);
    set.image.publish('1.1.0');
    expect(await run('start')).toMatchObject({ outcome: 'refused', reason: expect.stringMatching(words) });
    expect(azure.writes(set.id)).toEqual([]);
  });
});

describe('the adapter', () => {
  it('never deletes the VM that has taken over an instance ID', async () => {
    const set = newSet();
    const pool = await open(set);
    const [gone] = (await pool.observe(question())).nodes;
    set.deleteInstances(['0']);
    await azure.clock.sleep(10_000);
    set.patch({ sku: { capacity: 3 } });
    expect((await pool.observe(question())).nodes.map(({ providerId }) => providerId)).toContain(gone.providerId);
    await expect(pool.retire([gone], attempt())).rejects.toMatchObject({ kind: 'missing' });
  });

  it('counts a deletion at once, from a fresh process too, and holds writes until it ends', async () => {
    const set = newSet();
    const pool = await open(set);
    const { nodes } = await pool.observe(question());
    const operations = [await pool.retire([nodes[0]], attempt())];
    const look = async () => (await open(set)).observe({ ...question(), operations });
    await expect(pool.retire([nodes[1]], attempt())).rejects.toMatchObject({ kind: 'conflict' });
    for (const ms of [0, 6000]) {
      await azure.clock.sleep(ms);
      expect([set.capacity, await look()]).toMatchObject([3, { desired: 2, operations, busy: 'Azure to delete 1 VM' }]);
    }
    await azure.clock.sleep(4000);
    expect(await look()).toMatchObject({ desired: 2, operations: [], busy: undefined });
  });

  it('resizes by capacity alone under the ETag, once, and never lets Azure pick a node to lose', async () => {
    const set = newSet();
    const pool = await open(set);
    await expect(pool.resize({ from: 3, to: 2 }, attempt())).rejects.toMatchObject({ kind: 'conflict' });
    azure.fail(`${SETS}/write`, new Refusal(503, 'InternalExecutionError', 'Try later.'));
    await expect(pool.resize({ from: 3, to: 4 }, attempt())).rejects.toMatchObject({ kind: 'unanswered' });
    const sent = azure.writes(set.id).map(({ body, headers }) => [body, headers['if-match']]);
    expect(sent).toEqual([[{ sku: { capacity: 4 } }, '"1"']]);
  });

  it('passes on how long Azure asks it to wait', async () => {
    const pool = await open(newSet({ fixed: true }));
    const reads = await Promise.allSettled(times(37).map(() => pool.head(question())));
    const refused = reads.flatMap(({ reason }) => reason ?? []);
    expect(refused).toMatchObject([{ kind: 'throttled', retryAfterMs: expect.any(Number) }]);
  });

  it('names a permission that it lacks, beforehand and when it is refused', async () => {
    const pool = await open(newSet());
    expect(await pool.lacks()).toEqual([]);
    azure.denied.push(`${SETS}/delete/action`);
    expect(await pool.lacks()).toEqual([`${SETS}/delete/action`]);
    const error = await pool.retire((await pool.observe(question())).nodes, attempt()).catch((failure) => failure);
    azure.denied.pop();
    expect(error.kind).toBe('denied');
    expect(explain(error)).toMatch(/does not have authorization.*AuthorizationFailed.*role\.json/s);
  });

  it.each([
    (name) => ({ publisher: 'Canonical', offer: name, sku: 'server', version: 'latest' }),
    (name) => ({ sharedGalleryImageId: `/SharedGalleries/g/Images/${name}/Versions/latest` }),
    (name) => ({ communityGalleryImageId: `/CommunityGalleries/g/Images/${name}` }),
  ])('resolves and pins a floating image from elsewhere (%#)', async (referenceTo) => {
    const set = newSet({ imageReference: referenceTo(`set${serial + 1}`) });
    const pool = await open(set);
    const { target: good } = await pool.head(question());
    set.image.publish('1.1.0');
    const view = await pool.observe(question([good]));
    expect([view.target.label, view.nodes[0].revision]).toEqual([expect.stringContaining('1.1.0'), good.id]);
    expect(await pool.obstacle(good)).toBeUndefined();
    await pool.pin(good, attempt());
    expect(set.group.image().name).toBe('1.0.0');
  });

  it('finds an image for --to, and knows what it cannot go back to', async () => {
    const set = newSet();
    const pool = await open(set);
    const { target: first } = await pool.head(question());
    set.image.publish('1.1.0');
    expect((await pool.find('1.0.0')).id).toBe(first.id);
    expect((await pool.find(`${set.image.id}/versions/1.1.0`)).id).toBe((await pool.find('latest')).id);
    for (const [reference, kind] of [
      ['7', 'invalid'],
      ['9.9.9', 'missing'],
      [`${azure.groupId}/providers/Microsoft.Compute/images/none`, 'missing'],
    ]) {
      await expect(pool.find(reference)).rejects.toMatchObject({ kind });
    }
    set.image.delete('1.0.0');
    expect(await pool.obstacle(first)).toMatch(/1\.0\.0 does not exist/);
    set.change({ priority: 'Spot' });
    expect(await pool.obstacle(first)).toBe('Azure takes no change to priority by PATCH');
  });
});

it('takes overprovisioning for on where a Uniform set does not say', async () => {
  const set = azure.scaleSet('unsaid');
  delete set.properties.overprovision;
  const { pool } = await siteOn(azure, specOf(set));
  const { settings } = await pool.observe({ revisions: [], operations: [] });
  expect(settings).toEqual([{ key: 'overprovision', value: 'true', needed: 'false' }]);
});
