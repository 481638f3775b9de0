import { type ClusterNode, type ControlPlane, isControlPlane } from '../../rollout/model/cluster.ts';
import { excerpt } from '../excerpt.ts';
import type { Api } from './api.ts';
import { isReady, type NodeObject } from './objects.ts';

/** `/readyz` is open to every user, and its checks include etcd. It names those that fail as `[-]etcd failed: …`. */
async function whyUnready(api: Api): Promise<string | undefined> {
  const { status, body } = await api.call({ method: 'GET', path: '/readyz?verbose' });
  if (status === 200) return /\[\+\]etcd ok/.test(body) ? undefined : '/readyz does not report on etcd';
  const failing = [...body.matchAll(/\[-\]([\w/-]+)/g)].map(([, check]) => check);
  return excerpt(`/readyz answers ${status}${failing.length > 0 ? ` for ${failing.join(', ')}` : ''}`);
}

/** Undefined, and with no call, unless one of the pool's own Nodes is of the control plane. */
export async function readControlPlane(
  api: Api,
  all: readonly NodeObject[],
  own: Iterable<ClusterNode>,
): Promise<ControlPlane | undefined> {
  if (![...own].some(isControlPlane)) return undefined;
  const out = all.filter(
    ({ metadata, spec, status }) => isControlPlane(metadata) && (spec.unschedulable || !isReady(status.conditions)),
  );
  return { out: out.map(({ metadata }) => metadata.name), unready: await whyUnready(api) };
}
