import { forget } from '../../engine/command.ts';
import { readRecord } from '../../engine/store/records.ts';
import { Failure } from '../../ports/failure.ts';
import type { Pool } from '../../ports/pool.ts';
import { haltText } from '../../rollout/index.ts';
import { carryOut } from '../driving.ts';
import { openEstate, whoIs } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { ourHoldOn } from './gate.ts';

function aboutPin(label: string, kind: Pool['kind']): string {
  return kind === 'nodes'
    ? 'It launches its own definition again, even if that is the revision that was quarantined.'
    : `It stays on ${label}, since its provider would answer another definition by replacing every node.`;
}

export async function release(invocation: Invocation): Promise<number> {
  const { operand, terminal } = invocation;
  const site = (await openEstate(invocation)).site(operand);
  const before = await readRecord(site);
  if (ourHoldOn(before) !== undefined) {
    const { answer, record } = await carryOut(site, terminal, { kind: 'release', by: whoIs(invocation) }, false);
    if (answer?.outcome !== 'done')
      throw new Failure(
        'refused',
        answer?.reason ?? (record.rollout && haltText(record.rollout)) ?? 'It was not released.',
      );
  }
  await forget(site);
  terminal.result({ pool: site.name, released: true }, [
    `${site.name}: released. Remove it from the config and run noderoll apply, or the next sweep adopts it afresh.`,
    ...(before.pin ? [`  ${aboutPin(before.pin.label, (await site.pool()).kind)}`] : []),
  ]);
  return EXIT.done;
}
