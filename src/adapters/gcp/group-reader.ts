import { asPoolGone, Failure, unless } from '../../ports/failure.ts';
import type { Json } from '../../rollout/model/json.ts';
import type { PoolHead, PoolNode, PoolView, Revision, Traits } from '../../rollout/model/pool.ts';
import type { Memory, Question } from '../../rollout/model/question.ts';
import type { Api } from './api.ts';
import type { Catalog } from './catalog.ts';
import { ownerConflict } from './conflicts.ts';
import { definitionOf, versionsIn } from './definition.ts';
import { readHealthCheck } from './health-checks.ts';
import { hasMachine, launchErrorsOf, Machines } from './machines.ts';
import { listMembers, type Manager, type Member, mainTemplate, readManager, versionsOf, zonesOf } from './manager.ts';
import { operationOf, progressOf } from './operations.ts';
import { nameOf, partOf, pathOf } from './paths.ts';
import { imageOf, isFamily } from './properties.ts';
import { obstacleTo, propertiesOf, resolveTemplate, revisionOf, sourceOf } from './revisions.ts';
import { withBalancerHealth } from './target-pools.ts';

/** Deleting a machine always lowers the group's size, and none can be protected. */
export const GROUP_TRAITS: Traits = {
  replaces: false,
  protection: 'none',
  rebalances: false,
  repairs: false,
  removeAtOnce: 1000,
  nodeLimit: 1000,
  readEveryMs: 2000,
  // A group takes one operation at a time, and the state store one write a second.
  writeEveryMs: 1000,
  lagMs: 1000,
};

function nodeLimitOf({ selfLink, listManagedInstancesResults }: Manager): number {
  if (partOf(selfLink, 'zones')) return GROUP_TRAITS.nodeLimit;
  return listManagedInstancesResults === 'PAGINATED' ? 4000 : 2000;
}

/** Reads a managed instance group, whoever replaces its nodes. */
export class GroupReader {
  protected readonly api: Api;
  protected readonly catalog: Catalog;
  protected readonly path: string;
  readonly #healthPort: number;
  readonly #machines: Machines;
  /** The last answer on whether autohealing asks our port, and of which state of the group. */
  #healing: { fingerprint: string; asksOurPort: boolean } | undefined;

  constructor(catalog: Catalog, path: string, healthPort: number) {
    this.api = catalog.api;
    this.catalog = catalog;
    this.path = path;
    this.#healthPort = healthPort;
    this.#machines = new Machines(catalog.api);
  }

  async head(): Promise<PoolHead> {
    return this.#headOf(await this.catalog.manager(this.path).catch(asPoolGone));
  }

  resolve(definition: Json): Promise<Revision> {
    return resolveTemplate(this.catalog, mainTemplate(versionsIn(definition)));
  }

  /** By a template's path, or by its name in the group's region or project. */
  async find(reference: string): Promise<Revision> {
    const project = `projects/${partOf(this.path, 'projects')}`;
    const region = partOf(this.path, 'regions') || partOf(this.path, 'zones').replace(/-[a-z]$/, '');
    const named = /^[a-z][a-z0-9-]*$/.test(reference)
      ? [`${project}/regions/${region}`, `${project}/global`].map((scope) => `${scope}/instanceTemplates/${reference}`)
      : [pathOf(reference)];
    for (const path of named.filter((one) => /^projects\/[\w.:-]+\/[\w/-]+\/instanceTemplates\/[\w-]+$/.test(one))) {
      if (await this.catalog.readTemplate(path).catch(unless('missing'))) return resolveTemplate(this.catalog, path);
    }
    throw new Failure('missing', `There is no instance template ${reference}.`, {
      wayOut: 'Give the name or the path of one: gcloud compute instance-templates list shows them.',
    });
  }

  obstacle(revision: Revision): Promise<string | undefined> {
    return obstacleTo(this.catalog, revision);
  }

