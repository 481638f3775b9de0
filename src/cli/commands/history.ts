import { type History, listHistory, readHistory } from '../../engine/store/history.ts';
import { Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { lasting, type Summary } from '../../rollout/index.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { storyLine, timeOf } from '../story.ts';
import { table } from '../terminal.ts';

/** The rollout of this id, or else the latest. */
export async function chosenHistory(site: Site, id: string | undefined): Promise<History> {
  const found =
    id === undefined ? (await listHistory(site, 1))[0] : /^[\w-]+$/.test(id) && (await readHistory(site, id));
  if (found) return found;
  throw new Failure('invalid', id ? `There is no rollout ${id}.` : 'There has been no rollout yet.', {
    wayOut: `Run: noderoll history ${site.name}`,
  });
}

function described({ id, cause, by, outcome, reason, from, to, nodes, startedAt, endedAt }: Summary) {
  return {
    rollout: id,
    cause,
    by,
    outcome: outcome ?? null,
    reason: reason ?? null,
    from: from?.label ?? null,
    to: to.label,
    nodes,
    startedAt: new Date(startedAt).toISOString(),
    endedAt: endedAt === undefined ? null : new Date(endedAt).toISOString(),
  };
}

export async function history(invocation: Invocation): Promise<number> {
  const { operand, options, terminal } = invocation;
  const limit = Number(options.limit ?? 20);
  if (!Number.isInteger(limit) || limit < 1) throw new Failure('invalid', '--limit takes a whole number above 0.');
  const site = (await openEstate(invocation)).site(operand);
  if (options.rollout !== undefined) {
    const { summary, entries } = await chosenHistory(site, options.rollout);
    const events = entries.map(({ at, kind, node, text }) => ({
      at: new Date(at).toISOString(),
      kind,
      node: node ?? null,
      text,
    }));
    terminal.result(
      { ...described(summary), events },
      entries.map((entry) => storyLine({ ...entry, pool: site.name })),
    );
    return EXIT.done;
  }
  const summaries = (await listHistory(site, limit)).map(({ summary }) => summary);
  const rows = summaries.map(({ id, startedAt, endedAt, outcome, from, to, by }) => {
    return [
      id,
      timeOf(startedAt),
      endedAt ? lasting(endedAt - startedAt) : '',
      outcome ?? 'not ended',
      from?.label ?? '?',
      to.label,
      by,
    ];
  });
  const head = ['ROLLOUT', 'STARTED (UTC)', 'TOOK', 'OUTCOME', 'FROM', 'TO', 'BY'];
  terminal.result(
    summaries.map(described),
    rows.length > 0 ? table([head, ...rows]) : [`${site.name}: no rollout yet.`],
  );
  return EXIT.done;
}
