import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { kubernetesCluster, openApi } from '../src/adapters/kubernetes/index.ts';
import { systemClock } from '../src/adapters/local/clock.ts';
import { requestFor, runLocally } from '../src/engine/index.ts';
import { defaultPolicy } from '../src/rollout/model/policy.ts';
import { World } from '../src/simulator/world.ts';
import { startKubernetes, until } from '../test/rigs/kubernetes/index.ts';
import { programs } from '../test/rigs/programs.ts';
import { type Row, upTo } from './row.ts';

type Rig = Awaited<ReturnType<typeof startKubernetes>>;

const NODE = 'old-1';

const joinSuccessor = (rig: Rig): Promise<unknown> =>
  rig.join({ name: 'new-1', providerId: 'new-1', zone: 'a', pods: 250 });

async function kubectl(rig: Rig): Promise<void> {
  await joinSuccessor(rig);
  await promisify(execFile)(programs('kubernetes')('kubectl'), ['--kubeconfig', rig.adminKubeconfig, 'drain', NODE]);
}

/** A whole rollout of a simulated pool of one machine, whose Node is the real one. */
async function noderoll(rig: Rig): Promise<void> {
  const health = { ...defaultPolicy.health, healthyAfter: 1 };
  const world = new World(systemClock, {
    size: 1,
    kubernetes: false,
    bootMs: () => 0,
    policy: { ...defaultPolicy, health },
  });
  const api = await openApi({ kind: 'file', path: rig.kubeconfig }, { clock: systemClock, env: {} });
  const cluster = kubernetesCluster(api, 'workers', systemClock);
  const site = world.site({ cluster: async () => cluster });
  world.group.listeners.push({ changed: ({ state }) => void (state === 'starting' && joinSuccessor(rig)) });
  world.group.publish({ name: 'v2' });
  await runLocally(site, { request: requestFor(site, { kind: 'start', by: 'the benchmark' }) });
}

/** Seconds from the cordon until the last of 110 pods is gone, each polled ten times a second. */
async function timed(drainer: (rig: Rig) => Promise<void>, tight: boolean): Promise<number> {
  const rig = await startKubernetes();
  try {
    await rig.join({ name: NODE, providerId: NODE, zone: 'a', pods: 250 });
    const budget = tight ? { maxUnavailable: 1 } : undefined;
    await Promise.all(upTo(10).map((index) => rig.deploy({ name: `app-${index}`, replicas: 11, budget })));
    rig.behaviour.readyDelayMs = 1000;
    const isEmpty = async (): Promise<boolean> =>
      (await rig.api.list(`/api/v1/pods?fieldSelector=spec.nodeName=${NODE}&limit=1`)).length === 0;
    const draining = drainer(rig);
    await until('the cordon', async () => (await rig.api.get(`/api/v1/nodes/${NODE}`)).spec.unschedulable);
    const began = performance.now();
    await until('an empty node', isEmpty, 300_000);
    const seconds = (performance.now() - began) / 1000;
    await draining;
    return seconds;
  } finally {
    await rig.stop();
  }
}

export async function* drain(): AsyncGenerator<Row> {
  for (const tight of [false, true]) {
    const [theirs, ours] = [await timed(kubectl, tight), await timed(noderoll, tight)];
    const least = tight ? 2 : 1;
    yield {
      what: `Drain of 110 pods, ${tight ? 'under tight budgets' : 'no budget'}`,
      target: `≥ ${least} × as fast as kubectl drain`,
      measured: `${ours.toFixed(1)} s against ${theirs.toFixed(1)} s: ${(theirs / ours).toFixed(1)} ×`,
      met: theirs / ours >= least,
    };
  }
}
