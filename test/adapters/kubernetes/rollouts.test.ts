import { startWebhook } from '../../rigs/checks.ts';
import { mounting } from '../../rigs/kubernetes/volumes.ts';
import { apart } from '../../rigs/kubernetes/workloads.ts';
import { MINUTE, SECOND, stepping } from '../../rigs/stepping.ts';

// What the CLI on moto cannot show, or only slowly: minutes of waiting, many nodes, and the order of single steps.

const OLD = ['old-1', 'old-2'];
const BALANCERS = { names: ['ingress'], afterMs: 0 };
const ONE_IS_ENOUGH = { maxUnhealthyUpgraded: 0 };
const LONG_SOAK = { poolSoakMs: 60 * MINUTE };
const SHORT_DRAIN = { timeoutMs: 2 * MINUTE };
const PLEA = { 'karpenter.sh/do-not-disrupt': 'true' };
const asking = (requests) => ({ resources: { requests } });
const isIn = (workers, phase) => () => workers.record().rollout?.progress.phase === phase;
const isPlaced = (app, id) => async () => (await app.placedOn()).includes(id);
const isWaiting = (app, reason) => async () =>
  (await app.pods()).some(({ status }) => status.containerStatuses?.[0].state.waiting?.reason === reason);

function gates(story) {
  story('a new node boots until it has passed healthyAfter times in a row', async ({ pool, kube, expect }) => {
    const workers = await pool({ policy: { health: { healthyAfter: 3, intervalMs: MINUTE } } });
    await workers.roll({ node: { ready: false } });
    await workers.says('launched');
    for (const ready of ['True', 'True', 'False', 'True', 'True']) {
      await kube.setReady(workers.nameOf('new-1'), ready);
      await workers.skip(MINUTE);
    }
    expect([workers.said('healthy'), workers.said('drain')]).toEqual([[], []]);
    await workers.skip(MINUTE);
    expect(workers.said('healthy')).toEqual(['new-1']);
  });

  story('a node with too little CPU for an old one’s pod does not pass', async ({ pool, expect }) => {
    const workers = await pool({ policy: ONE_IS_ENOUGH });
    await workers.run('deploy', { name: 'web', container: asking({ cpu: '2' }) });
    await workers.roll({ node: { offers: { cpu: '1' } } });
    await workers.says('launched');
    await workers.skip(6 * MINUTE);
    expect([await workers.ends(), workers.ids()]).toEqual([expect.stringMatching(/^rolled-back.*little cpu/), OLD]);
  });

  story('no old node is drained until the new one is healthy in the balancer', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, balancers: { ...BALANCERS, afterMs: 3 * MINUTE } });
    await workers.roll();
    await workers.linger();
    expect([workers.said('launched'), workers.said('drain')]).toEqual([['new-1'], []]);
    await workers.skip(3 * MINUTE);
    expect(await workers.ends()).toMatch(/^succeeded/);
  });

  story('the balancers count where only some old nodes have a host port in use', async ({ pool, expect }) => {
    const workers = await pool({ balancers: BALANCERS, policy: ONE_IS_ENOUGH });
    await workers.run('deploy', { name: 'ingress', container: { ports: [{ containerPort: 80, hostPort: 80 }] } });
    const agent = await workers.run('daemonSet', {
      name: 'agent',
      container: { ports: [{ containerPort: 81, hostPort: 81 }] },
    });
    await workers.roll({ defect: 'out-of-balancer' });
    await workers.until(async () => (await agent.readyOn()).includes('new-1'));
    await workers.skip(6 * MINUTE);
    expect([await workers.ends(), workers.ids()]).toEqual([expect.stringMatching(/^rolled-back.*ingress/), OLD]);
  });

  story('the balancers are left out where every old node has a movable host port', async ({ pool, expect }) => {
    const workers = await pool({ balancers: BALANCERS });
    const container = { ports: [{ containerPort: 80, hostPort: 80 }] };
    const ingress = await workers.run('deploy', { name: 'ingress', replicas: 2, container });
    await workers.roll({ defect: 'out-of-balancer' });
    expect([await workers.ends(), await ingress.readyOn()]).toEqual([
      expect.stringMatching(/^succeeded/),
      ['new-1', 'new-2'],
    ]);
  });

  story('--force asks for no balancer, and still waits out a startup taint', async ({ pool, kube, expect }) => {
    const workers = await pool({ size: 1, balancers: BALANCERS });
    const taints = [{ key: 'node.cilium.io/agent-not-ready', effect: 'NoSchedule' }];
    await workers.roll({ defect: 'out-of-balancer', node: { taints }, force: true });
    await workers.linger();
    expect([workers.said('launched'), workers.said('healthy')]).toEqual([['new-1'], []]);
    await kube.settle(workers.nameOf('new-1'), { taints });
    expect(await workers.ends()).toMatch(/^succeeded/);
  });

  story('a node from a warm pool has its whole bootTimeout, and no more', async ({ pool, expect }) => {
    const workers = await pool({ warmedMs: () => 20 * MINUTE, policy: { health: { bootTimeoutMs: 10 * MINUTE } } });
    await workers.roll({ node: { ready: false } });
    await workers.says('launched');
    await workers.skip(8 * MINUTE);
    // Its Node has joined by then, so the fault that it is late with is one that we have seen before.
    await workers.linger();
    expect(workers.said('unhealthy')).toEqual([]);
    await workers.skip(2 * MINUTE + SECOND);
    expect(workers.said('unhealthy')).toEqual(['new-1']);
  });

  story('a node that has been healthy fails after unhealthyAfter probes in a row', async ({ pool, kube, expect }) => {
    const workers = await pool({ size: 1, policy: { ...LONG_SOAK, health: { intervalMs: MINUTE } } });
    await workers.roll();
    await workers.until(isIn(workers, 'soak'));
    for (const ready of ['False', 'False', 'True', 'False', 'False']) {
      await kube.setReady(workers.nameOf('new-1'), ready);
      await workers.skip(MINUTE);
    }
    expect(workers.said('unhealthy')).toEqual([]);
    await workers.skip(MINUTE);
    expect(workers.said('unhealthy')).toEqual(['new-1']);
  });

  // With 13 new nodes and their replacements, 20% is 2.8 at the second failure, 3 at the third and 3.2 at the fourth.
  for (const [size, last] of [
    [13, 4],
    [2, 2],
  ]) {
    story(`of ${size} new nodes, failed ones are replaced until ${last} have failed`, async ({ pool, expect }) => {
      const workers = await pool({ size, zones: ['a'], policy: { ...LONG_SOAK, maxSurge: size } });
      await workers.roll();
      await workers.until(isIn(workers, 'soak'));
      for (let count = 1; count < last; count += 1) {
        workers.breakPort(`new-${count}`);
        await workers.says('healthy', `new-${size + count}`);
        await workers.says('remove', `new-${count}`);
      }
      workers.breakPort(`new-${last}`);
      expect(await workers.ends()).toMatch(new RegExp(`^rolled-back: ${last} nodes of image v2 failed`));
    });
  }

  story('one failed node is enough in a checkpoint’s soak', async ({ pool, expect }) => {
    const workers = await pool({ policy: { checkpoints: [{ at: 1, soakMs: 60 * MINUTE, approve: false }] } });
    await workers.roll();
    await workers.until(isIn(workers, 'soak'));
    workers.breakPort('new-1');
    expect(await workers.ends()).toMatch(/^rolled-back: 1 node of image v2 failed/);
  });

  for (const [when, noticedMs, waitsMs] of [
    ['until its group notices', 2 * MINUTE, 2 * MINUTE],
    ['for three minutes at most', 60 * MINUTE, 3 * MINUTE],
  ]) {
    story(`a node that the cloud takes is no failure, and is waited for ${when}`, async ({ pool, expect }) => {
      const workers = await pool({ policy: { ...ONE_IS_ENOUGH, ...LONG_SOAK, maxSurge: 2 } });
      await workers.roll();
      await workers.until(isIn(workers, 'soak'));
      workers.group.reclaim(workers.group.machines.get('new-1'), noticedMs);
      await workers.until(() => /notice/.test(workers.record().rollout.progress.waitingFor));
      await workers.skip(waitsMs - MINUTE);
      expect(workers.record().rollout.progress.waitingFor).toMatch(/notice that the cloud took new-1/);
      await workers.skip(MINUTE);
      expect(workers.record().rollout.progress.waitingFor ?? '').not.toMatch(/notice/);
      expect(workers.said('unhealthy')).toEqual([]);
    });
  }

  story('every check must pass: the second of two rolls back', async ({ pool, expect, onTestFinished }) => {
    let passes = true;
    const urls = [await startWebhook(onTestFinished, () => true), await startWebhook(onTestFinished, () => passes)];
    const checks = urls.map((url, index) => ({ kind: 'webhook', name: `check-${index}`, url }));
    const workers = await pool({ size: 1, policy: { ...LONG_SOAK, checks } });
    await workers.roll();
    await workers.until(isIn(workers, 'soak'));
    passes = false;
    expect(await workers.ends()).toMatch(/^rolled-back: check check-1 fails/);
  });

  story('a webhook that fails before any new node was healthy halts', async ({ pool, expect, onTestFinished }) => {
    const url = await startWebhook(onTestFinished, () => workers.group.launches === 0);
    const workers = await pool({ policy: { checks: [{ kind: 'webhook', name: 'errors', url }] } });
    await workers.roll({ node: { ready: false } });
    await workers.says('launched');
    await workers.skip(6 * MINUTE);
    expect(await workers.ends()).toMatch(/^halted by blind: .*errors fails.*before any new node/);
    expect([workers.quarantined(), workers.said('rolling-back')]).toEqual([[], []]);
  });

  for (const [cause, policy, provoke] of [
    ['paused', LONG_SOAK, (workers) => workers.order('pause')],
    ['needs-approval', { checkpoints: [{ at: 1, soakMs: 0, approve: true }] }],
    [
      'drain-timeout',
      { drain: SHORT_DRAIN },
      (workers) => workers.says('drain', 'old-2').then(() => workers.spend(3 * MINUTE)),
    ],
    [
      'nodes-left',
      { drain: { ...SHORT_DRAIN, onTimeout: 'skip' } },
      (w) => w.says('drain', 'old-2').then(() => w.spend(3 * MINUTE)),
    ],
  ]) {
    story(`a node that fails under the halt ${cause} still rolls back`, async ({ pool, expect }) => {
      const workers = await pool({ policy: { ...ONE_IS_ENOUGH, ...policy } });
      await workers.run('deploy', { name: 'batch', annotations: PLEA, on: 'old-2' });
      await workers.roll();
      await workers.says('remove', 'old-1');
      await provoke?.(workers);
      expect(await workers.ends()).toMatch(`halted by ${cause}`);
      workers.breakPort('new-1');
      expect(await workers.isSwept()).toBe(true);
      expect([await workers.ends(), workers.quarantined()]).toEqual([expect.stringMatching(/^rolled-back/), ['v2']]);
    });
  }

  story('a node that fails in the clean-up still rolls back', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, terminateMs: 3 * MINUTE, policy: ONE_IS_ENOUGH });
    await workers.roll();
    await workers.until(isIn(workers, 'clean-up'));
    workers.breakPort('new-1');
    await workers.says('remove', 'new-1');
    await workers.skip(3 * MINUTE);
    // A removal that lands only after that skip needs its three minutes too.
    await workers.linger();
    await workers.skip(3 * MINUTE);
    expect([await workers.ends(), workers.quarantined()]).toEqual([expect.stringMatching(/^rolled-back/), ['v2']]);
  });
}

