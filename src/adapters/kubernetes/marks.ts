import * as z from 'zod';
import type { Mark } from '../../rollout/model/cluster.ts';
import { jsonIn } from '../parsing.ts';
import type { NodeObject } from './objects.ts';

const NOTE = 'noderoll.io/marks';
/** The cluster autoscaler leaves taints with this prefix out of its model of a new node. */
const TAINT = { key: 'status-taint.cluster-autoscaler.kubernetes.io/noderoll', effect: 'PreferNoSchedule' };
const KEEP = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const EXCLUDE = 'node.kubernetes.io/exclude-from-external-load-balancers';

const MARKS = ['taint', 'keep', 'exclude', 'cordon'] as const satisfies readonly Mark[];

const noteSchema = z.object({
  pool: z.string(),
  asked: z.array(z.enum(MARKS)),
  /** The marks that we set ourselves, each with the value that it replaced. */
  set: z.partialRecord(z.enum(MARKS), z.string().nullable()),
});
type Note = z.infer<typeof noteSchema>;

export function noteOn(node: NodeObject): Note | undefined {
  const text = node.metadata.annotations[NOTE];
  return text === undefined ? undefined : noteSchema.safeParse(jsonIn(text)).data;
}

function isInPlace(mark: Mark, { metadata, spec }: NodeObject): boolean {
  switch (mark) {
    case 'taint':
      return spec.taints.some(({ key }) => key === TAINT.key);
    case 'keep':
      return metadata.annotations[KEEP] === 'true';
    case 'exclude':
      return (metadata.labels[EXCLUDE] ?? 'false') !== 'false';
    case 'cordon':
      return spec.unschedulable;
  }
}

export function marksOn(node: NodeObject): Mark[] {
  return (noteOn(node)?.asked ?? []).filter((mark) => isInPlace(mark, node));
}

export function isTouched(node: NodeObject): boolean {
  return NOTE in node.metadata.annotations || isInPlace('taint', node);
}

/** The merge patch that makes our marks exactly `wanted`, or undefined if they are. */
export function markPatch(node: NodeObject, pool: string, wanted: readonly Mark[]): object | undefined {
  const { metadata, spec } = node;
  const ours = noteOn(node)?.set ?? {};
  const present: Note['set'] = { keep: metadata.annotations[KEEP], exclude: metadata.labels[EXCLUDE] };
  const set: Note['set'] = {};
  const changes: Note['set'] = {};
  for (const mark of MARKS) {
    // Nobody else uses our taint's key, so it is ours even if the note was lost.
    const replaced = mark === 'taint' ? null : ours[mark];
    if (wanted.includes(mark) && !isInPlace(mark, node)) {
      set[mark] = present[mark] ?? null;
      changes[mark] = 'true';
    } else if (replaced !== undefined && isInPlace(mark, node)) {
      (wanted.includes(mark) ? set : changes)[mark] = replaced;
    }
  }
  const asked = MARKS.filter((mark) => wanted.includes(mark));
  const note = asked.length > 0 ? JSON.stringify({ pool, asked, set }) : undefined;
  if (Object.keys(changes).length === 0 && note === metadata.annotations[NOTE]) return undefined;
  const taints = [...spec.taints.filter(({ key }) => key !== TAINT.key), ...(changes.taint ? [TAINT] : [])];
  return {
    metadata: {
      // The list of taints is replaced whole, so the write must fail if the Node has changed since we read it.
      resourceVersion: metadata.resourceVersion,
      annotations: { [NOTE]: note ?? null, [KEEP]: changes.keep },
      ...('exclude' in changes && { labels: { [EXCLUDE]: changes.exclude } }),
    },
    spec: {
      ...('cordon' in changes && { unschedulable: changes.cordon ? true : null }),
      ...('taint' in changes && { taints }),
    },
  };
}
