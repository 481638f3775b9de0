import { carryOut } from '../driving.ts';
import { openEstate, whoIs } from '../estate.ts';
import type { Invocation } from '../invocation.ts';
import { exitCodeAfter, resultLine, resultOf } from '../outcome.ts';

type Kind = 'start' | 'pause' | 'resume' | 'approve' | 'abort' | 'rollback';

export function steer(kind: Kind): (invocation: Invocation) => Promise<number> {
  return async (invocation) => {
    const { operand, options, terminal } = invocation;
    const site = (await openEstate(invocation)).site(operand);
    const { to, force, refresh, reconfigure, wait = false } = options;
    const result = resultOf(
      await carryOut(site, terminal, { kind, by: whoIs(invocation), to, force, refresh, reconfigure }, wait),
    );
    const follow = result.outcome === 'started' ? [`  To follow it, run: noderoll status ${site.name} --watch`] : [];
    terminal.result(result, [resultLine(result), ...follow]);
    return exitCodeAfter(kind, result);
  };
}
