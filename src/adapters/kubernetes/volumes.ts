import pMap from 'p-map';
import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { ClusterNode, LocalVolume } from '../../rollout/model/cluster.ts';
import { type Api, CONCURRENCY } from './api.ts';
import { labelsSchema, metadataSchema, optionalText, present } from './objects.ts';
import { ownerOf } from './owners.ts';
import { nodeSelectorSchema, selectsNode } from './selectors.ts';

export interface Volume {
  readonly name: string;
  readonly zonal: boolean;
  readonly local: boolean;
}

/** `unbound`: the claim is missing, or has no volume. `unread`: we may not look, or its volume is missing. */
export type Found = Volume | 'unbound' | 'unread';

const MAX_REMEMBERED = 20_000;

const claimSchema = z.object({ metadata: metadataSchema, spec: z.object({ volumeName: optionalText }) });
const volumeSchema = z.object({
  metadata: z.object({ name: z.string(), labels: labelsSchema }),
  spec: z.object({
    local: present,
    hostPath: present,
    claimRef: z.object({ namespace: optionalText, name: optionalText, uid: optionalText }).optional(),
    nodeAffinity: z.object({ required: nodeSelectorSchema.optional() }).optional(),
  }),
  status: z.object({ phase: optionalText }).optional(),
});
type VolumeObject = z.infer<typeof volumeSchema>;
const attachmentSchema = z.object({
  spec: z.object({ nodeName: z.string(), source: z.object({ persistentVolumeName: optionalText }) }),
  status: z.object({ attached: z.boolean().optional() }).optional(),
});

/** Each CSI driver has a key of its own, such as `topology.ebs.csi.aws.com/zone`. */
const isZoneKey = (key: string): boolean => /(^|\/)zone$/.test(key);
/** Likewise: `topology.topolvm.io/node`, `openebs.io/nodename`, `openebs.io/nodeid`. */
const isHostKey = (key: string): boolean => /(^|\/)(node|host)([-_]?(name|id))?$|^metadata\.name$/i.test(key);

const claimPath = (namespace: string, name: string) => `/api/v1/namespaces/${namespace}/persistentvolumeclaims/${name}`;
const termsOf = ({ spec }: VolumeObject) => spec.nodeAffinity?.required?.nodeSelectorTerms ?? [];

function isZonal(volume: VolumeObject): boolean {
  const required = termsOf(volume).flatMap((term) =>
    term.matchExpressions.filter(({ values }) => values.some(Boolean)),
  );
  return [...required.map(({ key }) => key), ...Object.keys(volume.metadata.labels)].some(isZoneKey);
}

/** One that names several hosts counts too: a rollout replaces them all, and no new host is among them. */
function isLocal(volume: VolumeObject): boolean {
  const namesHosts = termsOf(volume).map(({ matchExpressions, matchFields }) =>
    [...matchExpressions, ...matchFields].some(({ key, operator }) => operator === 'In' && isHostKey(key)),
  );
  return Boolean(volume.spec.local ?? volume.spec.hostPath) || (namesHosts.length > 0 && namesHosts.every(Boolean));
}

/** Finds the volume behind a pod's claim. It cannot change while the pod lives, so once found it is remembered. */
export function volumeFinder(api: Api) {
  const known = new Map<string, Volume>();

  async function read(namespace: string, claimName: string): Promise<Found> {
    const name = (await api.get(claimPath(namespace, claimName), claimSchema))?.spec.volumeName;
    if (!name) return 'unbound';
    const volume = await api.get(`/api/v1/persistentvolumes/${name}`, volumeSchema);
    return volume ? { name, zonal: isZonal(volume), local: isLocal(volume) } : 'unread';
  }

  return async (pod: { namespace: string; uid: string }, claimName: string): Promise<Found> => {
    const key = `${pod.uid}/${claimName}`;
    const found = known.get(key) ?? (await read(pod.namespace, claimName).catch(unless('denied'))) ?? 'unread';
    if (known.size >= MAX_REMEMBERED) known.clear();
    if (typeof found !== 'string') known.set(key, found);
    return found;
  };
}

export function localVolumeReader(api: Api) {
  const ephemeral = new Map<string, boolean>();

  /** The claim of a generic ephemeral volume belongs to its pod. One that we may not read is assumed to outlive it. */
  async function endsWithItsPod({
    namespace = '',
    name = '',
    uid = '',
  }: NonNullable<VolumeObject['spec']['claimRef']>) {
    if (!ephemeral.has(uid)) {
      const claim = await api.get(claimPath(namespace, name), claimSchema).catch(unless('denied'));
      if (!claim) return false;
      if (ephemeral.size >= MAX_REMEMBERED) ephemeral.clear();
      ephemeral.set(uid, ownerOf(claim.metadata)?.startsWith('Pod/') === true);
    }
    return ephemeral.get(uid);
  }

  async function read(nodes: readonly ClusterNode[]): Promise<Map<string, LocalVolume[]>> {
    const byNode = new Map<string, LocalVolume[]>(nodes.map(({ name }) => [name, []]));
    if (nodes.length === 0) return byNode;
    const bound: VolumeObject[] = [];
    for await (const volume of api.scan('/api/v1/persistentvolumes', volumeSchema)) {
      if (volume.status?.phase === 'Bound' && isLocal(volume)) bound.push(volume);
    }
    async function place({ metadata, spec: { claimRef, nodeAffinity } }: VolumeObject): Promise<void> {
      const affinity = nodeAffinity?.required;
      const homes = affinity ? nodes.filter((node) => selectsNode(affinity, node)) : [];
      if (!claimRef || homes.length === 0 || (await endsWithItsPod(claimRef))) return;
      const volume = { name: metadata.name, claim: `${claimRef.namespace}/${claimRef.name}` };
      for (const { name } of homes) byNode.get(name)?.push(volume);
    }
    await pMap(bound, place, { concurrency: CONCURRENCY });
    for (const volumes of byNode.values()) volumes.sort((a, b) => a.name.localeCompare(b.name));
    return byNode;
  }

  return (nodes: readonly ClusterNode[]) => read(nodes).catch(unless('denied'));
}

export async function readAttachments(api: Api, nodeNames: readonly string[]): Promise<Map<string, string[]>> {
  const attached = new Map<string, string[]>(nodeNames.map((name) => [name, []]));
  if (nodeNames.length === 0) return attached;
  // The server cannot select these by node.
  for (const { spec, status } of await api.list('/apis/storage.k8s.io/v1/volumeattachments', attachmentSchema)) {
    const volume = spec.source.persistentVolumeName;
    if (volume && status?.attached) attached.get(spec.nodeName)?.push(volume);
  }
  return attached;
}
