import type { CheckSpec, HealthPolicy } from '../rollout/model/policy.ts';
import type { CheckResult, ProbeResult } from '../rollout/model/probe.ts';

export interface ProbeTarget {
  readonly address?: string | undefined;
  /** Its Kubernetes Node, if it has one. */
  readonly nodeName?: string | undefined;
}

/** Asks one node, within `health.timeoutMs`, and never fails. The engine bounds how many run at once. */
export type HealthProbe = (target: ProbeTarget, health: HealthPolicy) => Promise<ProbeResult>;

export interface CheckSubject {
  readonly pool: string;
  readonly rollout: string | undefined;
  readonly revision: string;
}

/** Measures one of the policy's `checks`, within ten seconds, and never fails. */
export type Check = (spec: CheckSpec, subject: CheckSubject) => Promise<CheckResult>;
