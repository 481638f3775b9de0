import type { NoticeKind } from '../rollout/model/notice.ts';

export interface Notice {
  /** The same for no two notices of a pool. */
  readonly id: string;
  readonly kind: NoticeKind;
  readonly at: number;
  readonly pool: string;
  readonly rollout: string | undefined;
  readonly text: string;
}

/** Tells a person. The engine logs a failure and goes on, and aborts the signal after a few seconds. */
export type Notifier = (notice: Notice, signal: AbortSignal) => Promise<void>;

export interface LogLine {
  readonly level: 'info' | 'warn';
  readonly at: number;
  readonly pool: string;
  readonly rollout?: string | undefined;
  /** A journal entry's kind, or `retry`, `failure` and the like. */
  readonly kind: string;
  readonly node?: string | undefined;
  readonly text: string;
}

export type Log = (line: LogLine) => void;
