import { createHmac } from 'node:crypto';
import type { Clock } from '../../ports/clock.ts';
import type { Env } from '../../ports/env.ts';
import { Failure } from '../../ports/failure.ts';
import type { Notifier } from '../../ports/notifier.ts';
import { exchange, secretFrom } from './exchange.ts';

/** Slack takes 3,000 characters in a section. */
const MAX_SLACK_TEXT = 2900;
const MAX_SLACK_LINE = 400;

async function post(who: string, url: string, headers: Record<string, string>, body: string, signal: AbortSignal) {
  const { status, ok } = await exchange(who, url, { method: 'POST', headers, body, signal });
  if (ok) return;
  const kind = status === 429 ? 'throttled' : status >= 500 ? 'unanswered' : 'invalid';
  throw new Failure(kind, `${who} answered a notification with HTTP ${status}.`, {
    wayOut: 'Check the receiver, and its entry under notify.',
  });
}

/** Posts to an incoming webhook, as plain text: a pod's name cannot mention a channel or pose as a link. */
export function slackNotifier({ urlEnv }: { urlEnv: string }, env: Env): Notifier {
  return async (notice, signal) => {
    const { pool, kind, evidence = [], command } = notice;
    const ending = [
      ...evidence.map((line) => `\n${line.slice(0, MAX_SLACK_LINE)}`),
      command ? `\nFor more, run: ${command}` : '',
    ].join('');
    const text = `${pool} ${kind}: ${notice.text}`.slice(0, MAX_SLACK_TEXT - ending.length) + ending;
    const message = {
      text: text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
      mrkdwn: false,
      unfurl_links: false,
      blocks: [{ type: 'section', text: { type: 'plain_text', text, emoji: false } }],
    };
    await post(
      'Slack',
      secretFrom(env, urlEnv),
      { 'content-type': 'application/json' },
      JSON.stringify(message),
      signal,
    );
  };
}

/** Posts a structured CloudEvent, signed as Standard Webhooks describes, so that its libraries can verify it. */
export function webhookNotifier(
  { url, secretEnv }: { url: string; secretEnv: string },
  env: Env,
  clock: Clock,
): Notifier {
  return async ({ id, kind, at, pool, rollout, text, evidence, command }, signal) => {
    const secret = secretFrom(env, secretEnv);
    const key = secret.startsWith('whsec_') ? Buffer.from(secret.slice('whsec_'.length), 'base64') : secret;
    const body = JSON.stringify({
      specversion: '1.0',
      id,
      source: `/noderoll/pools/${pool}`,
      type: `noderoll.rollout.${kind}`,
      subject: rollout,
      time: new Date(at).toISOString(),
      datacontenttype: 'application/json',
      data: { pool, rollout, kind, text, evidence, command },
    });
    const messageId = `${pool}:${id}`;
    const timestamp = String(Math.floor(clock.now() / 1000));
    const signature = createHmac('sha256', key).update(`${messageId}.${timestamp}.${body}`).digest('base64');
    const headers = {
      'content-type': 'application/cloudevents+json',
      'webhook-id': messageId,
      'webhook-timestamp': timestamp,
      'webhook-signature': `v1,${signature}`,
    };
    await post(new URL(url).host, url, headers, body, signal);
  };
}
