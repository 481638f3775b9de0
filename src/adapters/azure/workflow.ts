import * as z from 'zod';
import { Failure, unless } from '../../ports/failure.ts';
import type { Workflow } from '../../ports/workflow.ts';
import type { Payload } from '../../rollout/model/payload.ts';
import { type Arm, attempt } from './arm.ts';
import { parseAs, refused } from './failures.ts';
import { parseId } from './ids.ts';

/** Durable Functions replays an instance's whole history at each wait, so a short history is a cheap one. */
export const MAX_TURNS = 12;
/** The name of the orchestration. */
export const ORCHESTRATION = 'rollout';
/** The name and the route of the HTTP function. */
export const HTTP_FUNCTION = 'rollouts';

const WEB_VERSION = 'api-version=2024-04-01';
const TIMEOUT_MS = 90_000;

export function portalLink(functionApp: string): string {
  const id = encodeURIComponent(`${functionApp}/functions/${ORCHESTRATION}`);
  return `https://portal.azure.com/#view/WebsitesExtension/FunctionTabMenuBlade/~/invocations/resourceId/${id}`;
}

/** The deployed orchestration from outside, through its HTTP function. Azure RBAC guards that function's key. */
export class FunctionApp implements Workflow {
  readonly maxTurns = MAX_TURNS;
  readonly #arm: Arm;
  readonly #id: string;
  readonly #subject: string;
  #endpoint: { host: string; key: string } | undefined;

  constructor(arm: Arm, id: string) {
    this.#arm = arm;
    this.#id = id;
    this.#subject = `function app ${parseId(id).name}`;
  }

  async start(name: string, payload: Payload): Promise<string> {
    await this.#send('POST', name, JSON.stringify(payload));
    return name;
  }

  async isRunning(handle: string): Promise<boolean> {
    const answer = await this.#send('GET', handle);
    return parseAs(z.object({ running: z.boolean() }), answer, `${this.#subject}: its answer`).running;
  }

  link(): string {
    return portalLink(this.#id);
  }

  async #open(): Promise<{ host: string; key: string }> {
    const subject = this.#subject;
    const siteSchema = z.object({ properties: z.object({ defaultHostName: z.string() }) });
    const keysPath = `${this.#id}/functions/${HTTP_FUNCTION}/listkeys?${WEB_VERSION}`;
    const [site, keys] =
      (await Promise.all([
        this.#arm.get({ subject, action: 'Microsoft.Web/sites/read' }, `${this.#id}?${WEB_VERSION}`, siteSchema),
        this.#arm.send({ subject, action: 'Microsoft.Web/sites/functions/listkeys/action' }, keysPath, {
          method: 'post',
        }),
      ]).catch(unless('missing'))) ?? [];
    // The service sends the keys bare, and its specification puts them under `properties`.
    const named = z.object({ default: z.string() });
    const key = z.union([named, z.object({ properties: named }).transform(({ properties }) => properties)]);
    const found = key.safeParse(keys?.body).data;
    if (site && found) return { host: site.properties.defaultHostName, key: found.default };
    throw new Failure('missing', `${subject} does not exist, or has no function ${HTTP_FUNCTION}.`, {
      wayOut: 'Deploy it and its package as docs/azure.md says, or correct deployment.azure in noderoll.yaml.',
    });
  }

  async #send(method: 'GET' | 'POST', name: string, body?: string): Promise<unknown> {
    const { host, key } = this.#endpoint ?? (await this.#open());
    this.#endpoint = { host, key };
    const sdk = await import('./sdk/http.ts');
    const call = { subject: this.#subject, action: `${method} /api/${HTTP_FUNCTION}` };
    const pipeline = sdk.createPipelineFromOptions({
      tlsOptions: this.#arm.connection.tlsOptions,
      retryOptions: { maxRetries: 0 },
      redirectOptions: { maxRetries: 0 },
    });
    return attempt(call, async () => {
      const request = sdk.createPipelineRequest({
        method,
        body,
        url: `https://${host}/api/${HTTP_FUNCTION}/${encodeURIComponent(name)}`,
        headers: sdk.createHttpHeaders({ 'x-functions-key': key, 'content-type': 'application/json' }),
        abortSignal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const { status, bodyAsText } = await pipeline.sendRequest(sdk.createDefaultHttpClient(), request);
      if (status < 300) return JSON.parse(bodyAsText ?? '');
      // The key may have been renewed.
      this.#endpoint = undefined;
      throw refused({ status, code: `HTTP ${status}`, message: bodyAsText ?? '' }, call);
    });
  }
}
