import type { Json } from '../../rollout/model/json.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import type { Memory } from '../../rollout/model/question.ts';
import type { SetReader } from './set-reader.ts';
import { subjectOf } from './set-resource.ts';

/**
 * The part of a pool that is the same whether we replace a scale set's nodes (`ScaleSet`) or Azure does (`RollingSet`).
 */
export abstract class SetPool {
  protected readonly reader: SetReader;
  protected readonly subject: string;

  constructor(reader: SetReader) {
    this.reader = reader;
    this.subject = subjectOf(reader.id);
  }

  head = (memory: Memory) => this.reader.head(memory);
  resolve = (definition: Json) => this.reader.resolve(definition);
  find = (reference: string) => this.reader.find(reference);
  obstacle = (revision: Revision) => this.reader.obstacle(revision);
}
