import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { webhookCheck } from '../../src/adapters/http/checks.ts';
import { kubernetesCluster, openApi } from '../../src/adapters/kubernetes/index.ts';
import { systemClock } from '../../src/adapters/local/clock.ts';
import { requestFor, step, sweep } from '../../src/library/index.ts';
import { isTransient } from '../../src/ports/failure.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { SCALING_GROUP } from '../../src/simulator/group-view.ts';
import { transcript } from '../../src/simulator/transcript.ts';
import { World } from '../../src/simulator/world.ts';
import { startKubernetes } from './kubernetes/index.ts';
import { isUp } from './kubernetes/pod-status.ts';
import { programs } from './programs.ts';

export const [SECOND, MINUTE] = [1000, 60_000];

/** A pod that crashes is failing after three seconds. No load can reach `bootTimeout` or `drain.timeout`: only `skip` does. */
const HEALTH = { ...defaultPolicy.health, intervalMs: 250, healthyAfter: 1, bootTimeoutMs: 5 * MINUTE };
const TRAITS = { ...SCALING_GROUP, readEveryMs: 0, lagMs: 0 };
const BETWEEN_STEPS_MS = 150;
const PATIENCE_MS = MINUTE;

/** Keeps a Node for each machine of the group that has booted. One whose machine is gone dies, and stays. */
function nodeKeeper(kube, group, pool, traitsOf) {
  const joined = new Map();
  const nameOf = (id) => `${pool}-${id}`;
  // As EC2's, which alone are matched to a Node without a look at the server's clock.
  const providerIdOf = (id) => `aws:///zone/i-${Buffer.from(nameOf(id)).toString('hex')}`;
  async function join(machine) {
    const { id, zone } = machine;
    const traits = traitsOf(machine);
    joined.set(id, true);
    const labels = { pool, ...traits?.labels };
    await kube.join({ name: nameOf(id), providerId: providerIdOf(id), zone, ...traits, labels });
  }
  async function sync() {
    for (const [id, alive] of joined) {
      const machine = group.machines.get(id);
      if (!alive || (machine && !machine.reclaimed)) continue;
      joined.set(id, false);
      await kube.kill(nameOf(id));
    }
    const booted = group.live().filter(({ id, booted }) => booted && !joined.has(id));
    await pMap(booted, join, { concurrency: 16 });
  }
  return { nameOf, providerIdOf, sync };
}

/**
 * A simulated group of two machines, `old-1` and `old-2`, whose Nodes are in a real cluster. The engine runs in this
 * process, and only while the test takes steps. Other options are the group's.
 *
 * Its clock runs as the real one, but for what `skip` adds. The API server's cannot be moved, so a pod that is made after
 * a skip looks that much older. Where that matters, begin `behindMs` in the past.
 */
