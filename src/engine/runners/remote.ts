import { Failure, isTransient, unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { type Answer, isHalted, MINUTE_MS, type PoolRecord, type Request, SECOND_MS } from '../../rollout/index.ts';
import { readHistory } from '../store/history.ts';
import { readRecord } from '../store/records.ts';
import { refuseVanished } from '../store/recovery.ts';
import { backOff, MOST_SETBACKS } from './backoff.ts';
import type { Ending } from './local-runner.ts';

// Watching, through the store, what a cloud workflow does.

const POLL_MS = SECOND_MS;
/** A step may be a minute away, and its function may start cold. */
const ANSWER_MS = 3 * MINUTE_MS;

export async function awaitAnswer(site: Site, request: Request): Promise<Ending & { answer: Answer }> {
  for (;;) {
    const record = await readRecord(site);
    const answer = record.answers.find((reply) => reply.request === request.id);
    if (answer) return { record, answer };
    if (site.clock.now() - request.at > ANSWER_MS) {
      const link = record.driver?.handle && (await site.workflow?.())?.link(record.driver.handle);
      throw new Failure(
        'unanswered',
        `The deployed workflow has not taken up the ${request.kind}; the request stays filed.`,
        {
          wayOut: `Check that noderoll apply has published this pool, and look at ${link ?? "the workflow's executions"}`,
        },
      );
    }
    await site.clock.sleep(POLL_MS);
  }
}

/** Logs a rollout's story as it unfolds, until it ends or halts. */
export async function awaitRollout(
  site: Site,
  id: string,
  onRecord: (record: PoolRecord) => void,
): Promise<PoolRecord> {
  let told = 0;
  let last: PoolRecord | undefined;
  let setbacks = 0;
  for (;;) {
    try {
      const record = await readRecord(site);
      await refuseVanished(site, last, record);
      last = record;
      const isNews = record.entries > told;
      const gap = (record.journal[0]?.seq ?? record.entries + 1) > told + 1;
      const entries =
        isNews && gap
          ? ((await readHistory(site, id, record).catch(unless('corrupt')))?.entries ?? [])
          : record.journal;
      for (const { seq, at, rollout, kind, node, text } of entries) {
        if (seq > told && rollout === id) site.log({ level: 'info', at, pool: site.name, rollout, kind, node, text });
      }
      told = record.entries;
      setbacks = 0;
      onRecord(record);
      if (record.rollout?.id !== id || isHalted(record.rollout)) return record;
      await site.clock.sleep(POLL_MS);
    } catch (error) {
      setbacks += 1;
      if (!isTransient(error) || setbacks >= MOST_SETBACKS) throw error;
      await site.clock.sleep(backOff(site, error, setbacks));
    }
  }
}
