import { type History, listHistory, readHistory } from '../engine/store/history.ts';
import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';

/** The rollout of this id, or else the latest. */
export async function chosenHistory(site: Site, id: string | undefined): Promise<History> {
  const found =
    id === undefined ? (await listHistory(site, 1))[0] : /^[\w-]+$/.test(id) && (await readHistory(site, id));
  if (found) return found;
  throw new Failure('invalid', id ? `There is no rollout ${id}.` : 'There has been no rollout yet.', {
    wayOut: `Run: noderoll history ${site.name}`,
  });
}
