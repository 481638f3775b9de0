import { Failure, unless } from '../../../ports/failure.ts';
import type { Attempt, Difference, ProviderUpgrade } from '../../../ports/pool.ts';
import { asJson, type Json } from '../../../rollout/model/json.ts';
import { MAX_NODES } from '../../../rollout/model/policy.ts';
import type { PoolHead, PoolNode, PoolView, Revision, Traits } from '../../../rollout/model/pool.ts';
import type { Question } from '../../../rollout/model/question.ts';
import type { Api } from '../api.ts';
import { missingPermissions } from '../permissions.ts';
import { caveatsOf, conflictOf, fightOverPin, WEAKER } from './conflicts.ts';
import {
  budgetStateOf,
  isGoing,
  isHeldByOwner,
  liftHolds,
  release,
  releaseViewOf,
  setBudget,
  shut,
} from './drift-hold.ts';
import {
  forgetUndoing,
  idsIn,
  imagesOf,
  isFoughtOver,
  leavePin,
  noteOn,
  pinImages,
  pinStateOf,
  resolveTerms,
  termsSchema,
} from './image-pin.ts';
import {
  conditionOf,
  holds,
  type Member,
  NODE_POOLS,
  type NodeClassObject,
  type NodePoolObject,
  nodePoolSchema,
  readMembers,
  readNodeClass,
  readNodePool,
} from './objects.ts';
import { hashesOf, identify, revisionOf, sourceOf } from './revisions.ts';

export const DRIFT_TRAITS: Traits = {
  replaces: false,
  protection: 'none',
  rebalances: false,
  repairs: false,
  removeAtOnce: 1,
  nodeLimit: 2 * MAX_NODES,
  readEveryMs: 1000,
  writeEveryMs: 0,
  lagMs: 1000,
};

const NEEDED = {
  'nodepools.karpenter.sh': ['get', 'list', 'patch'],
  'nodeclaims.karpenter.sh': ['list', 'delete'],
  'ec2nodeclasses.karpenter.k8s.aws': ['get', 'create', 'patch', 'delete'],
};

interface Objects {
  readonly pool: NodePoolObject;
  readonly nodeClass: NodeClassObject | undefined;
}

function nodeOf(member: Member, revision: string): PoolNode {
  const { metadata, status } = member.claim;
  return {
    id: metadata.name,
    name: status.nodeName ?? metadata.name,
    providerId: status.providerID ?? '',
    zone: metadata.labels['topology.kubernetes.io/zone'] ?? '',
    revision,
    state: isGoing(member) ? 'leaving' : holds(member.claim, 'Registered') ? 'running' : 'starting',
    launchedAt: metadata.creationTimestamp,
    protected: isHeldByOwner(member),
  };
}

const unresolved = (name: string): Failure =>
  new Failure('conflict', `Karpenter has yet to resolve the EC2NodeClass ${name}.`, {
    wayOut: 'Check that its controller runs.',
  });
const neverAsked = (): Promise<never> => Promise.reject(new Error('Karpenter has no upgrade of its own to steer'));

