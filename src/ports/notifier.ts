import type { NoticeKind } from '../rollout/model/notice.ts';

export interface Notice {
  /** Unique among the notices of a pool. */
  readonly id: string;
  readonly kind: NoticeKind;
  readonly at: number;
  readonly pool: string;
  readonly rollout: string | undefined;
  readonly text: string;
  /** The first lines of the rollout's evidence. They never quote a console. */
  readonly evidence?: readonly string[] | undefined;
  /** What to run to learn more. */
  readonly command?: string | undefined;
}

/** Tells a person. The engine aborts the signal after a few seconds, and after a failure sends the notice again later. */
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