async function openPool(kube, api, name, { policy = {}, node, behindMs = 0, ...options } = {}) {
  let aheadMs = -behindMs;
  const clock = { ...systemClock, now: () => Date.now() + aheadMs };
  const began = clock.now();
  const [health, drain] = [
    { ...HEALTH, ...policy.health },
    { ...defaultPolicy.drain, ...policy.drain },
  ];
  const world = new World(clock, {
    size: 2,
    bootMs: () => 0,
    ...options,
    traits: TRAITS,
    kubernetes: false,
    policy: { ...defaultPolicy, ...policy, health, drain },
  });
  const { group } = world;
  const traits = new Map([[group.image(), node]]);
  const { nameOf, providerIdOf, sync } = nodeKeeper(kube, group, name, (machine) => {
    const ofImage = traits.get(machine.image);
    return typeof ofImage === 'function' ? ofImage(machine) : ofImage;
  });
  world.read = () => {
    const view = world.view();
    return { ...view, nodes: view.nodes.map((one) => ({ ...one, providerId: providerIdOf(one.id) })) };
  };
  const cluster = kubernetesCluster(api, name, clock);
  const plain = world.site({ cluster: async () => cluster, check: (spec, subject) => webhookCheck(spec, subject, {}) });
  let probed = [];
  const probe = (target, policy) => {
    probed.push(target.address);
    return plain.probe(target, policy);
  };
  const site = { ...plain, probe };
  const run = { sending: [] };
  let latest;
  await sync();

  async function takeStep(request) {
    world.catchUp();
    await sync();
    probed = [];
    try {
      latest = await step(site, run, request);
    } catch (error) {
      if (!isTransient(error)) throw error;
      await takeStep(request);
    }
  }

  const pool = {
    name,
    group,
    random: world.random,
    clock,
    nameOf,
    story: () => transcript(world.lines, began),
    /** The machines that the journal's lines of this kind are about. */
    said: (kind) => world.lines.filter((line) => line.kind === kind).map((line) => line.node),
    record: () => latest.record,
    quarantined: () => latest.record.quarantined.map(({ id }) => id),
    ids: () => group.live().map(({ id }) => id),
    /** The machines that the last step probed. */
    probed: () => probed,
    /** Makes a machine's port answer 503, or with `false` 200 again. */
    breakPort: (id, broken = true) => group.afflict(group.machines.get(id), broken ? 'answers-503' : undefined),
    node: (id) => kube.api.get(`/api/v1/nodes/${nameOf(id)}`),

    /** Makes a workload with one of the makers of `kube`, on the machine `on` if given, but free to leave it. */
    async run(maker, { podSpec, on, ...workload }) {
      const others = on ? pool.ids().filter((id) => id !== on) : [];
      const cordon = (unschedulable) =>
        Promise.all(others.map((id) => kube.api.patch(`/api/v1/nodes/${nameOf(id)}`, { spec: { unschedulable } })));
      const nodeSelector = { pool: name, ...podSpec?.nodeSelector };
      await cordon(true);
      const made = await kube[maker]({ ...workload, namespace: name, podSpec: { ...podSpec, nodeSelector } });
      await cordon(null);
      const pods = () => kube.api.list(`/api/v1/namespaces/${name}/pods?labelSelector=app=${workload.name}`);
      const machinesOf = (pods) => pods.map(({ spec }) => spec.nodeName?.slice(name.length + 1)).sort();
      return {
        ...made,
        pods,
        /** The machine of each of its pods, and of each Ready one. */
        placedOn: async () => machinesOf(await pods()),
        readyOn: async () => machinesOf((await pods()).filter(isUp)),
      };
    },

    /** Publishes `v2`, which may have a `defect` of the simulator's, and starts. `node`: the traits of its Nodes. */
    roll({ defect, node: nodeTraits, ...flags } = {}) {
      const image = { name: `v${group.versions.length + 1}`, defect };
      traits.set(image, nodeTraits);
      group.publish(image);
      return pool.order('start', flags);
    },
    order: (kind, flags) => takeStep(requestFor(site, { kind, by: 'ada', ...flags })),
    /** Whether a sweep would have the pool looked at. */
    isSwept: async () => (await sweep([site], { budgetMs: MINUTE }))[0].result === 'dispatched',
    /** Moves the clock on, and takes one step. */
    skip(ms) {
      aheadMs += ms;
      return takeStep();
    },
    /** Moves the clock on in steps that are close enough for all the time to count as trying. */
    async spend(ms) {
      for (let left = ms; left > 0; left -= 12 * SECOND) await pool.skip(Math.min(left, 12 * SECOND));
    },
    /** Enough steps for a node to be judged, cordoned, emptied and removed, if nothing holds it. */
    async linger() {
      for (let count = 0; count < 8; count += 1) await sleep(BETWEEN_STEPS_MS).then(() => takeStep());
    },
    /** Takes steps until the condition holds. */
    async until(condition) {
      const deadline = Date.now() + PATIENCE_MS;
      while (!(await condition())) {
        if (Date.now() > deadline) throw new Error(`Timed out waiting for ${condition}`);
        if (latest?.next.waitMs !== 0 || latest.next.kind !== 'step') await sleep(BETWEEN_STEPS_MS);
        await takeStep();
      }
    },
    /** Takes steps until the journal has a line of this kind, about this machine if given. */
    says: (kind, id) => pool.until(() => pool.said(kind).some((about) => id === undefined || about === id)),
    /** Takes steps to the end or a halt, and gives `succeeded: REASON`, `halted by CAUSE: TEXT` and so on. */
    async ends() {
      await takeStep();
      await pool.until(() => latest.next.kind !== 'step');
      const { rollout, last, answers } = latest.record;
      if (rollout) return rollout.halts.map(({ cause, text }) => `halted by ${cause}: ${text}`).join('\n');
      const { outcome, reason } = last ?? answers.at(-1);
      return `${outcome}: ${reason}`;
    },
  };
  return pool;
}

/**
 * Stories on one real control plane. `define(story, lastly)` calls `story(name, tell)` for those that run side by side, and
 * `lastly` for one that would slow them. `tell` gets `{pool(options), kube, expect}`. A failure prints the journal.
 */
export function stepping(title, define) {
  describe.skipIf(!programs('kubernetes'))(title, () => {
    let kube;
    let api;
    let count = 0;
    beforeAll(async () => {
      kube = await startKubernetes();
      api = await openApi({ kind: 'file', path: kube.kubeconfig }, { clock: systemClock, env: {} });
    });
    afterAll(() => kube?.stop());

    const through = (test) => (name, tell) =>
      test(name, ({ expect, onTestFailed, onTestFinished }) => {
        async function pool(options) {
          const opened = await openPool(kube, api, `pool-${++count}`, options);
          onTestFailed(() => console.error(opened.story()));
          return opened;
        }
        return tell({ pool, kube, expect, onTestFinished });
      });
    define(through(it.concurrent), through(it));
  });
}
