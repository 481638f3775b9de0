import type { Revision } from '../../rollout/model/pool.ts';
import { floats, type ImageName, keyOf, labelOf } from './image-reference.ts';
import type { Version } from './images.ts';
import type { Instance } from './instances.ts';
import { imageOf, withImage } from './model.ts';
import { exactImage, hashOf, revisionOf, type Source, sourceOf, sourceSchema } from './revisions.ts';

/** The `sku.name` of a set whose VMs come in several sizes. */
const MIX = 'mix';

/**
 * Tells which revision a VM runs. Azure keeps no earlier model, so all there is to go by is the VM's image and size,
 * whether it is on the present profile, its age, and the revisions that we saved.
 */
export function lineage(
  target: Revision,
  versions: readonly Version[],
  saved: readonly Revision[],
): (instance: Instance) => Revision {
  const present = sourceOf(target);
  const known = saved
    .flatMap((revision) => {
      const source = sourceSchema.safeParse(revision.source).data;
      return source ? [{ revision, ...source }] : [];
    })
    .sort((a, b) => b.since - a.since);
  const variants = new Map<string, Revision>();

  /** Without `exactVersion`, it is the version that was latest when the VM was made. */
  function imageRunBy({ image, node }: Instance): ImageName {
    if (!floats(image)) return image;
    return { ...image, version: versions.find(({ publishedAt }) => publishedAt <= (node.launchedAt ?? 0))?.name };
  }

  /** The present model, with another image or size. */
  function variant(image: ImageName, size: string, written: string): Revision {
    const key = `${keyOf(image)} ${size} ${written}`;
    const own = imageOf(present.model);
    const keeps = floats(own) && keyOf(own) === keyOf({ ...image, version: undefined });
    const model = { ...(keeps ? present.model : withImage(present.model, image)), size };
    const since = written === present.written ? present.since : 0;
    const revision = variants.get(key) ?? revisionOf({ model, version: image.version, written, since });
    variants.set(key, revision);
    return revision;
  }

  return (instance) => {
    const image = imageRunBy(instance);
    const size = (present.model.size.toLowerCase() === MIX ? undefined : instance.size) ?? present.model.size;
    const fits = (source: Source): boolean =>
      keyOf(exactImage(source)) === keyOf(image) && [MIX, size.toLowerCase()].includes(source.model.size.toLowerCase());
    if (instance.current) return fits(present) ? target : variant(image, size, present.written);

    const fitting = known.filter(fits);
    const origin = fitting.find(({ since }) => since <= instance.era) ?? fitting.at(-1);
    // No saved revision fits, so we take the present model with this VM's image and size. A rollback can launch that,
    // and the gates then show whether it works.
    if (!origin && !fits(present)) return variant(image, size, 'inferred');
    // A profile's time also moves with updates that leave it as it is.
    if (instance.byTimeAlone && origin && origin.since <= instance.era) return origin.revision;
    // Azure calls a VM outdated even when the model has come back to what it was, as after a rollback.
    const wentAndCameBack = known.some(
      ({ revision, written, since }) =>
        written !== present.written && (revision.id === target.id || since > instance.era),
    );
    if (origin && (origin.revision.id !== target.id || wentAndCameBack)) return origin.revision;
    return {
      id: hashOf(['earlier', keyOf(image), size]),
      label: `${labelOf(image)} (an earlier model)`,
      image: keyOf(image),
      facts: { image: keyOf(image), size: size.toLowerCase() },
      source: null,
    };
  };
}
