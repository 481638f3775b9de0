import { Failure } from '../../../ports/failure.ts';
import type { ImageFeed } from '../../../ports/pool.ts';
import { asJson } from '../../../rollout/model/json.ts';
import { parseAs } from '../failures.ts';
import { buildSchema } from './builds.ts';

/** Follows AMIs in a node group's launch template, as `feed` does in a group's. */
export function nodeGroupFeed(feed: ImageFeed): ImageFeed {
  return {
    minAgeMs: feed.minAgeMs,
    newest: (madeBy, current) => feed.newest(madeBy, current),
    async derive(definition, image) {
      const { template, ami } = parseAs(buildSchema, definition, "the node group's definition");
      if (ami || !template) {
        throw new Failure('invalid', '`follow` needs a node group whose launch template names its AMI', {
          wayOut: "Remove `follow`. For EKS's own newest AMI, run: noderoll start POOL --to latest",
        });
      }
      const derived = await feed.derive({ kind: 'template', template }, image);
      return asJson(parseAs(buildSchema, derived, 'the new launch template version'));
    },
  };
}
