import * as z from 'zod';
import type { Env } from '../../ports/env.ts';
import { explain } from '../../ports/failure.ts';
import type { CheckSubject } from '../../ports/health.ts';
import type { CheckSpec } from '../../rollout/model/policy.ts';
import type { CheckResult } from '../../rollout/model/probe.ts';
import { excerpt } from '../excerpt.ts';
import { jsonIn } from '../parsing.ts';
import { authorization, exchange } from './exchange.ts';

const TIMEOUT_MS = 9000;
const MOST_SERIES = 10_000;

const sample = z.tuple([z.number(), z.string()]);
const queryReply = z.object({
  error: z.string().optional(),
  data: z
    .union([
      z.object({ resultType: z.literal('scalar'), result: sample }),
      z.object({
        resultType: z.literal('vector'),
        result: z.array(z.object({ metric: z.record(z.string(), z.string()).default({}), value: sample })),
      }),
    ])
    .optional(),
});
const verdictReply = z.object({ verdict: z.enum(['pass', 'fail', 'unknown']), detail: z.string().optional() });

const unknown = (detail: string): CheckResult => ({ verdict: 'unknown', detail });

function judge(samples: readonly string[], { min, max }: { min?: number; max?: number }): CheckResult {
  const values = samples.map((text) => Number(text.replace('Inf', 'Infinity')));
  const low = values.find((value) => min !== undefined && value < min);
  const high = values.find((value) => max !== undefined && value > max);
  if (low !== undefined) return { verdict: 'fail', detail: `${low} is below the minimum of ${min}` };
  if (high !== undefined) return { verdict: 'fail', detail: `${high} is above the maximum of ${max}` };
  if (values.length === 0) return unknown('the query matches no series');
  if (values.some(Number.isNaN)) return unknown('the query gives NaN');
  return { verdict: 'pass', detail: `${values.length === 1 ? values[0] : `${values.length} series`} within bounds` };
}

/** A node that has no load yet may well give NaN, as 0/0 does. It is left out. */
function byNode(
  result: readonly { metric: Record<string, string>; value: [number, string] }[],
  label: string,
): CheckResult {
  if (result.length === 0) return unknown('the query matches no series');
  if (result.length > MOST_SERIES)
    return unknown(`the query gives ${result.length} series, and the limit is ${MOST_SERIES}`);
  const labels = result.map(({ metric }) => (Object.hasOwn(metric, label) ? metric[label] : undefined));
  if (labels.includes(undefined)) return unknown(`a series has no label ${label}`);
  if (new Set(labels).size < labels.length)
    return unknown(`the query gives several series for one ${label}; aggregate it by (${label})`);
  const series = new Map(
    result.flatMap(({ value }, index) =>
      Number.isFinite(Number(value[1])) ? [[labels[index] ?? '', Number(value[1])] as const] : [],
    ),
  );
  if (series.size === 0) return unknown('the query gives NaN');
  if ([...series.values()].some((value) => value < 0))
    return unknown('the query gives a negative value, and nodes are compared by their ratio');
  return { verdict: 'pass', detail: `${series.size} series`, series };
}

/** An instant query. Every series must lie within the bounds; none at all is no measurement. */
export async function prometheusCheck(spec: CheckSpec & { kind: 'prometheus' }, env: Env): Promise<CheckResult> {
  try {
    const url = new URL(spec.url);
    url.pathname = `${url.pathname.replace(/(\/api\/v1\/query)?\/?$/, '')}/api/v1/query`;
    const { status, ok, body } = await exchange(`Prometheus at ${url.host}`, url.href, {
      method: 'POST',
      headers: authorization(spec, env),
      body: new URLSearchParams({ query: spec.query }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const { data, error } = queryReply.safeParse(jsonIn(body)).data ?? {};
    if (!ok) return unknown(`Prometheus answered HTTP ${status}${error ? `: ${excerpt(error)}` : ''}`);
    if (!data) return unknown('the answer is neither a number nor an instant vector');
    if (spec.compare) return byNode(data.resultType === 'vector' ? data.result : [], spec.compare.nodeLabel);
    return judge(data.resultType === 'scalar' ? [data.result[1]] : data.result.map(({ value }) => value[1]), spec);
  } catch (error) {
    return unknown(explain(error));
  }
}

/** Statuses by which a receiver says no. Any other error says only that we could not ask it. */
const REFUSALS = [409, 412, 417, 422, 424];

/** Posts the subject. A `verdict` in the answer decides; failing that, its status does. */
export async function webhookCheck(
  spec: CheckSpec & { kind: 'webhook' },
  subject: CheckSubject,
  env: Env,
): Promise<CheckResult> {
  try {
    const { status, ok, body } = await exchange(new URL(spec.url).host, spec.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...authorization(spec, env) },
      body: JSON.stringify({ check: spec.name, ...subject }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const json = jsonIn(body);
    const said = verdictReply.safeParse(json).data;
    if (said && (ok || said.verdict !== 'pass')) {
      return { verdict: said.verdict, detail: excerpt(said.detail ?? `it said ${said.verdict}`) };
    }
    if (typeof json === 'object' && json !== null && 'verdict' in json) {
      return unknown(`HTTP ${status} with a verdict that cannot be taken: ${excerpt(body)}`);
    }
    if (ok) return { verdict: 'pass', detail: `HTTP ${status}` };
    return { verdict: REFUSALS.includes(status) ? 'fail' : 'unknown', detail: excerpt(`HTTP ${status} ${body}`) };
  } catch (error) {
    return unknown(explain(error));
  }
}
