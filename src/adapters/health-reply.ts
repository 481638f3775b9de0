import * as z from 'zod';
import type { ProbeResult } from '../rollout/model/probe.ts';
import { jsonIn } from './parsing.ts';

export const MAX_HEALTH_REPLY_BYTES = 64 * 1024;

const KEPT_CHARACTERS = 1000;

/** kube-proxy on a node that is being deleted. Older versions do not say `healthy`. */
const ineligible = z.object({ nodeEligible: z.literal(false), healthy: z.literal(true).optional() });

/** What a node's answer on its health port means, by whichever way it came. */
export function readHealthReply(status: number, body: string): ProbeResult {
  if (status >= 200 && status < 300) return { kind: 'ok', detail: `HTTP ${status}` };
  if (status === 503 && ineligible.safeParse(jsonIn(body)).success)
    return { kind: 'ineligible', detail: 'HTTP 503: it is being deleted' };
  return { kind: 'failing', detail: `HTTP ${status}`, ...(body && { body: body.slice(0, KEPT_CHARACTERS) }) };
}
