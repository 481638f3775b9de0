import type { History } from '../../engine/store/history.ts';
import { type Entry, lasting } from '../../rollout/index.ts';
import { timeOf } from '../story.ts';
import { capacityChart, timelineChart } from './charts.ts';
import { lanesOf } from './lanes.ts';
import { html, type Markup } from './markup.ts';

const STYLE = html`
:root { color-scheme: light dark; --text: #1c2330; --soft: #5c6675; --line: #dde1e7; --back: #fff }
@media (prefers-color-scheme: dark) { :root { --text: #e4e8ee; --soft: #9aa4b2; --line: #333b47; --back: #14181f } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--back); max-width: 1040px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .4rem }
p, td { white-space: pre-wrap; overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1.2rem } dt, th, .key { color: var(--soft) } dd { margin: 0 }
table { border-collapse: collapse; width: 100%; font-size: 13px }
th, td { text-align: left; vertical-align: top; padding: .25rem .8rem .25rem 0; border-top: 1px solid var(--line) }
td:not(:last-child) { white-space: nowrap }
svg text { font: 11px ui-monospace, monospace; fill: var(--soft) } .tick { text-anchor: middle } .name { text-anchor: end }
.grid { stroke: var(--line) } rect { fill: currentColor } path { fill: none; stroke: currentColor; stroke-width: 2 }
.key { font-size: 13px } .key i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 1em; background: currentColor }
.old { color: #b4bcc8 } .booting, .running { color: #3f83e0 } .healthy, .serving, .succeeded { color: #1f9d62 }
.draining, .rolled-back, .aborted, .halted { color: #cf8a12 } .unhealthy, .rolling-back { color: #d6403a } .blocked { color: #9b51c9 }
path.running { stroke-dasharray: 5 3 }`;

function key(states: readonly string[]): Markup {
  return html`<div class="key">${states.map((state) => html`<i class="${state}"></i>${state}`)}</div>`;
}

function tableOf(id: string, entries: readonly Entry[], start: number): Markup {
  const rows = entries.map(
    ({ at, kind, node, text }) =>
      html`<tr><td>+${lasting(at - start)}</td><td class="${kind}">${kind}</td><td>${node ?? ''}</td><td>${text}</td></tr>`,
  );
  return html`<table id="${id}"><thead><tr><th>When</th><th>What</th><th>Node</th><th>Why</th></tr></thead><tbody>${rows}</tbody></table>`;
}

/** One rollout as a page that needs no script, font or network. */
export function reportPage({ pool, summary, entries }: History): string {
  const { id, outcome, reason, from, to, by, cause, startedAt: start } = summary;
  const period = { start, end: summary.endedAt ?? entries.at(-1)?.at ?? start };
  const isHealth = ({ kind }: Entry): boolean => kind === 'healthy' || kind === 'unhealthy';
  const decisions = entries.filter((entry) => !isHealth(entry) && entry.kind !== 'launched');
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${pool}: rollout ${id}</title><style>${STYLE}</style></head><body>
<h1>${pool}: <span class="${outcome ?? ''}">${outcome ?? 'not ended'}</span></h1><p>${reason ?? ''}</p>
<dl><dt>Rollout</dt><dd>${id} (${cause}), by ${by}</dd><dt>From</dt><dd>${from?.label ?? 'unknown'}</dd><dt>To</dt><dd>${to.label}</dd>
<dt>Started</dt><dd>${timeOf(start)} UTC</dd><dt>Took</dt><dd>${lasting(period.end - start)}</dd></dl>
<h2>Timeline</h2>${key(['old', 'booting', 'healthy', 'unhealthy', 'draining', 'blocked'])}${timelineChart(lanesOf(entries, start, period.end), period)}
<h2>Capacity</h2>${key(['running', 'serving'])}${capacityChart(entries, period)}
<h2>Health</h2>${tableOf('health', entries.filter(isHealth), start)}
<h2>Decisions</h2>${tableOf('decisions', decisions, start)}
</body></html>
`.source;
}
