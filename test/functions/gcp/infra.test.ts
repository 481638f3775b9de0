import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { readEvent } from '../../../src/adapters/gcp/events.ts';
import { GKE_WRITES, GROUP_WRITES } from '../../../src/adapters/gcp/permissions.ts';
import { ROLES } from '../../rigs/gcp/roles.ts';
import { tofuIn } from '../../rigs/gcp/tofu.ts';
import { programs } from '../../rigs/programs.ts';

const installed = programs('tofu');

it('gives the step all that doctor asks for, and the trigger nothing that changes a pool', () => {
  expect(ROLES.step).toEqual(expect.arrayContaining([...GROUP_WRITES, ...GKE_WRITES]));
  expect(ROLES.trigger.filter((permission) => /^(compute|container).*\.(update|delete)$/.test(permission))).toEqual([]);
});

describe.skipIf(!installed)('the Terraform module', () => {
  let root;
  let tofu;
  beforeAll(async () => {
    root = mkdtempSync(join(tmpdir(), 'noderoll-tofu-'));
    for (const folder of ['infra/gcp', 'workflows/gcp'])
      cpSync(new URL(`../../../${folder}`, import.meta.url), join(root, folder), { recursive: true });
    mkdirSync(join(root, 'build'));
    for (const name of ['trigger', 'step', 'sweep']) writeFileSync(join(root, `build/gcp-${name}.zip`), name);
    tofu = await tofuIn(root);
  });
  afterAll(() => {
    rmSync(root, { recursive: true, force: true });
  });

  it('is valid and formatted', async () => {
    expect(JSON.parse(await tofu('validate', '-json'))).toMatchObject({ valid: true, diagnostics: [] });
    expect(await tofu('fmt', '-check')).toBe('');
  });

  it('makes one function before the others, and the alert on the new log metric after them', async () => {
    const graph = await tofu('graph');
    const edges = [...graph.matchAll(/"\[root\] (\S+) \(expand\)" -> "\[root\] (\S+) \(expand\)"/g)];
    const needs = (from) => edges.flatMap(([, one, other]) => (one === from ? [other, ...needs(other)] : []));
    expect(needs('google_cloudfunctions2_function.function')).toContain('google_cloudfunctions2_function.trigger');
    expect(needs('google_monitoring_alert_policy.sweep')).toContain('google_cloudfunctions2_function.function');
  });

  it('plans the roles that the other tests run under, triggers that we understand, and the firewall rule', async () => {
    const variables = {
      project: 'acme',
      region: 'us-central1',
      network: 'default',
      gke: true,
      email: 'ops@example.com',
      node_service_accounts: ['worker-nodes@acme-prod.iam.gserviceaccount.com'],
      kubeconfig_secrets: ['projects/acme/secrets/kubeconfig'],
    };
    writeFileSync(join(root, 'infra/gcp/test.auto.tfvars.json'), JSON.stringify(variables));
    await tofu('plan', '-out=plan', '-input=false');
    const { resources } = JSON.parse(await tofu('show', '-json', 'plan')).planned_values.root_module;
    const all = (type, name) =>
      resources.filter((one) => one.type === `google_${type}` && one.name === (name ?? one.name));

    const roles = Object.fromEntries(
      all('project_iam_custom_role').map((one) => [one.index ?? one.name, one.values.permissions]),
    );
    const heldBy = (holder) => [
      ...all('project_iam_member', 'grant').flatMap(({ index }) =>
        index.endsWith(`/${holder}`) ? roles[index.slice(0, -holder.length - 1)] : [],
      ),
      ...all('storage_bucket_iam_member').flatMap(({ index }) => (index === holder ? roles.state : [])),
    ];
    expect(all('service_account_iam_member')).toHaveLength(2);
    const actAs = 'iam.serviceAccounts.actAs';
    expect([...heldBy('trigger'), actAs].sort()).toEqual(ROLES.trigger.toSorted());
    expect([...heldBy('step'), actAs, 'secretmanager.versions.access'].sort()).toEqual(ROLES.step.toSorted());
    expect(all('secret_manager_secret_iam_member')).toHaveLength(1);

    const methods = all('eventarc_trigger').map(
      ({ values }) => values.matching_criteria.find((one) => one.attribute === 'methodName').value,
    );
    expect(new Set(methods).size).toBe(12);
    expect(new Set(all('eventarc_trigger').map(({ values }) => values.location))).toEqual(new Set(['global']));
    for (const methodName of methods) {
      const data = { protoPayload: { methodName, resourceName: 'projects/acme/x' } };
      expect(readEvent({ type: 'google.cloud.audit.log.v1.written', data }).kind).not.toBe('nothing');
    }

    const [{ values: rule }] = all('compute_firewall');
    expect([rule.source_ranges, rule.allow[0].ports]).toEqual([
      [all('compute_subnetwork')[0].values.ip_cidr_range],
      ['10256'],
    ]);
    const functions = all('cloudfunctions2_function').map(({ values }) => values.service_config[0]);
    expect(functions.map((one) => [one.ingress_settings, one.direct_vpc_network_interface.length])).toEqual(
      [1, 1, 0].map((count) => ['ALLOW_INTERNAL_ONLY', count]),
    );
  });
});
