import type { Budget } from '../budget.ts';
import { type Draft, remark } from '../draft.ts';
import { agentPool, aksCluster, scaleSet } from '../pools/azure.ts';
import { RESIZERS, warnOfAksChannels } from '../pools/dangers.ts';
import { type FollowLink, Settings } from '../settings.ts';
import { type Fields, fieldsOf, isFields, itemsOf, textOf, Unknown, type Value } from '../value.ts';
import type { TemplateScope } from './expression.ts';
import { member } from './functions.ts';
import { copiesOf, evaluate, scopeOf } from './scope.ts';

export function isArmTemplate(document: Value): boolean {
  const { $schema, contentVersion, resources } = fieldsOf(document);
  return resources !== undefined && (contentVersion !== undefined || /deploymentTemplate/i.test(textOf($schema)));
}

/** What a resource takes from the deployments and the resource around it. */
interface Enclosure {
  readonly subscription?: Value | undefined;
  readonly resourceGroup?: Value | undefined;
  /** The name of the resource that it is a part of. */
  readonly parent?: Value | undefined;
  readonly uncertainties: readonly string[];
  /** From `languageVersion` 2.0, a nested template has a scope of its own unless it says otherwise. */
  readonly nestsInner: boolean;
}

interface Resource extends Enclosure {
  readonly type: string;
  readonly values: Fields;
}

const DEPLOYMENT = 'microsoft.resources/deployments';
const OF_INTEREST =
  /(^|\/)(virtualmachinescalesets|extensions|managedclusters|agentpools|loadbalancers|autoscalesettings)$/;
const STEPS_IN_A_RESOURCE = 100;

const nestsInner = (template: Value): boolean => Number.parseFloat(textOf(member(template, 'languageVersion'))) >= 2;

function nested(deployment: Fields, scope: TemplateScope, around: Enclosure): Resource[] {
  const given = (key: string): Value | undefined => {
    const written = member(deployment, key);
    return written === undefined ? undefined : evaluate(written, scope);
  };
  const properties = member(deployment, 'properties');
  const template = member(properties, 'template');
  if (!isFields(template)) return [{ ...around, type: DEPLOYMENT, values: { name: given('name') ?? null } }];
  const chosen = textOf(member(member(properties, 'expressionEvaluationOptions'), 'scope')).toLowerCase();
  const isInner = chosen ? chosen === 'inner' : around.nestsInner;
  const within = isInner
    ? scopeOf(template, evaluate(member(properties, 'parameters') ?? {}, scope), scope.budget)
    : scope;
  return resourcesOf(member(template, 'resources'), within, {
    subscription: given('subscriptionId') ?? around.subscription,
    resourceGroup: given('resourceGroup') ?? around.resourceGroup,
    uncertainties: around.uncertainties,
    nestsInner: nestsInner(template),
  });
}

function resourcesOf(declared: Value | undefined, outer: TemplateScope, around: Enclosure): Resource[] {
  return (isFields(declared) ? Object.values(declared) : itemsOf(declared)).filter(isFields).flatMap((resource) => {
    const { resources: children, copy, ...own } = resource;
    const type = textOf(member(own, 'type')).toLowerCase();
    outer.budget.spend(1);
    if (own.existing === true || (type !== DEPLOYMENT && !OF_INTEREST.test(type))) return [];
    const copies = isFields(copy) ? copiesOf(copy, outer, true) : [outer];
    return (copies instanceof Unknown ? [outer] : copies).flatMap((scope) => {
      scope.budget.spend(STEPS_IN_A_RESOURCE);
      const condition = evaluate(member(own, 'condition') ?? true, scope);
      if (typeof condition !== 'object' && String(condition).toLowerCase() === 'false') return [];
      const unsettled = [copies, condition].flatMap((value) => (value instanceof Unknown ? [value.what] : []));
      const here = { ...around, uncertainties: [...around.uncertainties, ...unsettled] };
      if (type === DEPLOYMENT) return nested(own, scope, here);
      const values = fieldsOf(evaluate(own, scope));
      scope.budget.spendOnAll(values);
      const [first, second] = textOf(values.name).split('/');
      const parent = second ? first : (around.parent ?? (values.name instanceof Unknown ? values.name : undefined));
      return [{ ...here, type, values, parent }, ...resourcesOf(children, scope, { ...here, parent: values.name })];
    });
  });
}

/** The last part of a resource's ID. */
const lastNameOf = (id: Value | undefined): string | undefined =>
  /\/([^/]+)$/.exec(id instanceof Unknown ? (id.clues.ending ?? '') : textOf(id))?.[1];

export function fromArm(template: Value, parameters: Value, label: string, budget: Budget): Draft[] {
  const scope = scopeOf(fieldsOf(template), parameters, budget);
  const resources = resourcesOf(fieldsOf(template).resources, scope, {
    uncertainties: [],
    nestsInner: nestsInner(template),
  });
  const ofType = (end: string): Resource[] => resources.filter(({ type }) => type.endsWith(end));
  const [extensions, clusters, autoscalers] = [
    ofType('extensions'),
    ofType('managedclusters'),
    ofType('autoscalesettings'),
  ];
  const probes = resources.flatMap(({ values }) => itemsOf(fieldsOf(values.properties).probes)).filter(isFields);
  const follow: FollowLink = (id) => {
    const named = probes.filter(({ name }) => name === lastNameOf(id));
    return named.length === 1 ? named[0] : undefined;
  };
  const isOnlySet = ofType('/virtualmachinescalesets').length === 1;

  function draftsOf({ type, values, parent, subscription, resourceGroup }: Resource): Draft[] {
    if (type === DEPLOYMENT)
      return [
        remark(textOf(values.name) || label, 'not looked into: its template is in another file; import that too').draft,
      ];
    const place = { label, subscription, resourceGroup };
    const settings = new Settings(values);
    budget.spend(extensions.length + clusters.length + autoscalers.length + probes.length);
    if (type.endsWith('/virtualmachinescalesets')) {
      const attached = extensions.filter((other) => other.parent === values.name).map((other) => other.values);
      const draft = scaleSet(settings, place, follow, attached);
      const targets = autoscalers.map((other) => lastNameOf(new Settings(other.values).raw('targetResourceUri')));
      if (targets.some((target) => (target === undefined ? isOnlySet : target === values.name)))
        draft.warn(RESIZERS.azure);
      return [draft];
    }
    if (type.endsWith('/managedclusters')) return aksCluster(settings, place);
    if (!/(^|managedclusters\/)agentpools$/.test(type)) return [];
    const draft = agentPool(settings, { ...place, cluster: parent });
    for (const cluster of clusters)
      if (cluster.values.name === parent) warnOfAksChannels(new Settings(cluster.values), draft);
    return [draft];
  }

  return resources.flatMap((resource) =>
    draftsOf(resource).map((draft) => {
      for (const uncertainty of resource.uncertainties)
        draft.unresolved(`whether, or how often, it is deployed (${uncertainty})`);
      return draft;
    }),
  );
}
