import pMap from 'p-map';
import * as z from 'zod';
import type { SmokeTests } from '../../ports/cluster.ts';
import { Failure } from '../../ports/failure.ts';
import type { SmokeRun } from '../../rollout/model/cluster.ts';
import type { SmokeTestSpec } from '../../rollout/model/policy.ts';
import { digestOfText } from '../digest.ts';
import { type Api, CONCURRENCY } from './api.ts';
import { conditionsSchema, listOf, metadataSchema, optionalText } from './objects.ts';
import { wordsOf } from './status.ts';

// Each run is a Job, so that Kubernetes itself ends and deletes one whose runner has died.

/** Its value tells the pools of a cluster apart. */
export const SMOKE_LABEL = 'noderoll.io/smoke-test';
const RUN_LABEL = 'noderoll.io/run';
/** Our own time-out comes first, while the pod is still there to say why. */
const GRACE_SECONDS = 60;
const NOBODY = 65534;
const LAST_LINES = 5;
const NO_ROOM = /^(OutOf|UnexpectedAdmissionError)/;

const stateSchema = z.object({ reason: optionalText, message: optionalText, exitCode: z.int().optional() }).optional();
const podSchema = z.object({
  metadata: metadataSchema,
  status: z.object({
    phase: optionalText,
    reason: optionalText,
    containerStatuses: listOf(
      z.object({ state: z.object({ waiting: stateSchema, terminated: stateSchema }).optional() }),
    ),
  }),
});
const jobSchema = z.object({ metadata: metadataSchema, status: z.object({ conditions: conditionsSchema }) });
type PodObject = z.infer<typeof podSchema>;

const oneLine = (text: string): string =>
  text
    .trim()
    .replace(/\r?\n/g, ' | ')
    .replace(/[\p{C}\s]+/gu, ' ')
    .slice(-400);
const jobsIn = (namespace: string): string => `/apis/batch/v1/namespaces/${namespace}/jobs`;

function jobOf(name: string, labels: Record<string, string>, nodeName: string, spec: SmokeTestSpec) {
  const container = {
    name: 'test',
    image: spec.image,
    command: spec.command,
    resources: { limits: spec.resources },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const pod = {
    nodeName,
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 1,
    tolerations: [{ operator: 'Exists' }],
    securityContext: {
      runAsNonRoot: true,
      runAsUser: NOBODY,
      runAsGroup: NOBODY,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [container],
  };
  // A mesh's sidecar would keep the pod from ever ending.
  const metadata = {
    labels: { ...labels, 'sidecar.istio.io/inject': 'false' },
    annotations: { 'linkerd.io/inject': 'disabled' },
  };
  return {
    metadata: { name, labels },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil(spec.timeoutMs / 1000) + GRACE_SECONDS,
      ttlSecondsAfterFinished: GRACE_SECONDS,
      template: { metadata, spec: pod },
    },
  };
}

function outcomeOf({ status }: PodObject): Pick<SmokeRun, 'state' | 'reason'> {
  const { waiting, terminated } = status.containerStatuses[0]?.state ?? {};
  const said = [waiting?.reason ?? terminated?.reason ?? status.reason ?? status.phase, waiting?.message]
    .filter(Boolean)
    .join(': ');
  const reason = oneLine(terminated?.exitCode ? `${said}, exit code ${terminated.exitCode}` : said);
  if (status.phase === 'Succeeded') return { state: 'passed', reason };
  if (status.phase !== 'Failed') return { state: 'running', reason };
  return { state: NO_ROOM.test(status.reason ?? '') ? 'no-room' : 'failed', reason };
}

export function smokeTestsOf(api: Api, pool: string): SmokeTests {
  const owner = digestOfText(pool).slice(0, 8);
  const jobName = (run: string): string => `noderoll-${owner}-${run}`;

  /** A kubelet that cannot be reached must not hide that the test failed. */
  async function outputOf({ metadata: { namespace, name } }: PodObject): Promise<string | undefined> {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/log?tailLines=${LAST_LINES}&limitBytes=4096`;
    const reply = await api.call({ method: 'GET', path, timeoutMs: 3000, maxBytes: 4096 }).catch(() => undefined);
    return reply?.status === 200 ? oneLine(reply.body) : undefined;
  }

  async function create(
    run: string,
    nodeName: string,
    spec: SmokeTestSpec,
    more: { query: string; signal?: AbortSignal },
  ): Promise<void> {
    const body = jobOf(jobName(run), { [SMOKE_LABEL]: owner, [RUN_LABEL]: run }, nodeName, spec);
    const reply = await api.write(
      { method: 'POST', path: jobsIn(spec.namespace) + more.query, body, signal: more.signal },
      [404, 409],
    );
    if (reply.status !== 404) return;
    throw new Failure('invalid', `Kubernetes (${api.name}): ${wordsOf(reply)}.`, {
      wayOut: `Run: kubectl create namespace ${spec.namespace}`,
    });
  }

  return {
    async list(namespace) {
      const selector = { labelSelector: `${SMOKE_LABEL}=${owner}` };
      const jobs = (await api.list(jobsIn(namespace), jobSchema, selector)).filter(
        ({ metadata }) => metadata.deletionTimestamp === undefined,
      );
      const pods = jobs.length > 0 ? await api.list(`/api/v1/namespaces/${namespace}/pods`, podSchema, selector) : [];
      const runOf = async ({ metadata, status }: z.infer<typeof jobSchema>): Promise<SmokeRun> => {
        const name = metadata.labels[RUN_LABEL] ?? '';
        const pod = pods.find((one) => one.metadata.labels[RUN_LABEL] === name);
        const failure = status.conditions.find(
          (condition) => condition.type === 'Failed' && condition.status === 'True',
        );
        if (!pod)
          return failure
            ? { name, state: 'failed', reason: failure.reason ?? 'Failed' }
            : { name, state: 'running', reason: `Job ${namespace}/${metadata.name} has no pod` };
        const outcome = outcomeOf(pod);
        return { name, ...outcome, output: outcome.state === 'failed' ? await outputOf(pod) : undefined };
      };
      return pMap(jobs, runOf, { concurrency: CONCURRENCY });
    },
    start: (name, nodeName, spec, signal) => create(name, nodeName, spec, { query: '', signal }),
    rehearse: (spec) => create('rehearsal', 'none', spec, { query: '?dryRun=All' }),
    async end(name, namespace, signal) {
      await api.write(
        {
          method: 'DELETE',
          path: `${jobsIn(namespace)}/${jobName(name)}`,
          body: { propagationPolicy: 'Background' },
          signal,
        },
        [404],
      );
    },
  };
}
