import { type Entry, lasting } from '../../rollout/index.ts';
import type { Span } from './lanes.ts';
import { html, type Markup } from './markup.ts';

const WIDTH = 1000;
const LEFT = 190;
const RIGHT = 30;
const ROW = 18;
const AXIS = 22;
const TICKS_MS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 604_800].map(
  (seconds) => seconds * 1000,
);

export interface Period {
  readonly start: number;
  readonly end: number;
}

function xOf({ start, end }: Period, at: number): number {
  return LEFT + ((WIDTH - LEFT - RIGHT) * (at - start)) / Math.max(1, end - start);
}

function chart(period: Period, height: number, label: string, body: readonly Markup[]): Markup {
  const length = period.end - period.start;
  const tickMs = TICKS_MS.find((ms) => length / ms <= 10) ?? length / 10;
  const ticks = Array.from({ length: Math.floor(length / tickMs) + 1 }, (_, index) => {
    const x = xOf(period, period.start + index * tickMs);
    return html`<line class="grid" x1="${x}" x2="${x}" y1="${AXIS - 4}" y2="${AXIS + height}"/><text class="tick" x="${x}" y="12">${lasting(index * tickMs)}</text>`;
  });
  return html`<svg viewBox="0 0 ${WIDTH} ${height + AXIS + 6}" role="img" aria-label="${label}">${ticks}${body}</svg>`;
}

export function timelineChart(lanes: ReadonlyMap<string, readonly Span[]>, period: Period): Markup {
  const rows = [...lanes].map(([node, spans], index) => {
    const y = AXIS + index * ROW;
    const bars = spans.map(({ state, from, to, text }) => {
      const [x, width] = [xOf(period, from), Math.max(2, xOf(period, to) - xOf(period, from))];
      return html`<rect class="${state}" x="${x}" y="${y + 2}" width="${width}" height="${ROW - 5}"><title>${node}: ${state} for ${lasting(to - from)}: ${text}</title></rect>`;
    });
    return html`<g class="lane"><text class="name" x="${LEFT - 8}" y="${y + 12}">${node.length > 26 ? `…${node.slice(-25)}` : node}</text>${bars}</g>`;
  });
  return chart(period, lanes.size * ROW, 'Each node over time', rows);
}

export function capacityChart(entries: readonly Entry[], period: Period): Markup {
  const height = 130;
  const points = entries.flatMap(({ at, running, serving }) =>
    running === undefined || serving === undefined ? [] : [{ at, running, serving }],
  );
  const top = points.reduce((most, { running }) => Math.max(most, running), 1);
  const bottom = Math.max(0, points.reduce((least, { serving }) => Math.min(least, serving), top) - 1);
  const yOf = (count: number): number => AXIS + 4 + ((height - 8) * (top - count)) / Math.max(1, top - bottom);
  const line = (series: 'running' | 'serving'): Markup => {
    const steps = points.map((point, index) =>
      index === 0
        ? html`M${xOf(period, point.at)} ${yOf(point[series])}`
        : html`H${xOf(period, point.at)}V${yOf(point[series])}`,
    );
    return points.length === 0 ? html`` : html`<path class="${series}" d="${steps}H${xOf(period, period.end)}"/>`;
  };
  const every = Math.max(1, Math.ceil((top - bottom) / 6));
  const scale = Array.from({ length: Math.floor((top - bottom) / every) + 1 }, (_, index) => top - index * every).map(
    (count) => html`<text class="name" x="${LEFT - 8}" y="${yOf(count) + 4}">${count}</text>`,
  );
  return chart(period, height, 'Running and serving nodes over time', [...scale, line('running'), line('serving')]);
}
