import type { SmokeTests } from '../ports/cluster.ts';
import type { Gateway } from './calls.ts';
import type { Kubernetes } from './kubernetes.ts';
import type { SimSmokeRun } from './objects.ts';

const RUN_MS = 2000;
/** Kubernetes deletes a Job this long after its time-out. */
const LEFT_MS = 120_000;

function outcomeOn(cluster: Kubernetes, nodeName: string): SimSmokeRun['outcome'] {
  const node = cluster.nodes.get(nodeName);
  const defect = node?.machine.defect;
  if (!node?.ready || defect === 'no-sandbox') return { state: 'running', reason: 'ContainerCreating' };
  if (cluster.registryDown || defect === 'no-pull') return { state: 'running', reason: 'ImagePullBackOff' };
  if (defect !== 'fails-smoke-test' && !cluster.smokeTestIsBroken) return { state: 'passed', reason: 'Completed' };
  return { state: 'failed', reason: 'Error, exit code 1', output: 'no servers could be reached' };
}

export function smokeTestsPort(cluster: Kubernetes, gateway: Gateway): SmokeTests {
  const { smokeRuns: runs, timeline } = cluster;
  return {
    rehearse: async () => undefined,
    list: () =>
      gateway({ port: 'cluster', verb: 'smokeTests', writes: false }, () =>
        [...runs].map(([name, { outcome }]) => ({ name, ...outcome })),
      ),
    start: (name, nodeName, { timeoutMs }) =>
      gateway({ port: 'cluster', verb: 'startSmokeTest', writes: true, subjects: [nodeName] }, () => {
        if (runs.has(name)) return;
        const run: SimSmokeRun = { nodeName, outcome: { state: 'running', reason: 'ContainerCreating' } };
        const attempt = (): void => {
          run.outcome = outcomeOn(cluster, nodeName);
          if (run.outcome.state === 'running' && runs.get(name) === run) timeline.after(RUN_MS, attempt);
        };
        runs.set(name, run);
        timeline.after(RUN_MS, attempt);
        timeline.after(timeoutMs + LEFT_MS, () => runs.get(name) === run && runs.delete(name));
      }),
    end: (name) =>
      gateway({ port: 'cluster', verb: 'endSmokeTest', writes: true, subjects: [] }, () => void runs.delete(name)),
  };
}