  protected async look(question: Question): Promise<{ manager: Manager; view: PoolView }> {
    const { running, setbacks, rejection } = await progressOf(this.api, question.operations);
    const [manager, members] = await Promise.all([
      readManager(this.api, this.path),
      listMembers(this.api, this.path),
    ]).catch(asPoolGone);
    const [head, asksOurPort] = await Promise.all([this.#headOf(manager), this.#asksOurPort(manager)]);
    const { nodes: listed, revisions } = await this.#nodesOf(
      manager,
      members.filter(hasMachine),
      head.target,
      question,
    );
    const { nodes, blindSpots } = await withBalancerHealth(this.api, manager, listed, question);
    const { defaultActionOnFailure, onFailedHealthCheck = 'DEFAULT_ACTION' } = manager.instanceLifecyclePolicy;
    const onFailure = onFailedHealthCheck === 'DEFAULT_ACTION' ? defaultActionOnFailure : onFailedHealthCheck;
    const properties = sourceOf(head.target)?.properties;
    const view: PoolView = {
      ...head,
      desired: running.findLast(({ size }) => size !== undefined)?.size ?? manager.targetSize,
      minimum: 0,
      zones: zonesOf(manager),
      nodes: asksOurPort ? nodes : nodes.map((node) => ({ ...node, providerHealth: undefined })),
      revisions,
      traits: { ...GROUP_TRAITS, nodeLimit: nodeLimitOf(manager), repairs: asksOurPort && onFailure !== 'DO_NOTHING' },
      settings: [],
      blindSpots,
      conflict: (properties && ownerConflict(manager, properties)) ?? rejection,
      busy: running[0] && `Google to ${running[0].doing}`,
      launchErrors: [...setbacks, ...launchErrorsOf(members)],
      operations: running.flatMap((handle) => operationOf(handle) ?? []),
    };
    return { manager, view };
  }

  async #headOf(manager: Manager): Promise<PoolHead> {
    const versions = versionsOf(manager);
    return { target: await resolveTemplate(this.catalog, mainTemplate(versions)), definition: definitionOf(versions) };
  }

  async #asksOurPort({ fingerprint, autoHealingPolicies }: Manager): Promise<boolean> {
    if (this.#healing?.fingerprint === fingerprint) return this.#healing.asksOurPort;
    const path = autoHealingPolicies[0]?.healthCheck;
    const check = path === undefined ? undefined : await readHealthCheck(this.api, path);
    this.#healing = { fingerprint, asksOurPort: check?.httpHealthCheck?.port === this.#healthPort };
    return this.#healing.asksOurPort;
  }

  async #nodesOf(manager: Manager, members: readonly Member[], target: Revision, memory: Memory) {
    const templateOf = ({ version }: Member): string => version?.instanceTemplate ?? '';
    const paths = [...new Set(members.map(templateOf))].filter((path) => path !== '');
    const templates = new Map(
      await Promise.all(paths.map(async (path) => [path, await propertiesOf(this.catalog, path, memory)] as const)),
    );
    const writtenImage = (member: Member): string | undefined => {
      const properties = templates.get(templateOf(member));
      return properties && imageOf(properties, templateOf(member));
    };
    await this.#machines.learn(members, (member) => isFamily(writtenImage(member)));

    const targetTemplate = sourceOf(target)?.template;
    const revisions = new Map<string, Revision>();
    const nodes: PoolNode[] = [];
    for (const member of members) {
      const node = this.#machines.nodeOf(member, manager);
      const template = templateOf(member);
      const properties = templates.get(template);
      const written = writtenImage(member);
      // A machine that has no disk yet is getting the family's newest image.
      const coming = node.state === 'starting' && template === targetTemplate ? target.image : undefined;
      const image = isFamily(written) ? (this.#machines.imageOf(member) ?? coming) : written;
      const key = `${template} ${image}`;
      if (properties && (image || !written) && !revisions.has(key)) {
        revisions.set(key, await revisionOf(this.catalog, { template, properties, image }));
      }
      nodes.push({ ...node, revision: revisions.get(key)?.id ?? `unreadable-${nameOf(template)}` });
    }
    return { nodes, revisions: [...revisions.values()] };
  }
}
