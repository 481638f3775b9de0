import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Api } from './api.ts';
import { nameOf, networkPath, partOf } from './paths.ts';
import type { Properties } from './properties.ts';

/** The ranges that Google's health checks come from. */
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
  const network = networkPath(properties.networkInterfaces?.[0]?.network ?? 'default', partOf(group, 'projects'));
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
