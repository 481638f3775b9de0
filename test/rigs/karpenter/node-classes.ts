import { NODE_CLASSES, NODE_POOLS } from './crds.ts';
import { ARCHITECTURE, CLASS_HASH, conditionOf, hashOf, nameOf, POOL_HASH, withConditions } from './objects.ts';

// The paths are in aws/karpenter-provider-aws, unless they begin with "core", which is kubernetes-sigs/karpenter.

/** core pkg/controllers/nodepool/hash/controller.go: the template alone is hashed, so budgets are not. */
export async function hashPool(api, pool) {
  const hash = hashOf(pool.spec.template);
  if (pool.metadata.annotations?.[POOL_HASH] !== hash)
    await api.patch(`${NODE_POOLS}/${nameOf(pool)}`, { metadata: { annotations: { [POOL_HASH]: hash } } });
}

/** pkg/controllers/nodeclass/hash/controller.go, pkg/apis/v1/ec2nodeclass.go: the terms are left out, and the family is as resolved. */
export async function hashClass(api, nodeClass) {
  const { amiSelectorTerms, amiFamily, ...rest } = nodeClass.spec;
  const hash = hashOf([rest, amiFamily ?? amiSelectorTerms[0].alias.split('@')[0].toUpperCase()]);
  if (nodeClass.metadata.annotations?.[CLASS_HASH] !== hash)
    await api.patch(`${NODE_CLASSES}/${nameOf(nodeClass)}`, { metadata: { annotations: { [CLASS_HASH]: hash } } });
}

/** pkg/controllers/nodeclass/ami.go. `releases` are lists of AMIs, oldest first: `@v2` is the second. */
export async function resolveImages(api, nodeClass, releases) {
  const { metadata, spec, status } = nodeClass;
  const found = spec.amiSelectorTerms.flatMap(({ alias, id }) => {
    if (!alias) return releases.flat().filter((ami) => ami.id === id);
    const version = alias.split('@')[1];
    return (version === 'latest' ? releases.at(-1) : releases[version.slice(1) - 1]) ?? [];
  });
  const amis = found.map(({ id, architecture }) => ({
    id,
    requirements: [{ key: ARCHITECTURE, operator: 'In', values: [architecture] }],
  }));
  const ids = (list = []) => list.map(({ id }) => id).join();
  if (
    ids(status?.amis) === ids(amis) &&
    conditionOf(nodeClass, 'AMIsReady')?.observedGeneration === metadata.generation
  )
    return;
  const none = { status: 'False', reason: 'AMINotFound', message: 'its terms select no AMI' };
  await api.patch(`${NODE_CLASSES}/${metadata.name}/status`, {
    metadata: { resourceVersion: metadata.resourceVersion },
    status: { amis, conditions: withConditions(nodeClass, ['AMIsReady', 'Ready'], amis.length === 0 ? none : {}) },
  });
}
