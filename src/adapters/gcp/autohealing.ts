import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Attempt, Difference } from '../../ports/pool.ts';
import { canonical } from '../../rollout/model/json.ts';
import { type HealthPolicy, SECOND_MS } from '../../rollout/model/policy.ts';
import { digest } from '../digest.ts';
import type { Api } from './api.ts';
import { type HealthCheck, readHealthCheck } from './health-checks.ts';
import type { Manager } from './manager.ts';
import { finish, start } from './operations.ts';
import { nameOf, partOf, pathOf } from './paths.ts';
import type { Properties } from './properties.ts';

const PROBERS = ['35.191.0.0/16', '130.211.0.0/22'];

const ports = z.array(z.string()).optional();
const firewallsSchema = z.object({
  firewalls: z
    .array(
      z.object({
        direction: z.string().default('INGRESS'),
        disabled: z.boolean().default(false),
        sourceRanges: z.array(z.string()).default([]),
        targetTags: z.array(z.string()).optional(),
        targetServiceAccounts: z.array(z.string()).optional(),
        allowed: z.array(z.object({ IPProtocol: z.string(), ports })).default([]),
      }),
    )
    .default([]),
  firewallPolicys: z
    .array(
      z.object({
        rules: z
          .array(
            z.object({
              action: z.string().optional(),
              direction: z.string().default('INGRESS'),
              disabled: z.boolean().default(false),
              targetServiceAccounts: z.array(z.string()).optional(),
              match: z
                .object({
                  srcIpRanges: z.array(z.string()).default([]),
                  layer4Configs: z.array(z.object({ ipProtocol: z.string(), ports })).default([]),
                })
                .prefault({}),
            }),
          )
          .default([]),
      }),
    )
    .default([]),
});
type Rule = z.infer<typeof firewallsSchema>['firewalls'][number];

const identitySchema = z.object({
  tags: z.object({ items: z.array(z.string()).default([]) }).prefault({}),
  serviceAccounts: z.array(z.object({ email: z.string() })).default([]),
});

function admits(rule: Rule, port: number, { tags, serviceAccounts }: z.infer<typeof identitySchema>): boolean {
  const holds = (range: string): boolean => {
    const [low = 0, high = low] = range.split('-').map(Number);
    return low <= port && port <= high;
  };
  return (
    rule.direction === 'INGRESS' &&
    !rule.disabled &&
    (rule.targetTags?.some((tag) => tags.items.includes(tag)) ?? true) &&
    (rule.targetServiceAccounts?.some((one) => serviceAccounts.some(({ email }) => email === one)) ?? true) &&
    rule.allowed.some((one) => /^(tcp|6|all)$/.test(one.IPProtocol) && (one.ports?.some(holds) ?? true))
  );
}

/** Autohealing whose probes are dropped recreates every machine, over and over. Rules that deny are not weighed. */
export async function checkFirewall(api: Api, group: string, properties: Properties, port: number): Promise<void> {
  const written = properties.networkInterfaces?.[0]?.network ?? 'default';
  const network = written.includes('projects/')
    ? pathOf(written)
    : `projects/${partOf(group, 'projects')}/global/networks/${nameOf(written)}`;
  const doing = `read the firewall of ${network}`;
  const found = await api.read(
    { service: 'compute', path: `${network}/getEffectiveFirewalls`, doing },
    firewallsSchema,
  );
  const inherited = found.firewallPolicys
    .flatMap(({ rules }) => rules.filter(({ action }) => action === 'allow'))
    .map(({ match, ...rule }): Rule => {
      const allowed = match.layer4Configs.map((one) => ({ IPProtocol: one.ipProtocol, ports: one.ports }));
      return { ...rule, sourceRanges: match.srcIpRanges, allowed };
    });
  const identity = identitySchema.parse(properties);
  const open = [...found.firewalls, ...inherited].filter((rule) => admits(rule, port, identity));
  const sources = open.flatMap(({ sourceRanges }) => sourceRanges);
  if (sources.includes('0.0.0.0/0') || PROBERS.every((range) => sources.includes(range))) return;
  throw new Failure(
    'refused',
    `No firewall rule lets Google's probes reach port ${port} of ${nameOf(group)}, so autohealing would recreate every node.`,
    {
      wayOut: `Remove repair, or run: gcloud compute firewall-rules create noderoll-probes --project ${partOf(network, 'projects')} --network ${nameOf(network)} --allow tcp:${port} --source-ranges ${PROBERS.join(',')}`,
    },
  );
}

function checkFor(health: HealthPolicy): HealthCheck {
  return {
    type: 'HTTP',
    checkIntervalSec: health.intervalMs / SECOND_MS,
    timeoutSec: health.timeoutMs / SECOND_MS,
    healthyThreshold: health.healthyAfter,
    unhealthyThreshold: health.unhealthyAfter,
    httpHealthCheck: { port: health.port, requestPath: health.path },
  };
}

function describe(check: HealthCheck | undefined): string {
  if (!check?.httpHealthCheck) return check?.type ?? 'none';
  const { httpHealthCheck: http, checkIntervalSec, timeoutSec, healthyThreshold, unhealthyThreshold } = check;
  return `:${http.port}${http.requestPath} every ${checkIntervalSec}s within ${timeoutSec}s, healthy after ${healthyThreshold}, unhealthy after ${unhealthyThreshold}`;
}

export interface Healing {
  readonly differences: readonly Difference[];
  /** Makes the health check, if that is needed, and gives the group's `autoHealingPolicies`. */
  prepare(attempt: Attempt): Promise<Manager['autoHealingPolicies']>;
}

/** A check that others may share is never edited: the group gets one that is named for its content. */
export async function planHealing(api: Api, manager: Manager, health: HealthPolicy): Promise<Healing> {
  const [present] = manager.autoHealingPolicies;
  const found = present?.healthCheck === undefined ? undefined : await readHealthCheck(api, present.healthCheck);
  const wanted = checkFor(health);
  const initialDelaySec = health.bootTimeoutMs / SECOND_MS;
  const differences = [
    { setting: 'autohealing check', is: describe(found), shouldBe: describe(wanted) },
    { setting: 'initialDelaySec', is: String(present?.initialDelaySec ?? 'none'), shouldBe: String(initialDelaySec) },
  ].filter(({ is, shouldBe }) => is !== shouldBe);
  return {
    differences,
    async prepare(attempt) {
      if (canonical(found) === canonical(wanted)) return [{ healthCheck: present?.healthCheck, initialDelaySec }];
      const name = `noderoll-${digest(wanted)}`;
      const path = `projects/${partOf(manager.selfLink, 'projects')}/global/healthChecks`;
      if (!(await readHealthCheck(api, `${path}/${name}`))) {
        const call = { method: 'POST', path, body: { name, ...wanted }, doing: `create health check ${name}` } as const;
        await finish(api, await start(api, call, attempt), attempt);
      }
      return [{ healthCheck: `${path}/${name}`, initialDelaySec }];
    },
  };
}
