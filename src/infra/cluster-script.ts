import type { ContextUse } from './contexts.ts';
import { distinct } from './deployment.ts';
import { script, sh } from './shell.ts';

/** A pool's use of a cluster that knows the functions by their cloud identity. */
export interface ManagedUse {
  /** The same for all uses of one cluster as one identity. */
  readonly key: string;
  /** Lines that let the functions in, and write a kubeconfig for the person to `$admin`. */
  readonly connect: readonly string[];
  /** Whom the roles are bound to, as arguments of `kubectl create clusterrolebinding`. */
  readonly subject: string;
  readonly roles: readonly string[];
}

const FUNCTIONS = `work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
admin=$work/admin stored=$work/stored
clusters='' users='' contexts=''

k() { kubectl "\${target[@]}" "$@"; }

# bind NAME ROLE SUBJECT...
bind() { k create clusterrolebinding "$1" --clusterrole "$2" "\${@:3}" --dry-run=client -o yaml | k apply -f -; }

# bind_in NAMESPACE NAME ROLE SUBJECT...
bind_in() {
  k get namespace "$1" >/dev/null 2>&1 || k create namespace "$1"
  k -n "$1" create rolebinding "$2" --clusterrole "$3" "\${@:4}" --dry-run=client -o yaml | k -n "$1" apply -f -
}

# Gives the functions a service account here, and notes its token under the context's name, given as JSON.
add_context() {
  k apply -f - <<END
apiVersion: v1
kind: ServiceAccount
metadata: {name: noderoll, namespace: kube-system}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: noderoll, namespace: kube-system, annotations: {kubernetes.io/service-account.name: noderoll}}
END
  k -n kube-system wait secret/noderoll --for 'jsonpath={.data.token}' --timeout 60s
  local cluster token
  cluster=$(k config view --minify --flatten -o 'jsonpath={.clusters[0].cluster}')
  token=$(k -n kube-system get secret noderoll -o 'go-template={{.data.token | base64decode}}')
  clusters+=",{\\"name\\":$1,\\"cluster\\":$cluster}"
  users+=",{\\"name\\":$1,\\"user\\":{\\"token\\":\\"$token\\"}}"
  contexts+=",{\\"name\\":$1,\\"context\\":{\\"cluster\\":$1,\\"user\\":$1}}"
}`;

const WRITE_STORED = `printf '{"clusters":[%s],"users":[%s],"contexts":[%s]}' "\${clusters#,}" "\${users#,}" "\${contexts#,}" >"$stored"`;

/** One for each key, with the roles of all that share it. */
function merged<T extends { roles: readonly string[] }>(uses: readonly T[], keyOf: (use: T) => string): T[] {
  return [...new Map(uses.map((use) => [keyOf(use), use]))].map(([key, use]) => ({
    ...use,
    roles: distinct(uses.flatMap((other) => (keyOf(other) === key ? other.roles : []))),
  }));
}

function granting(roles: readonly string[], holder: string, subject: string): string[] {
  const binding = (written: string): string => {
    const [role = '', namespace] = written.split('/').reverse();
    return `${namespace ? sh`bind_in ${namespace}` : 'bind'} ${sh`${`${role}-${holder}`} ${role}`} ${subject}`;
  };
  return ['k apply -f infra/kubernetes/role.yaml', ...roles.map(binding)];
}

interface Clusters {
  readonly cloud: string;
  readonly managed: readonly ManagedUse[];
  readonly contexts: readonly ContextUse[];
  /** Lines that put the file `$stored` into the deployment's secret. */
  readonly store: readonly string[];
}

export function clusterScript({ cloud, managed, contexts, store }: Clusters): string {
  const purpose =
    "Lets the functions into the pools' clusters. Run it after deploy.sh, as an administrator of each cluster.";
  if (managed.length + contexts.length === 0)
    return script(purpose, ["echo 'No pool names a cluster that needs this step.'"]);
  return script(purpose, [
    FUNCTIONS,
    ...merged(managed, ({ key }) => key).flatMap(({ connect, roles, subject }) => [
      '',
      ...connect,
      'target=(--kubeconfig "$admin")',
      ...granting(roles, cloud, subject),
    ]),
    ...merged(contexts, ({ context }) => context).flatMap(({ context, path, roles }) => [
      '',
      sh`target=(${[`--context=${context}`, ...(path ? [`--kubeconfig=${path}`] : [])]})`,
      ...granting(roles, 'account', '--serviceaccount kube-system:noderoll'),
      sh`add_context ${JSON.stringify(context)}`,
    ]),
    ...(contexts.length > 0 ? ['', WRITE_STORED, ...store] : []),
  ]);
}
