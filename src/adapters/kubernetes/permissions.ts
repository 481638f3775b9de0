import pMap from 'p-map';
import * as z from 'zod';
import type { BlindSpot } from '../../rollout/model/blind-spot.ts';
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

/** The lists without which a rollout still runs, and what each shows. */
const OPTIONAL = [
  { group: 'apps', resource: 'daemonsets', what: 'which DaemonSets belong on a new node' },
  { group: '', resource: 'persistentvolumes', what: 'local volumes that no pod is using' },
];

const allowedSchema = z.object({ status: z.object({ allowed: z.literal(true) }) });

/** Asks the server, and so changes nothing. */
async function isAllowed(api: Api, resourceAttributes: Record<string, string | undefined>): Promise<boolean> {
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  const reply = await api.write({ method: 'POST', path, body: { spec: { resourceAttributes } } });
  return allowedSchema.safeParse(jsonIn(reply.body)).success;
}

/** Gives each gap as `kubectl auth can-i` would take it. */
export async function missingPermissions(
  api: Api,
  needed: Readonly<Record<string, readonly string[]>> = NEEDED,
): Promise<string[]> {
  async function gap({ verb, target }: { verb: string; target: string }): Promise<string[]> {
    const [, resource, group, subresource] = /^(\w+)(?:\.([\w.]+))?(?:\/(\w+))?$/.exec(target) ?? [];
    const namespace = resource === 'events' ? 'default' : undefined;
    return (await isAllowed(api, { verb, resource, group, subresource, namespace })) ? [] : [`${verb} ${target}`];
  }
  const wanted = Object.entries(needed).flatMap(([target, verbs]) => verbs.map((verb) => ({ verb, target })));
  return (await pMap(wanted, gap, { concurrency: CONCURRENCY })).flat();
}

export async function blindSpots(api: Api): Promise<BlindSpot[]> {
  const spots = await pMap(OPTIONAL, async ({ group, resource, what }) => {
    const grant = `{ apiGroups: [${group || '""'}], resources: [${resource}], verbs: [get, list] }`;
    return (await isAllowed(api, { verb: 'list', group, resource })) ? [] : [{ what, grant }];
  });
  return spots.flat();
}
