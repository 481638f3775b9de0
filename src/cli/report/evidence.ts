import type { Explanation } from '../explanation.ts';
import { html, type Markup } from './markup.ts';

export function listOf(lines: readonly string[]): Markup {
  return html`<ul>${lines.map((line) => html`<li>${line}</li>`)}</ul>`;
}

function folded(title: string, lines: readonly string[]): Markup {
  return lines.length > 0 ? html`<details><summary>${title}</summary><pre>${lines.join('\n')}</pre></details>` : html``;
}

function nodeEvidence({
  node,
  why,
  differences,
  body,
  conditions,
  events,
  console,
  gaps,
}: Explanation['evidence'][number]): Markup {
  return html`<h3>${node}: ${why}</h3>${listOf([...differences, ...gaps.map((gap) => `Not read: ${gap}`)])}
${folded("The health port's reply", body ? [body] : [])}${folded('Conditions', conditions)}${folded('Events, latest first', events)}${folded('Console', console)}`;
}

/** What `explain` tells, with all of the evidence. */
export function explained({ changes, evidence, next }: Explanation): Markup {
  const changed = changes.map(({ what, from, to }) => `${what}: ${from ?? '(none)'} → ${to ?? '(none)'}`);
  return html`${changed.length > 0 ? html`<h2>What the revision changes</h2>${listOf(changed)}` : ''}
${evidence.length > 0 ? html`<h2>Evidence</h2><div id="evidence">${evidence.map(nodeEvidence)}</div>` : ''}
${next.length > 0 ? html`<h2>Next</h2>${listOf(next)}` : ''}`;
}
