import { NODE_CLAIMS } from './crds.ts';
import {
  ARCHITECTURE,
  CLASS_HASH,
  holds,
  isDeleted,
  nameOf,
  PODS_A_NODE,
  POOL_HASH,
  POOL_LABEL,
  withConditions,
} from './objects.ts';

// A NodeClaim's life. The paths are in kubernetes-sigs/karpenter, under pkg/controllers.

const BOOT_MS = 1500;
const DISRUPTED = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };

const pathOf = (claim) => `${NODE_CLAIMS}/${nameOf(claim)}`;
const setStatus = (api, claim, status) => api.patch(`${pathOf(claim)}/status`, { status });
const imagesFor = ({ metadata }, { status }) =>
  (status?.amis ?? []).filter(({ requirements }) => requirements[0].values.includes(metadata.labels[ARCHITECTURE]));

export function taint(kube, node, on) {
  return kube.amend(nameOf(node), {}, ({ taints = [] }) => ({
    spec: { taints: [...taints.filter(({ key }) => key !== DISRUPTED.key), ...(on ? [DISRUPTED] : [])] },
  }));
}

/** provisioning/provisioner.go: a claim has its NodePool's hash, and no image yet. */
export function create(api, pool) {
  const { nodeClassRef, requirements } = pool.spec.template.spec;
  return api.post(NODE_CLAIMS, {
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodeClaim',
    metadata: {
      generateName: `${nameOf(pool)}-`,
      labels: { [POOL_LABEL]: nameOf(pool), [ARCHITECTURE]: requirements[0].values[0] },
      annotations: { [POOL_HASH]: pool.metadata.annotations[POOL_HASH] },
      finalizers: ['karpenter.sh/termination'],
    },
    spec: { nodeClassRef, requirements },
  });
}

/** nodeclaim/lifecycle/launch.go */
async function launch({ kube: { api }, cloud }, claim, nodeClass) {
  const [image] = imagesFor(claim, nodeClass);
  if (!image) return;
  const { providerId, zone } = cloud.launch(claim, image.id);
  const annotations = { [CLASS_HASH]: nodeClass.metadata.annotations[CLASS_HASH] };
  await api.patch(pathOf(claim), { metadata: { annotations, labels: { 'topology.kubernetes.io/zone': zone } } });
  await setStatus(api, claim, {
    providerID: providerId,
    imageID: image.id,
    conditions: withConditions(claim, ['Launched']),
  });
}

/** node/termination/controller.go, node/termination/terminator/terminator.go: it evicts, and waits for as long as that takes. */
async function terminate({ kube, cloud }, { claim, node, pods }) {
  const { api } = kube;
  if (node && !node.spec.taints?.some(({ key }) => key === DISRUPTED.key)) return taint(kube, node, true);
  for (const { metadata } of pods) {
    const { name, namespace } = metadata;
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
    await api.post(`/api/v1/namespaces/${namespace}/pods/${name}/eviction`, eviction).catch((error) => {
      if (error.status !== 429) throw error;
    });
  }
  if (pods.length > 0) return;
  if (!holds(claim, 'InstanceTerminating')) {
    cloud.terminate(claim);
    return setStatus(api, claim, { conditions: withConditions(claim, ['InstanceTerminating']) });
  }
  if (node) await kube.remove(nameOf(node));
  await api.patch(pathOf(claim), { metadata: { finalizers: null } });
}

/** nodeclaim/disruption/drift.go, and the provider's pkg/cloudprovider/drift.go. The condition goes when its cause does. */
function markDrift(api, claim, { pool, nodeClass }) {
  const differs = (hash, object) => claim.metadata.annotations[hash] !== object.metadata.annotations[hash];
  const images = imagesFor(claim, nodeClass);
  const reason =
    (differs(POOL_HASH, pool) && 'NodePoolDrifted') ||
    (differs(CLASS_HASH, nodeClass) && 'NodeClassDrift') ||
    (images.length > 0 && !images.some(({ id }) => id === claim.status.imageID) && 'AMIDrift');
  if (Boolean(reason) === holds(claim, 'Drifted')) return undefined;
  const others = claim.status.conditions.filter(({ type }) => type !== 'Drifted');
  return setStatus(api, claim, { conditions: reason ? withConditions(claim, ['Drifted'], { reason }) : others });
}

/** nodeclaim/lifecycle/registration.go, initialization.go: a Ready Node is good enough, whatever runs on it. */
export async function reconcile(rig, member, objects) {
  const { kube, cloud } = rig;
  const { claim, node } = member;
  if (isDeleted(claim)) return terminate(rig, member);
  if (!holds(claim, 'Launched')) return launch(rig, claim, objects.nodeClass);
  const machine = cloud.machineOf(claim);
  if (!node && machine.behaviour !== 'never-joins' && Date.now() - machine.launchedAt > BOOT_MS)
    return kube.join({ ...machine, labels: claim.metadata.labels, pods: PODS_A_NODE });
  if (node && !holds(claim, 'Registered'))
    return setStatus(kube.api, claim, { nodeName: nameOf(node), conditions: withConditions(claim, ['Registered']) });
  if (node && holds(node, 'Ready') && !holds(claim, 'Initialized'))
    return setStatus(kube.api, claim, { conditions: withConditions(claim, ['Initialized']) });
  return markDrift(kube.api, claim, objects);
}
