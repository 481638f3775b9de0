import type { History } from '../../engine/store/history.ts';
import { counted } from '../../rollout/index.ts';
import type { SurveyedPool } from '../fleet/survey.ts';
import { timeOf } from '../story.ts';
import { listOf } from './evidence.ts';
import { pageOf, wide } from './frame.ts';
import { html, type Markup } from './markup.ts';
import { timelineOf } from './page.ts';

/** A thousand timelines must still make a page that opens. */
const MOST_LANES = 40;

export interface FleetRow extends SurveyedPool {
  /** Of its latest rollout. */
  readonly history: History | undefined;
}

function row({ site: { name }, state, needs, history }: FleetRow): Markup {
  const { outcome, startedAt, to } = history?.summary ?? {};
  const latest =
    startedAt === undefined ? '' : `${outcome ?? 'under way'}: ${to?.label}, begun ${timeOf(startedAt)} UTC`;
  return html`<tr><td><a href="#pool-${name}">${name}</a></td><td class="${state}">${state}</td><td>${needs[0]?.split('\n')[0] ?? latest}</td></tr>`;
}

function section({ site: { name }, state, needs, history }: FleetRow): Markup {
  const { id, outcome, from, to, evidence = [] } = history?.summary ?? {};
  const rollout = history
    ? html`<p>Rollout ${id ?? ''}, from ${from?.label ?? 'unknown'} to ${to?.label ?? ''}: ${outcome ?? 'under way'}</p>${timelineOf(history, MOST_LANES)}`
    : html`<p>No rollout to show.</p>`;
  return html`<section id="pool-${name}"><h2>${name}: <span class="${state}">${state}</span></h2>${listOf([...needs, ...evidence])}${rollout}<a class="key" href="#top">All pools</a></section>`;
}

/** The whole fleet as one page, with the pools that need a person first. It quotes no console. */
export function fleetPage(rows: readonly FleetRow[], pausedBy: string | undefined, now: number): string {
  const needy = rows.filter(({ needs }) => needs.length > 0);
  const sorted = [...needy, ...rows.filter(({ needs }) => needs.length === 0)];
  const table = html`<table id="pools"><thead><tr><th>Pool</th><th>State</th><th>What it needs, or its latest rollout</th></tr></thead><tbody>${sorted.map(row)}</tbody></table>`;
  return pageOf(
    'The fleet',
    html`<h1 id="top">${counted(rows.length, 'pool')}, and a person is needed for ${needy.length || 'none'}</h1>
<p>As of ${timeOf(now)} UTC.${pausedBy ? ` ${pausedBy} has paused the fleet.` : ''}</p>${wide(table)}${sorted.map(section)}`,
  );
}
