import { UNRESOLVED } from '../config/unresolved.ts';
import type { Amount } from '../rollout/model/amount.ts';
import type { Sizes } from './advice.ts';
import { textOf, Unknown, type Value } from './value.ts';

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
  /** What to change so that the cloud does not replace nodes by itself, such as "remove instance_refresh". */
  readonly remedies: string[] = [];
  /** Where Terraform generates the name: what it begins with. */
  namePrefix: string | undefined;
  /** What tells its account from others, where the address does not. */
  account: string | undefined;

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
  part(what: string, value: Value | undefined): string {
    const why = value instanceof Unknown ? ` (${value.what})` : '';
    if (!textOf(value)) this.unresolved(`${what}${why}; replace ${UNRESOLVED} in the address`);
    return textOf(value) || UNRESOLVED;
  }

  warn(danger: string): void {
    this.report.add(`warning: ${danger}`);
  }

  competes(roller: string, remedy: string): void {
    this.report.add(`it rolls itself (${roller}) and would compete with noderoll: ${remedy}, or set mode: supervise`);
    this.remedies.push(remedy);
  }
}

/** A draft, with the Terraform block that it comes from. */
export interface Found {
  readonly draft: Draft;
  readonly block?: string | undefined;
  /** The block is in a downloaded module, which its caller cannot edit. */
  readonly isRemote?: boolean;
  /** What the block's `ignore_changes` holds already. */
  readonly ignored?: readonly string[];
  /** It comes from a state, which knows all that Terraform does. */
  readonly isApplied?: boolean;
}

/** A line of the report that is about no pool. */
export function remark(name: string, line: string): Found {
  const draft = new Draft(name);
  draft.report.add(line);
  return { draft };
}

export function percent(value: number | undefined): Amount | undefined {
  return value === undefined || value === 0 ? value : `${Number(value.toFixed(4))}%`;
}

export function seconds(value: number | undefined, unit = 1): string | undefined {
  return value === undefined ? undefined : `${value * unit}s`;
}
