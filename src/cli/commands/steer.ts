import { Failure } from '../../ports/failure.ts';
import { carryOut } from '../driving.ts';
import { openEstate } from '../estate.ts';
import type { Invocation } from '../invocation.ts';
import { exitCodeAfter, resultLine, resultOf } from '../outcome.ts';
import { whoIs } from '../who.ts';

type Kind = 'start' | 'pause' | 'resume' | 'approve' | 'abort' | 'rollback' | 'skip' | 'force';

export function steer(kind: Kind): (invocation: Invocation) => Promise<number> {
  return async (invocation) => {
    const { operand, secondOperand, options, terminal } = invocation;
    const site = (await openEstate(invocation)).site(operand);
    const { to, force, refresh, reconfigure, wait = false } = options;
    const nodes = secondOperand === undefined ? options.node : [secondOperand];
    if (options.node && (to !== undefined || refresh)) {
      throw new Failure('invalid', '--node goes with neither --to nor --refresh.', {
        wayOut: 'Leave it out, to roll the whole pool.',
      });
    }
    const result = resultOf(
      await carryOut(site, terminal, { kind, by: whoIs(invocation), to, force, refresh, reconfigure, nodes }, wait),
    );
    const follow = result.outcome === 'started' ? [`  To follow it, run: noderoll status ${site.name} --watch`] : [];
    const hasFailed = result.outcome === 'rolled-back' && kind !== 'rollback';
    const more = hasFailed ? [`  For the evidence, run: noderoll explain ${site.name}`] : [];
    terminal.result(result, [resultLine(result), ...follow, ...more]);
    return exitCodeAfter(kind, result);
  };
}
