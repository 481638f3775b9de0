import * as z from 'zod';
import type { Revision } from '../../../rollout/model/pool.ts';
import { digest } from '../../digest.ts';
import { type Claim, conditionOf, type NodeClassObject, type NodePoolObject } from './objects.ts';

// A revision is the hashes that Karpenter keeps of the NodePool's template and of the NodeClass, and the images that the
// NodeClass resolves to: one for each architecture and variant.

const sourceSchema = z.object({ template: z.string(), nodeClass: z.string(), images: z.array(z.string()) });
export type Source = z.infer<typeof sourceSchema>;

const TEMPLATE_HASH = 'karpenter.sh/nodepool-hash';
const CLASS_HASH = 'karpenter.k8s.aws/ec2nodeclass-hash';
const ARCHITECTURE = 'kubernetes.io/arch';
/** The reasons for drift that a revision accounts for. Others are subnets, security groups and requirements. */
const KNOWN_REASONS = ['AMIDrift', 'NodePoolDrifted', 'NodeClassDrift'];

export const sourceOf = ({ source }: Revision): Source | undefined => sourceSchema.safeParse(source).data;

export function revisionOf({ template, nodeClass, images: unsorted }: Source): Revision {
  const images = [...new Set(unsorted)].sort();
  const id = digest([template, nodeClass, images], 16);
  const image = images.join(',') || undefined;
  return {
    id,
    label: `${image ?? 'template'} (${id.slice(0, 6)})`,
    image,
    facts: { ...(image && { image }), 'NodePool template': template, ...(nodeClass && { EC2NodeClass: nodeClass }) },
    source: { template, nodeClass, images },
  };
}

export function hashesOf(pool: NodePoolObject, nodeClass: NodeClassObject | undefined): Omit<Source, 'images'> {
  return {
    template: pool.metadata.annotations[TEMPLATE_HASH] ?? '',
    nodeClass: nodeClass?.metadata.annotations[CLASS_HASH] ?? '',
  };
}

/** A NodeClaim gets its NodeClass's hash and its image only at its launch. */
function runs({ metadata: { annotations }, status }: Claim, revision: Revision): boolean {
  const source = sourceOf(revision);
  if (!source || (annotations[TEMPLATE_HASH] ?? source.template) !== source.template) return false;
  // Only an EC2NodeClass tells its images. One that resolves to none matches no machine.
  const hasImage = source.nodeClass === '' || status.imageID === undefined || source.images.includes(status.imageID);
  return hasImage && (annotations[CLASS_HASH] ?? source.nodeClass) === source.nodeClass;
}

/** What the claims that no known revision explains were launched from. An architecture with no node keeps its present image. */
function earlierRevision(like: Claim, strangers: readonly Claim[], nodeClass: NodeClassObject | undefined): Revision {
  const hashes = ({ metadata: { annotations } }: Claim) => ({
    template: annotations[TEMPLATE_HASH] ?? '',
    nodeClass: annotations[CLASS_HASH] ?? '',
  });
  const architectureOf = ({ metadata }: Claim): string => metadata.labels[ARCHITECTURE] ?? '';
  const others = strangers.filter(
    (claim) => digest(hashes(claim), 16) === digest(hashes(like), 16) && architectureOf(claim) !== architectureOf(like),
  );
  const images = new Map([...others, like].map((claim) => [architectureOf(claim), claim.status.imageID ?? []]));
  const unused = (nodeClass?.status.amis ?? []).filter(({ requirements }) =>
    requirements.some(({ key, values }) => key === ARCHITECTURE && !values.some((value) => images.has(value))),
  );
  return revisionOf({
    ...hashes(like),
    images: nodeClass ? [...[...images.values()].flat(), ...unused.map(({ id }) => id)] : [],
  });
}

/**
 * The revision of each claim. A claim that fits several gets the first, so `known` must begin with the pool's present
 * one.
 */
export function identify(
  claims: readonly Claim[],
  known: readonly Revision[],
  nodeClass: NodeClassObject | undefined,
): Map<Claim, Revision> {
  const revisions = [...known];
  const strangers = claims.filter((claim) => !known.some((revision) => runs(claim, revision)));
  const revisionFor = (claim: Claim): Revision => {
    const drift = conditionOf(claim, 'Drifted');
    const found = revisions.find((revision) => runs(claim, revision));
    const isUnexplained =
      drift?.status === 'True' && found === known[0] && !(nodeClass && KNOWN_REASONS.includes(drift.reason ?? ''));
    if (isUnexplained)
      return { id: `drifted-${drift.reason}`, label: `what came before ${drift.reason}`, facts: {}, source: null };
    if (found) return found;
    const earlier = earlierRevision(claim, strangers, nodeClass);
    revisions.push(earlier);
    return earlier;
  };
  return new Map(claims.map((claim) => [claim, revisionFor(claim)]));
}
