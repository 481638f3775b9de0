import { listHistory } from '../../engine/store/history.ts';
import { readRecord } from '../../engine/store/records.ts';
import { chosenHistory } from '../chosen-history.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import { type Explanation, explanationOf } from '../explanation.ts';
import type { Invocation } from '../invocation.ts';
import { type Line, table } from '../terminal.ts';

/** Limits that keep the text to one screen. `--json` and the report leave nothing out. */
const MOST = { differences: 6, events: 3, console: 8, changes: 5 };

function section(title: string, lines: readonly string[]): (string | Line)[] {
  return lines.length > 0 ? [[['bold', title]], ...lines.map((line) => `  ${line}`)] : [];
}

function linesOf({ pool, rollout, state, why, changes, evidence, next }: Explanation): (string | Line)[] {
  const [first, ...others] = evidence;
  const rows = changes
    .slice(0, MOST.changes)
    .map(({ what, from, to }) => [what, from ?? '(none)', '->', to ?? '(none)']);
  const ofFirst = first && [
    ...section(
      `What ${first.node} did that ${first.control ? 'an old node did not' : 'may tell why'}`,
      first.differences.length > 0
        ? first.differences.slice(0, MOST.differences)
        : [`Its port, its Node and its pods looked well: ${first.why}.`],
    ),
    ...section('Its latest events', first.events.slice(0, MOST.events)),
    ...section("Its console's last words", first.console.slice(-MOST.console)),
    ...section('Not read', first.gaps),
  ];
  const whole = first ? [`For all of the evidence: noderoll report ${pool} --rollout ${rollout}`] : [];
  return [
    [['bold', pool], `: ${state}`],
    ...section('Why', why),
    ...section('What the revision changes', table(rows)),
    ...(ofFirst ?? []),
    ...section(
      'Also failed',
      others.map(({ node, why: reason }) => `${node}: ${reason}`),
    ),
    ...section('Next', [...next, ...whole]),
  ];
}

export async function explain(invocation: Invocation): Promise<number> {
  const { operand, options, terminal } = invocation;
  const site = (await openEstate(invocation)).site(operand);
  const history =
    options.rollout === undefined ? (await listHistory(site, 1))[0] : await chosenHistory(site, options.rollout);
  const explanation = await explanationOf(site, await readRecord(site), history);
  terminal.result(explanation, linesOf(explanation));
  return EXIT.done;
}
