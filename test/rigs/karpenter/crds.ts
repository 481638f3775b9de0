import { until } from '../kubernetes/index.ts';

// As much of Karpenter's three kinds as can refuse or change a write of ours. All else is kept unchecked.

export const NODE_POOLS = '/apis/karpenter.sh/v1/nodepools';
export const NODE_CLAIMS = '/apis/karpenter.sh/v1/nodeclaims';
export const NODE_CLASSES = '/apis/karpenter.k8s.aws/v1/ec2nodeclasses';

const text = { type: 'string' };
const object = (properties = {}, rules = []) => ({
  type: 'object',
  properties,
  'x-kubernetes-preserve-unknown-fields': true,
  'x-kubernetes-validations': rules.map(([rule, message]) => ({ rule, message })),
});

const budget = object(
  {
    nodes: { ...text, pattern: '^([0-9]+|([0-9]{1,2}|100)%)$' },
    reasons: { type: 'array', maxItems: 3, items: { ...text, enum: ['Drifted', 'Empty', 'Underutilized'] } },
    schedule: text,
    duration: text,
  },
  [['has(self.schedule) == has(self.duration)', 'a schedule and a duration go together']],
);
const nodePool = object({
  disruption: object({ budgets: { type: 'array', maxItems: 50, items: budget, default: [{ nodes: '10%' }] } }),
});

const term = object({ alias: { ...text, maxLength: 30 }, id: { ...text, pattern: 'ami-[0-9a-z]+' } });
const nodeClass = object(
  { amiFamily: text, amiSelectorTerms: { type: 'array', minItems: 1, maxItems: 30, items: term } },
  [
    ['has(self.amiFamily) || has(self.amiSelectorTerms[0].alias)', 'without an alias, amiFamily is needed'],
    ['size(self.amiSelectorTerms) == 1 || self.amiSelectorTerms.all(one, !has(one.alias))', 'an alias stands alone'],
  ],
);

export function crd(group, kind, plural, spec = object(), version = 'v1') {
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec, status: object() } } };
  return {
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, subresources: { status: {} }, schema }],
    },
  };
}

export const CRDS = [
  crd('karpenter.sh', 'NodePool', 'nodepools', nodePool),
  crd('karpenter.sh', 'NodeClaim', 'nodeclaims'),
  crd('karpenter.k8s.aws', 'EC2NodeClass', 'ec2nodeclasses', nodeClass),
];

export async function install(api, definitions) {
  for (const definition of definitions) {
    const { group, names, versions } = definition.spec;
    await api.post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
    await until(names.kind, () => api.get(`/apis/${group}/${versions[0].name}/${names.plural}`).catch(() => false));
  }
}
