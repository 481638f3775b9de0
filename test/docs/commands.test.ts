import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, it, vi } from 'vitest';
import { parse } from 'yaml';
import { COMMANDS } from '../../src/cli/catalog.ts';
import { startAzure } from '../rigs/azure/index.ts';
import { clearWorkspaces, runHere, workspace } from '../rigs/cli.ts';
import { blocksOf, pages, read, root } from '../rigs/docs.ts';
import { PROJECT, startGcp } from '../rigs/gcp/index.ts';
import { until } from '../rigs/kubernetes/control-plane.ts';
import { makeNetwork } from '../rigs/moto/group.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';

const HEALTH = { interval: '1s', healthyAfter: 1 };

/** Every command line of the docs, with `workers` for its pool. A command's bare name in a sentence is none. */
function documented() {
  const scripts = [
    ...pages.flatMap((page) => blocksOf(page, 'sh')),
    ...parse(read('examples/github-actions.yml')).jobs.roll.steps.map((step) => step.run ?? ''),
    ...pages.flatMap((page) => [...read(page).matchAll(/`(noderoll [a-z]+ [^`]+)`/g)].map(([, line]) => line)),
  ];
  const lines = scripts.flatMap((text) => [...text.matchAll(/(?:^|&& )(?:npx )?noderoll ([^#>&\n]*)/gm)]);
  const named = lines.map(([, line]) => line.trim().replace(/^(\w+) (POOL|CLUSTER-worker|demo|api)\b/, '$1 workers'));
  return [...new Set(named)];
}

const lines = documented();
const elsewhere = lines.filter((line) => /^init (azure|gcp)|-gke\./.test(line));
/** test/infra runs these, on accounts with a network. */
const deploying = lines.filter((line) => /^infra /.test(line));
/** test/cli/on-call.test.ts runs these, on a real cluster. */
const onCall = lines.filter((line) => /^(skip|force) | --node | --lift /.test(line));
const starting = lines.filter((line) => /^start /.test(line) && ![...elsewhere, ...onCall].includes(line));
const steering = lines.filter((line) => /^(pause|resume|approve|abort|rollback) /.test(line));
const resting = lines.filter(
  (line) => ![...elsewhere, ...deploying, ...onCall, ...starting, ...steering].includes(line),
);

function argumentsOf(line, values = {}) {
  const words = line
    .replace(/"\$\(az .*\)"/, 'SUBSCRIPTION_ID[/GROUP]')
    .replaceAll("'", '')
    .split(/ +/);
  return words.map((word) => values[word] ?? word);
}

describe.skipIf(!moto).concurrent("the docs' command", () => {
  let aws;
  let network;
  let groups = 0;
  beforeAll(async () => {
    aws = await startMoto();
    network = await makeNetwork(aws);
    for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
  });
  afterAll(() => {
    clearWorkspaces();
    return aws?.stop();
  });

  /** A group of one node with a newer version, and a folder whose config calls it `workers`. */
  async function outdated(policy, options) {
    groups += 1;
    const group = await aws.group({ name: `group-${groups}`, size: 1, zones: 1, network, ...options });
    const { image, event } = await group.publish();
    const place = workspace({
      pools: { workers: { aws: { autoScalingGroup: group.name }, health: HEALTH, ...policy } },
    });
    const cli = (line, values) => runHere(place.folder, argumentsOf(line, values));
    const status = async () => JSON.parse((await cli('status --json')).output).pools.workers;
    const images = async () => (await group.instances()).map((instance) => instance.image);
    return { group, image, event, place, cli, status, images };
  }

  it('lines show every command', ({ expect }) => {
    expect(new Set(lines.map((line) => line.split(' ')[0]))).toEqual(new Set(COMMANDS.map(({ name }) => name)));
  });

  it.for(starting)('%s rolls a pool', async (line, { expect }) => {
    const { group, image, cli, images } = await outdated();
    const version = Number(/--to (\d+)/.exec(line)?.[1] ?? 2);
    for (let made = 2; made < version; made += 1) await group.addVersion({ ImageId: image });
    const { code, output } = await cli(line);
    expect([code, await images()], output).toEqual([0, [image]]);
  });

  const AFTER = {
    pause: 'halted',
    resume: 'succeeded',
    approve: 'succeeded',
    abort: 'aborted',
    rollback: 'rolled-back',
  };
  it.for(steering)('%s steers a rollout in its soak', async (line, { expect }) => {
    const { cli, status } = await outdated({ strategy: 'blue-green', poolSoak: '1h' });
    const [kind] = line.split(' ');
    const soaks = () => until('the soak', async () => (await status()).rollout?.phase === 'soak');
    let driver = cli('start workers --json');
    await soaks();
    if (kind === 'resume')
      await Promise.all([cli(line.replace('resume', 'pause').replace(' --reconfigure', '')), driver]);

    const ran = cli(line);
    if (kind === 'resume') {
      // For a fleet it only asks; for a pool it drives the rollout.
      driver = line.includes('--all') ? ran.then(() => cli('start workers --json')) : ran;
      await soaks();
      await cli('approve workers');
    }
    const [{ code, output }] = await Promise.all([ran, driver]);
    const { state, last } = await status();
    expect([code, last?.outcome ?? state], output).toEqual([0, AFTER[kind]]);
  });

  it('lines for a pool at rest all succeed', async ({ expect }) => {
    const { event, place, cli, status } = await outdated({}, { name: 'prod-worker', tags: { team: 'shop' } });
    await cli('start workers');
    place.write('event.json', JSON.stringify(event));
    mkdirSync(place.path('prod'));
    place.write('prod/main.tf', 'variable "name" {}\nresource "aws_autoscaling_group" "g" { name = var.name }');
    place.write('prod.tfvars', 'name = "prod-worker"');
    copyFileSync(join(root, 'test/fixtures/import/aws-workers.tf'), place.path('workers.tf'));
    const values = {
      'terraform/prod': place.path('prod'),
      ID: (await status()).last.id,
      'FILE|DIR': 'workers.tf',
      'CLUSTER-worker': 'prod-worker',
    };
    for (const line of resting) {
      const folder = line.startsWith('init') ? workspace().folder : place.folder;
      const { code, output } = await runHere(folder, argumentsOf(line, values));
      expect([line, code, output === ''], output).toEqual([line, 0, false]);
    }
  });

  it('lines for Azure and Google Cloud all succeed', async ({ expect, onTestFinished }) => {
    const [azure, gcp] = await Promise.all([startAzure({ speed: 1 }), startGcp()]);
    onTestFinished(() => Promise.all([azure.stop(), gcp.stop()]));
    azure.scaleSet('batch', { size: 1 });
    const cluster = gcp.addCluster({ version: '1.34.1-gke.100' });
    const nodePool = cluster.addPool({ name: 'api', version: '1.32.1-gke.100', perZone: 1 });
    const config = { pools: { workers: { gke: { nodePool: nodePool.path }, health: HEALTH } } };
    const values = { PROJECT, 'SUBSCRIPTION_ID[/GROUP]': `${azure.subscription}/Acme-Prod` };
    for (const line of elsewhere) {
      const cli = workspace(line.startsWith('init') ? undefined : config, { ...azure.env, ...gcp.env() });
      const { code, stdout, stderr } = await cli(...argumentsOf(line, values));
      expect([line, code, stdout], stderr).toEqual([line, 0, expect.stringMatching(/^Wrote |: succeeded: /m)]);
    }
  });
});
