import { until } from '../rigs/kubernetes/index.ts';
import { SHORT_BOOT, SHORT_DRAIN, situations } from '../rigs/situations.ts';

const WEB = { name: 'web', replicas: 6, budget: { minAvailable: 4 } };
const AGENT = { name: 'agent', replicas: 3 };
const GPU = 'nvidia.com/gpu';
const CILIUM = { key: 'node.cilium.io/agent-not-ready', value: 'true', effect: 'NoSchedule' };

/** The fate of one app's pods on a Node. */
const only = (app, fate) => (pod) => (pod.metadata.labels?.app === app ? fate : undefined);

situations('a new node', (situation) => {
  /** The image is rolled back for `why`, and no old node or pod has noticed. */
  async function isTurnedAway(expect, workers, why) {
    const { log } = await workers.rollsBack();
    expect([await workers.ids(), workers.evicted()], log).toEqual([workers.originals, []]);
    expect(log).toMatch(why);
  }

  situation('whose DaemonSet pod crashes is rolled back, with no eviction', async ({ pool, expect }) => {
    const workers = await pool();
    await Promise.all([workers.run('deploy', WEB), workers.run('daemonSet', AGENT)]);
    await workers.publish('ok', { fate: only('agent', 'crash') });
    await isTurnedAway(expect, workers, /agent.*CrashLoopBackOff/);
  });

  // aws/karpenter-provider-aws#4793
  situation('with no room for its DaemonSet pod takes no evictions', async ({ pool, expect }) => {
    const workers = await pool({ policy: SHORT_BOOT });
    const container = { resources: { requests: { cpu: '2' } } };
    await Promise.all([workers.run('deploy', WEB), workers.run('daemonSet', { ...AGENT, container })]);
    await workers.publish('ok', { offers: { cpu: '1' } });
    await isTurnedAway(expect, workers, /agent/);
  });

  // kubernetes/kubernetes#119960: a Node is Ready whatever its static pods do.
  situation('whose static pod crashes is rolled back', async ({ pool, expect }) => {
    const staticPod = { namespace: 'static', image: 'proxy' };
    const workers = await pool({ node: { staticPod }, policy: SHORT_BOOT });
    await workers.run('deploy', WEB);
    await workers.publish('ok', {
      staticPod,
      fate: ({ metadata }) => (metadata.namespace === 'static' ? 'crash' : undefined),
    });
    await isTurnedAway(expect, workers, /static.*CrashLoopBackOff/);
  });

  situation(
    'takes no evictions until its taint is gone and its DaemonSet pod is Ready',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 1 });
      await workers.run('deploy', { name: 'web' });
      await workers.run('daemonSet', { name: 'agent' });
      let agent = 'never-ready';
      await workers.publish('ok', { taints: [CILIUM], fate: (pod) => only('agent', agent)(pod) });
      const ended = workers.succeeds();
      const tainted = await until('a new Node', () =>
        workers.nodes().find(({ spec }) => spec.taints?.[0]?.key === CILIUM.key),
      );
      await workers.shows(/cilium/);
      await estate.kube.settle(tainted.metadata.name, { taints: [CILIUM] });
      await workers.shows(/DaemonSet|\/agent/);
      expect(workers.evicted()).toEqual([]);
      agent = 'ready';
      await ended;
      expect(workers.evicted()).toHaveLength(1);
    },
  );

  for (const [what, traits, why] of [
    ['a startup taint', { taints: [CILIUM] }, /cilium/],
    ['a CSI driver’s taint', { taints: [{ key: 'ebs.csi.aws.com/agent-not-ready', effect: 'NoExecute' }] }, /ebs\.csi/],
    ['a readiness taint', { taints: [{ key: 'readiness.k8s.io/network', effect: 'NoSchedule' }] }, /readiness/],
    ['someone’s cordon', { cordoned: true }, /cordon/],
    ['a Node that is not Ready', { ready: false }, /Ready/],
  ]) {
    situation(`with ${what} for good costs no old node`, async ({ pool, expect }) => {
      const workers = await pool({ policy: { ...SHORT_BOOT, maxSurge: 2 } });
      await workers.run('deploy', WEB);
      await workers.publish('ok', traits);
      await isTurnedAway(expect, workers, why);
    });
  }

  situation('with a kubelet that is too new fails long before bootTimeout', async ({ pool, expect }) => {
    const workers = await pool({ policy: { health: { bootTimeout: '1h' } } });
    await workers.publish('ok', { kubeletVersion: 'v1.99.0' });
    await isTurnedAway(expect, workers, /v1\.99/);
  });

  situation('may have a taint that the old ones have too', async ({ pool, expect }) => {
    const taint = { key: 'dedicated', value: 'web', effect: 'NoSchedule' };
    const workers = await pool({ size: 2, node: { taints: [taint] } });
    const web = await workers.run('deploy', { ...WEB, podSpec: { tolerations: [taint] } });
    await workers.publish();
    await workers.succeeds();
    expect(web.leastReady).toBeGreaterThanOrEqual(4);
  });

  // awslabs/amazon-eks-ami#2342
  situation('that offers no GPU is rolled back', async ({ pool, expect }) => {
    const workers = await pool({ node: { offers: { [GPU]: '1' } }, policy: SHORT_BOOT });
    await workers.run('deploy', { name: 'model', replicas: 3, container: { resources: { limits: { [GPU]: '1' } } } });
    await workers.publish('ok', {});
    await isTurnedAway(expect, workers, /nvidia\.com\/gpu/);
  });

  // bottlerocket-os/bottlerocket#4472
  situation('with too little memory for the old one’s pod costs no old node', async ({ pool, expect }) => {
    const workers = await pool({ node: { offers: { memory: '1437Mi' } }, policy: { ...SHORT_BOOT, ...SHORT_DRAIN } });
    await workers.run('deploy', {
      name: 'web',
      replicas: 3,
      container: { resources: { requests: { memory: '1Gi' } } },
    });
    await workers.publish('ok', { offers: { memory: '288Mi' } });
    await isTurnedAway(expect, workers, /memory/);
  });

  for (const [what, fate, policy] of [
    ['stay in ContainerCreating', 'no-sandbox', SHORT_DRAIN],
    ['cannot pull', 'no-pull', {}],
    // kubernetes/kubernetes#72593
    ['are rejected by its kubelet', 'rejected', SHORT_DRAIN],
  ]) {
    situation(`on which pods ${what} is rolled back, and they serve again`, async ({ pool, expect }) => {
      const workers = await pool({ policy });
      const [web] = await Promise.all([workers.run('deploy', WEB), workers.run('daemonSet', AGENT)]);
      await workers.publish('ok', { fate: only('web', fate) });
      const { log } = await workers.rollsBack();
      await until('six Ready pods', () => web.ready() === 6);
      expect(web.leastReady, log).toBeGreaterThanOrEqual(4);
      expect(await workers.ids(), log).toEqual(workers.originals);
    });
  }

  // awslabs/amazon-eks-ami#1866
  situation('on which pods start well, and then run out of memory, is rolled back', async ({ pool, expect }) => {
    const workers = await pool({ policy: { checkpoints: [{ at: 1, soak: '1h' }] } });
    const web = await workers.run('deploy', WEB);
    let fate = 'ready';
    await workers.publish('ok', { fate: () => fate });
    const ended = workers.rollsBack();
    await until('an old node to go', async () => (await workers.kept()) === 2, 200_000);
    await workers.shows(/"phase": ?"soak"/);
    fate = 'crash';
    await ended;
    await until('six Ready pods', () => web.ready() === 6);
    expect(await workers.quarantined()).toHaveLength(1);
  });
});
