import { listHistory } from '../../engine/store/history.ts';
import { Failure } from '../../ports/failure.ts';
import { lasting, type Summary } from '../../rollout/index.ts';
import { chosenHistory } from '../chosen-history.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { storyLine, timeOf } from '../story.ts';
import { table } from '../terminal.ts';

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
