import { relative, resolve, sep } from 'node:path';
import { unlessMistaken } from '../operands.ts';
import { type Fields, fieldsOf, lazyFields, ownField, PartlyKnown, textOf, Unknown, type Value } from '../value.ts';
import {
  bareName,
  evaluateAttribute,
  evaluateKey,
  type Instance,
  type Instances,
  instancesOf,
  keysOf,
  referenceTo,
} from './body.ts';
import { evaluate } from './expression.ts';
import type { Loader, Module } from './loader.ts';
import { referenceToResource } from './read-back.ts';
import type { Scope } from './scope.ts';
import { typed } from './types.ts';
import type { Inputs } from './variables.ts';

/** Keys that instruct Terraform, and are no settings of a resource or inputs of a module. */
const INSTRUCTIONS = /^(lifecycle|depends_on|providers?|provisioner|connection|count|for_each)$/;

/** What all modules of one import share. */
export interface Workspace {
  readonly loader: Loader;
  readonly name: string | undefined;
}

/** A provider's settings, by a name such as `aws.sydney`. Undefined where no block configures it. */
type Providers = (name: string) => Fields | Unknown | undefined;

/** Remembers each value. One that is asked for while it is worked out is unknown, so that a cycle ends. */
function remembering(prefix: string, workOut: (key: string) => Value): (key: string) => Value {
  const values = new Map<string, Value>();
  return (key) => {
    if (!values.has(key)) {
      values.set(key, new Unknown(`${prefix}${key}, which refers to itself`));
      values.set(key, workOut(key));
    }
    return values.get(key) ?? null;
  };
}

function once<Key, Made>(made: Map<Key, Made>, key: Key, make: () => Made): Made {
  const value = made.get(key) ?? make();
  made.set(key, value);
  return value;
}

/** A module with its inputs. Each name in it is worked out when it is first asked for, so what no pool needs costs nothing. */
export class ModuleInstance {
  readonly module: Module;
  readonly scope: Scope;
  readonly #workspace: Workspace;
  readonly #inputs: Inputs;
  readonly #inherited: Providers;
  readonly #instances = new Map<Fields, Instances>();
  readonly #values = new Map<Instance, Fields>();
  readonly #children = new Map<Instance, ModuleInstance>();

  constructor(module: Module, workspace: Workspace, inputs: Inputs, inherited: Providers = () => undefined) {
    const { root, templates, budget, folders } = workspace.loader;
    const named = remembering('', (address) => this.#workOut(address));
    this.module = module;
    this.#workspace = workspace;
    this.#inputs = inputs;
    this.#inherited = inherited;
    this.scope = {
      names: new Map(),
      templates,
      budget,
      resolve(path) {
        const used = path[0] === 'data' ? 3 : 2;
        return [named(path.slice(0, used).join('.')), used];
      },
      readFile(path) {
        const text = path.startsWith('~')
          ? new Unknown('a file in the home folder')
          : folders.read(resolve(root, path));
        budget.spend(1000 + textOf(text).length);
        return text;
      },
    };
  }

  instancesOf(block: Fields): Instances {
    return once(this.#instances, block, () => instancesOf(block, this.scope));
  }

  /** A resource's settings, or the inputs of a call. */
  valuesOf(block: Fields, instance: Instance): Fields {
    return once(this.#values, instance, () => {
      const keys = keysOf(block).filter((key) => !INSTRUCTIONS.test(key));
      this.scope.budget.spend(10 * keys.length);
      return lazyFields(
        keys,
        remembering('', (key) => evaluateKey(block, key, instance.scope)),
      );
    });
  }

  childOf(module: Module, call: Fields, instance: Instance): ModuleInstance {
    return once(this.#children, instance, () => {
      this.scope.budget.spend(100);
      const inputs: Inputs = (name) => {
        const written = ownField(call, name);
        return written === undefined ? undefined : evaluateAttribute(written, instance.scope);
      };
      return new ModuleInstance(module, this.#workspace, inputs, (name) => this.providerPassed(call, instance, name));
    });
  }

  /** What a call's module knows as `name`: what its `providers` map says, or else our default of that name. */
  providerPassed(call: Fields, { scope }: Instance, name: string): Fields | Unknown | undefined {
    const [, passed] = Object.entries(fieldsOf(call.providers)).find(([key]) => bareName(key) === name) ?? [];
    if (passed !== undefined) return this.provider(textOf(passed), scope);
    return name.includes('.') ? new Unknown(`the provider ${name}`) : this.provider(name, scope);
  }

  /** `written` is such as `aws`, `${aws.sydney}`, or OpenTofu's `${aws.by_region[each.key]}`. */
  provider(written: string, scope: Scope): Fields | Unknown | undefined {
    const [name = '', index] = bareName(written).split(/\[(.*)\]$/s);
    const block = this.module.providers.get(name.trim());
    const keys = keysOf(block ?? {}).filter((key) => !/^(alias|version|for_each)$/.test(key));
    // A block without settings only says that the caller passes one.
    if (!block || keys.length === 0) return this.#inherited(name.trim());
    const within = index === undefined ? this.scope : this.#providerScope(block, written, scope);
    if (!within) return new Unknown(`the provider ${name}`);
    return lazyFields(keys, (key) => evaluateKey(block, key, within));
  }

  #providerScope(block: Fields, written: string, scope: Scope): Scope | undefined {
    const expression = scope.templates.of(written);
    const last = expression.kind === 'reference' ? expression.path.at(-1) : undefined;
    const key = expression.kind === 'index' ? unlessMistaken(() => evaluate(expression.key, scope)) : last;
    return this.instancesOf(block).sure.find((instance) => instance.key === key)?.scope;
  }

