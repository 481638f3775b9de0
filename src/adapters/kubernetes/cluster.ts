import * as z from 'zod';
import type { Clock } from '../../ports/clock.ts';
import type { Cluster } from '../../ports/cluster.ts';
import { Failure } from '../../ports/failure.ts';
import type { Api } from './api.ts';
import { readDaemonsFor } from './daemons.ts';
import { evict } from './eviction.ts';
import { markPatch } from './marks.ts';
import { nodeReader } from './node-reader.ts';
import { reportOn } from './node-report.ts';
import { nodeSchema } from './objects.ts';
import { readPeers } from './peers.ts';
import { blindSpots, missingPermissions } from './permissions.ts';
import { podReader } from './pods.ts';
import { smokeTestsOf } from './smoke-tests.ts';
import { localVolumeReader, readAttachments } from './volumes.ts';
import { readWorkloads, restartWorkload } from './workloads.ts';

const MARK_ATTEMPTS = 6;
const EVENT_TIMEOUT_MS = 3000;
const versionSchema = z.object({ gitVersion: z.string() });

export function kubernetesCluster(api: Api, pool: string, clock: Clock): Cluster {
  /** 404: it is gone. 409: another object has its name now. */
  async function remove(path: string, uid: string, signal: AbortSignal): Promise<void> {
    await api.write({ method: 'DELETE', path, body: { preconditions: { uid } }, signal }, [404, 409]);
  }

  const readNodes = nodeReader(api, pool, clock);

  return {
    smokeTests: smokeTestsOf(api, pool),
    async nodes(machines, conditions, othersSince) {
      const [nodes, version] = await Promise.all([
        readNodes(machines, conditions, othersSince),
        api.get('/version', versionSchema),
      ]);
      return { name: api.name, server: api.server, version: version?.gitVersion ?? '', ...nodes };
    },

    report: (nodeName) => reportOn(api, nodeName),
    lacks: () => missingPermissions(api),
    blindSpots: () => blindSpots(api),
    pods: podReader(api, clock),
    workloads: (keys) => readWorkloads(api, keys),
    peers: (keys) => readPeers(api, keys, clock.now()),
    daemonsFor: (nodes) => readDaemonsFor(api, nodes),
    localVolumes: localVolumeReader(api),
    attachments: (nodeNames) => readAttachments(api, nodeNames),
    async mark({ name, uid }, marks, signal) {
      const path = `/api/v1/nodes/${name}`;
      for (let attempt = 0; attempt < MARK_ATTEMPTS; attempt++) {
        const node = await api.get(path, nodeSchema, signal);
        const body = node?.metadata.uid === uid && markPatch(node, pool, marks);
        if (!body || (await api.write({ method: 'PATCH', path, body, signal }, [404, 409])).status !== 409) return;
      }
      throw new Failure('conflict', `The Node ${name} changed under each of ${MARK_ATTEMPTS} attempts to mark it.`);
    },
    evict: (pod, signal) => evict(api, pod, signal),
    deletePod: ({ namespace, name, uid }, signal) =>
      remove(`/api/v1/namespaces/${namespace}/pods/${name}`, uid, signal),
    restart: (workload, signal) => restartWorkload(api, workload, clock.now(), signal),
    deleteNode: ({ name, uid }, signal) => remove(`/api/v1/nodes/${name}`, uid, signal),
    async announce({ name, uid }, { reason, message, warning }) {
      const now = new Date(clock.now()).toISOString();
      const body = {
        metadata: { generateName: 'noderoll-' },
        involvedObject: { apiVersion: 'v1', kind: 'Node', name, uid },
        type: warning ? 'Warning' : 'Normal',
        reason,
        message: message.slice(0, 1000),
        source: { component: 'noderoll' },
        firstTimestamp: now,
        lastTimestamp: now,
        count: 1,
      };
      await api.write({ method: 'POST', path: '/api/v1/namespaces/default/events', body, timeoutMs: EVENT_TIMEOUT_MS });
    },
  };
}
