import * as z from 'zod';
import { Failure, unless } from '../../../ports/failure.ts';
import { canonical, jsonSchema } from '../../../rollout/model/json.ts';
import { jsonIn } from '../../parsing.ts';
import type { Api } from '../api.ts';
import { conditionOf, NODE_CLASSES, type NodeClassObject, nodeClassSchema, patchRead } from './objects.ts';

// A pin puts images by ID in place of the owner's `amiSelectorTerms`, which are outside Karpenter's hash. Meanwhile a
// copy of the EC2NodeClass keeps the owner's terms, so that Karpenter itself tells when they resolve to something newer.

const PIN = 'noderoll.io/pin';
/** Once may be an unrelated `kubectl apply`. Twice is a controller that will go on. */
const MOST_UNDONE = 1;

export const termsSchema = z.array(z.record(z.string(), jsonSchema));
type Terms = z.infer<typeof termsSchema>;

const noteSchema = z.object({
  /** The owner's terms, what they resolved to, and whether we had to spell out the family of their alias. */
  terms: termsSchema,
  images: z.array(z.string()),
  addedFamily: z.boolean(),
  ours: termsSchema,
  /** The NodePools that need the pin. */
  pools: z.array(z.string()),
  undone: z.int(),
});
type Note = z.infer<typeof noteSchema>;

export const noteOn = ({ metadata }: NodeClassObject): Note | undefined =>
  noteSchema.safeParse(jsonIn(metadata.annotations[PIN] ?? '')).data;
const has = ({ spec }: NodeClassObject, terms: Terms): boolean => canonical(spec.amiSelectorTerms) === canonical(terms);
const copyOf = ({ metadata }: NodeClassObject): string => `${metadata.name.slice(0, 240)}-noderoll`;

/** `undone`: the owner's old terms are back. `stale`: the owner has written others. */
export function pinStateOf(nodeClass: NodeClassObject): 'none' | 'in-place' | 'undone' | 'stale' {
  const note = noteOn(nodeClass);
  if (!note) return 'none';
  if (has(nodeClass, note.ours)) return 'in-place';
  return has(nodeClass, note.terms) ? 'undone' : 'stale';
}

export function isFoughtOver(nodeClass: NodeClassObject): boolean {
  return pinStateOf(nodeClass) === 'undone' && (noteOn(nodeClass)?.undone ?? 0) >= MOST_UNDONE;
}

export function idsIn(terms: Terms): string[] | undefined {
  const ids = terms.flatMap(({ id }) => (typeof id === 'string' ? [id] : []));
  return ids.length === terms.length ? ids : undefined;
}

/** Undefined while its status is that of an earlier spec. */
export function imagesOf(nodeClass: NodeClassObject): string[] | undefined {
  const { observedGeneration = nodeClass.metadata.generation } = conditionOf(nodeClass, 'AMIsReady') ?? {
    observedGeneration: 0,
  };
  if (observedGeneration === nodeClass.metadata.generation) return nodeClass.status.amis.map(({ id }) => id);
  return idsIn(nodeClass.spec.amiSelectorTerms);
}

/** What these terms of the owner's would launch in place of our pin. */
export async function resolveTerms(api: Api, nodeClass: NodeClassObject, terms: Terms): Promise<string[] | undefined> {
  if (has(nodeClass, terms)) return imagesOf(nodeClass);
  const note = noteOn(nodeClass);
  if (!note || canonical(note.terms) !== canonical(terms)) return idsIn(terms);
  const copy = await api.get(`${NODE_CLASSES}/${copyOf(nodeClass)}`, nodeClassSchema);
  const images = copy && has(copy, terms) ? imagesOf(copy) : undefined;
  return images?.length ? images : note.images;
}

/** `al2023@latest` is of the family `AL2023`, and `windows2022@latest` of `Windows2022`. */
function familyOf([first]: Terms): string {
  const [name = ''] = String(first?.alias).split('@');
  return name.startsWith('al') ? name.toUpperCase() : name.replace(/^./, (letter) => letter.toUpperCase());
}

