import { providerWritesDefinition } from '../model/pool.ts';
import { withWayOut } from '../model/wording.ts';
import { restingRevision } from '../revisions/owner-intent.ts';
import { type PinPlan, planPin } from '../revisions/pin.ts';
import { whyForbidden } from '../revisions/quarantine.ts';
import type { IdleInput } from './starts.ts';

// The pin of a pool that has no rollout.

/** Brings the pin up to date. A provider that launches a forbidden revision is answered by a rollback, and not here. */
export function restingPin({ record, owner, observation, now }: IdleInput): PinPlan {
  const resting = restingRevision(record, owner, observation.fleet);
  if (providerWritesDefinition(observation.pool) && resting.id !== owner.revision.id)
    return { pin: record.pin, state: 'in-place', effects: [] };
  return planPin(record, owner, resting, observation, now);
}

export function stuckText(stuck: string, command: string): string {
  return withWayOut(stuck, `When that is mended, run: ${command}`);
}

/** Lifts the pin for a `release`, and says what the pool is left with. */
export function releasePin({ record, owner, observation, now }: IdleInput): PinPlan & { readonly text: string } {
  const { pool, fleet, ownersIsFixed } = observation;
  const staying = (why: string) => ({
    pin: undefined,
    state: 'in-place' as const,
    effects: [],
    text: `It stays on ${pool.target.label}, since ${why}.`,
  });
  if (owner.pinned && providerWritesDefinition(pool) && !pool.upgrade?.points)
    return staying('its provider would answer another definition by replacing every node');
  // The owner may have gone back to the very definition that we pinned, which nobody can see.
  if (owner.pinned && ownersIsFixed && record.quarantined.some(({ id }) => id === owner.revision.id))
    return staying(`its own definition named ${owner.revision.label}, which is quarantined`);
  const warning = whyForbidden(record, owner.revision, fleet) ? ', the revision that was kept out' : '';
  const text = `It follows its own definition, which launches ${owner.revision.label}${warning}.`;
  return { ...planPin(record, owner, owner.revision, observation, now), text };
}
