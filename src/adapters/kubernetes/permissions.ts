import pMap from 'p-map';
import * as z from 'zod';
import { jsonIn } from '../parsing.ts';
import { type Api, CONCURRENCY } from './api.ts';

/** The role that a drain needs, as `resource[.group][/subresource]`. */
const NEEDED = {
  nodes: ['get', 'list', 'patch', 'delete'],
  pods: ['list', 'delete'],
  'pods/eviction': ['create'],
  events: ['create'],
  persistentvolumeclaims: ['get'],
  persistentvolumes: ['get'],
  'deployments.apps': ['get'],
  'replicasets.apps': ['get'],
  'statefulsets.apps': ['get'],
  'poddisruptionbudgets.policy': ['list'],
  'volumeattachments.storage.k8s.io': ['list'],
};

const allowedSchema = z.object({ status: z.object({ allowed: z.literal(true) }) });

/** Asks the server what we may do, and so changes nothing. Gives each gap as `kubectl auth can-i` would take it. */
export async function missingPermissions(api: Api): Promise<string[]> {
  async function gap({ verb, target }: { verb: string; target: string }): Promise<string[]> {
    const [, resource, group, subresource] = /^(\w+)(?:\.([\w.]+))?(?:\/(\w+))?$/.exec(target) ?? [];
    const namespace = resource === 'events' ? 'default' : undefined;
    const body = { spec: { resourceAttributes: { verb, resource, group, subresource, namespace } } };
    const reply = await api.write({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
      body,
    });
    return allowedSchema.safeParse(jsonIn(reply.body)).success ? [] : [`${verb} ${target}`];
  }
  const wanted = Object.entries(NEEDED).flatMap(([target, verbs]) => verbs.map((verb) => ({ verb, target })));
  return (await pMap(wanted, gap, { concurrency: CONCURRENCY })).flat();
}
