import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, describe, expect, it } from 'vitest';
import { awsManifest } from '../../src/adapters/aws/manifest.ts';
import { fileStore } from '../../src/adapters/local/file-store.ts';
import { clouds as everyCloud } from '../../src/config/clouds.ts';
import { describePolicy } from '../../src/config/describe.ts';
import { parseDuration } from '../../src/config/duration.ts';
import { loadConfig } from '../../src/config/load.ts';
import { publish, readPublished } from '../../src/config/published.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { connect } from '../../src/wiring/sites.ts';

const folder = mkdtempSync(join(tmpdir(), 'noderoll-config-'));
afterAll(() => rmSync(folder, { recursive: true }));
function load(text, clouds) {
  writeFileSync(join(folder, 'n.yaml'), text);
  return loadConfig(join(folder, 'n.yaml'), { HOME: '/home/ada' }, clouds);
}
const pool = (keys = '') => `pools:\n  web:\n    aws: {autoScalingGroup: web}\n    ${keys}\n`;
const other = (keys) => `  api: {aws: {autoScalingGroup: api}, ${keys}}\n`;

describe('loadConfig', () => {
  it('fills in every default', async () => {
    const { pools } = await load(pool());
    expect(pools[0].policy).toEqual(defaultPolicy);
    expect(pools[0]).toMatchObject({ written: [], state: pathToFileURL(join(folder, '.noderoll')).href });
  });

  it('lays a pool over the defaults, and describes it in a form that reads back', async () => {
    const defaults =
      'defaults: {maxSurge: 20%, health: {port: 81}, repair: {}, freezes: {from: 2027-01-01, to: 2027-01-01}}\n';
    const own =
      'maxUnavailable: 10%\n    health: {interval: PT1M}\n    kubernetes: {kubeconfig: ~/k}\n    windows: {days: fri-mon, from: 22:00, to: 6:00, timeZone: UTC}';
    const [web, api] = (await load(defaults + pool(own) + other('repair: no, strategy: blue-green'))).pools;
    const described = describePolicy(web.policy);
    expect(described).toMatchObject({
      batchSize: '30%',
      health: { port: 81, interval: '60s' },
      repair: { gracePeriod: '1800s' },
    });
    expect(web.kubernetes).toEqual({ path: '/home/ada/k' });
    expect(web.written).toContain('health.port');
    expect(web.schedule.windows).toEqual([
      { days: ['sun', 'mon', 'fri', 'sat'], fromMinute: 1320, toMinute: 360, timeZone: 'UTC' },
    ]);
    expect(web.schedule.freezes).toEqual([{ from: Date.parse('2027-01-01'), to: Date.parse('2027-01-02') }]);
    expect(api.policy).toMatchObject({ repair: undefined, poolSoakMs: 3_600_000 });
    expect(describePolicy((await load(`defaults: ${JSON.stringify(described)}\n${pool()}`)).pools[0].policy)).toEqual(
      described,
    );
  });

  const clean = pool('maxSurge: 3');
  it.each([
    ['CRLF and a mark', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['no-break spaces', clean.replaceAll(' ', '\u00a0')],
    ['quotes', pool('maxSurge: "3"')],
    ['a merge key', `x-fast: &fast {maxSurge: 3}\n${pool('<<: *fast')}`],
    ['several documents', `---\ndefaults: {maxSurge: 3}\n---\n${pool()}---\n`],
  ])('reads %s as the clean file', async (_, text) => expect(await load(text)).toEqual(await load(clean)));

  const bomb = Array.from({ length: 12 }, (_, n) => `x-${n}: &a${n} [${Array(9).fill(n ? `*a${n - 1}` : 1)}]`).join(
    '\n',
  );
  it.each([
    [pool('maxSurg: 2'), /n.yaml:4: pools.web.maxSurg: unknown key.*Did you mean maxSurge/],
    [pool('port: 2'), /belongs under health/],
    [pool('batchSoak: 600'), /:4: pools.web.batchSoak: "600".*with its unit/],
    [`defaults:\n  maxSurge: 0%\n${pool()}`, /:2: defaults.maxSurge \(for web\).*both 0/],
    ['pools: {ab: {}, a: {}}', /pools\.ab: .*pools\.a: /s],
    [pool('poolSoak: 8d'), /7 days/],
    [pool('maxUnavailable: 101%'), /up to 100%/],
    [pool('checkpoints: [{at: 50%, soak: 1m}, {at: 20%, soak: 1m}]'), /checkpoints\[1\]: is out of order/],
    [pool('kubernetes:'), /kubernetes: has no value/],
    [pool('runner: aws'), /cannot keep state in a file/],
    [pool('health: {via: apiserver}'), /needs a cluster/],
    [pool('aws: {autoScalingGroup: b}'), /:4: aws is given twice/],
    [pool('after: api') + other('after: web'), /web after api after web/],
    [`${pool()}  api: {aws: {autoScalingGroup: web}}`, /same pool as web/],
    [pool().replace('web:', '../web:'), /not a safe name/],
    [`notify: {slack: {urlEnv: "https://hush"}}\n${pool()}`, /^(?!.*hush).*never the secret/],
    [`${clean}---\n${pool('maxSurge: 4')}`, /disagrees with line 4/],
    ['pools:\n\tweb: 1', /:2: not valid YAML/],
    ['', /holds no config/],
    [`\`\`\`yaml\n${clean}`, /Markdown fence/],
    [bomb, /aliases expand/],
    ['['.repeat(400_000), /:1: is nested over/],
    ['- '.repeat(400_000), /:1: is nested over/],
    [`notify: {webhook: {url: "https://example.com/"}}\n${pool()}`, /secretEnv/],
    ['#'.repeat(2 ** 20 + 1), /limit of 1 MiB/],
    [`pools:\n${Array.from({ length: 1001 }, (_, n) => `  p${n}: {}\n`).join('')}`, /limit is 1000/],
  ])('refuses bad config %#', async (text, words) => {
    const failure = await load(text).catch((error) => error);
    expect(failure.kind).toBe('invalid');
    expect(`${failure.message} ${failure.wayOut}`).toMatch(words);
  });

  it('takes 40,000 documents as one', async () => {
    expect((await load(`${pool()}${'---\ndefaults: {}\n'.repeat(40_000)}`)).pools).toHaveLength(1);
  });

  it('passes on what a provider refuses, at its line', async () => {
    const aws = {
      ...awsManifest.pools.aws,
      refusals: ({ written }) => written.map((key) => ({ key, message: 'no.' })),
    };
    await expect(load(pool('drain: {timeout: 1m}'), [{ ...awsManifest, pools: { aws } }])).rejects.toThrow(
      ':4: pools.web.drain.timeout: no.',
    );
  });
});

it('reads durations, and guesses at none', () => {
  expect(['1h30m', '3.5s', '500ms', 'PT2M30S', '7d', '0'].map(parseDuration)).toEqual([
    5_400_000, 3500, 500, 150_000, 604_800_000, 0,
  ]);
  expect(['10', '1M', 'P1M', '1h30', '-1s', '1,5s', 'PT'].map(parseDuration)).toEqual(Array(7).fill(undefined));
});

it('publishes a config that reads back, and refuses a newer format', async () => {
  const config = await load(pool('kubernetes: {eks: shop}'));
  const store = fileStore(config.state);
  await expect(readPublished(store)).rejects.toMatchObject({ kind: 'missing' });
  expect([await publish(config, store), await publish(config, store)]).toEqual([true, false]);
  expect(await readPublished(store)).toEqual(config);
  await store.write('config.json', '{"format": 99}', (await store.read('config.json')).version);
  await expect(readPublished(store)).rejects.toThrow(/format 99/);
  await expect(publish(config, store)).rejects.toThrow(/format 99/);
});

it('connects a cloud on first use, again after a failure, and only for its runner', async () => {
  const config = await load(pool() + other('runner: aws, state: s3://b'));
  let loads = 0;
  const aws = async () => (loads++ ? { pool: async ({ name }) => name } : Promise.reject(new Error('offline')));
  const clouds = [{ ...awsManifest, open: aws }];
  const { site } = connect(config, { clouds, env: {} });
  expect([site('web').workflow, site('api').fleet.store.url, loads]).toEqual([undefined, 's3://b', 0]);
  await expect(site('web').pool()).rejects.toThrow('offline');
  expect([await site('web').pool(), await site('api').pool(), loads]).toEqual(['web', 'api', 2]);
  expect(() => site('wbe')).toThrow(expect.objectContaining({ wayOut: 'Did you mean web? Its pools are: web, api.' }));
  expect(connect(config, { clouds, env: {}, runner: 'aws' }).sites()).toMatchObject([{ name: 'api' }]);
});

describe("a fleet's limit for one cluster", () => {
  const gke = (cluster) => `projects/acme/locations/us-east1/clusters/${cluster}`;
  const aks = (cluster) =>
    `/subscriptions/1/resourceGroups/prod/providers/Microsoft.ContainerService/managedClusters/${cluster}`;
  const ways = {
    gke: (cluster, name, own) => ({
      gke: { nodePool: `${gke(cluster)}/nodePools/${name}` },
      kubernetes: { gke: own ? { endpoint: 'dns' } : gke(cluster) },
    }),
    aks: (cluster, name, own) => ({
      aks: { agentPool: `${aks(cluster)}/agentPools/${name}` },
      kubernetes: { aks: own ? {} : aks(cluster.toUpperCase()) },
    }),
    eks: (cluster, name, own) => ({
      eks: { cluster, nodeGroup: name },
      kubernetes: { eks: own ? cluster : { name: cluster, region: 'eu-west-1' } },
    }),
  };

  it.each(Object.entries(ways))('knows the pools of one %s cluster, however each names it', async (_kind, way) => {
    const pools = {
      a: way('shop', 'a', true),
      b: way('shop', 'b', true),
      c: way('shop', 'c'),
      d: way('lab', 'd', true),
    };
    const sites = connect(await load(JSON.stringify({ pools })), { clouds: everyCloud, env: {} }).sites();
    expect(sites.map(({ fleet }) => fleet.cluster === sites[0].fleet.cluster)).toEqual([true, true, true, false]);
  });
});
