import type { ImageFeed } from '../../../ports/pool.ts';
import { byVersion } from '../image-reference.ts';
import type { AgentPoolApi } from './api.ts';
import { buildOf, builtAt, parseVersions } from './node-versions.ts';

/** AKS's latest node image. Its age is that of its build. */
export function nodeImageFeed(api: AgentPoolApi, minAgeMs: number): ImageFeed {
  return {
    minAgeMs,
    async newest(madeBy, { image: own = '' }) {
      const { latestNodeImageVersion: id = own } = await api.offers();
      const createdAt = builtAt(id) ?? 0;
      return byVersion(buildOf(id), buildOf(own)) > 0 && createdAt <= madeBy ? { id, createdAt } : undefined;
    },
    derive: async (definition, { id }) => ({ ...parseVersions(definition), image: id }),
  };
}