function pods(story) {
  for (const [fate, reason] of [
    ['crash', 'CrashLoopBackOff'],
    ['no-pull', 'ImagePullBackOff'],
  ]) {
    story(`a pod in ${reason} is failing after 4 × unhealthyAfter × interval`, async ({ pool, expect }) => {
      const workers = await pool({ size: 1, policy: { health: { unhealthyAfter: 1, intervalMs: MINUTE } } });
      const web = await workers.run('deploy', { name: 'web' });
      await workers.roll({ node: { fate } });
      await workers.until(isWaiting(web, reason));
      for (const ms of [3 * MINUTE, SECOND]) await workers.skip(ms);
      expect(workers.said('unhealthy')).toEqual([]);
      for (const ms of [MINUTE, SECOND]) await workers.skip(ms);
      expect(workers.said('unhealthy')).toEqual(['new-1']);
    });
  }

  story('a pod that moves late gets three quarters of drain.timeout, past its end', async ({ pool, kube, expect }) => {
    const workers = await pool({ size: 1, behindMs: 10 * MINUTE });
    const web = await workers.run('deploy', { name: 'web', budget: { minAvailable: 1 } });
    await workers.roll({ node: { fate: 'no-sandbox' } });
    await workers.says('drain');
    await workers.spend(10 * MINUTE);
    await kube.api.delete(`/apis/policy/v1/namespaces/${workers.name}/poddisruptionbudgets/web`);
    await workers.until(isPlaced(web, 'new-1'));
    await workers.spend(9 * MINUTE);
    await workers.linger();
    expect([workers.said('halted'), workers.said('unhealthy')]).toEqual([[], []]);
    await workers.skip(2.5 * MINUTE);
    await workers.says('unhealthy', 'new-1');
    expect(workers.said('halted')).toEqual([]);
  });

  story('a pod that its kubelet rejects is failing at once', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, policy: { health: { unhealthyAfter: 1, intervalMs: MINUTE } } });
    await workers.run('deploy', { name: 'web' });
    await workers.roll({ node: { fate: 'rejected' } });
    expect(await workers.ends()).toMatch(/^rolled-back.*rejected by its kubelet/);
  });

  story('a pod that flapped before, and is Ready when we look, blames no node', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, node: { fate: 'between-crashes' }, policy: { poolSoakMs: MINUTE } });
    const web = await workers.run('deploy', { name: 'web', replicas: 2 });
    await workers.roll({ node: { fate: 'crash' } });
    await workers.until(isWaiting(web, 'CrashLoopBackOff'));
    await workers.until(isIn(workers, 'soak'));
    await workers.skip(MINUTE);
    expect([await workers.ends(), workers.said('unhealthy')]).toEqual([expect.stringMatching(/^succeeded/), []]);
  });

  story('a node that fails by a pod counts once the pod is Ready on an old one', async ({ pool, expect }) => {
    let onOld = 'ready';
    const workers = await pool({ size: 1, policy: ONE_IS_ENOUGH, node: { fate: () => onOld } });
    const web = await workers.run('deploy', { name: 'web' });
    await workers.roll({ node: { fate: 'no-pull' } });
    await workers.says('unhealthy', 'new-1');
    onOld = 'creating';
    await workers.until(isPlaced(web, 'old-1'));
    await workers.linger();
    expect([workers.said('drain'), workers.said('rolling-back')]).toEqual([['old-1', 'new-1'], []]);
    onOld = 'ready';
    expect(await workers.ends()).toMatch(/^rolled-back: 1 node of image v2 failed/);
    expect(await web.readyOn()).toEqual(['old-1']);
  });

  story('one node is enough where a pod hangs there, and then starts on an old one', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, policy: { drain: { timeoutMs: 16 * SECOND } } });
    await workers.run('deploy', { name: 'web' });
    await workers.roll({ node: { fate: 'no-sandbox' } });
    expect(await workers.ends()).toMatch(/^rolled-back: 1 node of image v2 failed/);
  });

  story('a pod that cannot start under a halt, and so is not tried, blames nothing', async ({ pool, expect }) => {
    let onNew = 'creating';
    const workers = await pool({ size: 1, policy: ONE_IS_ENOUGH });
    const web = await workers.run('deploy', { name: 'web' });
    await workers.roll({ node: { fate: () => onNew } });
    await workers.until(isPlaced(web, 'new-1'));
    await workers.order('pause');
    onNew = 'no-pull';
    await workers.until(isWaiting(web, 'ImagePullBackOff'));
    for (const ms of [MINUTE, 5 * MINUTE]) await workers.skip(ms);
    await workers.linger();
    expect(await workers.ends()).toMatch(/^halted/);
    expect([workers.said('unhealthy'), workers.quarantined()]).toEqual([[], []]);
  });
}

