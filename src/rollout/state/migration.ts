import * as z from 'zod';
import { mapValues } from '../model/by-id.ts';
import { FORMAT } from '../model/format.ts';
import { type Record1, type Rollout1, record1Schema } from './format-1.ts';
import type { Halt, HaltCause } from './halts.ts';
import { type PoolRecord, recordSchema } from './record.ts';
import { isPartial, type Rollout } from './rollout.ts';

/** Format 1 kept only a halt's coarse reason, so its precise cause is told from the words that it wrote. */
function causeOf({ reason, text }: NonNullable<Rollout1['halt']>): HaltCause {
  switch (reason) {
    case 'paused':
      return text.startsWith('Paused by ') ? 'paused' : 'needs-start';
    case 'approval':
      return 'needs-approval';
    case 'drain':
      return text.startsWith('cannot drain ') ? 'drain-timeout' : 'nodes-left';
    case 'capacity':
      return 'no-capacity';
    case 'blind':
      return text.startsWith('The step keeps failing') ? 'step-failing' : 'blind';
    case 'failed':
      if (text.includes('\n  To try again: noderoll resume ')) return 'gate-failed';
      if (text.includes('\n  The old nodes are kept.')) return 'no-way-back';
      if (text.includes('new ones still come from another revision.')) return 'wrong-revision';
      if (text.startsWith('The provider stopped')) return 'provider-stopped';
      if (text.startsWith('The provider is done')) return 'provider-left-failing';
      // A `conflict` had the same way out and no words of its own. The two are lifted alike.
      return 'write-denied';
  }
}

function migrateHalt(halt: NonNullable<Rollout1['halt']>): Halt {
  const cause = causeOf(halt);
  return { cause, text: halt.text, at: halt.at, mayBeFleets: cause === 'paused' || undefined };
}

function migrateRollout(old: Rollout1): Rollout {
  const { id, cause, by, startedAt, policy, forced, from, to, evenZones, progress, leg, timings } = old;
  const halt = old.halt && migrateHalt(old.halt);
  // Format 1 let repair and `maxNodeAge` roll out a revision that was not known good, without putting it on trial.
  const untried = isPartial(old) && from !== undefined && to.id !== from.id && !old.tried.includes(to.id);
  return {
    ...{ id, cause, by, startedAt, policy, forced, from, to, evenZones, progress },
    lifecycle: {
      direction: leg.kind,
      stage: leg.stage,
      halts: halt ? [halt] : [],
      haltedSince: halt?.at,
      reason: leg.reason,
      onTrial: untried ? [...old.tried, to.id] : old.tried,
      owner: { revision: old.wanted, readAt: old.wishedAt },
      wayBack: old.wayBack,
      newestLaunchAt: leg.cutoff,
      total: leg.total,
      soak: leg.soak,
      approved: leg.approved,
      nodesPassed: leg.passed,
      checkpointsPassed: leg.checkpoint,
      undrainable: leg.unshed,
      waitedMs: timings.waitedMs,
    },
    health: {
      nodes: mapValues(old.watch, ({ proven, ...rest }) => ({ ...rest, wasHealthy: proven })),
      failed: leg.failed,
      failures: leg.failures,
      failuresUnweighed:
        (old.halt?.reason === 'failed' && halt?.cause !== 'gate-failed' && leg.failures > 0) || undefined,
      checks: old.checks,
      newNodeServed: timings.boots > 0,
      blindSince: old.blindSince,
      outage: old.outage,
      boots: { count: timings.boots, totalMs: timings.bootMs },
    },
    work: {
      ledger: old.ledger,
      undo: old.undo,
      drains: old.drains,
      drainTimes: { count: timings.drains, totalMs: timings.drainMs },
      toReplace: leg.condemned,
      emptied: leg.emptied,
      skipped: leg.skipped,
      podScan: leg.survey,
      rebalanced: leg.rebalanced,
      wrongRevisionDrains: leg.replaced,
      changedPool: leg.replaced > 0 || progress.done > 0 || timings.boots > 0,
      providerCalls: leg.asked,
      operations: old.operations,
      lastWriteAt: old.lastWriteAt,
      stalledSince: old.stalledSince,
      launchError: old.launchError,
      surgeLimit: old.room,
    },
  };
}

function migrate({ ailing, told, rollout, ...lasting }: Record1): PoolRecord {
  return {
    ...lasting,
    format: FORMAT,
    requests: lasting.requests.map((request) =>
      request.kind === 'pause' ? { ...request, mayBeFleets: true } : request,
    ),
    failingSince: ailing,
    notices: told === undefined ? [] : [told],
    rollout: rollout && migrateRollout(rollout),
  };
}

/** Reads a record of any format up to the present one. An older one is stored anew only when something changes. */
export const storedRecordSchema: z.ZodType<PoolRecord> = z.discriminatedUnion('format', [
  recordSchema,
  record1Schema.transform(migrate),
]);
