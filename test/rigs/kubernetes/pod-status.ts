const time = (ms) => new Date(ms).toISOString();
const waiting = (reason) => () => ({ state: { waiting: { reason } } });
const running = (now) => ({ state: { running: { startedAt: time(now) } }, started: true });
const death = (now, exitCode = 1) => ({
  terminated: { exitCode, reason: exitCode ? 'Error' : 'Completed', finishedAt: time(now) },
});
const restarted = (now) => ({ restartCount: 3, lastState: death(now) });

/**
 * What a kubelet reports of a pod in each state. A sandbox and a mount that fail look just like a start in progress:
 * only Events tell them apart.
 */
const STATES = {
  creating: { phase: 'Pending', container: waiting('ContainerCreating'), sandbox: false },
  'no-sandbox': { phase: 'Pending', container: waiting('ContainerCreating'), sandbox: false },
  'no-mount': { phase: 'Pending', container: waiting('ContainerCreating'), sandbox: false },
  'no-pull': { phase: 'Pending', container: waiting('ImagePullBackOff') },
  'never-ready': { phase: 'Running', container: running },
  ready: { phase: 'Running', container: running, ready: true },
  crash: { phase: 'Running', container: (now) => ({ ...waiting('CrashLoopBackOff')(), ...restarted(now) }) },
  'between-crashes': { phase: 'Running', container: (now) => ({ ...running(now), ...restarted(now) }), ready: true },
  fail: { phase: 'Failed', container: (now) => ({ state: death(now) }), sandbox: false },
  complete: { phase: 'Succeeded', container: (now) => ({ state: death(now, 0) }), sandbox: false },
};

/** Of a pod or a Node. */
export const isReady = ({ status }) =>
  status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
export const isUp = (pod) => isReady(pod) && !pod.metadata.deletionTimestamp;

export const isState = (name) => name === 'rejected' || Object.hasOwn(STATES, name);

/** A condition's time moves only when its status does. */
function withConditions({ conditions = [] }, wanted, now) {
  const ours = Object.entries(wanted).map(([type, holds]) => {
    const status = holds ? 'True' : 'False';
    const same = conditions.find((condition) => condition.type === type && condition.status === status);
    return same ?? { type, status, lastTransitionTime: time(now) };
  });
  return [...conditions.filter(({ type }) => !(type in wanted)), ...ours];
}

/** The patch that takes a pod's status to `state`. */
export function statusOf({ spec, status }, state, now) {
  // The node controller writes this one, and knows nothing of containers.
  if (state === 'node-lost') return { conditions: withConditions(status, { Ready: false }, now) };
  const startTime = status.startTime ?? time(now);
  if (state === 'rejected') {
    return { phase: 'Failed', reason: 'SysctlForbidden', message: 'Pod was rejected: forbidden sysctl', startTime };
  }
  const { phase, container, ready = false, sandbox = true } = STATES[state];
  const conditions = {
    PodScheduled: true,
    PodReadyToStartContainers: sandbox,
    Initialized: true,
    ContainersReady: ready,
    Ready: ready,
  };
  return {
    phase,
    startTime,
    conditions: withConditions(status, conditions, now),
    containerStatuses: spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: '',
      ready,
      restartCount: 0,
      ...container(now),
    })),
  };
}