async function keepCopy(api: Api, nodeClass: NodeClassObject, signal: AbortSignal): Promise<void> {
  const { amiSelectorTerms, amiFamily = null } = nodeClass.spec;
  const metadata = { name: copyOf(nodeClass), labels: { 'app.kubernetes.io/managed-by': 'noderoll' } };
  const body = { apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass', metadata, spec: nodeClass.spec };
  if ((await api.write({ method: 'POST', path: NODE_CLASSES, body, signal }, [409])).status !== 409) return;
  await api.write(
    {
      method: 'PATCH',
      path: `${NODE_CLASSES}/${metadata.name}`,
      body: { spec: { amiSelectorTerms, amiFamily } },
      signal,
    },
    [404],
  );
}

export async function pinImages(
  api: Api,
  nodeClass: NodeClassObject,
  pool: string,
  images: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const { amiSelectorTerms: terms, amiFamily } = nodeClass.spec;
  const [before, state] = [noteOn(nodeClass), pinStateOf(nodeClass)];
  const resolved = imagesOf(nodeClass);
  if (!resolved)
    throw new Failure('conflict', `Karpenter has yet to resolve the EC2NodeClass ${nodeClass.metadata.name}.`);
  const owners =
    before && state === 'in-place'
      ? before
      : { terms, images: resolved, addedFamily: amiFamily === undefined || before?.addedFamily === true };
  const note: Note = {
    ...owners,
    ours: images.map((id) => ({ id })),
    pools: [...new Set([...(state === 'stale' ? [] : (before?.pools ?? [])), pool])],
    undone: state === 'stale' ? 0 : (before?.undone ?? 0) + Number(state === 'undone'),
  };
  const spec = { amiSelectorTerms: note.ours, amiFamily: amiFamily ?? familyOf(terms) };
  // The copy comes first, so that a crash cannot leave a pin that nothing would lift. If the copy is refused, we pin
  // all the same, since keeping a bad image out matters more.
  if (state !== 'in-place') await keepCopy(api, nodeClass, signal).catch(unless('denied', 'invalid'));
  await patchRead(api, NODE_CLASSES, nodeClass, { annotations: { [PIN]: JSON.stringify(note) }, spec }, signal);
}

/** Ends this pool's part in the pin. The last to leave gives the owner's terms back, or with `staysPinned` only takes our traces away. */
export async function leavePin(
  api: Api,
  nodeClass: NodeClassObject,
  pool: string,
  staysPinned: boolean,
  signal: AbortSignal,
): Promise<void> {
  const note = noteOn(nodeClass);
  const isInPlace = pinStateOf(nodeClass) === 'in-place';
  const pools = isInPlace ? (note?.pools.filter((name) => name !== pool) ?? []) : [];
  if (pools.length > 0)
    return patchRead(
      api,
      NODE_CLASSES,
      nodeClass,
      { annotations: { [PIN]: JSON.stringify({ ...note, pools }) } },
      signal,
    );
  await api.write({ method: 'DELETE', path: `${NODE_CLASSES}/${copyOf(nodeClass)}`, signal }, [404]);
  if (!note) return undefined;
  const amiSelectorTerms = isInPlace && !staysPinned ? note.terms : nodeClass.spec.amiSelectorTerms;
  const dropsFamily = note.addedFamily && amiSelectorTerms.some((term) => 'alias' in term);
  return patchRead(
    api,
    NODE_CLASSES,
    nodeClass,
    { annotations: { [PIN]: null }, spec: { amiSelectorTerms, ...(dropsFamily && { amiFamily: null }) } },
    signal,
  );
}

/** After a person has dealt with whatever undid the pin. */
export function forgetUndoing(api: Api, nodeClass: NodeClassObject, signal: AbortSignal): Promise<void> {
  return patchRead(
    api,
    NODE_CLASSES,
    nodeClass,
    { annotations: { [PIN]: JSON.stringify({ ...noteOn(nodeClass), undone: 0 }) } },
    signal,
  );
}
