import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeConfig } from '../../src/config/describe.ts';
import { loadConfig } from '../../src/config/load.ts';
import { terraformAdvice } from '../../src/import/advice.ts';
import { importEstate } from '../../src/import/estate.ts';
import { fixture, folderOf, imported } from './folders.ts';

const surge = (maxSurge, maxUnavailable, more) => ({ strategy: 'surge', maxSurge, maxUnavailable, ...more });
const green = (batchSize, batchSoak, poolSoak) => ({ strategy: 'blue-green', batchSize, batchSoak, poolSoak });
const rolling = (batchSize, batchSoak, maxUnhealthy, maxUnhealthyUpgraded) => ({
  batchSize,
  batchSoak,
  maxUnhealthy,
  maxUnhealthyUpgraded,
});

it.each([
  ['aws-workers.tf', { 'heron-nodes': surge(0, '10%') }, ['instance_warmup', 'mode: supervise']],
  [
    'azure-workers.tf',
    {
      'osprey-nodes': surge('25%', 0, {
        ...rolling('25%', '150s', '30%', '15%'),
        health: { interval: '10s' },
        repair: { gracePeriod: '900s' },
      }),
    },
    ['subscription', 'var.resource_group', 'cross_zone_upgrades_enabled'],
  ],
  [
    'gcp-workers.tf',
    {
      'kestrel-nodes': surge(3, 0, {
        health: { port: 10256, interval: '30s', timeout: '20s', healthyAfter: 1, unhealthyAfter: 6 },
        repair: { maxAtOnce: 1 },
      }),
    },
    ['initial_delay_sec'],
  ],
  ['azure-max-surge.tf', { 'render-nodes': surge('20%', 0, rolling('20%', '600s', '10%', '10%')) }, ['subscription']],
  ['gke-auto-provisioning.tf', { shop: green(2, '90s', '7200s'), lab: surge(1, 0), reports: surge(3, 1) }, []],
  [
    'gke-node-pools.tf',
    {
      general: surge(1, 0),
      api: green(1, '0s', '3600s'),
      search: green('28%', '180s', '1800s'),
      ledger: green(0, '0s', '604800s'),
      queue: { batchSize: 2 },
    },
    ['var.queue_soak', 'SHORT_LIVED'],
  ],
  [
    'aws-refresh.auto.tfvars',
    {
      'ingest-nodes': surge('20%', '25%', {
        checkpoints: [
          { at: '20%', soak: '900s' },
          { at: '60%', soak: '900s' },
        ],
      }),
    },
    ['triggers', 'standby_instances'],
  ],
  [
    'azure-scale-set.arm.json',
    {
      'avocet-nodes': surge(0, '10%', {
        ...rolling('10%', '45s', '35%', '5%'),
        health: { port: 8081, path: '/ready' },
      }),
    },
    ['resource group', 'enableAutomaticOSUpgrade'],
  ],
  [
    'cluster-api-pools.yaml',
    { 'dunlin-apps': surge('30%', 1, { drain: { timeout: '720s' } }), 'knot-jobs': {} },
    ['${AZURE_SUBSCRIPTION_ID}', 'deletePolicy', 'knot-jobs: autoscaled'],
  ],
  ['eks-describe-nodegroup.json', { checkout: { maxUnavailable: 2 } }, []],
  [
    'plan.json',
    { web: { maxUnavailable: 2, health: { port: 8080, path: '/up', interval: '15s' } } },
    ['max_surge_fixed (random_integer.surge.result, known after apply)'],
  ],
  ['shown-state.json', { apps: surge('33%', 0, { batchSoak: '300s', drain: { timeout: '900s' } }) }, []],
  ['terraform.tfstate', { api: green('25%', '60s', '1800s') }, []],
  [
    'az-vmss-show.json',
    { batch: surge('30%', 0, { ...rolling('30%', '120s', '40%', '10%'), health: { port: 8081, path: '/ready' } }) },
    ['rolls itself'],
  ],
  ['gcloud-describe.yaml', { web: surge('25%', 3) }, []],
  [
    'nested-copy.arm.json',
    { system1: {}, system2: {}, red: surge(2, 0), blue: surge(3, 0) },
    ['linked: not looked into'],
  ],
])('imports %s, also as PowerShell saves it', async (name, pools, reported) => {
  const estate = await importEstate(fixture(name));
  expect(estate.description.pools).toMatchObject(pools);
  expect(Object.keys(estate.description.pools)).toHaveLength(Object.keys(pools).length);
  for (const words of reported) expect(estate.report.join('\n')).toContain(words);
  const saved = Buffer.from(`\uFEFF${readFileSync(fixture(name), 'utf8').replaceAll('\n', '\r\n')}`, 'utf16le');
  const alone = async (text) => imported(join(folderOf({ [name]: text }), name));
  expect(await alone(saved)).toEqual(await alone(readFileSync(fixture(name))));
});

