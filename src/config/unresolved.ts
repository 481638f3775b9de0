import type { CloudManifest } from '../ports/cloud.ts';
import type { Path, Problem } from './problem.ts';
import { childOf, type Tree } from './yaml-tree.ts';

/** `import` writes this for a part of an address that the files do not give. */
export const UNRESOLVED = 'UNRESOLVED';

function problemsIn(tree: Tree, path: Path): Problem[] {
  if (tree.kind === 'map') return [...tree.entries].flatMap(([key, inner]) => problemsIn(inner, [...path, key]));
  if (tree.kind === 'list' || !tree.source.split('/').includes(UNRESOLVED)) return [];
  const wayOut = 'Replace it with the real value, or take the names from the cloud: noderoll init CLOUD --from PATH';
  return [{ path, message: `still says ${UNRESOLVED}: import could not work that part out.`, wayOut }];
}

/** An address that still has the placeholder is refused, or it might reach a pool that is really called UNRESOLVED. */
export function unresolvedProblems(pools: Tree | undefined, clouds: readonly CloudManifest[]): Problem[] {
  const keys = [...clouds.flatMap((cloud) => Object.keys(cloud.pools)), 'clusterApi', 'kubernetes'];
  return [...(pools?.kind === 'map' ? pools.entries : [])].flatMap(([name, pool]) =>
    keys.flatMap((key) => {
      const address = childOf(pool, key);
      return address ? problemsIn(address, ['pools', name, key]) : [];
    }),
  );
}
