import * as z from 'zod';
import { Failure, unless } from '../../ports/failure.ts';
import type { Workflow } from '../../ports/workflow.ts';
import { canonical } from '../../rollout/model/json.ts';
import type { Payload } from '../../rollout/model/payload.ts';
import type { Api } from './api.ts';
import { nameOf, partOf } from './paths.ts';

export const DEPLOY =
  'Deploy it as docs/gcp.md says, and put its path into noderoll.yaml as deployment: {gcp: {workflow: PATH}}.';

/** An execution may take 100,000 steps, and a turn takes under 50 even with every retry. */
export const MAX_TURNS = 1900;

export class CloudWorkflow implements Workflow {
  readonly maxTurns = MAX_TURNS;
  readonly #api: Api;
  readonly #path: string;

  constructor(api: Api, path: string) {
    this.#api = api;
    this.#path = path;
  }

  /** Google names each execution itself, so a repeat makes a second. Only one of two steps at once can act. */
  async start(_name: string, payload: Payload): Promise<string> {
    const labels = {
      pool: payload.pool
        .toLowerCase()
        .replace(/[^\w-]/g, '_')
        .slice(0, 63),
    };
    const execution = await this.#api
      .write(
        {
          service: 'workflowexecutions',
          method: 'POST',
          path: `v1/${this.#path}/executions`,
          body: { argument: canonical(payload), labels },
          doing: `start workflow ${this.#path}`,
        },
        z.object({ name: z.string() }),
      )
      .catch(unless('missing'));
    if (!execution) throw new Failure('missing', `Workflow ${this.#path} does not exist.`, { wayOut: DEPLOY });
    // The reply has the project's number, and the console wants its ID.
    return `${this.#path}/executions/${nameOf(execution.name)}`;
  }

  async isRunning(handle: string): Promise<boolean> {
    const doing = `read execution ${handle}`;
    const call = { service: 'workflowexecutions', path: `v1/${handle}`, query: { view: 'BASIC' }, doing } as const;
    const execution = await this.#api.read(call, z.object({ state: z.string() })).catch(unless('missing'));
    return execution?.state === 'ACTIVE' || execution?.state === 'QUEUED';
  }

  link(handle: string): string {
    const page = `${partOf(handle, 'locations')}/${nameOf(this.#path)}/execution/${nameOf(handle)}`;
    return `https://console.cloud.google.com/workflows/workflow/${page}?project=${partOf(handle, 'projects')}`;
  }
}