it('writes a config that validates to what it describes', async () => {
  const { yaml, description, advice } = await importEstate(fixture('aws-refresh.auto.tfvars'));
  expect(describeConfig(await loadConfig(join(folderOf({ 'n.yaml': yaml }), 'n.yaml'), {}))).toEqual(description);
  expect(advice.join()).toMatch(/ignore_changes.*remove instance_refresh/);
});

const edited = (name, from, to) =>
  importEstate(folderOf({ [name]: readFileSync(fixture(name), 'utf8').replace(from, to) }));

it('gives the pools of a nested deployment its resource group, and its doubts', async () => {
  const { yaml, report } = await edited(
    'nested-copy.arm.json',
    '"resourceGroup"',
    '"condition": "[parameters(\'on\')]", $&',
  );
  expect(yaml).toMatch(/subscriptions\/03d47980[\w-]+\/resourceGroups\/prod\/.*\/shop\/agentPools\/blue/);
  expect(report).toContain("blue: unresolved: whether, or how often, it is deployed (parameters('on'))");
});

it('takes no unused 0 for a size whose twin is unresolved', async () => {
  const plan = await edited('plan.json', '"max_surge_percent": null', '"max_surge_percent": 0');
  expect(plan.yaml).not.toContain('maxSurge');
  const state = await edited('terraform.tfstate', '0.25', '"a quarter"');
  expect([state.description.pools.api.batchSize, state.report]).toEqual([1, [expect.stringContaining('a quarter')]]);
});

it("advises ignoring a Google group's version where it follows an image", async () => {
  const pool = { kind: 'gcp', mode: 'replace' };
  expect(terraformAdvice(pool)[0]).toContain('[target_size]');
  expect(terraformAdvice({ ...pool, follow: { image: 'node' } })[0]).toContain('[target_size, version]');
  expect((await importEstate(fixture('plan.json'))).advice.join()).toContain('ignore version too');
});

it('follows tfvars, for_each, optional attributes and a local module', async () => {
  const { description } = await importEstate(
    folderOf({
      'terraform.tfvars': 'sizes = { a = 70, b = null }',
      'main.tf':
        'variable "sizes" {}\nmodule "m" {\n source = "./m"\n for_each = { for k, v in var.sizes : upper(k) => v }\n pool = { name = "p-${each.key}", least = each.value }\n}',
      'm/main.tf':
        'variable "pool" {\n type = object({ name = string, least = optional(number, 50) })\n}\nresource "aws_autoscaling_group" "g" {\n name = var.pool.name\n instance_refresh {\n preferences {\n min_healthy_percentage = try(var.pool.least, 1)\n }\n }\n}',
    }),
  );
  expect(description.pools).toMatchObject({ 'p-A': surge(0, '30%'), 'p-B': surge(0, '50%') });
});

const group = {
  address: 'aws_autoscaling_group.g',
  type: 'aws_autoscaling_group',
  name: 'g',
  values: {
    name: 'p',
    instance_refresh: [{ preferences: [{ min_healthy_percentage: 80, max_healthy_percentage: 150 }] }],
  },
};
it.each([
  [
    'a plan',
    { format_version: '1.2', planned_values: { root_module: { child_modules: [{ resources: [group] }] } } },
    surge('50%', '20%'),
  ],
  [
    'aws',
    {
      AutoScalingGroups: [
        {
          AutoScalingGroupName: 'p',
          InstanceMaintenancePolicy: { MinHealthyPercentage: 100, MaxHealthyPercentage: 110 },
        },
      ],
    },
    surge('10%', 0),
  ],
  [
    'az',
    { name: 'p', vmSize: 'D4', upgradeSettings: { maxSurge: '33%', nodeSoakDurationInMinutes: 2 } },
    surge('33%', 0, { batchSoak: '120s' }),
  ],
  [
    'gcloud',
    { name: 'p', selfLink: 'v1/projects/a/zones/z-a/clusters/c/nodePools/p', upgradeSettings: { maxUnavailable: 2 } },
    surge(0, 2),
  ],
  [
    'gcloud compute',
    {
      name: 'p',
      baseInstanceName: 'p',
      updatePolicy: { maxSurge: { percent: 20, calculated: 3 }, maxUnavailable: { fixed: 0 } },
    },
    surge('20%', 0),
  ],
])('imports what %s prints', async (_, document, p) => {
  expect((await importEstate(folderOf({ 'out.json': document }))).description.pools).toMatchObject({ p });
});

it.each([
  ['a.tf', 'a = 1\nb = = 2', /a.tf:2: not valid Terraform/],
  ['a.json', '{\n"a": 1\n"b": 2}', /a.json:3: not valid JSON/],
  ['a.json', 'WARNING: altered by an extension\n[]', /a.json:1: begins with text/],
  ['a.yaml', 'a: 1', /holds no pool/],
  ['a.tf', ' '.repeat(2 ** 24 + 1), /limit of 16 MiB/],
])('refuses bad file %#', async (name, text, words) => {
  await expect(importEstate(folderOf({ [name]: text }))).rejects.toThrow(words);
});
