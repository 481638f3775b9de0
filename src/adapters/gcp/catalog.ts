import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Attempt } from '../../ports/pool.ts';
import { fromLists, shared } from '../coalesce.ts';
import { type Api, itemsOf } from './api.ts';
import { type Cluster, listClusters, readCluster } from './gke/cluster.ts';
import { linkSchema, listManagers, type Manager, readManager } from './manager.ts';
import { finish, start } from './operations.ts';
import { nameOf, parentOf, partOf } from './paths.ts';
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

async function byLink<T extends { selfLink: string }>(listing: Promise<T[]>): Promise<Map<string, T>> {
  return new Map((await listing).map((one) => [one.selfLink, one]));
}

/** What pools share: instance templates, images, and the lists of a project. */
export class Catalog {
  readonly api: Api;
  /** As it was within the last minute. Undefined if it was deleted. */
  readonly template: (path: string) => Promise<Template | undefined>;
  /** Also undefined for one that we may not read, as a group can launch another project's. */
  readonly image: (path: string) => Promise<ComputeImage | undefined>;

  /** The rest serve a sweep, which asks about many pools at once. Each is as Google has it now, or had it seconds ago. */
  readonly manager: (path: string) => Promise<Manager>;
  readonly cluster: (path: string) => Promise<Cluster>;
  readonly newestOfFamily: (path: string) => Promise<ComputeImage>;

  constructor(api: Api) {
    this.api = api;
    const now = (): number => api.clock.now();
    const projectOf = (path: string): string => partOf(path, 'projects');
    const listedTemplate = fromLists(parentOf, (scope) => byLink(this.#listTemplates(scope)), now);
    const listedManager = fromLists(projectOf, (project) => byLink(listManagers(api, project)), now);
    const listedCluster = fromLists(projectOf, (project) => listClusters(api, project), now);
    const sharedCluster = shared((path) => readCluster(api, path));
    this.manager = async (path) => (await listedManager(path)) ?? readManager(api, path);
    this.cluster = async (path) => (await listedCluster(path)) ?? sharedCluster(path);
    this.newestOfFamily = shared((path) => this.readImage(path));
    this.template = kept(
      now,
      async (path) => (await listedTemplate(path)) ?? this.readTemplate(path).catch(unless('missing')),
    );
    this.image = kept(now, (path) => this.readImage(path).catch(unless('missing')).catch(unless('denied')));
  }

  /** One that we cannot parse is left out, so that it fails its own pool alone. */
  async #listTemplates(scope: string): Promise<Template[]> {
    const call = {
      service: 'compute',
      path: `${scope}/instanceTemplates`,
      doing: `list the templates of ${scope}`,
    } as const;
    return (await this.api.list(call, itemsOf(z.unknown()))).flatMap((one) => templateSchema.safeParse(one).data ?? []);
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
