import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Attempt } from '../../ports/pool.ts';
import type { Api } from './api.ts';
import { linkSchema } from './manager.ts';
import { finish, start } from './operations.ts';
import { nameOf, parentOf } from './paths.ts';
import { type Properties, propertiesSchema } from './properties.ts';

/** Templates and images cannot be edited, but a name can be deleted and used again. */
const KEPT_MS = 60_000;

const templateSchema = z.object({
  selfLink: linkSchema,
  creationTimestamp: z.string().transform(Date.parse),
  properties: propertiesSchema,
});
export type Template = z.infer<typeof templateSchema>;

export const imageSchema = z.object({
  selfLink: linkSchema,
  creationTimestamp: z.string().transform(Date.parse),
  family: z.string().optional(),
  status: z.string().optional(),
  architecture: z.string().optional(),
  labels: z.record(z.string(), z.string()).default({}),
  deprecated: z.object({ state: z.string().optional() }).optional(),
});
export type ComputeImage = z.infer<typeof imageSchema>;

/** Remembers each answer for a while. A failure is not remembered. */
function kept<T>(now: () => number, read: (path: string) => Promise<T>): (path: string) => Promise<T> {
  const answers = new Map<string, { at: number; answer: Promise<T> }>();
  return (path) => {
    for (const [key, { at }] of answers) if (now() - at > KEPT_MS) answers.delete(key);
    const known = answers.get(path);
    if (known) return known.answer;
    const answer = read(path);
    answers.set(path, { at: now(), answer });
    answer.catch(() => answers.delete(path));
    return answer;
  };
}

/** Instance templates and images, which pools share. */
export class Catalog {
  readonly api: Api;
  /** As it was within the last minute. Undefined if it was deleted. */
  readonly template: (path: string) => Promise<Template | undefined>;
  /** Also undefined for one that we may not read, as a group can launch another project's. */
  readonly image: (path: string) => Promise<ComputeImage | undefined>;

  constructor(api: Api) {
    this.api = api;
    const now = (): number => api.clock.now();
    this.template = kept(now, (path) => this.readTemplate(path).catch(unless('missing')));
    this.image = kept(now, (path) => this.readImage(path).catch(unless('missing')).catch(unless('denied')));
  }

  readTemplate(path: string, signal?: AbortSignal): Promise<Template> {
    return this.api.read({ service: 'compute', path, doing: `read instance template ${path}`, signal }, templateSchema);
  }

  /** For a family, its newest image that is not deprecated. */
  readImage(path: string): Promise<ComputeImage> {
    return this.api.read({ service: 'compute', path, doing: `read image ${path}` }, imageSchema);
  }

  /** Makes the template unless it is there. Its name must follow from its content. */
  async ensureTemplate(path: string, properties: Properties, description: string, attempt: Attempt): Promise<void> {
    if (await this.readTemplate(path, attempt.signal).catch(unless('missing'))) return;
    const body = { name: nameOf(path), description, properties };
    const doing = `create instance template ${body.name}`;
    const call = { method: 'POST', path: `${parentOf(path)}/instanceTemplates`, body, doing } as const;
    await finish(this.api, await start(this.api, call, attempt), attempt);
  }
}
