import { setTimeout as sleep } from 'node:timers/promises';
import { raced } from '../kubernetes/client.ts';
import { startKubernetes, until } from '../kubernetes/index.ts';
import { healthServers } from '../moto/health-servers.ts';
import { addressIn, claimNetwork } from '../network.ts';
import { CRDS, install, NODE_CLAIMS, NODE_CLASSES, NODE_POOLS } from './crds.ts';
import { provisionAndDisrupt } from './disruption.ts';
import { reconcile } from './node-claims.ts';
import { hashClass, hashPool, resolveImages } from './node-classes.ts';
import { ARCHITECTURE, CLASS_HASH, holds, membersOf, nameOf, PODS_A_NODE, POOL_HASH, POOL_LABEL } from './objects.ts';

// A model of Karpenter's controllers on a real control plane. Its loop runs twice a second where theirs waits 10 s, so
// it takes whatever is left open sooner than Karpenter would. It has no expiry, no Spot and one size of machine.

const TICK_MS = 500;

/** EC2, as far as Karpenter needs it. Each EC2NodeClass's `role` has AMI releases of its own, so that stories do not meet. */
function cloudIn(network) {
  const [releases, machines] = [new Map(), new Map()];
  const amis = () => [...releases.values()].flat(2);
  return {
    releases,
    /** Every machine that was ever launched. */
    launched: () => [...machines.values()],
    machineOf: (claim) => machines.get(nameOf(claim)),
    /** `behaviour` is that of port 10256, or `never-joins`. Gives the AMIs, by architecture. */
    publish(role, behaviour = 'ok') {
      const number = amis().length;
      const release = ['amd64', 'arm64'].map((architecture) => ({
        id: `ami-${number}${architecture}`,
        architecture,
        behaviour,
      }));
      releases.set(role, [...(releases.get(role) ?? []), release]);
      return Object.fromEntries(release.map(({ architecture, id }) => [architecture, id]));
    },
    launch(claim, image) {
      const number = machines.size + 1;
      const machine = machines.get(nameOf(claim)) ?? {
        id: nameOf(claim),
        name: `node-${nameOf(claim)}`,
        pool: claim.metadata.labels[POOL_LABEL],
        providerId: `aws:///us-east-1a/i-${String(number).padStart(17, '0')}`,
        zone: 'us-east-1a',
        address: addressIn(network, number),
        image,
        behaviour: amis().find(({ id }) => id === image).behaviour,
        launchedAt: Date.now(),
      };
      machines.set(machine.id, machine);
      return machine;
    },
    terminate: (claim) => Object.assign(machines.get(nameOf(claim)) ?? {}, { behaviour: 'refuse' }),
  };
}

export async function startKarpenter() {
  const [kube, network] = await Promise.all([startKubernetes(), claimNetwork()]);
  const { api } = kube;
  await install(api, CRDS);
  const rig = { kube, cloud: cloudIn(network), commands: new Map(), disrupted: [] };
  const servers = healthServers(({ behaviour }) => (behaviour === 'never-joins' ? 'refuse' : behaviour));

  async function tick() {
    const paths = [NODE_POOLS, NODE_CLASSES, NODE_CLAIMS, '/api/v1/nodes', '/api/v1/pods'];
    const [pools, classes, claims, nodes, pods] = await Promise.all(paths.map(api.list));
    const each = (list, work) => Promise.all(list.map((one) => work(one).catch(raced)));
    await each(classes, async (one) => {
      await resolveImages(api, one, rig.cloud.releases.get(one.spec.role) ?? []);
      await hashClass(api, one);
    });
    await each(pools, async (pool) => {
      await hashPool(api, pool);
      const objects = membersOf(pool, { classes, claims, nodes, pods });
      if (!pool.metadata.annotations?.[POOL_HASH] || !objects.nodeClass?.metadata.annotations?.[CLASS_HASH]) return;
      await each(objects.members, (member) => reconcile(rig, member, objects));
      await provisionAndDisrupt(rig, objects);
    });
    await servers.sync(rig.cloud.launched());
  }
  let running = true;
  const loop = (async () => {
    while (running) await tick().then(() => sleep(TICK_MS));
  })();

  return {
    ...rig,

    /** An EC2NodeClass on a floating alias, with a first release. */
    async nodeClass(name) {
      const first = rig.cloud.publish(name);
      const tagged = [{ tags: { cluster: 'test' } }];
      await api.post(NODE_CLASSES, {
        apiVersion: 'karpenter.k8s.aws/v1',
        kind: 'EC2NodeClass',
        metadata: { name },
        spec: {
          role: name,
          amiSelectorTerms: [{ alias: 'al2023@latest' }],
          subnetSelectorTerms: tagged,
          securityGroupSelectorTerms: tagged,
        },
      });
      const path = `${NODE_CLASSES}/${name}`;
      return {
        name,
        path,
        first,
        read: () => api.get(path),
        select: (...amiSelectorTerms) => api.patch(path, { spec: { amiSelectorTerms } }),
        async publish(behaviour) {
          const images = rig.cloud.publish(name, behaviour);
          // While it is pinned, only our copy resolves the alias.
          await until('the alias to resolve', async () =>
            (await api.list(NODE_CLASSES)).some(({ status }) => status?.amis?.some(({ id }) => id === images.amd64)),
          );
          return images;
        },
      };
    },

    /** A NodePool, and a Deployment that fills `size` of its nodes. */
    async nodePool(name, nodeClass, { size = 3, architecture = 'amd64', ...disruption } = {}) {
      await api.post(NODE_POOLS, {
        apiVersion: 'karpenter.sh/v1',
        kind: 'NodePool',
        metadata: { name },
        spec: {
          disruption: { consolidateAfter: 'Never', budgets: [{ nodes: '2' }], ...disruption },
          template: {
            spec: {
              nodeClassRef: { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: nodeClass.name },
              requirements: [{ key: ARCHITECTURE, operator: 'In', values: [architecture] }],
            },
          },
        },
      });
      const podSpec = { nodeSelector: { [POOL_LABEL]: name } };
      const app = await kube.deploy({ name, namespace: name, replicas: size * PODS_A_NODE, podSpec });
      const list = (path) => api.list(`${path}?labelSelector=${POOL_LABEL}%3D${name}`);
      await until('its claims', async () => (await list(NODE_CLAIMS)).every((claim) => holds(claim, 'Initialized')));
      const path = `${NODE_POOLS}/${name}`;
      return {
        name,
        path,
        read: () => api.get(path),
        nodes: () => list('/api/v1/nodes'),
        claims: () => list(NODE_CLAIMS),
        /** The image of each claim. */
        images: async () => (await list(NODE_CLAIMS)).map(({ status }) => status?.imageID).sort(),
        launched: (image) => rig.cloud.launched().filter((one) => one.pool === name && one.image === image).length,
        disrupted: (reason) => rig.disrupted.filter((one) => one.pool === name && one.reason === reason),
        scaleTo: (nodes) => api.patch(app.path, { spec: { replicas: nodes * PODS_A_NODE } }),
      };
    },

    async stop() {
      running = false;
      await loop;
      await Promise.all([servers.sync([]), kube.stop()]);
    },
  };
}
