import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { explain } from '../../src/ports/failure.ts';
import { fixture, folderOf, imported } from './folders.ts';
import { HEAVY } from './heavy.ts';

const group = (name, more = '') => `resource "aws_autoscaling_group" "g" {\nname = ${name}\n${more}\n}\n`;
const namesIn = ({ pools }) => Object.values(pools).map(({ aws }) => aws.autoScalingGroup);
const named = async (files, options) => namesIn(await imported(folderOf(files), options));
const refusalOf = (path) => imported(path).then(() => 'imported', explain);

describe('the known faults', () => {
  const aws = (autoScalingGroup, region) => ({ aws: { autoScalingGroup, region } });
  const unread = { eks: { cluster: 'UNRESOLVED', nodeGroup: 'UNRESOLVED' } };
  it.each([
    [
      'providers',
      { couriers: aws('couriers', 'ap-southeast-2'), 'couriers-2': aws('couriers', 'us-east-1') },
      /lifecycle/,
    ],
    ['nullable', { crew: { maxUnavailable: '40%' } }, /lifecycle/],
    ['tofu', { 'in-use': aws('in-use', 'eu-west-1') }, /lifecycle/],
    ['beside/main.tf', { 'live-tills': aws('live-tills', 'eu-west-1') }, /lifecycle/],
    ['downloaded', { 'gale-hands': aws('gale-hands', 'eu-central-1') }, /^(?!.*lifecycle).*not yours to edit/s],
    [
      'remote-gke',
      { spindles: { gke: { nodePool: expect.stringMatching(/nodePools\/UNRESOLVED$/) } } },
      /terraform init/,
    ],
    ['remote-eks', { cranes: aws('UNRESOLVED', 'eu-west-2') }, /terraform init/],
    ['terragrunt', { porters: unread }, /terraform init/],
    [
      'windows-name.yaml',
      { 'glasshouse-panes': { azure: { scaleSet: expect.stringMatching(/\/win-panes$/) } } },
      /the subscription/,
    ],
    ['partly-known', { tugs: unread, ferries: unread }, /there may be more .* barges/],
    ['rival', { hens: {} }, /warning: an autoscale setting/],
    ['control-plane.tf', { brains: {} }, /warning: .* control plane/],
    ['sealed', { plain: aws('plain', 'eu-west-1') }, /terraform.tfvars: not read/],
  ])('%s gives the right pools, and no other', async (name, expected, words) => {
    const { pools, said } = await imported(fixture(`faults/${name}`));
    expect([Object.keys(pools), pools, said]).toMatchObject([
      Object.keys(expected),
      expected,
      expect.stringMatching(words),
    ]);
  });

  it.each([
    ['cloudformation.yaml', /CloudFormation.*aws autoscaling describe/s],
    ['eksctl.yaml', /eksctl.*aws eks describe-nodegroup/s],
    ['unread.bicep', /Bicep.*az bicep build/s],
    ['topology.yaml', /altos: .*topology.*kubectl get/s],
  ])('%s is refused by name', async (name, words) => {
    expect(await refusalOf(fixture(`faults/${name}`))).toMatch(words);
  });

  it('UNRESOLVED does not pass for a name', async () => {
    await expect(loadConfig(fixture('faults/unresolved.yaml'), {})).rejects.toThrow(/:1: .*still says UNRESOLVED/);
  });
});

describe('a value that is not settled', () => {
  it.each([
    [
      'a variable that an encrypted file may set',
      { 'main.tf': `variable "n" { default = "a" }\n${group('var.n')}`, 'x.auto.tfvars': '\0' },
    ],
    ['a block that an unreadable override may change', { 'main.tf': group('"a"'), 'override.tf': '{{' }],
    [
      'a local that is declared twice',
      { 'a.tf': 'locals { n = "a" }', 'b.tf': `locals { n = "b" }\n${group('local.n')}` },
    ],
    [
      'a try of what may be computed',
      { 'main.tf': `resource "x_y" "z" {\nrule {}\n}\n${group('try(x_y.z.rule[0].id, "fallback")')}` },
    ],
    ['a try of a function that we lack', { 'main.tf': group('try(strrev("ab"), "fallback")') }],
    [
      'an attribute that a provider rewrites',
      { 'main.tf': `resource "x_y" "z" { network = "a" }\n${group('x_y.z.network')}` },
    ],
    ['a member that a merge may replace', { 'main.tf': `variable "m" {}\n${group('merge({ n = "a" }, var.m).n')}` }],
  ])('is not stated: %s', async (_, files) => {
    expect(await named(files)).toEqual(['UNRESOLVED']);
  });

  it('spoils only what depends on it', async () => {
    const { pools, said } = await imported(
      folderOf({
        'main.tf': `variable "more" {}\nvariable "region" {}\nprovider "aws" { region = var.region }
          locals { all = merge(var.more, { a = { name = "first", size = data.x_y.z.size } }) }
          ${group('each.value.name', 'for_each = local.all')}`,
      }),
    );
    expect(pools).toEqual({ first: { aws: { autoScalingGroup: 'first', region: 'UNRESOLVED' } } });
    expect(said).toMatch(/may be more of it \(var.more\).*--var-file.*terraform show -json/s);
  });
});

