import { afterAll, beforeAll, describe, vi } from 'vitest';
import { kubernetesCluster, openApi } from '../../../src/adapters/kubernetes/index.ts';
import { systemClock as clock } from '../../../src/adapters/local/clock.ts';
import { clusterContract } from '../../contracts/cluster.ts';
import { startKubernetes } from '../../rigs/kubernetes/index.ts';
import { apart, spread } from '../../rigs/kubernetes/workloads.ts';
import { programs } from '../../rigs/programs.ts';

const MAKERS = {
  managed: 'deploy',
  stateful: 'statefulSet',
  daemon: 'daemonSet',
  operator: 'operator',
  job: 'job',
  bare: 'pod',
};
const IMAGES = { crashes: 'crash', 'no-such-image': 'no-pull', 'never-ready': 'never-ready' };
const TOPOLOGY = { host: 'kubernetes.io/hostname', zone: 'topology.kubernetes.io/zone' };

/** The contract's words for a workload, in Kubernetes'. */
function translate(spec, pool) {
  const { name, doNotDisrupt, hostPort } = spec;
  return {
    name,
    namespace: pool,
    replicas: spec.replicas,
    wait: false,
    image: IMAGES[spec.ailment],
    budget: spec.budgets && { minAvailable: spec.budgets[0] },
    claims: spec.volumes !== undefined,
    annotations: doNotDisrupt && {
      'karpenter.sh/do-not-disrupt': doNotDisrupt === true ? 'true' : `${doNotDisrupt}ms`,
    },
    container: { resources: { requests: spec.requests }, ports: hostPort && [{ containerPort: hostPort, hostPort }] },
    podSpec: {
      nodeSelector: { pool, ...spec.requires },
      nodeName: spec.nodeName,
      terminationGracePeriodSeconds: spec.graceMs && spec.graceMs / 1000,
      tolerations: spec.toleratesCordon ? [{ operator: 'Exists' }] : spec.tolerations,
      volumes: spec.emptyDir && [{ name: 'scratch', emptyDir: {} }],
      ...(spec.onePer && apart(name, TOPOLOGY[spec.onePer])),
      ...(spec.spread && spread(name, TOPOLOGY[spec.spread.over])),
    },
  };
}

describe.skipIf(!programs('kubernetes'))('a real API server as a Cluster', () => {
  let rig;
  let count = 0;
  beforeAll(async () => {
    rig = await startKubernetes();
  });
  afterAll(() => rig?.stop());

  async function befall({ name }, what) {
    const path = `/api/v1/nodes/${name}`;
    const taint = (key) => [{ key, effect: 'NoSchedule' }];
    if (what === 'dies') return rig.kill(name);
    if (what === 'departs') return rig.api.patch(path, { spec: { taints: taint('ToBeDeletedByClusterAutoscaler') } });
    if (what === 'cordoned') {
      return rig.api.patch(path, { spec: { unschedulable: true, taints: taint('node.kubernetes.io/unschedulable') } });
    }
    const { conditions } = (await rig.api.get(path)).status;
    return rig.api.patch(`${path}/status`, { status: { conditions: [...conditions, { type: what, status: 'True' }] } });
  }

  async function withFailingEtcd() {
    const front = await rig.front();
    front.intercept = ({ url }, response) =>
      url.startsWith('/readyz') && response.writeHead(500).end('[+]ping ok\n[-]etcd failed: reason withheld\n');
    return front.kubeconfig;
  }

  clusterContract(async ({ taints, offers, noSandbox, blind, isControlPlane }) => {
    const pool = `pool-${++count}`;
    const machines = ['a', 'b', 'c'].map((zone) => {
      const name = `${pool}-${zone}`;
      return { id: name, name, providerId: `gce://project/${zone}/${name}`, zone, address: '127.0.0.1' };
    });
    const fate = noSandbox ? 'no-sandbox' : undefined;
    const labels = { pool, ...(isControlPlane && { 'node-role.kubernetes.io/control-plane': '' }) };
    await Promise.all(machines.map((machine) => rig.join({ ...machine, labels, taints, offers, fate })));
    const path = isControlPlane
      ? await withFailingEtcd()
      : rig.kubeconfigFor({ token: blind ? 'no-volumes' : 'noderoll' });
    const made = new Map();
    return {
      cluster: kubernetesCluster(await openApi({ kind: 'file', path }, { clock, env: {} }), pool, clock),
      machines,
      namespace: pool,
      now: Date.now,
      eventually: (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 }),
      befall,
      async deploy(spec) {
        const where = { namespace: pool, claim: `data-${spec.name}-0`, zone: 'a', node: machines[0].name };
        const volume = spec.volumes && (await rig[`${spec.volumes}Volume`](where));
        if (spec.detachMs) await rig.attach(volume, where.node);
        made.set(spec.name, await rig[MAKERS[spec.kind ?? 'managed']](translate(spec, pool)));
      },
      release: (name, ailment) => made.get(name).release(IMAGES[ailment]),
    };
  });
});
