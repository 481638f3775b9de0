import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { startHook } from '../rigs/checks.ts';
import { said } from '../rigs/cli.ts';
import { until } from '../rigs/kubernetes/index.ts';
import { smokeNamespace } from '../rigs/kubernetes/roles.ts';
import { startPrometheus } from '../rigs/prometheus.ts';
import { situations } from '../rigs/situations.ts';

const isSmokePod = ({ metadata }) => 'noderoll.io/smoke-test' in metadata.labels;
const smokePods = (fate) => ({ fate: (pod) => (isSmokePod(pod) ? fate : undefined) });

/** The played kubelets take a pod's fate from the name of its image. */
async function withSmokeTest({ pool, estate }, namespace, keys, options) {
  const { api } = estate.kube;
  await smokeNamespace(api, namespace);
  const policy = { health: { smokeTest: { namespace, ...keys } } };
  const jobs = () => api.list(`/apis/batch/v1/namespaces/${namespace}/jobs`);
  const isClear = async () => (await jobs()).length + (await estate.kube.pods(namespace)).length === 0;
  return { ...(await pool({ size: 2, zones: 1, replicas: 2, policy, ...options })), jobs, isClear };
}

function define(situation) {
  situation('a smoke test is gone by itself after kill -9', async (rig) => {
    const workers = await withSmokeTest(rig, 'orphans', { image: 'never-ready', timeout: '5s' }, { size: 1 });
    await workers.publish();
    const start = workers.cli.launch('start', 'workers');
    await until('its pod', async () => (await rig.estate.kube.pods('orphans')).length > 0);
    start.kill('SIGKILL');
    await start.ended;
    rig.expect(await workers.isClear()).toBe(false);
    await until('Kubernetes to delete it', workers.isClear, 200_000);
  });

  situation('an image that cannot run the smoke pod is rolled back, and no pod is evicted', async (rig) => {
    const workers = await withSmokeTest(rig, 'smoke', { image: 'complete', command: ['nslookup', 'kubernetes'] });
    await workers.publish(undefined, smokePods('fail'));
    const { reason, log } = await workers.rollsBack();
    rig.expect(`${reason}${log}`).toContain('its smoke test fails, unlike on an old node: Error, exit code 1');
    rig.expect([workers.evicted(), await workers.kept(), (await workers.quarantined()).length]).toEqual([[], 2, 1]);
    await until('its pods to go', workers.isClear);

    await workers.publish();
    rig.expect((await workers.succeeds()).log.match(/has passed its smoke test/g)).toHaveLength(2);
    await until('its pods to go', workers.isClear);
  });

  situation('a smoke test that fails everywhere blames nothing', async (rig) => {
    const workers = await withSmokeTest(rig, 'broken', { image: 'no-pull', timeout: '8s' });
    await workers.publish();
    const { reason } = await workers.endsAs('halted');
    rig.expect(reason).toMatch(/fails on the old node .* as on the new .*ImagePullBackOff/);
    rig.expect([workers.evicted(), await workers.kept(), await workers.quarantined()]).toEqual([[], 2, []]);
    await until('its pods to go', workers.isClear);
  });

  situation('a smoke test without its rights is refused before any launch', async ({ pool, expect }) => {
    const workers = await pool({
      size: 1,
      policy: { health: { smokeTest: { image: 'complete', namespace: 'default' } } },
    });
    await workers.publish();
    expect((await workers.endsAs('refused')).reason).toMatch(/smoke test cannot be run.*jobs/s);
    expect(await workers.ids()).toEqual(workers.originals);
  });

  situation("a condition of the user's fails a node", async ({ pool, expect }) => {
    const workers = await pool({
      size: 2,
      zones: 1,
      policy: { health: { conditions: ['DnsProblem'], bootTimeout: '15s' } },
    });
    await workers.publish(undefined, { conditions: [{ type: 'DnsProblem', status: 'True' }] });
    expect((await workers.rollsBack()).log).toContain('DnsProblem');
  });

  situation('no pod leaves before beforeDrain is done, across kill -9', async ({ pool, expect, onTestFinished }) => {
    const [heard, handedOver, early] = [[], new Set(), []];
    let isReady = false;
    const url = await startHook(onTestFinished, (message, { authorization }) => {
      heard.push({ ...message, authorization });
      if (!isReady) return 202;
      const { name } = message.node;
      if (!handedOver.has(name)) early.push(...workers.evicted().filter((pod) => homes.get(pod) === name));
      handedOver.add(name);
      return 204;
    });
    const command = ['./note.sh', '$(touch surprise)'];
    const hooks = { beforeDrain: [{ webhook: { url, tokenEnv: 'OPS_TOKEN' } }], afterRemove: [{ command }] };
    const workers = await pool({ size: 2, zones: 1, policy: { hooks } });
    const app = await workers.run('deploy', { name: 'db', replicas: 4 });
    const homes = new Map(app.pods().map(({ metadata, spec }) => [metadata.name, spec.nodeName]));
    workers.cli.env.OPS_TOKEN = 'open-sesame';
    workers.cli.write('note.sh', '#!/bin/sh\n{ cat; echo; } >> removed\n');
    chmodSync(workers.cli.path('note.sh'), 0o755);
    await workers.publish();
    expect((await workers.cli('plan', 'workers')).stdout).toMatch(/Hooks\n.*beforeDrain.*\n.*afterRemove.*note\.sh/);

    const first = workers.cli.launch('start', 'workers', '--json');
    await said(first, /beforeDrain is asked/);
    await workers.shows(/the beforeDrain hook 127\.0\.0\.1:\d+ for .*HTTP 202/);
    first.kill('SIGKILL');
    const { stderr } = await first.ended;
    const before = heard.length;
    const second = workers.succeeds();
    await until('it to ask again', () => heard.length > before + 2);
    expect([workers.evicted(), new Set(heard.map(({ id }) => id)).size]).toEqual([[], 1]);

    isReady = true;
    const { log } = await second;
    expect([early, handedOver.size, heard[0].authorization]).toEqual([[], 2, 'Bearer open-sesame']);
    const removed = readFileSync(workers.cli.path('removed'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).node.id);
    expect([...new Set(removed)].sort()).toEqual(workers.originals);
    expect(readdirSync(workers.cli.folder)).not.toContain('surprise');
    expect(stderr + log + (await workers.cli('history', 'workers', '--json')).stdout).not.toContain('open-sesame');
  });

  for (const [slowdown, ending] of [
    [1, 'succeeds'],
    [2, 'rollsBack'],
  ]) {
    situation(
      `an image ${slowdown} times as slow ${ending}, by a real Prometheus`,
      async ({ pool, expect, onTestFinished }) => {
        const workers = await pool({ size: 6 });
        const old = workers.nodeNames();
        // Nodes differ by up to 8%, and each swings by a tenth.
        const latency = (name, index) =>
          (old.includes(name) ? 1 : slowdown) *
          (96 + 4 * (index % 3)) *
          (1 + 0.1 * Math.sin(index + Date.now() / 1000));
        const url = await startPrometheus(onTestFinished, () =>
          workers
            .nodeNames()
            .map((name, index) => `latency{node="${name}"} ${latency(name, index)}`)
            .join('\n'),
        );
        workers.configure({
          maxSurge: 2,
          checks: [{ prometheus: { url, query: 'latency', compare: { warmUp: '1s' } } }],
        });
        await workers.publish();
        const { log } = await workers[ending]();
        if (slowdown === 1)
          return expect(log).toMatch(
            /check latency (is not worse|cannot tell, and looks within).* on \d new nodes against/,
          );
        expect(log).toMatch(
          /check latency is worse on the new nodes: [\d.]+ on 2 new nodes against [\d.]+ on \d old ones, \d+% higher/,
        );
        return expect(await workers.kept()).toBe(4);
      },
    );
  }
}

situations("the application's say, on moto and a real API server:", define, { collects: true });
