import { createHash } from 'node:crypto';

export const POOL_LABEL = 'karpenter.sh/nodepool';
export const POOL_HASH = 'karpenter.sh/nodepool-hash';
export const CLASS_HASH = 'karpenter.k8s.aws/ec2nodeclass-hash';
export const ARCHITECTURE = 'kubernetes.io/arch';
export const PODS_A_NODE = 2;

export const hashOf = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
export const nameOf = ({ metadata }) => metadata.name;
export const conditionOf = ({ status }, type) => status?.conditions?.find((one) => one.type === type);
export const holds = (object, type) => conditionOf(object, type)?.status === 'True';
export const isDeleted = ({ metadata }) => metadata.deletionTimestamp !== undefined;

/** Its conditions, with these set to `True`, or to what `more` says. */
export function withConditions({ metadata, status }, types, more) {
  const set = types.map((type) => ({
    type,
    status: 'True',
    reason: type,
    message: '',
    lastTransitionTime: new Date().toISOString(),
    observedGeneration: metadata.generation,
    ...more,
  }));
  return [...(status?.conditions ?? []).filter(({ type }) => !types.includes(type)), ...set];
}

/** One NodePool's objects, out of a reading of the whole cluster. */
export function membersOf(pool, { classes, claims, nodes, pods }) {
  const name = nameOf(pool);
  const own = pods.filter(({ spec }) => spec.nodeSelector?.[POOL_LABEL] === name);
  const isMovable = (pod) => !isDeleted(pod) && pod.metadata.ownerReferences?.[0].kind !== 'DaemonSet';
  const members = claims
    .filter(({ metadata }) => metadata.labels[POOL_LABEL] === name)
    .map((claim) => {
      const node = nodes.find(({ spec }) => spec.providerID === claim.status?.providerID);
      return { claim, node, pods: own.filter((pod) => node && pod.spec.nodeName === nameOf(node) && isMovable(pod)) };
    });
  return {
    pool,
    nodeClass: classes.find((one) => nameOf(one) === pool.spec.template.spec.nodeClassRef.name),
    members,
    pending: own.filter((pod) => !pod.spec.nodeName && isMovable(pod)),
  };
}
