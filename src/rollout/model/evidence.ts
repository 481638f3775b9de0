import * as z from 'zod';
import type { ClusterNode } from './cluster.ts';
import type { PoolNode } from './pool.ts';

const lines = z.array(z.string()).readonly();

/** How to find a node again. */
export const nodeAddressSchema = z.object({
  id: z.string(),
  name: z.string(),
  providerId: z.string(),
  zone: z.string(),
  address: z.string().optional(),
  /** Its Kubernetes Node. */
  nodeName: z.string().optional(),
});
export type NodeAddress = z.infer<typeof nodeAddressSchema>;

export function addressOf(
  { id, name, providerId, zone, address }: PoolNode,
  kube: ClusterNode | undefined,
): NodeAddress {
  return { id, name, providerId, zone, address: address ?? kube?.address, nodeName: kube?.name };
}

/** What a node shows of itself. */
const appearanceSchema = z.object({
  node: z.string(),
  /** The health port's answer, such as `HTTP 503`, and the beginning of its body. */
  probe: z.string().optional(),
  body: z.string().optional(),
  /** Such as `Ready=False: KubeletNotReady, the runtime is down`. */
  conditions: lines,
  taints: lines,
});
export type Appearance = z.infer<typeof appearanceSchema>;

/** What was seen of a failed node before it went. All of it is outside text, with no control characters. */
export const evidenceSchema = appearanceSchema.extend({
  events: lines,
  /** Those that had failed or were not Ready, with their reasons. */
  pods: lines,
  /** Its last lines. They can hold secrets, and stay in the store. */
  console: lines,
  /** An old node at the same moment. */
  control: appearanceSchema.optional(),
  /** What could not be read, and why. */
  gaps: lines,
});
export type Evidence = z.infer<typeof evidenceSchema>;

/** What a cluster tells of one Node. */
export type NodeReport = Pick<Evidence, 'conditions' | 'taints' | 'events' | 'pods' | 'gaps'>;

const headOf = (condition: string): string => condition.split(':')[0] ?? '';
const portOf = ({ probe, body }: Appearance): string => [probe, body].filter(Boolean).join(' ');

/** What the failed node did that the old one did not. None of it is from the console, so it may be sent to people. */
export function differencesIn(evidence: Evidence): string[] {
  const { probe, conditions, taints, pods, control } = evidence;
  const usual = new Set(control?.conditions.map(headOf));
  const onOld = (text: string | undefined): string =>
    text === undefined ? '' : ` (the old ${control?.node}: ${text})`;
  return [
    ...(probe !== undefined && probe !== control?.probe
      ? [`health port: ${portOf(evidence).slice(0, 300)}${onOld(control?.probe)}`]
      : []),
    ...conditions.filter((one) => !usual.has(headOf(one))).map((one) => `condition ${one}`),
    ...taints.filter((one) => !control?.taints.includes(one)).map((one) => `taint ${one}`),
    ...pods.map((one) => `pod ${one}`),
  ];
}