describe('downloaded modules', () => {
  const downloaded = (call, record) => ({
    'main.tf': `module "m" {\n${call}\n}`,
    '.terraform/modules/m/main.tf': group('"inner"'),
    '.terraform/modules/modules.json': { Modules: [{ Key: 'm', Dir: '.terraform/modules/m', ...record }] },
    'elsewhere/main.tf': group('"outer"'),
  });
  const registry = { Source: 'registry.terraform.io/a/b/aws', Version: '5.2.1' };

  it.each([
    ['source = "a/b/aws"\nversion = "~> 5.1, != 5.2.0"', registry],
    ['source = "github.com/a/b//c?ref=v1"', { Source: 'git::https://github.com/a/b.git//c?ref=v1' }],
    [
      'source = "git@github.com:a/b.git"',
      { Source: 'git::ssh://git@github.com/a/b.git', Dir: '.terraform\\modules\\m' },
    ],
  ])('are read for %s', async (call, record) => {
    expect(await named(downloaded(call, record))).toEqual(['inner']);
  });

  it.each([
    ['source = "a/b/aws"\nversion = "~> 5.1.0"', registry, /has changed.*terraform init/],
    ['source = "github.com/a/b?ref=v2"', { Source: 'git::https://github.com/a/b.git?ref=v1' }, /has changed/],
    ['source = "a/b/aws"', { ...registry, Dir: 'elsewhere' }, /outside the downloaded modules/],
  ])('are not read for %s', async (call, record, words) => {
    expect(await refusalOf(folderOf(downloaded(call, record)))).toMatch(words);
  });

  it("are taken from Terragrunt's cache, where an included file may set what the unit does not", async () => {
    const files = {
      'terragrunt.hcl':
        'terraform { source = "git::https://example.org/a//pool?ref=v1" }\nlocals { n = "dock" }\ninputs = { name = local.n }',
      '.terragrunt-cache/x/y/pool/main.tf': `variable "name" {}\nvariable "stage" { default = "test" }\n${group('"${var.name}-${var.stage}"')}`,
    };
    expect(await named(files)).toEqual(['dock-test']);
    expect(
      await named({
        ...files,
        'terragrunt.hcl': `include { path = find_in_parent_folders() }\n${files['terragrunt.hcl']}`,
      }),
    ).toEqual(['UNRESOLVED']);
  });
});

