import type { Image, ImageFeed } from '../../ports/pool.ts';
import type { Json } from '../../rollout/model/json.ts';
import type { Revision } from '../../rollout/model/pool.ts';
import { sameId } from './ids.ts';
import { byVersion, nameOf } from './image-reference.ts';
import { parseModel, withImage } from './model.ts';
import type { SetReader } from './set-reader.ts';

/** The versions of one Compute Gallery image that are replicated to the pool's region, and not excluded from latest. */
export function galleryFeed(reader: SetReader, family: string, minAgeMs: number): ImageFeed {
  return {
    minAgeMs,
    async newest(madeBy: number, current: Revision): Promise<Image | undefined> {
      const { location } = await reader.lastRead();
      const versions = await reader.images.versions({ kind: 'id', family }, location);
      const due = versions.find(({ publishedAt }) => publishedAt <= madeBy);
      const own = nameOf({ id: current.image });
      if (!due || (sameId(own.family, family) && byVersion(due.name, own.version ?? '') <= 0)) return undefined;
      return { id: `${family}/versions/${due.name}`, createdAt: due.publishedAt };
    },
    derive: async (definition: Json, { id }: Image) => withImage(parseModel(definition), nameOf({ id })),
  };
}
