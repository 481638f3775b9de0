import { azureCloud } from '../../src/adapters/azure/cloud.ts';
import { gcpCloud } from '../../src/adapters/gcp/cloud.ts';
import { adoptPool, sweep } from '../../src/engine/index.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { anyTime } from '../../src/rollout/model/schedule.ts';
import { memoryStore } from '../../src/simulator/memory-store.ts';
import { startAzure } from './azure/index.ts';
import { specOf } from './azure/site.ts';
import { startGcp } from './gcp/index.ts';
import { ROLES } from './gcp/roles.ts';

const SHARED = { mode: 'replace', policy: defaultPolicy, written: [] };

/** By the kind of pool: a fake cloud, and how to add to it a pool that has no nodes. `change` gives it a new revision. */
const KINDS = {
  async azure() {
    const rig = await startAzure();
    const image = rig.galleryImage('shared');
    image.publish('1.0.0', { publishedAt: rig.now() - 1000 });
    const add = (name) => {
      const set = rig.scaleSet(name, { size: 0, image });
      const setUserData = (text) => set.change({ userData: btoa(text) });
      setUserData('first');
      return { spec: specOf(set), change: () => setUserData('second') };
    };
    return { rig, add, open: () => azureCloud(rig.options) };
  },
  async aks() {
    const rig = await startAzure();
    const add = (name) => {
      const pool = rig.agentPool(name, { size: 0 });
      return { spec: specOf(pool), change: () => Object.assign(pool, { kubernetes: '1.99.0' }) };
    };
    return { rig, add, open: () => azureCloud(rig.options) };
  },
  async gcp() {
    const rig = await startGcp({ virtual: true });
    const image = rig.compute.addImage('shared', { family: 'shared' });
    rig.grant('step', ROLES.step);
    const add = (name) => {
      const group = rig.addGroup({ name, size: 0 });
      group.setTemplate(rig.compute.addTemplate(`${name}-shared`, image, { scope: 'global' }));
      return { spec: { ...SHARED, kind: 'gcp', address: group.address }, change: () => group.publish() };
    };
    return { rig, add, open: () => gcpCloud(rig.options('step')) };
  },
  async gke() {
    const rig = await startGcp({ virtual: true });
    rig.grant('step', ROLES.step);
    const add = (name) => {
      const pool = rig
        .addCluster({ name, version: '1.34.1-gke.100', zones: [`us-central1-a`] })
        .addPool({ name, perZone: 0 });
      const spec = { ...SHARED, kind: 'gke', mode: 'supervise', address: { nodePool: pool.path } };
      return { spec, change: () => Object.assign(pool, { version: '1.35.1-gke.100' }) };
    };
    return { rig, add, open: () => gcpCloud(rig.options('step')) };
  },
};

export const FLEET_KINDS = Object.keys(KINDS);

/** Adopted pools of one kind. Each `sweep` is that of a function that starts cold: `{calls, results}`. */
export async function idleFleet(kind, count) {
  const { rig, add, open } = await KINDS[kind]();
  const pools = Array.from({ length: count }, (_, index) => ({ name: `pool-${index}`, ...add(`pool-${index}`) }));
  const store = memoryStore();
  const sitesOn = (cloud) =>
    pools.map(({ name, spec }) => ({
      name,
      policy: defaultPolicy,
      schedule: anyTime,
      store,
      fleet: { store, maxPerCluster: 1 },
      pool: () => cloud.pool({ ...spec, name }),
      probe: async () => ({ kind: 'silent', detail: 'it has no nodes' }),
      notifiers: [],
      log: () => undefined,
      clock: rig.clock,
    }));
  for (const site of sitesOn(open())) {
    await adoptPool(site);
    // Azure refills a subscription's lists at five a second.
    await rig.clock.sleep(1000);
  }
  return {
    pools,
    rig,
    async sweep() {
      const before = rig.calls.length;
      const results = await sweep(sitesOn(open()), { budgetMs: 240_000 });
      return { calls: rig.calls.length - before, results };
    },
  };
}
