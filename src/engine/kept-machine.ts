import { Failure, unless } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { isLive, type Kept, MINUTE_MS, PLAIN_QUESTION } from '../rollout/index.ts';
import { updateRecord } from './store/records.ts';

/** Deletes the machine that `keepFailed` kept, and its Node. Safe to repeat. Gives what it did, as a sentence. */
export async function discardKept(site: Site, { node, uid }: Kept): Promise<string> {
  const { clock, name } = site;
  const pool = await site.pool();
  if (pool.kind !== 'nodes' || !pool.discard)
    throw new Failure('invalid', `The kept machine ${node.id} cannot be deleted under this config.`, {
      wayOut: 'Set mode: replace again.',
    });
  const signal = clock.timeout(MINUTE_MS);
  const wasDeleted = await pool.discard(node, { id: `${name}/discard-${clock.now()}`, signal });
  const view = wasDeleted ? undefined : await pool.observe(PLAIN_QUESTION).catch(unless('missing'));
  const servesAgain = view?.nodes.some((one) => one.id === node.id && isLive(one));
  if (site.cluster && node.nodeName !== undefined && uid !== undefined) {
    const [api, ref] = [await site.cluster(), { name: node.nodeName, uid }];
    await (servesAgain ? api.mark(ref, [], signal) : api.deleteNode(ref, signal));
  }
  await updateRecord(site, (record) => (record.kept?.node.id === node.id ? { ...record, kept: undefined } : undefined));
  return `The kept machine ${node.id} ${servesAgain ? 'is in service again, and stays' : 'is deleted'}.`;
}
