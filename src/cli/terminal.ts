import type { Env } from '../ports/env.ts';

export interface Screen {
  readonly isTTY?: boolean;
  readonly columns?: number;
  readonly rows?: number;
  write(text: string): unknown;
}

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Colour = keyof typeof COLOURS;

/** A line in pieces. Colour is added only on the way out, after the text has been made harmless. */
export type Line = readonly (string | readonly [Colour, string])[];

/** Names and messages come from clouds and clusters, and must not be able to steer a terminal. */
export function harmless(text: string): string {
  return text.replace(/[^\P{Cc}\n]|\p{Bidi_Control}/gu, (character) => (character === '\t' ? ' ' : '\uFFFD'));
}

/** Columns, each as wide as its widest cell. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** All that a command prints. With `--json`, stdout holds one JSON value and everything else goes to stderr. */
export class Terminal {
  /** A live view can be drawn: the output is a terminal that moves its cursor. */
  private readonly isLive: boolean;
  private readonly stdout: Screen;
  private readonly stderr: Screen;
  private readonly screen: Screen;
  private readonly wantsJson: boolean;
  private readonly colours: boolean;
  private frame: readonly Line[] = [];
  private drawn = 0;

  constructor(stdout: Screen, stderr: Screen, env: Env, wantsJson: boolean) {
    this.stdout = stdout;
    this.stderr = stderr;
    this.screen = wantsJson ? stderr : stdout;
    this.wantsJson = wantsJson;
    this.isLive = this.screen.isTTY === true && env.TERM !== 'dumb';
    this.colours = this.isLive && !env.NO_COLOR;
  }

  /** A line for a person. It scrolls past above the live view. */
  say(...line: Line): void {
    this.screen.write(`${this.erase()}${this.render(line)}\n${this.draw()}`);
  }

  error(text: string): void {
    this.live([]);
    this.stderr.write(`${harmless(text)}\n`);
  }

  /** The command's result: as JSON if that was asked for, and as these lines if not. */
  result(value: unknown, lines: readonly (string | Line)[]): void {
    this.live([]);
    if (this.wantsJson) this.stdout.write(`${JSON.stringify(value, undefined, 2)}\n`);
    else for (const line of lines) this.say(...(typeof line === 'string' ? [line] : line));
  }

  /** A file's content, as it is. */
  raw(text: string): void {
    this.stdout.write(text);
  }

  /** Replaces the view at the foot of a terminal. Piped, it shows nothing. */
  live(frame: readonly Line[]): void {
    if (!this.isLive || (frame.length === 0 && this.drawn === 0)) return;
    this.frame = frame;
    this.screen.write(`${this.erase()}${this.draw()}`);
  }

  private erase(): string {
    return this.drawn > 0 ? `\x1b[${this.drawn}F\x1b[J` : '';
  }

  /** Cut to the screen, since a line that wraps or scrolls away could not be erased again. */
  private draw(): string {
    const lines = this.frame.slice(0, (this.screen.rows || 24) - 2);
    this.drawn = lines.length;
    return lines.map((line) => `${this.render(line, (this.screen.columns || 80) - 1)}\n`).join('');
  }

  private render(line: Line, width?: number): string {
    let room = width ?? Number.POSITIVE_INFINITY;
    const pieces = line.map((piece) => {
      const whole = harmless(typeof piece === 'string' ? piece : piece[1]);
      const text = width === undefined ? whole : whole.replace(/\s*\n\s*/g, ' ').slice(0, room);
      room -= text.length;
      return typeof piece === 'string' || !this.colours ? text : `\x1b[${COLOURS[piece[0]]}m${text}\x1b[0m`;
    });
    return pieces.join('');
  }
}
