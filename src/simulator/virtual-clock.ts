import type { Clock } from '../ports/clock.ts';
import { Timeline } from './timeline.ts';

const NEVER = new AbortController().signal;

/** A start for long runs: times this small are integers to V8, which makes stored state much quicker to write and read. */
export const EARLY = 2 * 86_400_000;

/** A clock that jumps to the next sleeper as soon as nothing else can run. */
export class VirtualClock implements Clock {
  private readonly sleepers: Timeline;

  constructor(start = Date.UTC(2026, 0, 5, 9)) {
    this.sleepers = new Timeline(start);
  }

  now(): number {
    return this.sleepers.now;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.sleepers.after(Math.ceil(ms), resolve));
  }

  /** A simulated call is cut short by an injected fault, never by its signal. */
  timeout(): AbortSignal {
    return NEVER;
  }

  /** Moves to the next sleeper, if there is one. */
  skip(): void {
    this.sleepers.advanceTo(this.sleepers.nextAt() ?? this.now());
  }

  /** Lets time pass until `work` ends. All that it waits for must be this clock's sleep, or need no waiting. */
  async run<T>(work: Promise<T>, limitMs = 30 * 86_400_000): Promise<T> {
    const limit = this.now() + limitMs;
    let ended = false;
    const end = (): void => {
      ended = true;
    };
    work.then(end, end);
    for (;;) {
      await new Promise((resolve) => setImmediate(resolve));
      if (ended) return work;
      const next = this.sleepers.nextAt();
      if (next === undefined) throw new Error('the simulation is stuck: nothing sleeps, and its work is not done');
      if (next > limit) throw new Error('the simulation did not end in time');
      this.sleepers.advanceTo(next);
    }
  }
}
