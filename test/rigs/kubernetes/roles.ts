import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

const SMOKE_ROLE = 'noderoll-smoke-test';

/** The role as first shipped, which clusters still have. */
const FIRST_RULES = [
  { apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list', 'patch', 'delete'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['list', 'delete'] },
  { apiGroups: [''], resources: ['pods/eviction', 'events'], verbs: ['create'] },
  { apiGroups: [''], resources: ['persistentvolumeclaims', 'persistentvolumes'], verbs: ['get'] },
  { apiGroups: ['apps'], resources: ['deployments', 'replicasets', 'statefulsets'], verbs: ['get'] },
  { apiGroups: ['policy'], resources: ['poddisruptionbudgets'], verbs: ['list'] },
  { apiGroups: ['storage.k8s.io'], resources: ['volumeattachments'], verbs: ['list'] },
];

/** Gives `user` a new role with these rules. */
async function grant(api, user, rules) {
  const apiGroup = 'rbac.authorization.k8s.io';
  const { metadata } = await api.post(`${RBAC}/clusterroles`, { metadata: { generateName: `${user}-` }, rules });
  await api.post(`${RBAC}/clusterrolebindings`, {
    metadata: { name: metadata.name },
    roleRef: { apiGroup, kind: 'ClusterRole', name: metadata.name },
    subjects: [{ apiGroup, kind: 'User', name: user }],
  });
}

/** The product runs under the roles that we ship, so a call outside them fails a test. */
export async function grantRoles(api) {
  const text = readFileSync(new URL('../../../infra/kubernetes/role.yaml', import.meta.url), 'utf8');
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const binding = objects.find(({ kind }) => kind === 'ClusterRoleBinding');
  for (const role of objects.filter(({ kind }) => kind === 'ClusterRole')) {
    const { metadata } = role;
    await api.post(`${RBAC}/clusterroles`, role);
    if (metadata.name === SMOKE_ROLE) continue;
    await api.post(`${RBAC}/clusterrolebindings`, {
      ...binding,
      metadata,
      roleRef: { ...binding.roleRef, ...metadata },
    });
  }
  await grant(api, 'first-role', FIRST_RULES);
  await grant(
    api,
    'no-volumes',
    FIRST_RULES.filter(({ resources }) => !resources.includes('persistentvolumes')),
  );
}

/** A namespace that enforces the restricted Pod Security level, and the only one in which the product may make Jobs. */
export async function smokeNamespace(api, name) {
  const apiGroup = 'rbac.authorization.k8s.io';
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await api.post('/api/v1/namespaces', { metadata: { name, labels } });
  await api.post(`${RBAC}/namespaces/${name}/rolebindings`, {
    metadata: { name: SMOKE_ROLE },
    roleRef: { apiGroup, kind: 'ClusterRole', name: SMOKE_ROLE },
    subjects: [{ apiGroup, kind: 'User', name: 'noderoll' }],
  });
}
