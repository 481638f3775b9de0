import { MAX_POOLS } from '../../config/config.ts';
import { Draft } from '../draft.ts';
import { agentPool, aksCluster, scaleSet } from '../pools/azure.ts';
import { type Follow, Settings } from '../settings.ts';
import { type Fields, fieldsOf, isFields, itemsOf, mapFields, textOf, Unknown, type Value } from '../value.ts';
import { evaluateArm, member, type TemplateCall } from './expression.ts';

export function isArmTemplate(document: Value): boolean {
  const { $schema, contentVersion, resources } = fieldsOf(document);
  return resources !== undefined && (contentVersion !== undefined || /deploymentTemplate/i.test(textOf($schema)));
}

function counting(call: TemplateCall, loop: string, index: number, isResource: boolean): TemplateCall {
  return (name, args) => {
    const named = args.find((arg) => typeof arg === 'string');
    if (name !== 'copyindex' || !(named === undefined ? isResource : named === loop)) return call(name, args);
    return index + (args.find((arg) => typeof arg === 'number') ?? 0);
  };
}

function repeat(loop: Fields, call: TemplateCall, isResource: boolean): TemplateCall[] | Unknown {
  const count = evaluate(loop.count ?? null, call);
  if (count instanceof Unknown) return count;
  if (!(Number(count) <= MAX_POOLS)) return new Unknown('copy.count');
  return Array.from({ length: Number(count) }, (_, index) => counting(call, textOf(loop.name), index, isResource));
}

function evaluate(value: Value, call: TemplateCall): Value {
  if (typeof value === 'string') return evaluateArm(value, call);
  if (Array.isArray(value)) return value.map((item) => evaluate(item, call));
  if (!isFields(value)) return value;
  const { copy, ...rest } = value;
  const loops = (Array.isArray(copy) ? copy : []).filter(isFields).map((loop) => {
    const turns = repeat(loop, call, false);
    return [
      textOf(loop.name),
      turns instanceof Unknown ? turns : turns.map((turn) => evaluate(loop.input ?? null, turn)),
    ];
  });
  return { ...mapFields(rest, (item) => evaluate(item, call)), ...Object.fromEntries(loops) };
}

function scopeOf(template: Fields, given: Fields): TemplateCall {
  const settled = new Map<string, Value>();
  const lookUp = (kind: string, name: string): Value | undefined => {
    if (kind === 'variables') {
      const variable = member(template.variables, name);
      if (variable !== undefined) return evaluate(variable, call);
      return member(evaluate({ copy: fieldsOf(template.variables).copy ?? [] }, call), name);
    }
    const passed = member(given, name);
    if (passed !== undefined) return member(passed, 'value');
    const parameter = member(template.parameters, name);
    const usual = member(parameter, 'defaultValue');
    return usual === undefined ? (member(parameter, 'nullable') ? null : undefined) : evaluate(usual, call);
  };
  const call: TemplateCall = (kind, args) => {
    // Enough of an ID to find a probe of the same template by.
    if (kind === 'resourceid') return args.map((arg) => (arg instanceof Unknown ? arg.what : String(arg))).join('/');
    if (kind !== 'variables' && kind !== 'parameters') return undefined;
    const key = `${kind}('${textOf(args[0])}')`;
    if (!settled.has(key)) {
      // Set first, so that a variable that refers to itself ends.
      settled.set(key, new Unknown(key));
      const value = lookUp(kind, textOf(args[0]));
      if (value !== undefined) settled.set(key, value);
    }
    return settled.get(key);
  };
  return call;
}

/** What a resource takes from the deployments and the resource around it. */
interface Enclosure {
  readonly subscription?: string | undefined;
  readonly resourceGroup?: Value | undefined;
  /** The name of the resource that it is a part of. */
  readonly parent?: Value | undefined;
  readonly doubts: readonly string[];
}

interface Resource extends Enclosure {
  readonly type: string;
  readonly values: Fields;
}

const DEPLOYMENT = 'microsoft.resources/deployments';

function resourcesOf(declared: Value | undefined, scope: TemplateCall, around: Enclosure): Resource[] {
  return (isFields(declared) ? Object.values(declared) : itemsOf(declared)).filter(isFields).flatMap((resource) => {
    const { resources: children, copy, ...own } = resource;
    const turns = isFields(copy) ? repeat(copy, scope, true) : [scope];
    return (turns instanceof Unknown ? [scope] : turns).flatMap((call) => {
      const condition = evaluate(own.condition ?? true, call);
      if (condition === false || own.existing === true) return [];
      const type = textOf(own.type).toLowerCase();
      const unsettled = [turns, condition].flatMap((value) => (value instanceof Unknown ? [value.what] : []));
      const doubts = [...around.doubts, ...unsettled];
      const { template, parameters, expressionEvaluationOptions } = fieldsOf(own.properties);
      if (type === DEPLOYMENT && isFields(template)) {
        const inner = textOf(member(expressionEvaluationOptions, 'scope')).toLowerCase() === 'inner';
        const within = inner ? scopeOf(template, fieldsOf(evaluate(parameters ?? {}, call))) : call;
        return resourcesOf(template.resources, within, {
          subscription: own.subscriptionId ? textOf(evaluate(own.subscriptionId, call)) : around.subscription,
          resourceGroup: own.resourceGroup ? evaluate(own.resourceGroup, call) : around.resourceGroup,
          doubts,
        });
      }
      const values = fieldsOf(evaluate(own, call));
      const [first, second] = textOf(values.name).split('/');
      const found = { ...around, type, values, doubts, parent: around.parent ?? (second ? first : undefined) };
      return [found, ...resourcesOf(children, call, { ...around, doubts, parent: values.name })];
    });
  });
}

export function fromArm(template: Value, label: string): Draft[] {
  const resources = resourcesOf(fieldsOf(template).resources, scopeOf(fieldsOf(template), {}), { doubts: [] });
  const probes = resources.flatMap(({ values }) => itemsOf(fieldsOf(values.properties).probes)).filter(isFields);
  const follow: Follow = (id) => {
    const named = probes.filter(({ name }) => name === textOf(id).split('/').at(-1));
    return named.length === 1 ? named[0] : undefined;
  };
  function draftsOf({ type, values, parent, subscription, resourceGroup }: Resource): Draft[] {
    if (type === DEPLOYMENT) {
      const linked = new Draft(textOf(values.name) || label);
      linked.report.add('not looked into: its template is in another file; import that too');
      return [linked];
    }
    const place = { label, subscription, resourceGroup };
    const settings = new Settings(values);
    if (type.endsWith('/virtualmachinescalesets')) {
      const attached = resources.filter((other) => other.type.endsWith('extensions') && other.parent === values.name);
      return [
        scaleSet(
          settings,
          place,
          follow,
          attached.map((extension) => extension.values),
        ),
      ];
    }
    if (type.endsWith('/managedclusters')) return aksCluster(settings, place);
    return /(^|managedclusters\/)agentpools$/.test(type) ? [agentPool(settings, { ...place, cluster: parent })] : [];
  }
  return resources.flatMap((resource) =>
    draftsOf(resource).map((draft) => {
      for (const doubt of resource.doubts) draft.unresolved(`whether, or how often, it is deployed (${doubt})`);
      return draft;
    }),
  );
}
