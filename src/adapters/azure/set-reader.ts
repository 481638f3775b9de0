import { asPoolGone, Failure } from '../../ports/failure.ts';
import type { Json } from '../../rollout/model/json.ts';
import type { PoolHead, PoolNode, Revision, Traits } from '../../rollout/model/pool.ts';
import type { Memory } from '../../rollout/model/question.ts';
import type { Arm } from './arm.ts';
import { Autoscale } from './autoscale.ts';
import type { Catalog } from './catalog.ts';
import { parseId, sameId } from './ids.ts';
import { floats, type ImageName, labelOf, nameOf } from './image-reference.ts';
import type { Images } from './images.ts';
import { type Instance, listInstances, zonesOf } from './instances.ts';
import { lineage } from './lineage.ts';
import { imageOf, type Model, modelOf, parseModel, withImage } from './model.ts';
import { modelObstacle, profileFor } from './model-patch.ts';
import { PrivateAddresses } from './private-addresses.ts';
import { exactImage, hashOf, pinnedModel, revisionOf, sourceOf, sourceSchema } from './revisions.ts';
import { readSet, type SetResource, stampOf } from './set-resource.ts';

/**
 * Azure refills four writes and twelve reads a minute for each scale set. Each write reads the set first, which leaves
 * eight reads for looking. Up to twelve writes may be saved up. We spend six, and leave the rest to an autoscaler.
 */
export const SET_TRAITS: Traits = {
  replaces: false,
  protection: 'none',
  rebalances: false,
  repairs: false,
  removeAtOnce: 1000,
  nodeLimit: 1000,
  readEveryMs: 7500,
  writeEveryMs: 15_000,
  writeBurst: 6,
  lagMs: 5000,
};

export function launchErrorsOf(instances: readonly Instance[]): string[] {
  const newestFirst = instances.toSorted((a, b) => (b.node.launchedAt ?? 0) - (a.node.launchedAt ?? 0));
  return newestFirst.flatMap(({ error }) => error ?? []).slice(0, 5);
}

/** Reading one scale set, whoever replaces its nodes. */
export class SetReader {
  readonly arm: Arm;
  readonly id: string;
  readonly images: Images;
  readonly autoscale: Autoscale;
  readonly #catalog: Catalog;
  readonly #addresses: PrivateAddresses;
  readonly #now: () => number;
  /** For what never changes, or hardly matters: its region, and its ambient parts. */
  #last: SetResource | undefined;

  constructor(catalog: Catalog, id: string, now: () => number) {
    const { arm } = catalog;
    this.#catalog = catalog;
    this.arm = arm;
    this.id = id;
    this.images = catalog.images(parseId(id).subscription);
    this.autoscale = new Autoscale(arm, id, now);
    this.#addresses = new PrivateAddresses(arm);
    this.#now = now;
  }

  async read(): Promise<SetResource> {
    this.#last = await readSet(this.arm, this.id).catch(asPoolGone);
    return this.#last;
  }

  async lastRead(): Promise<SetResource> {
    return this.#last ?? this.read();
  }

  async #launches(set: SetResource, model: Model, since: number) {
    const { image, versions } = await this.images.resolve(imageOf(model), set.location);
    const written = hashOf([profileFor(set, model), model.size]);
    const target = revisionOf({ model, version: image.version, written, since }, await this.images.release(image));
    return { target, versions };
  }

  /**
   * A sweep takes many sets from one list, which lacks their user data. If a listed profile has the time of a saved
   * revision, we fill in that revision's user data. Unless this gives a revision that we know, the set itself is read.
   */
  async head({ revisions }: Memory): Promise<PoolHead> {
    const listed = await this.#catalog.listedSet(this.id);
    const saved =
      listed && revisions.find(({ source }) => sourceSchema.safeParse(source).data?.since === stampOf(listed));
    if (listed?.properties.virtualMachineProfile && saved) {
      const { userData } = sourceOf(saved).model.profile;
      const virtualMachineProfile = {
        ...listed.properties.virtualMachineProfile,
        ...(userData !== undefined && { userData }),
      };
      const head = await this.#headOf({ ...listed, properties: { ...listed.properties, virtualMachineProfile } });
      if (revisions.some(({ id }) => id === head.target.id)) return head;
    }
    return this.#headOf(await this.read());
  }

  async #headOf(set: SetResource): Promise<PoolHead> {
    const definition = modelOf(set);
    return { target: (await this.#launches(set, definition, stampOf(set) ?? 0)).target, definition };
  }

  /** What a view is made of. The set is read first, so what we know of a VM is at least as recent as the model. */
  async look(memory: Memory) {
    const set = await this.read();
    const definition = modelOf(set);
    const [{ target, versions }, listed] = await Promise.all([
      this.#launches(set, definition, stampOf(set) ?? 0),
      listInstances(this.arm, set),
    ]);
    const addresses = await this.#addresses.of(set, listed);
    const revisionRunBy = lineage(target, versions, memory.revisions);
    const revisions = new Map<string, Revision>();
    const instances = listed.map((instance): Instance & { node: PoolNode } => {
      const revision = revisionRunBy(instance);
      revisions.set(revision.id, revision);
      return {
        ...instance,
        node: { ...instance.node, address: addresses.get(instance.node.id), revision: revision.id },
      };
    });
    const view = { target, definition, minimum: 0, zones: zonesOf(set, listed), revisions: [...revisions.values()] };
    return { set, instances, view };
  }

  async resolve(definition: Json): Promise<Revision> {
    return (await this.#launches(await this.lastRead(), parseModel(definition), this.#now())).target;
  }

  /** The present model with another image: a version of its own, `latest`, an image's ID, or a marketplace URN. */
  async find(reference: string): Promise<Revision> {
    const set = await this.read();
    const model = modelOf(set);
    const own = imageOf(model);
    const [publisher, offer, sku, version] = reference.split(':');
    let image: ImageName | undefined;
    if (/^(\d+\.\d+\.\d+|latest)$/.test(reference) && own.kind !== 'managed') {
      image = { ...own, version: reference === 'latest' ? undefined : reference };
    } else if (/^\/subscriptions\/[\w./()-]+\/images\/[\w./-]+$/i.test(reference)) image = nameOf({ id: reference });
    else if (/^[\w.-]+(:[\w.-]+){3}$/.test(reference)) image = nameOf({ publisher, offer, sku, version });
    const wayOut =
      "Azure keeps no earlier model. Name an image: a version such as 1.4.0, latest, an image's ID or a URN.";
    if (!image) throw new Failure('invalid', `${reference} names no image for scale set ${set.name}.`, { wayOut });
    const obstacle = floats(image) ? undefined : await this.images.obstacle(image, set.location);
    if (obstacle) throw new Failure('missing', `Cannot launch ${labelOf(image)}: ${obstacle}.`, { wayOut });
    const same = sameId(image.family, own.family) && image.version === own.version;
    return this.resolve(same ? model : withImage(model, image));
  }

  async obstacle(revision: Revision): Promise<string | undefined> {
    if (revision.source === null) {
      return 'the nodes came from a model that differs in what Azure does not read back, such as customData, or that was never saved';
    }
    const source = sourceOf(revision);
    const set = await this.read();
    return modelObstacle(set, pinnedModel(source)) ?? this.images.obstacle(exactImage(source), set.location);
  }
}
