import { type Found, remark } from '../draft.ts';
import { fromInputs } from '../inputs.ts';
import { Settings } from '../settings.ts';
import { type Fields, fieldsOf, itemsOf, otherKeysText, textOf } from '../value.ts';
import { bareName, type Instance } from './body.ts';
import type { Module } from './loader.ts';
import type { ModuleInstance } from './module.ts';
import { fromResources, isOfInterest, type Resource } from './resources.ts';

const typeOf = (address: string): string => address.split('.')[0] ?? '';

const withPools = new WeakMap<Module, boolean>();

function mayHoldPools(module: Module): boolean {
  const answer =
    withPools.get(module) ??
    ([...module.resources].some(([address, block]) => isOfInterest(typeOf(address), block)) ||
      [...module.children.values()].some((child) => typeof child === 'string' || mayHoldPools(child)));
  withPools.set(module, answer);
  return answer;
}

/** Where a module is in the tree of calls. */
interface Position {
  /** Such as `module.pools.` */
  readonly prefix: string;
  /** The key of the nearest call that has one: a module for one pool calls its resource `this`. */
  readonly label: string;
  readonly uncertainties: readonly string[];
}

const STEPS_IN_A_POOL = 500;

/** The pools of a root module and of all that it calls. */
export function poolsUnder(root: ModuleInstance): Found[] {
  const { budget } = root.scope;
  const resources: Resource[] = [];
  const others: Found[] = [];

  /** Each instance that is sure, or one that stands for all. */
  function instancesOf(owner: ModuleInstance, block: Fields, address: string, at: Position): [Instance, string[]][] {
    const { sure, uncertainty, standIn } = owner.instancesOf(block);
    if (uncertainty && standIn) return [[standIn, [...at.uncertainties, uncertainty.what]]];
    if (uncertainty)
      others.push(
        remark(
          at.prefix + address,
          `unresolved: there may be more of it${otherKeysText(uncertainty)} (${uncertainty.what})`,
        ),
      );
    else if (sure.length === 0 && !at.prefix) others.push(remark(address, 'left out: its count or for_each is empty'));
    return sure.map((instance) => [instance, [...at.uncertainties]]);
  }

  function visitResources(owner: ModuleInstance, at: Position): void {
    for (const [address, block] of owner.module.resources) {
      const [type = '', name = ''] = address.split('.');
      if (!isOfInterest(type, block)) continue;
      const ignored = itemsOf(fieldsOf(itemsOf(block.lifecycle)[0]).ignore_changes).map(bareName);
      for (const [instance, uncertainties] of instancesOf(owner, block, address, at)) {
        const values = owner.valuesOf(block, instance);
        budget.spend(STEPS_IN_A_POOL);
        budget.spendOnAll(values);
        const provider = owner.provider(textOf(block.provider) || (type.split('_')[0] ?? ''), instance.scope);
        resources.push({
          type,
          name: textOf(instance.key) || at.label || name,
          address: at.prefix + address,
          values,
          provider: new Settings(provider),
          isRemote: owner.module.isRemote,
          ignored,
          uncertainties,
        });
      }
    }
  }

  function visitUnread(owner: ModuleInstance, call: Fields, instance: Instance, at: Position): void {
    const inputs = owner.valuesOf(call, instance);
    budget.spend(STEPS_IN_A_POOL);
    budget.spendOnAll(inputs);
    const region = new Settings(owner.providerPassed(call, instance, 'aws')).given('region');
    for (const draft of fromInputs(inputs, { label: at.label, source: textOf(call.source), region })) {
      for (const uncertainty of at.uncertainties) draft.unresolved(`how many of it there are (${uncertainty})`);
      others.push({ draft, block: at.prefix.slice(0, -1), isRemote: true });
    }
  }

  function visit(owner: ModuleInstance, at: Position): void {
    budget.spend(owner.module.resources.size + owner.module.calls.size);
    visitResources(owner, at);
    for (const [name, call] of owner.module.calls) {
      const child = owner.module.children.get(name) ?? '';
      if (typeof child !== 'string' && !mayHoldPools(child)) continue;
      const address = `module.${name}`;
      const instances = instancesOf(owner, call, address, at);
      if (typeof child === 'string' && instances.length > 0)
        others.push(remark(at.prefix + address, `not read: ${child}`));
      for (const [instance, uncertainties] of instances) {
        const inner = {
          prefix: `${at.prefix}${address}.`,
          label: textOf(instance.key) || at.label || name,
          uncertainties,
        };
        if (typeof child === 'string') visitUnread(owner, call, instance, inner);
        else visit(owner.childOf(child, call, instance), inner);
      }
    }
  }

  visit(root, { prefix: '', label: '', uncertainties: [] });
  return [...fromResources(resources), ...others];
}
