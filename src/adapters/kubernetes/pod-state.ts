import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { PodState } from '../../rollout/model/cluster.ts';
import { conditionsSchema, count, isReady, listOf, metadataSchema, optionalText, timeSchema } from './objects.ts';

const terminated = z.object({ reason: optionalText, exitCode: count, finishedAt: timeSchema }).optional();
const containerStatuses = listOf(
  z.object({
    restartCount: count,
    state: z.object({ waiting: z.object({ reason: optionalText }).optional(), terminated }).optional(),
    lastState: z.object({ terminated }).optional(),
  }),
);
const images = listOf(z.object({ image: optionalText }));

export const podStateSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: optionalText, containers: images, initContainers: images }),
  status: z.object({
    phase: optionalText,
    reason: optionalText,
    startTime: timeSchema,
    conditions: conditionsSchema,
    initContainerStatuses: containerStatuses,
    containerStatuses,
  }),
});
type PodObject = z.infer<typeof podStateSchema>;
type Containers = z.infer<typeof containerStatuses>;

const CRASHES = /^(CrashLoopBackOff|ImagePullBackOff|ErrImage\w+|InvalidImageName|(Create|Run)Container\w*Error)$/;
/** A kubelet turns a pod away for these whenever it is asked. Others, such as `OutOfcpu`, come of a race. */
const REJECTIONS = /^(Sysctl(Forbidden|Unsupported)|AppArmor|PodOS\w+|\w+NotSupported)$/;
export const MIRROR = 'kubernetes.io/config.mirror';
const LATELY_MS = 15 * 60_000;
/** Those of Deployments, of StatefulSets and DaemonSets, and of Argo Rollouts. */
const TEMPLATE_LABELS = ['pod-template-hash', 'controller-revision-hash', 'rollouts-pod-template-hash'];

export const isFinished = (phase: string | undefined): boolean => phase === 'Succeeded' || phase === 'Failed';

function crashOf(containers: Containers): string | undefined {
  for (const { state, restartCount } of containers) {
    if (CRASHES.test(state?.waiting?.reason ?? '')) return state?.waiting?.reason;
    // Between two back-offs a crashing container shows as terminated.
    if (restartCount > 1 && state?.terminated?.exitCode) return state.terminated.reason ?? 'Error';
  }
  return undefined;
}

function crashedSince(containers: Containers, time: number): boolean {
  return containers.some(({ restartCount, state, lastState }) => {
    const death = state?.terminated ?? lastState?.terminated;
    return restartCount > 1 && death !== undefined && death.exitCode !== 0 && (death.finishedAt ?? 0) >= time;
  });
}

/** Without a label, by the images alone: the rest of a spec differs from pod to pod, and may hold secrets. */
function templateOf({ metadata: { labels, annotations }, spec }: PodObject): string {
  // A static pod comes with the node's image, so a change to it is what is on trial.
  if (MIRROR in annotations) return 'static';
  const hash = TEMPLATE_LABELS.map((label) => labels[label]).find(Boolean);
  if (hash) return hash;
  const names = [...spec.initContainers, ...spec.containers].map(({ image }) => image);
  return createHash('sha256').update(names.join(' ')).digest('hex').slice(0, 10);
}

export function stateOf(pod: PodObject, now: number): PodState {
  const { metadata, status } = pod;
  const { namespace, name, uid, creationTimestamp: createdAt } = metadata;
  const finished = isFinished(status.phase);
  const containers = finished ? [] : [...status.initContainerStatuses, ...status.containerStatuses];
  const ready = isReady(status.conditions);
  const crashing = finished ? REJECTIONS.exec(status.reason ?? '')?.[0] : crashOf(containers);
  const changedAt = status.conditions.find(({ type }) => type === 'Ready')?.lastTransitionTime;
  return {
    namespace,
    name,
    uid,
    template: templateOf(pod),
    createdAt,
    phase: finished ? 'finished' : status.phase === 'Pending' ? 'pending' : 'running',
    ready,
    unreadySince: ready ? undefined : (changedAt ?? createdAt),
    crashing,
    crashedLately: crashedSince(containers, now - LATELY_MS),
    waiting: crashing ? undefined : containers.map(({ state }) => state?.waiting?.reason).find(Boolean),
    // The server sets this to the end of the grace period, not to the time of the request.
    goneBy: metadata.deletionTimestamp,
  };
}
