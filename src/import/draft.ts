import type { Amount } from '../rollout/model/amount.ts';
import type { Sizes } from './advice.ts';

/** Stands in an address for a part that the files do not give. */
export const UNRESOLVED = 'UNRESOLVED';

/** One pool on its way into a config, with all that must be said about it. */
export class Draft {
  name: string;
  /** Such as `{aws: {autoScalingGroup}}`. Without one, the pool is left out. */
  address: Record<string, Record<string, string | undefined>> | undefined;
  clusterApi: { namespace: string | undefined; machinePool: string } | undefined;
  /** In the written form. An undefined value is not written. */
  readonly policy: Record<string, unknown> = {};
  readonly report = new Set<string>();
  /** Terraform's attributes that noderoll changes during a rollout. */
  ignoreChanges: readonly string[] = [];
  /** Of a group whose maximum a rollout may have to raise. */
  sizes: Sizes | undefined;
  /** Settings that make the cloud replace nodes by itself. */
  readonly drop: string[] = [];

  constructor(name: string) {
    this.name = name;
  }

  set(keys: Record<string, unknown>): void {
    Object.assign(this.policy, keys);
  }

  unresolved(what: string): void {
    this.report.add(`unresolved: ${what}`);
  }

  noEquivalent(what: string): void {
    this.report.add(`no equivalent: ${what}`);
  }

  /** One part of the address. */
  part(what: string, value: string | undefined): string {
    if (value === undefined) this.unresolved(`${what}; replace ${UNRESOLVED} in the address`);
    return value ?? UNRESOLVED;
  }

  competes(roller: string, remedy: string): void {
    this.report.add(`it rolls itself (${roller}) and would compete with noderoll: ${remedy}, or set mode: supervise`);
    this.drop.push(remedy);
  }
}

export function percent(value: number | undefined): Amount | undefined {
  return value === undefined || value === 0 ? value : `${Number(value.toFixed(4))}%`;
}

export function seconds(value: number | undefined, unit = 1): string | undefined {
  return value === undefined ? undefined : `${value * unit}s`;
}
