import { type Plan, plan } from '../../engine/plan.ts';
import { counted, lasting } from '../../rollout/index.ts';
import { checkPins } from '../check-pins.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { type Line, table } from '../terminal.ts';

const MOST_NODES = 20;

function linesOf({
  pool,
  from,
  to,
  changes,
  order,
  size,
  extraNodes,
  expectedSeconds,
  timedBy,
  hooks,
  blockers,
  warnings,
}: Plan): (string | Line)[] {
  const section = (title: Line[number], lines: readonly string[]): (string | Line)[] =>
    lines.length > 0 ? ['', [title], ...lines.map((line) => `  ${line.replaceAll('\n', '\n  ')}`)] : [];
  const more = order.length > MOST_NODES ? [`and ${order.length - MOST_NODES} more`] : [];
  const basis = timedBy ? `at the pace of rollout ${timedBy}` : 'a guess, until a rollout has been timed';
  return [
    [['bold', pool], `: ${order.length} of ${counted(size, 'node')} from ${from ?? 'an unknown revision'} to ${to}`],
    `  Up to ${counted(extraNodes, 'extra node')}, for about ${lasting(expectedSeconds * 1000)} (${basis}).`,
    ...section(
      ['bold', 'Changes'],
      table(changes.map((change) => [change.what, change.from ?? '(none)', '->', change.to ?? '(none)'])),
    ),
    ...section(
      ['bold', 'Order'],
      [...table(order.slice(0, MOST_NODES).map(({ node, zone, why }) => [node, zone, why ?? ''])), ...more],
    ),
    ...section(['bold', 'Hooks'], hooks),
    ...section(['yellow', 'Warnings'], warnings),
    ...section(['red', 'Blockers'], blockers),
  ];
}

export async function showPlan(invocation: Invocation): Promise<number> {
  const { operand, options, terminal } = invocation;
  const site = (await openEstate(invocation)).site(operand);
  await checkPins([site], invocation);
  const found = await plan(site, { to: options.to, refresh: options.refresh });
  const same = `${found.pool}: up-to-date: no node differs in content from ${found.to}, whatever its version number. For fresh nodes, add --refresh.`;
  terminal.result(found, found.upToDate ? [same] : linesOf(found));
  return options.strict && found.blockers.length > 0 ? EXIT.stopped : EXIT.done;
}
