import {
  haltsOf,
  mapValues,
  noticeOf,
  type PoolRecord,
  type Record1,
  type Rollout,
  type Rollout1,
  type ShownHalt,
  timingsOf,
} from '../rollout/index.ts';

// The library shows a pool's record under the names that it was first released with, whatever the stored format.

type ShownRollout = Rollout1 & {
  /** Every halt, with its precise cause. `halt` is the first of them. */
  readonly halts: readonly ShownHalt[];
};

/** A pool's record as the library gives it. */
export type RecordView = Omit<Record1, 'format' | 'rollout'> & {
  format: number;
  rollout?: ShownRollout | undefined;
};

function rolloutView(rollout: Rollout): ShownRollout {
  const { lifecycle, health, work, ...same } = rollout;
  const halts = haltsOf(rollout);
  const [first] = halts;
  return {
    ...same,
    // `start --node` is a refresh of some nodes, and programs know no other cause for it.
    cause: same.cause === 'nodes' ? 'refresh' : same.cause,
    wanted: lifecycle.owner.revision,
    wishedAt: lifecycle.owner.readAt,
    tried: lifecycle.onTrial,
    wayBack: lifecycle.wayBack,
    leg: {
      kind: lifecycle.direction,
      stage: lifecycle.stage,
      reason: lifecycle.reason,
      cutoff: lifecycle.newestLaunchAt,
      condemned: work.toReplace,
      emptied: work.emptied,
      total: lifecycle.total,
      replaced: work.wrongRevisionDrains,
      rebalanced: work.rebalanced,
      failed: health.failed,
      failures: health.failures,
      skipped: work.skipped,
      passed: lifecycle.nodesPassed,
      checkpoint: lifecycle.checkpointsPassed,
      soak: lifecycle.soak,
      approved: lifecycle.approved,
      unshed: lifecycle.undrainable,
      survey: work.podScan,
      asked: work.providerCalls,
    },
    halt: first && { reason: first.reason, text: first.text, at: first.at },
    halts,
    ledger: work.ledger,
    undo: work.undo,
    watch: mapValues(health.nodes, ({ wasHealthy, ...rest }) => ({ ...rest, proven: wasHealthy })),
    drains: mapValues(work.drains, (drain) => ({
      ...drain,
      workloads: mapValues(drain.workloads, ([lacked, here]): [number, number] => [lacked, here]),
    })),
    checks: health.checks,
    operations: work.operations,
    lastWriteAt: work.lastWriteAt,
    blindSince: health.blindSince,
    outage: health.outage,
    stalledSince: work.stalledSince,
    launchError: work.launchError,
    room: work.surgeLimit,
    timings: timingsOf(rollout),
  };
}

export function recordView(record: PoolRecord): RecordView {
  const { failingSince, notices: _, rollout, ...same } = record;
  return { ...same, ailing: failingSince, told: noticeOf(record), rollout: rollout && rolloutView(rollout) };
}
