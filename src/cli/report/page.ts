import type { History } from '../../engine/store/history.ts';
import { type Entry, lasting } from '../../rollout/index.ts';
import type { Explanation } from '../explanation.ts';
import { timeOf } from '../story.ts';
import { capacityChart, type Period, timelineChart } from './charts.ts';
import { explained } from './evidence.ts';
import { pageOf, wide } from './frame.ts';
import { lanesOf } from './lanes.ts';
import { html, type Markup } from './markup.ts';

function key(states: readonly string[]): Markup {
  return html`<div class="key">${states.map((state) => html`<span><i class="${state}"></i>${state}</span> `)}</div>`;
}

function tableOf(id: string, entries: readonly Entry[], start: number): Markup {
  const rows = entries.map(
    ({ at, kind, node, text }) =>
      html`<tr><td>+${lasting(at - start)}</td><td class="${kind}">${kind}</td><td>${node ?? ''}</td><td>${text}</td></tr>`,
  );
  return html`<table id="${id}"><thead><tr><th>When</th><th>What</th><th>Node</th><th>Why</th></tr></thead><tbody>${rows}</tbody></table>`;
}

function periodOf({ summary, entries }: History): Period {
  return { start: summary.startedAt, end: summary.endedAt ?? entries.at(-1)?.at ?? summary.startedAt };
}

/** One lane for each of the first `most` nodes that the rollout touched. */
export function timelineOf(history: History, most = Number.POSITIVE_INFINITY): Markup {
  const period = periodOf(history);
  const lanes = [...lanesOf(history.entries, period.start, period.end)];
  const rest =
    lanes.length > most
      ? html`<p class="key">${lanes.length - most} more nodes are in: noderoll report ${history.pool}</p>`
      : '';
  return html`${key(['old', 'booting', 'healthy', 'unhealthy', 'draining', 'blocked'])}${wide(timelineChart(new Map(lanes.slice(0, most)), period))}${rest}`;
}

/** One rollout as a page. */
export function reportPage(history: History, explanation?: Explanation): string {
  const { pool, summary, entries } = history;
  const { id, outcome, reason, from, to, by, cause, startedAt: start } = summary;
  const period = periodOf(history);
  const isHealth = ({ kind }: Entry): boolean => kind === 'healthy' || kind === 'unhealthy';
  const decisions = entries.filter((entry) => !isHealth(entry) && entry.kind !== 'launched');
  return pageOf(
    `${pool}: rollout ${id}`,
    html`<h1>${pool}: <span class="${outcome ?? ''}">${outcome ?? 'not ended'}</span></h1><p>${explanation?.why.join('\n') ?? reason ?? ''}</p>
<dl><dt>Rollout</dt><dd>${id} (${cause}), by ${by}</dd><dt>From</dt><dd>${from?.label ?? 'unknown'}</dd><dt>To</dt><dd>${to.label}</dd>
<dt>Started</dt><dd>${timeOf(start)} UTC</dd><dt>Took</dt><dd>${lasting(period.end - start)}</dd></dl>
${explanation ? explained(explanation) : ''}
<h2>Timeline</h2>${timelineOf(history)}
<h2>Capacity</h2>${key(['running', 'serving'])}${wide(capacityChart(entries, period))}
<h2>Health</h2>${wide(tableOf('health', entries.filter(isHealth), start))}
<h2>Decisions</h2>${wide(tableOf('decisions', decisions, start))}`,
  );
}
