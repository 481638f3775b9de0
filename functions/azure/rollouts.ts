import { randomUUID } from 'node:crypto';
import type { HttpRequest, HttpResponseInit } from '@azure/functions';
import { explain, Failure } from '../../src/ports/failure.ts';
import { payloadSchema } from '../../src/rollout/model/payload.ts';
import { runtime, workflow } from './runtime.ts';

const bad = (body: string): HttpResponseInit => ({ status: 400, body });

/** `POST {"pool": NAME}` is `noderoll start NAME`. The CLI names its instance, and asks with `GET` whether it runs. */
export async function rollouts(request: HttpRequest): Promise<HttpResponseInit> {
  const name = request.params.name || randomUUID();
  if (!/^[\w-]{1,100}$/.test(name)) return bad('An instance has a name of up to 100 letters, digits, _ and -.');
  if (request.method === 'GET') return { jsonBody: { running: await workflow.isRunning(name) } };
  const payload = payloadSchema
    .omit({ op: true, error: true })
    .safeParse(await request.json().catch(() => undefined)).data;
  if (!payload) return bad('The body names no pool. Send {"pool": "NAME"}.');
  try {
    (await runtime.open()).site(payload.pool);
  } catch (error) {
    if (!(error instanceof Failure) || (error.kind !== 'invalid' && error.kind !== 'missing')) throw error;
    return bad(`${explain(error)} Only a pool with runner: azure counts, once noderoll apply has published it.`);
  }
  return { status: 202, jsonBody: { instance: await workflow.start(name, payload) } };
}
