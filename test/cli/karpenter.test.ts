import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { clouds, connect, loadConfig, sweep, systemClock } from '../../src/index.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { QUICK_HEALTH } from '../rigs/estate.ts';
import { crd, install, NODE_CLASSES } from '../rigs/karpenter/crds.ts';
import { startKarpenter } from '../rigs/karpenter/index.ts';
import { startKubernetes, until } from '../rigs/kubernetes/index.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';
import { programs } from '../rigs/programs.ts';

const CANARY = { checkpoints: [{ at: 1, approve: true }] };
/** Long enough for the model to take several nodes, were any open to it. */
const A_WHILE_MS = 8000;
const times = (count, image) => Array(count).fill(image);

/** The consoles of failed nodes are asked of a port on which nothing listens. */
function cliFor(kube, pools) {
  const entries = Object.entries(pools).map(([name, { nodePool, ...policy }]) => [
    name,
    { karpenter: { nodePool }, kubernetes: {}, ...policy, health: { ...QUICK_HEALTH, ...policy.health } },
  ]);
  const aws = { AWS_ENDPOINT_URL: 'http://127.0.0.1:1', AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' };
  const env = { ...aws, AWS_REGION: 'us-east-1', KUBECONFIG: kube.kubeconfig };
  return workspace({ pools: Object.fromEntries(entries) }, env);
}

describe.skipIf(!programs('kubernetes')).concurrent("a NodePool of Karpenter's", { timeout: 400_000 }, () => {
  let rig;
  beforeAll(async () => {
    rig = await startKarpenter();
  });
  afterAll(() => {
    clearWorkspaces();
    return rig?.stop();
  });

  /** A NodePool of three nodes that the config calls `workers`, after `apply`. */
  async function open(expect, name, policy, options) {
    const nodeClass = await rig.nodeClass(name);
    const pool = await rig.nodePool(name, nodeClass, options);
    const cli = cliFor(rig.kube, { workers: { nodePool: name, ...policy } });
    async function objects() {
      const ownerPart = ({ metadata, spec }) => ({ spec, annotations: metadata.annotations });
      const marks = (await pool.nodes()).flatMap(({ metadata, spec }) => [
        ...Object.keys(metadata.annotations ?? {}),
        ...(spec.taints ?? []).map(({ key }) => key),
      ]);
      const classes = (await rig.kube.api.list(NODE_CLASSES)).filter(({ spec }) => spec.role === name);
      return { pool: ownerPart(await pool.read()), classes: classes.map(ownerPart), marks };
    }
    async function runs(code, ...command) {
      const result = await cli(...command, '--json');
      expect(result.code, `${result.stdout}\n${result.stderr}`).toBe(code);
      return result;
    }
    async function endsAs(outcome, ...command) {
      const { json, stderr } = await cli(...command, '--json');
      expect(json?.outcome, `${json?.reason}\n${stderr}`).toBe(outcome);
      return json.reason;
    }
    const written = await objects();
    await runs(0, 'apply');
    const terms = async () => (await nodeClass.read()).spec.amiSelectorTerms;
    return { nodeClass, pool, cli, old: nodeClass.first.amd64, written, objects, runs, endsAs, terms };
  }

  it('takes a good image through a canary and an approval, and is given back as it was', async ({ expect }) => {
    const { nodeClass, pool, old, runs, endsAs, written, objects } = await open(expect, 'good', CANARY);
    expect((await pool.read()).spec.disruption.budgets).toEqual([{ nodes: '2' }, { nodes: '0', reasons: ['Drifted'] }]);
    await runs(0, 'doctor');
    const { amd64: next } = await nodeClass.publish();
    expect((await runs(0, 'plan', 'workers')).stdout).toContain('Karpenter launches and drains');
    await sleep(A_WHILE_MS);
    expect(await pool.images()).toEqual(times(3, old));

    expect(await endsAs('halted', 'start', 'workers')).toContain('1 of 3 nodes are replaced and healthy');
    await sleep(A_WHILE_MS);
    expect(await pool.images()).toEqual([old, old, next].sort());
    await endsAs('succeeded', 'approve', 'workers');
    await until('the last machine to go', async () => (await pool.images()).length === 3);
    expect(await pool.images()).toEqual(times(3, next));

    await runs(0, 'release', 'workers');
    expect(await objects()).toEqual(written);
  });

  it('lets a bad image reach only the canary, pins it away, and lifts the pin on a revert', async ({ expect }) => {
    const policy = { ...CANARY, health: { bootTimeout: '15s' } };
    const { nodeClass, pool, old, runs, endsAs, terms, written, objects } = await open(expect, 'bad', policy);
    const { amd64: bad } = await nodeClass.publish('503');
    expect(await endsAs('rolled-back', 'start', 'workers')).toContain('503');
    expect([pool.launched(bad), await terms()]).toEqual([1, Object.values(nodeClass.first).map((id) => ({ id }))]);
    await until('the bad machine to go', async () => !(await pool.images()).includes(bad));
    expect(await pool.images()).toEqual(times(3, old));

    await nodeClass.select({ alias: 'al2023@v1' });
    await runs(0, 'apply');
    expect((await runs(0, 'status', 'workers')).json.pools.workers.pinnedTo).toBeNull();
    await runs(0, 'release', 'workers');
    written.classes[0].spec.amiSelectorTerms = [{ alias: 'al2023@v1' }];
    expect(await objects()).toEqual(written);
  });

  it('rolls back an image that never joins, and follows the alias to its fix', async ({ expect }) => {
    const policy = { health: { bootTimeout: '20s' }, checkpoints: [{ at: 1, soak: '2s' }] };
    const { nodeClass, pool, old, endsAs, terms } = await open(expect, 'absent', policy, { size: 2 });
    await nodeClass.publish('never-joins');
    await endsAs('rolled-back', 'start', 'workers');
    await until('the bad claims to go', async () => (await pool.images()).join() === times(2, old).join());

    const { amd64: fix } = await nodeClass.publish();
    await endsAs('succeeded', 'start', 'workers');
    await until('the old machines to go', async () => (await pool.images()).join() === times(2, fix).join());
    expect(await terms()).toEqual([{ alias: 'al2023@latest' }]);
  });

  it('stays at the canary after kill -9, while consolidation and a scale-out go on', async ({ expect }) => {
    const options = { size: 5, consolidateAfter: '6s' };
    const { nodeClass, pool, cli, runs, endsAs, written, objects } = await open(expect, 'busy', CANARY, options);
    const { amd64: next } = await nodeClass.publish();
    await pool.scaleTo(4);
    await until('a node to be consolidated', async () => (await pool.images()).length === 4);

    const start = cli.launch('start', 'workers');
    await until('the canary to be taken', () => pool.disrupted('Drifted').length > 0, 120_000);
    start.kill('SIGKILL');
    await start.ended;
    await pool.scaleTo(5);
    await until('the scale-out', () => pool.launched(next) === 2);
    await sleep(A_WHILE_MS);
    expect(pool.disrupted('Drifted')).toHaveLength(1);

    expect(await endsAs('halted', 'start', 'workers')).toContain('needs approval');
    expect(pool.disrupted('Drifted')).toHaveLength(1);
    await endsAs('succeeded', 'approve', 'workers');
    await until('the old machines to go', async () => (await pool.images()).join() === times(5, next).join());
    await runs(0, 'release', 'workers');
    expect(await objects()).toEqual(written);
  });

  it('pins a shared EC2NodeClass for both architectures, across kill -9 and a scale-out', async ({ expect }) => {
    const policy = { ...CANARY, health: { bootTimeout: '15s' } };
    const opened = await open(expect, 'shared', policy, { consolidateAfter: '6s' });
    const { nodeClass, pool, cli, old, runs, endsAs, written, objects } = opened;
    const second = await rig.nodePool('shared-arm', nodeClass, { size: 1, architecture: 'arm64' });
    const secondCli = cliFor(rig.kube, { arm: { nodePool: second.name } });
    expect((await secondCli('apply')).code).toBe(0);
    const bad = await nodeClass.publish('503');
    expect((await runs(0, 'plan', 'workers')).stdout).toContain('NodePool shared-arm shares the EC2NodeClass');

    const start = cli.launch('start', 'workers');
    await until('the canary', () => pool.launched(bad.amd64) > 0, 120_000);
    start.kill('SIGKILL');
    await start.ended;
    await endsAs('rolled-back', 'start', 'workers');
    await Promise.all([second.scaleTo(2), pool.scaleTo(4)]);
    await until('the scale-outs', async () => {
      const images = [...(await pool.images()), ...(await second.images())];
      return images.join() === [...times(4, old), ...times(2, nodeClass.first.arm64)].join();
    });
    expect([pool.launched(bad.amd64), second.launched(bad.arm64), second.disrupted('Drifted')]).toEqual([1, 0, []]);

    await nodeClass.select({ alias: 'al2023@v1' });
    await runs(0, 'release', 'workers');
    written.classes[0].spec.amiSelectorTerms = [{ alias: 'al2023@v1' }];
    expect(await objects()).toEqual(written);
  });

  it('pins away a bad image that a scale-out brought, though a freeze keeps rollouts back', async ({ expect }) => {
    const day = (offset) => new Date(Date.now() + offset * 86_400_000).toISOString().slice(0, 10);
    const policy = { ...CANARY, health: { bootTimeout: '15s' }, freezes: [{ from: day(-2), to: day(2) }] };
    const { nodeClass, pool, old, endsAs } = await open(expect, 'unasked', policy, { size: 2 });
    const { amd64: bad } = await nodeClass.publish('503');
    expect(await endsAs('refused', 'start', 'workers')).toContain('Not now');
    await pool.scaleTo(3);
    await until('the scale-out', async () => (await pool.nodes()).length === 3);
    await endsAs('rolled-back', 'start', 'workers');
    expect(pool.disrupted('Drifted').map(({ image }) => image)).toEqual([bad]);
    await until('the bad machine to go', async () => (await pool.images()).join() === times(3, old).join());
  });

  it('names what keeps it from rolling, and changes nothing', async ({ expect }) => {
    const { nodeClass, pool, endsAs, objects } = await open(expect, 'refusing', {}, { size: 1 });
    const { api } = rig.kube;
    async function refuses(words) {
      const before = await objects();
      expect(await endsAs('refused', 'start', 'workers')).toMatch(words);
      expect(await objects()).toEqual(before);
    }
    const setBudgets = (...budgets) => api.patch(pool.path, { spec: { disruption: { budgets } } });
    const { budgets } = (await pool.read()).spec.disruption;
    await nodeClass.publish();
    await setBudgets({ nodes: '0' }, ...budgets);
    await refuses(/a budget of its own that never allows drift/);

    await nodeClass.select({ alias: 'al2023@v9' });
    await setBudgets(...budgets);
    await until('it to be unready', async () => (await nodeClass.read()).status.amis.length === 0);
    await refuses(/EC2NodeClass refusing is not ready: its terms select no AMI/);

    const unknown = await cliFor(rig.kube, { workers: { nodePool: 'nobody' } })('start', 'workers');
    expect([unknown.code > 0, unknown.stdout + unknown.stderr]).toEqual([
      true,
      expect.stringContaining('no NodePool nobody'),
    ]);
  });

  it('says in its plan that there is no way back from what it cannot pin', async ({ expect }) => {
    const { pool, cli } = await open(expect, 'unpinned', {}, { size: 1 });
    const plan = async () => (await cli('plan', 'workers')).stdout;
    const setTemplate = (template) => rig.kube.api.patch(pool.path, { spec: { template } });
    await setTemplate({ metadata: { labels: { team: 'shop' } } });
    await until('its drift', async () =>
      (await pool.claims())[0].status.conditions.some(({ type }) => type === 'Drifted'),
    );
    expect(await plan()).toMatch(/no way back.*only its owner can revert/is);

    await setTemplate({ spec: { nodeClassRef: { group: 'eks.amazonaws.com', kind: 'NodeClass' } } });
    expect(await plan()).toMatch(/no way back.*the images of a NodeClass cannot be pinned/is);
  });

  it('holds each Node, and prints the rule to add, when Git takes our budget out', async ({ expect }) => {
    const { nodeClass, pool, cli, old, endsAs, written } = await open(expect, 'gitops', CANARY);
    await nodeClass.publish();
    await endsAs('halted', 'start', 'workers');
    // Karpenter is kept away by a budget of the owner's, so that the test does not race it to the Nodes.
    const slow = { nodes: '0', schedule: '0 0 * * *', duration: '1m' };
    await rig.kube.api.patch(pool.path, { spec: { disruption: { budgets: [slow] } } });
    const { stdout, stderr } = await cli('approve', 'workers');
    expect(stdout + stderr).toMatch(/ignoreDifferences.*\/spec\/disruption\/budgets/s);
    await rig.kube.api.patch(pool.path, { spec: { disruption: written.pool.spec.disruption } });
    await sleep(A_WHILE_MS);
    expect((await pool.images()).filter((image) => image === old)).toHaveLength(2);
  });

  it.skipIf(!moto)('is found by init, and its new image by a sweep', async ({ expect, onTestFinished }) => {
    const [aws, nodeClass] = await Promise.all([startMoto(), rig.nodeClass('found')]);
    onTestFinished(aws.stop);
    await rig.nodePool('found', nodeClass, { size: 1 });
    const cli = workspace(undefined, { ...aws.env, KUBECONFIG: rig.kube.kubeconfig });
    expect((await cli('init', 'aws', '--name', 'found')).stdout).toMatch(/found +karpenter/);
    expect((await cli('apply')).code).toBe(0);

    await nodeClass.publish();
    const config = await loadConfig(cli.path('noderoll.yaml'), cli.env);
    const site = connect(config, { clouds, clock: systemClock, env: cli.env, log: () => undefined }).site('found');
    const started = [];
    const workflow = { start: async (name) => `${started.push(name)}`, isRunning: async () => true };
    await sweep([{ ...site, workflow: async () => workflow }], { budgetMs: 60_000 });
    expect(started).toHaveLength(1);
  });

  it('passes test:live', async ({ expect }) => {
    const nodeClass = await rig.nodeClass('live');
    const pool = await rig.nodePool('live', nodeClass);
    const other = Object.values(rig.cloud.publish('live')).join();
    await nodeClass.select({ alias: 'al2023@v1' });
    const cli = cliFor(rig.kube, { scratch: { nodePool: 'live' } });
    const live = spawn('npm', ['run', '-s', 'test:live'], {
      env: {
        ...cli.env,
        PATH: process.env.PATH,
        HOME: cli.folder,
        NODEROLL_CONFIG: cli.path('noderoll.yaml'),
        NODEROLL_POOL: 'scratch',
        NODEROLL_OTHER_REVISION: other,
        NODEROLL_CONFIRM: 'delete nodes of scratch',
        NODEROLL_POLL_SECONDS: '1',
        AWS_EC2_METADATA_DISABLED: 'true',
        npm_config_update_notifier: 'false',
      },
    });
    const [[code], ...output] = await Promise.all([once(live, 'close'), text(live.stdout), text(live.stderr)]);
    expect(code, output.join('\n')).toBe(0);
    expect(pool.disrupted('Drifted')).toHaveLength(2);
  });

  it('tells a cluster without Karpenter from one whose Karpenter is too old', async ({ expect, onTestFinished }) => {
    const kube = await startKubernetes({ controllers: false });
    onTestFinished(kube.stop);
    const cli = cliFor(kube, { workers: { nodePool: 'default' } });
    const says = async () => cli('start', 'workers').then(({ code, stdout, stderr }) => `${code} ${stdout}${stderr}`);
    expect(await says()).toMatch(/^[1-9].*has no Karpenter/s);
    await install(kube.api, [crd('karpenter.sh', 'NodePool', 'nodepools', undefined, 'v1beta1')]);
    await until('its discovery', () => kube.api.get('/apis/karpenter.sh').catch(() => false));
    expect(await says()).toMatch(/^[1-9].*serves v1beta1, and noderoll needs v1/s);
  });
});
