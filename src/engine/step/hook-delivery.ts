import type { Site } from '../../ports/site.ts';
import { type HookAnswer, type HookCall, hookCallsOf, type PoolRecord } from '../../rollout/index.ts';

const MOST_AT_ONCE = 32;
const NO_PORT: HookAnswer = { kind: 'not-yet', words: 'this runner cannot call hooks' };

/**
 * One runner's calls to hooks. They go on beside its steps, and each step takes the answers that have come. An answer
 * that dies with the runner is asked for again, under the same `id`.
 */
export class HookDelivery {
  readonly #underWay = new Map<string, AbortController>();
  readonly #answeredAt = new Map<string, number>();
  readonly #answers = new Map<string, HookAnswer>();
  #isClosing = false;

  /** By the `id` of their calls. */
  get answers(): ReadonlyMap<string, HookAnswer> {
    return new Map(this.#answers);
  }

  /** A call is out, or an answer is not yet stored. */
  get isBusy(): boolean {
    return this.#underWay.size + this.#answers.size > 0;
  }

  /** After a step has stored the `taken` answers: makes the calls that its record has open, and stops any others. */
  follow(site: Site, record: PoolRecord, taken: ReadonlyMap<string, HookAnswer>): void {
    for (const id of taken.keys()) this.#answers.delete(id);
    const calls = hookCallsOf(record);
    const open = new Set(calls.map(({ message }) => message.id));
    for (const [id, controller] of this.#underWay) if (!open.has(id)) controller.abort();
    for (const id of this.#answeredAt.keys()) if (!open.has(id)) this.#answeredAt.delete(id);
    if (this.#isClosing) return;

    const askedBy = site.clock.now() - (record.rollout?.policy.health.intervalMs ?? 0);
    const lastAt = ({ message }: HookCall): number => this.#answeredAt.get(message.id) ?? Number.MIN_SAFE_INTEGER;
    const due = calls.filter(
      (call) => !this.#underWay.has(call.message.id) && !this.#answers.has(call.message.id) && lastAt(call) <= askedBy,
    );
    for (const call of due.sort((a, b) => lastAt(a) - lastAt(b)).slice(0, MOST_AT_ONCE - this.#underWay.size))
      void this.#ask(site, call);
  }

  /** Begins no further call. */
  close(): void {
    this.#isClosing = true;
  }

  /** For a runner that ends, so that no command outlives it. */
  stop(): void {
    for (const controller of this.#underWay.values()) controller.abort();
  }

  async #ask(site: Site, call: HookCall): Promise<void> {
    const { id } = call.message;
    const controller = new AbortController();
    this.#underWay.set(id, controller);
    const answer = (await site.hook?.(call, controller.signal)) ?? NO_PORT;
    this.#underWay.delete(id);
    if (controller.signal.aborted) return;
    this.#answers.set(id, answer);
    this.#answeredAt.set(id, site.clock.now());
  }
}
