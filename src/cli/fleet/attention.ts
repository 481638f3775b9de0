import type { Site } from '../../ports/site.ts';
import { counted } from '../../rollout/index.ts';
import { EXIT } from '../exit-codes.ts';
import type { Line, Terminal } from '../terminal.ts';
import { fleetPauseLines, survey } from './survey.ts';

/** `status --attention`. */
export async function showAttention(sites: readonly Site[], terminal: Terminal): Promise<number> {
  const { pools, pausedBy = null } = await survey(sites, terminal);
  const needy = pools.filter(({ needs }) => needs.length > 0);
  const lines = needy.flatMap(({ site, state, needs }): Line[] => [
    [['bold', site.name], ' ', ['yellow', state]],
    ...needs.map((text) => [`  ${text.replaceAll('\n', '\n  ')}`]),
  ]);
  const summary =
    needy.length === 0
      ? `None of ${counted(pools.length, 'pool')} needs a person.`
      : `A person is needed for ${needy.length} of ${counted(pools.length, 'pool')}. For one, run: noderoll explain ${needy[0]?.site.name}`;
  terminal.result(
    {
      pausedBy,
      pools: Object.fromEntries(needy.map(({ site, state, needs }) => [site.name, { pool: site.name, state, needs }])),
    },
    [...lines, ...fleetPauseLines(pausedBy), summary],
  );
  return EXIT.done;
}