describe('providers', () => {
  it('are passed down two modules, and by the key of an instance', async () => {
    const { pools } = await imported(
      folderOf({
        'main.tofu': `locals { regions = toset(["eu-west-1", "us-east-2"]) }
          provider "aws" {\nalias = "each"\nfor_each = local.regions\nregion = each.key\n}
          module "a" {\nsource = "./a"\nfor_each = local.regions\nproviders = { aws.far = aws.each[each.key] }\n}`,
        'a/main.tf': 'module "b" {\nsource = "../b"\nproviders = { aws = aws.far }\n}',
        'b/main.tf': group('"g"'),
      }),
    );
    expect(Object.values(pools).map(({ aws }) => aws.region)).toEqual(['eu-west-1', 'us-east-2']);
  });

  it('keep two groups of one name apart if their accounts differ', async () => {
    const account = (name) =>
      `provider "aws" {\nalias = "${name}"\nregion = "eu-west-1"\nprofile = "${name}"\n}\n${group('"g"', `provider = aws.${name}`).replace('"g" {', `"${name}" {`)}`;
    const result = await imported(folderOf({ 'main.tf': account('a') + account('b') }));
    expect([namesIn(result), result.said]).toEqual([['g', 'g'], expect.stringContaining('set roleArn')]);
  });

  it("give a zonal group no region for a zone, and a GKE pool its cluster's place", async () => {
    const { pools, said } = await imported(
      folderOf({
        'main.tf': `provider "google" {\nproject = "p"\nregion = "europe-west4"\n}
          resource "google_compute_instance_group_manager" "m" { name = "m" }
          resource "google_container_cluster" "c" {\nname = "c"\nlocation = "us-east1"\nrelease_channel { channel = "RAPID" }\n}
          resource "google_container_node_pool" "n" {\nname = "n"\ncluster = google_container_cluster.c.id\n}
          resource "google_container_node_pool" "q" {\nname = "q"\ncluster = google_container_cluster.c.id\nqueued_provisioning { enabled = true }\n}`,
      }),
    );
    expect(Object.values(pools).map(({ gcp, gke }) => gcp?.instanceGroup ?? gke.nodePool)).toEqual([
      'projects/p/zones/UNRESOLVED/instanceGroupManagers/m',
      'projects/p/locations/us-east1/clusters/c/nodePools/default-pool',
      'projects/p/locations/us-east1/clusters/c/nodePools/n',
    ]);
    expect(said).toMatch(/n: warning: .*release channel \(RAPID\).*q: no equivalent: the strategy SHORT_LIVED/s);
  });

  it('read azapi, and warn of the channel of an AKS cluster in each of its pools', async () => {
    const { pools, said } = await imported(
      folderOf({
        'main.tf': `resource "azapi_resource" "c" {
            type = "Microsoft.ContainerService/managedClusters@2025-01-01"\nname = "c"\nparent_id = "/subscriptions/s/resourceGroups/r"
            body = { properties = { autoUpgradeProfile = { upgradeChannel = "stable" } } }\n}
          resource "azapi_resource" "p" {
            type = "Microsoft.ContainerService/managedClusters/agentPools@2025-01-01"\nname = "p"\nparent_id = azapi_resource.c.id
            body = jsonencode({ properties = { vnetSubnetID = x_y.z.id, upgradeSettings = { maxSurge = "33%" } } })\n}`,
      }),
    );
    expect(pools.p).toMatchObject({
      aks: { agentPool: expect.stringMatching(/\/s\/.*\/r\/.*\/c\/agentPools\/p$/) },
      maxSurge: '33%',
    });
    expect(said).toMatch(/p: warning: .*upgrade channel \(stable\)/);
  });
});

it('replaces nested blocks by an override, dynamic ones too', async () => {
  const refresh = (least) => `preferences { min_healthy_percentage = ${least} }`;
  const { pools } = await imported(
    folderOf({
      'main.tf': group('"g"', `dynamic "instance_refresh" {\nfor_each = [1]\ncontent {\n${refresh(80)}\n}\n}`),
      'a_override.tf': `resource "aws_autoscaling_group" "g" {\ninstance_refresh {\n${refresh(60)}\n}\n}`,
    }),
  );
  expect(pools.g.maxUnavailable).toBe('40%');
});

it('advises only what is not done yet, and that the azurerm provider must not reimage', async () => {
  const { said } = await imported(
    folderOf({ 'main.tf': group('"g"', 'lifecycle { ignore_changes = [desired_capacity] }') }),
  );
  expect(said).toContain('ignore_changes = [suspended_processes]');
  const set = (features) =>
    `provider "azurerm" {\nfeatures {\n${features}\n}\n}\nresource "azurerm_linux_virtual_machine_scale_set" "s" { name = "s" }`;
  const off = 'virtual_machine_scale_set {\nroll_instances_when_required = false\nreimage_on_manual_upgrade = false\n}';
  const advice = await Promise.all(['', off].map((features) => imported(folderOf({ 'main.tf': set(features) }))));
  expect(advice.map(({ said }) => said.includes('reimages'))).toEqual([true, false]);
});

describe('bad input', () => {
  it('shows no sensitive value', async () => {
    const sources = {
      'main.tf': `variable "s" { sensitive = true }\n${group('each.value', 'for_each = { a = var.s, b = sensitive("hunter2"), c = ["hunter2"][4] }')}`,
      'terraform.tfvars': 's = "hunter2"',
    };
    const resource = {
      address: 'aws_autoscaling_group.g',
      type: 'aws_autoscaling_group',
      name: 'g',
      values: { name: 'hunter2' },
      sensitive_values: { name: true },
    };
    const state = { 'state.json': { format_version: '1.0', values: { root_module: { resources: [resource] } } } };
    for (const files of [sources, state]) {
      const { yaml, said } = await imported(folderOf(files));
      expect([yaml + said, said]).toEqual([
        expect.not.stringContaining('hunter2'),
        expect.stringContaining('sensitive'),
      ]);
    }
  });

  it('reads nothing outside the folders of the modules', async () => {
    const top = folderOf({
      secret: 'outside',
      'other.tf': group('"linked"').replace('"g"', '"h"'),
      'root/main.tf': group('file("../secret")'),
    });
    symlinkSync(join(top, 'other.tf'), join(top, 'root/link.tf'));
    const result = await imported(join(top, 'root'));
    expect([namesIn(result), result.said]).toEqual([
      ['UNRESOLVED'],
      expect.stringMatching(/link.tf: not read: it lies outside/),
    ]);
  });

  it('costs a line for each file that cannot be read', async () => {
    const result = await imported(
      folderOf({ 'a.tf': 'a = = 1', 'b.tf': group('"g"'), 'c.tf': `a = ${'['.repeat(5000)}` }),
    );
    expect([namesIn(result), result.said.match(/^\w.tf: not read/gm)]).toEqual([
      ['g'],
      ['a.tf: not read', 'c.tf: not read'],
    ]);
  });

  it.each(['nested for', 'doubling lists', 'nested module counts', 'nested ARM copy of deployments'])(
    'refuses %s',
    async (name) => {
      expect(await refusalOf(folderOf(HEAVY[name]))).toMatch(/too much work/);
    },
    60_000,
  );
});
