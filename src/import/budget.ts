import { getHeapStatistics } from 'node:v8';
import { MIB } from '../config/text-file.ts';
import { Failure } from '../ports/failure.ts';
import { isFields, knownPartOf, type Value } from './value.ts';

/** A step is about one operation, or one member of a list. `npm run bench -- import` shows what this many cost. */
const MAX_STEPS = 8_000_000;
const CHARACTERS_IN_A_STEP = 8;
/** Steps do not tell all: an object whose one key is "999" takes 8 kB. So the heap is looked at now and then too. */
const MAX_HEAP_GROWTH = 200 * MIB;
const STEPS_BETWEEN_LOOKS = 10_000;
const heapInUse = (): number => getHeapStatistics().used_heap_size;

/** Unlike other failures of one file, it ends the whole import. */
export class OverBudget extends Failure {
  constructor(path: string, why: string) {
    super('invalid', `${path}: is too much work to evaluate: ${why}.`, {
      wayOut:
        'Look for loops, counts or values that multiply each other. Or import what its tool worked out: terraform show -json, or az vmss list.',
    });
  }
}

/** A few lines can ask for more than any machine can do: 30 locals that each double the last are a billion items. */
export class Budget {
  readonly #path: string;
  readonly #heapAtStart = heapInUse();
  #spent = 0;
  #lookedAt = 0;

  constructor(path: string) {
    this.#path = path;
  }

  spend(steps: number): void {
    this.#spent += steps;
    if (this.#spent > MAX_STEPS) throw new OverBudget(this.#path, `it takes over ${MAX_STEPS / 1e6} million steps`);
    if (this.#spent < this.#lookedAt + STEPS_BETWEEN_LOOKS) return;
    this.#lookedAt = this.#spent;
    if (heapInUse() - this.#heapAtStart > MAX_HEAP_GROWTH)
      throw new OverBudget(this.#path, `it needs over ${MAX_HEAP_GROWTH / MIB} MiB`);
  }

  spendOnText(characters: number): void {
    this.spend(1 + characters / CHARACTERS_IN_A_STEP);
  }

  /** For one pass over its members. */
  spendOnMembers(given: Value): void {
    const value = knownPartOf(given);
    if (typeof value === 'string') this.spendOnText(value.length);
    else this.spend(1 + (Array.isArray(value) ? value.length : isFields(value) ? 4 * Object.keys(value).length : 0));
  }

  /** For one pass over all that it holds. `[a, a]` is cheap to make and costs `a` twice here. */
  spendOnAll(given: Value): void {
    const value = knownPartOf(given);
    this.spendOnMembers(value);
    if (Array.isArray(value) || isFields(value)) for (const member of Object.values(value)) this.spendOnAll(member);
  }
}
