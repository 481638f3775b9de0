import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { anyFormatSchema, evidenceSchema } from '../../rollout/index.ts';
import { readDocument } from './documents.ts';

type Place = Pick<Site, 'name' | 'store'>;

const storedSchema = evidenceSchema.extend({ format: anyFormatSchema, why: z.string(), at: z.number() });
export type StoredEvidence = z.infer<typeof storedSchema>;

const folderOf = (pool: string, rollout: string): string => `evidence/${pool}/${rollout}/`;

/** What was taken first stays. */
export async function storeEvidence(
  { name, store }: Place,
  rollout: string,
  index: number,
  evidence: StoredEvidence,
): Promise<void> {
  await store.write(`${folderOf(name, rollout)}${index}.json`, JSON.stringify(evidence), undefined);
}

/** In the order in which the nodes failed. */
export async function readEvidence({ name, store }: Place, rollout: string): Promise<StoredEvidence[]> {
  const keys = await store.list(folderOf(name, rollout));
  const found = await Promise.all(keys.map((key) => readDocument(store, key, storedSchema).catch(unless('corrupt'))));
  return found.filter((evidence) => evidence !== undefined);
}