function drains(story) {
  story('a machine goes once its workload is Ready again, and its Node after it', async ({ pool, expect }) => {
    let onNew = 'creating';
    const workers = await pool({ size: 1, terminateMs: 3 * MINUTE });
    const web = await workers.run('deploy', { name: 'web' });
    await workers.roll({ node: { fate: () => onNew } });
    await workers.until(isPlaced(web, 'new-1'));
    await workers.linger();
    expect(workers.said('remove')).toEqual([]);
    onNew = 'ready';
    await workers.says('remove', 'old-1');
    await workers.linger();
    await expect(workers.node('old-1')).resolves.toBeDefined();
    await workers.skip(3 * MINUTE);
    expect(await workers.ends()).toMatch(/^succeeded/);
    await expect(workers.node('old-1')).rejects.toMatchObject({ status: 404 });
  });

  story('force counts only time spent trying, and says what it deletes', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, policy: { drain: { timeoutMs: 40 * SECOND, onTimeout: 'force' } } });
    const web = await workers.run('deploy', { name: 'web', budget: { minAvailable: 1 } });
    await workers.roll();
    await workers.says('blocked', 'old-1');
    await workers.skip(10 * MINUTE);
    expect([workers.said('forced'), await web.readyOn()]).toEqual([[], ['old-1']]);
    await workers.spend(30 * SECOND);
    expect([await workers.ends(), workers.said('forced')]).toEqual([expect.stringMatching(/^succeeded/), ['old-1']]);
  });

  story('a pod that is too large for every other node is waited for', async ({ pool, expect }) => {
    const workers = await pool({
      policy: { drain: SHORT_DRAIN },
      node: ({ id }) => ({ offers: { cpu: id === 'old-2' ? '8' : '2' } }),
    });
    const large = await workers.run('deploy', { name: 'large', container: asking({ cpu: '4' }) });
    await workers.roll({ node: { offers: { cpu: '2' } } });
    await workers.says('drain', 'old-2');
    await workers.linger();
    await workers.spend(3 * MINUTE);
    expect(await workers.ends()).toMatch(/^halted by drain-timeout: .*large-.* can run on no other node/);
    expect(await large.readyOn()).toEqual(['old-2']);
  });

  story('neither --force nor onTimeout: force drains a node with a local volume', async ({ pool, kube, expect }) => {
    const workers = await pool({ policy: { drain: { timeoutMs: 0, onTimeout: 'force' } } });
    await kube.localVolume({ namespace: workers.name, claim: 'data-db-0', node: workers.nameOf('old-2') });
    const db = await workers.run('statefulSet', { name: 'db', claims: true });
    await workers.roll({ force: true });
    expect(await workers.ends()).toMatch(/^halted by nodes-left: .*db-0 keeps its data on the machine/);
    expect([workers.said('drain'), await db.readyOn()]).toEqual([['old-1'], ['old-2']]);
  });

  story('a rollback does not drain a new node that has got a local volume', async ({ pool, kube, expect }) => {
    const workers = await pool({ size: 1, policy: { ...LONG_SOAK, drain: { onTimeout: 'force' } } });
    await workers.roll();
    await workers.until(isIn(workers, 'soak'));
    await kube.localVolume({ namespace: workers.name, claim: 'data', node: workers.nameOf('new-1') });
    const db = await workers.run('deploy', { name: 'db', podSpec: mounting('data') });
    await workers.order('rollback');
    expect(await workers.ends()).toMatch(/^halted by nodes-left: .*new-1: .* keeps its data on the machine/);
    expect([workers.said('rolling-back').length, await db.readyOn()]).toEqual([1, ['new-1']]);
  });

  story('a pod whose local volume is given up is Pending until its claim goes', async ({ pool, kube, expect }) => {
    const workers = await pool({ size: 1, policy: { drain: { localVolumes: 'evict' } } });
    const claim = { namespace: workers.name, claim: 'data-db-0' };
    await kube.localVolume({ ...claim, node: workers.nameOf('old-1') });
    const db = await workers.run('statefulSet', { name: 'db', claims: true });
    await workers.roll();
    await workers.says('remove', 'old-1');
    await workers.linger();
    expect(await db.pods()).toMatchObject([{ status: { phase: 'Pending', conditions: [{ status: 'False' }] } }]);
    await kube.provision({ ...claim, node: workers.nameOf('new-1') });
    const path = `/api/v1/namespaces/${workers.name}/persistentvolumeclaims/data-db-0`;
    // As the controller that protects claims would, which the rig does not run.
    await kube.api.patch(path, { metadata: { finalizers: null } });
    await kube.api.delete(path);
    await kube.api.delete(`/api/v1/namespaces/${workers.name}/pods/db-0`);
    await workers.until(async () => (await db.readyOn()).includes('new-1'));
    expect(await workers.ends()).toMatch(/^succeeded/);
  });

  story('after a node that went before its pod ran, no other is drained until it does', async ({ pool, expect }) => {
    let onNew = 'creating';
    const workers = await pool({ policy: { maxSurge: 0, maxUnavailable: 1 } });
    const web = await workers.run('deploy', { name: 'web', replicas: 2, podSpec: apart('web') });
    await workers.roll({ node: { fate: () => onNew } });
    await workers.until(isPlaced(web, 'new-1'));
    await workers.linger();
    expect([workers.said('healthy'), workers.said('drain')]).toEqual([['new-1'], [expect.any(String)]]);
    onNew = 'ready';
    expect(await workers.ends()).toMatch(/^succeeded/);
  });

  for (const [misses, ending] of [
    [12, 'succeeded'],
    [13, 'halted by no-capacity'],
  ]) {
    story(
      `a surge node lands ${misses} times where no zonal volume needs it: ${ending}`,
      async ({ pool, kube, expect }) => {
        const workers = await pool({ zones: ['a', 'b'] });
        workers.random.oneOf = (zones) => (workers.group.launches <= misses ? zones[0] : zones.at(-1));
        await kube.zonalVolume({ namespace: workers.name, claim: 'data-db-0', zone: 'b' });
        const db = await workers.run('statefulSet', { name: 'db', claims: true });
        await workers.roll();
        expect(await workers.ends()).toMatch(ending);
        expect([workers.group.launches, await db.readyOn()]).toEqual([14, [misses === 12 ? 'new-14' : 'old-2']]);
      },
    );
  }
}

stepping('the engine on a real API server:', (story, lastly) => {
  drains(story);
  pods(story);
  gates(story);

  lastly('of 1,010 Ready nodes a step probes 1,000, and the rest only if one fails', async ({ pool, kube, expect }) => {
    const workers = await pool({ size: 1010 });
    await workers.roll({ node: { ready: false } });
    await workers.says('launched');
    await kube.setReady(workers.nameOf('old-7'), 'False');
    await workers.skip(0);
    expect([workers.probed().length, workers.probed()]).toEqual([1002, expect.arrayContaining(['new-1', 'old-7'])]);
    // One more than a sample can leave out.
    for (let count = 11; count <= 20; count += 1) workers.breakPort(`old-${count}`);
    await workers.skip(0);
    expect(new Set(workers.probed()).size).toBe(1011);
  });
});
