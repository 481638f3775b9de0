import { raced } from './client.ts';
import { until } from './control-plane.ts';

const within = (key, value) => ({
  required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] },
});

/** A pod spec's part that mounts a claim. */
export const mounting = (claimName) => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });

const SHARED = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
const onDiskOf = (node) => ({ local: { path: '/mnt/disk' }, nodeAffinity: within('kubernetes.io/hostname', node) });

/** Each makes a claim, and a PersistentVolume called `NAMESPACE-CLAIM`, and waits until they are bound. */
export function volumeMakers(api) {
  async function volume({ namespace = 'default', claim, source, ownerReferences }) {
    const name = `${namespace}-${claim}`;
    const claims = `/api/v1/namespaces/${namespace}/persistentvolumeclaims`;
    await api.post('/api/v1/namespaces', { metadata: { name: namespace } }).catch(raced);
    await api.post('/api/v1/persistentvolumes', {
      metadata: { name },
      spec: { ...SHARED, capacity: { storage: '1Gi' }, claimRef: { namespace, name: claim }, ...source },
    });
    await api.post(claims, {
      metadata: { name: claim, ownerReferences },
      spec: { ...SHARED, volumeName: name, resources: { requests: { storage: '1Gi' } } },
    });
    await until(`the claim ${claim}`, async () => (await api.get(`${claims}/${claim}`)).status.phase === 'Bound');
    return name;
  }

  /** Of a CSI driver, usable where the label `key` has `value`. */
  const csiVolume = ({ key, value, ...options }) =>
    volume({
      ...options,
      source: { csi: { driver: 'disk.example.com', volumeHandle: options.claim }, nodeAffinity: within(key, value) },
    });

  return {
    volume,
    csiVolume,
    /** As the attach-detach controller and a CSI driver would. Gives a function that detaches it. */
    async attach(name, nodeName) {
      const attachments = '/apis/storage.k8s.io/v1/volumeattachments';
      const spec = { attacher: 'disk.example.com', nodeName, source: { persistentVolumeName: name } };
      await api.post(attachments, { metadata: { name }, spec });
      await api.patch(`${attachments}/${name}/status`, { status: { attached: true } });
      return () => api.delete(`${attachments}/${name}`);
    },
    zonalVolume: ({ zone, ...options }) => csiVolume({ ...options, key: 'topology.kubernetes.io/zone', value: zone }),
    localVolume: ({ node, ...options }) => volume({ ...options, source: onDiskOf(node) }),
    /** Only a local volume, kept for the next claim of this name. */
    provision: ({ namespace, claim, node }) =>
      api.post('/api/v1/persistentvolumes', {
        metadata: { generateName: `${namespace}-${claim}-` },
        spec: { ...SHARED, capacity: { storage: '1Gi' }, claimRef: { namespace, name: claim }, ...onDiskOf(node) },
      }),
  };
}