/** A NodePool of Karpenter's. Its nodes are its NodeClaims. */
export class KarpenterPool implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #api: Api;
  readonly #name: string;

  constructor(api: Api, nodePool: string) {
    this.#api = api;
    this.#name = nodePool;
  }

  begin = neverAsked;
  cancel = neverAsked;
  revert = neverAsked;
  complete = neverAsked;
  head = async (): Promise<PoolHead> => this.#headOf(await this.#read());
  lacks = (): Promise<string[]> => missingPermissions(this.#api, NEEDED);
  namesExactly = async (definition: Json): Promise<boolean> =>
    idsIn(termsSchema.safeParse(definition).data ?? [{}]) !== undefined;

  async observe({ revisions: remembered }: Question): Promise<PoolView> {
    // Claims first: one that is launched from a change in between would otherwise seem to be of an earlier revision.
    const members = await readMembers(this.#api, this.#name).catch(unless('missing'));
    const { pool, nodeClass } = await this.#read();
    const all = await this.#api.list(NODE_POOLS, nodePoolSchema);
    if (!members) throw new Failure('conflict', `Kubernetes (${this.#api.name}) has no NodeClaims.`);
    const head = this.#headOf({ pool, nodeClass });
    const claims = members.map(({ claim }) => claim);
    const revisions = identify(claims, [head.target, ...remembered], nodeClass);
    const nodes = members.map((member) => nodeOf(member, revisions.get(member.claim)?.id ?? head.target.id));
    const classOf = ({ spec }: NodePoolObject): string => Object.values(spec.template.spec.nodeClassRef).join();
    const launches = claims.flatMap((claim) => conditionOf(claim, 'Launched') ?? []);
    return {
      ...head,
      desired: nodes.filter(({ state }) => state !== 'leaving').length,
      minimum: 0,
      zones: [...new Set(nodes.map(({ zone }) => zone))],
      nodes,
      revisions: [...new Set(revisions.values())],
      traits: DRIFT_TRAITS,
      settings: [],
      conflict: conflictOf(pool, nodeClass),
      launchErrors: launches.flatMap(({ status, message }) => (status !== 'True' && message ? [message] : [])),
      operations: [],
      caveats: caveatsOf(
        pool,
        all.filter((other) => other.metadata.name !== this.#name && classOf(other) === classOf(pool)),
      ),
      upgrade: {
        state: 'idle',
        detail: 'Karpenter',
        cancels: true,
        points: true,
        weaker: WEAKER,
        releases: releaseViewOf(pool, members, nodeClass !== undefined && pinStateOf(nodeClass) === 'stale'),
      },
    };
  }

  async resolve(definition: Json): Promise<Revision> {
    const { pool, nodeClass } = await this.#read();
    const terms = termsSchema.safeParse(definition).data;
    const images = nodeClass && terms && (await resolveTerms(this.#api, nodeClass, terms));
    if (images) return revisionOf({ ...hashesOf(pool, nodeClass), images });
    throw new Failure('missing', 'The EC2NodeClass no longer has those terms.');
  }

  async find(reference: string): Promise<Revision> {
    const { pool, nodeClass } = await this.#read();
    const images = reference.split(',');
    if (nodeClass && images.every((id) => /^ami-[0-9a-z]+$/.test(id)))
      return revisionOf({ ...hashesOf(pool, nodeClass), images });
    throw new Failure('invalid', `${reference} names no images of an EC2NodeClass.`, {
      wayOut: 'Give one AMI for each architecture, with commas between them.',
    });
  }

  async obstacle(revision: Revision): Promise<string | undefined> {
    const { pool, nodeClass } = await this.#read();
    if (!nodeClass) return `the images of a ${pool.spec.template.spec.nodeClassRef.kind} cannot be pinned`;
    const [source, now] = [sourceOf(revision), hashesOf(pool, nodeClass)];
    if (!source) return undefined;
    const changed =
      source.template !== now.template
        ? "NodePool's template"
        : source.nodeClass !== now.nodeClass
          ? 'EC2NodeClass'
          : undefined;
    return changed && `the ${changed} has changed in more than its images, which only its owner can revert`;
  }

  async differences(): Promise<Difference[]> {
    const { pool, nodeClass } = await this.#read();
    const state = budgetStateOf(pool);
    return [
      ...(state === 'absent' || state === 'undone'
        ? [{ setting: 'our budget for drift', is: 'absent', shouldBe: 'nodes: 0' }]
        : []),
      ...(nodeClass && isFoughtOver(nodeClass)
        ? [{ setting: 'our pin', is: 'given up', shouldBe: 'tried again' }]
        : []),
    ];
  }

  async configure({ signal }: Attempt): Promise<undefined> {
    const { pool, nodeClass } = await this.#read();
    if (budgetStateOf(pool) !== 'open') await setBudget(this.#api, pool, 'shut', signal);
    if (nodeClass && isFoughtOver(nodeClass)) await forgetUndoing(this.#api, nodeClass, signal);
  }

  async pin(revision: Revision, { signal }: Attempt): Promise<undefined> {
    const { nodeClass } = await this.#read();
    const images = sourceOf(revision)?.images;
    const fight = fightOverPin(nodeClass);
    if (fight || !nodeClass || !images) throw new Failure('refused', fight ?? `${revision.label} cannot be pinned.`);
    await pinImages(this.#api, nodeClass, this.#name, images, signal);
  }

  /** The owner's terms are on the EC2NodeClass itself, where every NodePool that shares it finds the same. */
  async point(_definition: Json, { signal }: Attempt): Promise<undefined> {
    const { nodeClass } = await this.#read();
    if (nodeClass) await leavePin(this.#api, nodeClass, this.#name, false, signal);
  }

  async release(nodes: readonly PoolNode[], { signal }: Attempt): Promise<undefined> {
    const [pool, members] = await Promise.all([
      readNodePool(this.#api, this.#name),
      readMembers(this.#api, this.#name),
    ]);
    await release(
      this.#api,
      pool,
      members,
      nodes.map(({ id }) => id),
      signal,
    );
  }

  async shut({ signal }: Attempt): Promise<undefined> {
    const { pool, nodeClass } = await this.#read();
    await shut(this.#api, pool, await readMembers(this.#api, this.#name), signal);
    if (nodeClass && pinStateOf(nodeClass) === 'stale') await leavePin(this.#api, nodeClass, this.#name, true, signal);
  }

  async letGo({ signal }: Attempt): Promise<void> {
    const { pool, nodeClass } = (await this.#read().catch(unless('missing'))) ?? {};
    if (!pool) return;
    if (nodeClass) await leavePin(this.#api, nodeClass, this.#name, true, signal);
    await liftHolds(this.#api, await readMembers(this.#api, this.#name), signal);
    if (budgetStateOf(pool) !== 'absent') await setBudget(this.#api, pool, undefined, signal);
  }

  async #read(): Promise<Objects> {
    const pool = await readNodePool(this.#api, this.#name);
    return { pool, nodeClass: await readNodeClass(this.#api, pool) };
  }

  /**
   * NodePools can share an EC2NodeClass, and so a pin. A pool that did not ask for the pin gets `{pinnedBy}` as its
   * definition, so that it takes the pinned images for a change by its owner, and not for a pin of its own.
   */
  #headOf({ pool, nodeClass }: Objects): PoolHead {
    const images = nodeClass ? imagesOf(nodeClass) : [];
    if (!images) throw unresolved(pool.spec.template.spec.nodeClassRef.name);
    const pinnedBy = nodeClass && pinStateOf(nodeClass) === 'in-place' ? noteOn(nodeClass)?.pools : undefined;
    const definition =
      pinnedBy && !pinnedBy.includes(this.#name) ? { pinnedBy } : (nodeClass?.spec.amiSelectorTerms ?? null);
    return { target: revisionOf({ ...hashesOf(pool, nodeClass), images }), definition: asJson(definition) };
  }
}