  #variable(name: string): Value | undefined {
    const block = this.module.variables.get(name);
    if (!block) return undefined;
    const isSet = (flag: Value | undefined): boolean => flag !== undefined && String(flag) !== 'false';
    if (isSet(block.sensitive) || isSet(block.ephemeral)) return new Unknown(`var.${name}, which is sensitive`);
    const given = this.#inputs(name);
    const takesDefault = given === undefined || (given === null && String(block.nullable) === 'false');
    if (takesDefault && block.default === undefined) return undefined;
    return typed(takesDefault ? evaluateAttribute(block.default ?? null, this.scope) : given, block.type, this.scope);
  }

  #outputs(name: string): Value | undefined {
    const [call, module] = [this.module.calls.get(name), this.module.children.get(name)];
    if (!call || typeof module !== 'object') return new Unknown(`module.${name}, which was not read`);
    return referenceTo(call, this.instancesOf(call), (instance) => {
      const { scope } = this.childOf(module, call, instance);
      const outputOf = remembering(`module.${name}.`, (key) => {
        const { value = null, sensitive = false } = module.outputs.get(key) ?? {};
        if (String(sensitive) !== 'false') return new Unknown(`module.${name}.${key}, which is sensitive`);
        return evaluateAttribute(value, scope);
      });
      scope.budget.spend(10 * module.outputs.size);
      const outputs = lazyFields(module.outputs.keys(), outputOf);
      return module.hasUnreadFiles ? new PartlyKnown(`module.${name}`, outputs) : outputs;
    });
  }

  #workOut(address: string): Value {
    const [kind, name = ''] = address.split('.');
    const { root } = this.#workspace.loader;
    const lookUp = (): Value | undefined => {
      switch (kind) {
        case 'var':
          return this.#variable(name);
        case 'local': {
          const written = this.module.locals.get(name);
          return written === undefined ? undefined : evaluateAttribute(written, this.scope);
        }
        case 'module':
          return this.#outputs(name);
        case 'path':
          // As if Terraform ran in the root module's folder.
          return ownField(
            { cwd: root, root: '.', module: relative(root, this.module.folder).replaceAll(sep, '/') || '.' },
            name,
          );
        case 'terraform':
        case 'tofu':
          return name === 'workspace' ? this.#workspace.name : undefined;
        default: {
          const block = this.module.resources.get(address);
          if (!block) return undefined;
          return referenceTo(block, this.instancesOf(block), (one) =>
            referenceToResource(address, this.valuesOf(block, one)),
          );
        }
      }
    };
    const value = lookUp();
    return value === undefined ? new Unknown(address) : value;
  }
}
