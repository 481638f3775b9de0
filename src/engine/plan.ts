import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import {
  ASSUMED_CYCLE_MS,
  cycleOf,
  type Forecast,
  forecast,
  mustMove,
  outdatedNodes,
  ownerIntentOf,
  startTarget,
  wayBackFrom,
} from '../rollout/index.ts';
import { requestFor } from './command.ts';
import { observe, obstacleOf } from './step/observe.ts';
import { listHistory } from './store/history.ts';
import { readRecord } from './store/records.ts';

export interface Plan extends Forecast {
  /** The rollout whose pace the duration rests on. */
  readonly timedBy: string | null;
}

/** What `start` would do with these options. It writes nothing. */
export async function plan(
  site: Site,
  options: { to?: string | undefined; refresh?: boolean | undefined },
): Promise<Plan> {
  const record = await readRecord(site);
  const request = requestFor(site, { kind: 'start', by: 'plan', ...options });
  // An `examine` behind it has the step read what its gates may not look at.
  const seen = await observe(site, {
    ...record,
    rollout: undefined,
    requests: [request, { ...request, kind: 'examine' }],
  });
  const to = startTarget(record, request, ownerIntentOf(record, seen.pool, seen.floating), seen);
  if (typeof to === 'string') throw new Failure('invalid', to);

  const api = await site.cluster?.();
  const nodes = options.refresh ? seen.pool.nodes : outdatedNodes(seen.pool, to);
  const pods = (await api?.pods(nodes.flatMap(({ id }) => seen.cluster?.nodes.get(id)?.name ?? []))) ?? seen.pods;
  const keys = new Set([...pods.values()].flat().flatMap((pod) => (mustMove(pod) && pod.workload) || []));
  const workloads = (await api?.workloads([...keys])) ?? seen.workloads;
  const kubeNodes = nodes.flatMap(({ id }) => seen.cluster?.nodes.get(id) ?? []);
  const localVolumes = (await api?.localVolumes?.(kubeNodes)) ?? seen.localVolumes;
  const wayBack = { obstacle: await obstacleOf(await site.pool(), wayBackFrom(record, seen, to)) };

  const timed = (await listHistory(site, 5)).find(({ summary }) => cycleOf(summary) !== undefined)?.summary;
  const prospect = { to, refresh: options.refresh === true, cycleMs: (timed && cycleOf(timed)) ?? ASSUMED_CYCLE_MS };
  return {
    ...forecast(record, { ...seen, pods, workloads, localVolumes, wayBack }, prospect),
    timedBy: timed?.id ?? null,
  };
}
