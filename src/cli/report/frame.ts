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
td:not(:last-child) { white-space: nowrap } td:last-child { min-width: 16rem } #pools td:last-child { min-width: 9rem } a { color: inherit }
.wide { overflow-x: auto } .wide svg { min-width: 760px } .wide + .wide { margin-top: .4rem } section { border-top: 1px solid var(--line); margin-top: 2rem }
h3 { font-size: 1rem; margin: 1.2rem 0 .2rem } ul { margin: .2rem 0; padding-left: 1.2rem } li, dd, h1, h2, h3 { overflow-wrap: anywhere }
summary { color: var(--soft); cursor: pointer } pre { font-size: 12px; overflow-x: auto; border: 1px solid var(--line); padding: .5rem; margin: .3rem 0 }
.key span { white-space: nowrap }
svg text { font: 11px ui-monospace, monospace; fill: var(--soft) } .tick { text-anchor: middle } .name { text-anchor: end }
.grid { stroke: var(--line) } rect { fill: currentColor } path { fill: none; stroke: currentColor; stroke-width: 2 }
.key { font-size: 13px } .key i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 1em; background: currentColor }
.old { color: #b4bcc8 } .booting, .running, .rolling { color: #3f83e0 } .healthy, .serving, .succeeded { color: #1f9d62 }
.draining, .rolled-back, .aborted, .halted, .pinned { color: #cf8a12 } .unhealthy, .rolling-back, .unreadable { color: #d6403a } .blocked { color: #9b51c9 }
path.running { stroke-dasharray: 5 3 }`;

/** A page that needs no script, font or network. */
export function pageOf(title: string, body: Markup): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title><style>${STYLE}</style></head><body>
${body}
</body></html>
`.source;
}

/** It scrolls by itself on a narrow screen. */
export function wide(content: Markup): Markup {
  return html`<div class="wide">${content}</div>`;
}
