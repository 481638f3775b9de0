import type { AgentPool as Resource } from '@azure/arm-containerservice';
import { asPoolGone, Failure, unless } from '../../../ports/failure.ts';
import type { Attempt } from '../../../ports/pool.ts';
import type { Arm } from '../arm.ts';
import { agentPoolOf } from '../conflicts.ts';
import { parseId, sameId } from '../ids.ts';
import { listSets, readSet, type SetResource } from '../set-resource.ts';

const CLUSTERS = 'Microsoft.ContainerService/managedClusters';
const POOLS = `${CLUSTERS}/agentPools`;
const PUT = `${POOLS}/write`;
const UPGRADE_IMAGE = `${POOLS}/upgradeNodeImageVersion/action`;
const ABORT = `${POOLS}/abort/action`;
export const AGENT_POOL_WRITES = [PUT, UPGRADE_IMAGE, ABORT];

/**
 * The scale set behind an agent pool. AKS keeps it in the cluster's node resource group, and tags it with the pool's
 * name.
 */
export async function findScaleSet(
  arm: Arm,
  poolId: string,
  nodeResourceGroup: string | undefined,
): Promise<SetResource | undefined> {
  const { subscription, children } = parseId(poolId);
  const sets = await listSets(arm, `/subscriptions/${subscription}/resourceGroups/${nodeResourceGroup}`);
  return sets.find((set) => sameId(agentPoolOf(set), children[0] ?? ''));
}

/** The calls to Azure about one agent pool. */
export class AgentPoolApi {
  readonly id: string;
  readonly subject: string;
  readonly #arm: Arm;
  readonly #subscription: string;
  readonly #names: [group: string, cluster: string, pool: string];
  #setId: string | undefined;

  constructor(arm: Arm, id: string) {
    const { subscription, group, name: cluster, children } = parseId(id);
    const [pool = ''] = children;
    this.id = id;
    this.subject = `agent pool ${cluster}/${pool}`;
    this.#arm = arm;
    this.#subscription = subscription;
    this.#names = [group, cluster, pool];
  }

  read(): Promise<Resource> {
    return this.#arm
      .aks(this.#subscription, this.#call(`${POOLS}/read`), (sdk, context, options) =>
        sdk.getAgentPool(context, ...this.#names, options),
      )
      .catch(asPoolGone);
  }

  /** The versions that the pool can be upgraded or rolled back to. */
  offers() {
    return this.#arm.aks(this.#subscription, this.#call(`${POOLS}/upgradeProfiles/read`), (sdk, context, options) =>
      sdk.getUpgradeProfile(context, ...this.#names, options),
    );
  }

  cluster() {
    const [group, cluster] = this.#names;
    return this.#arm.aks(this.#subscription, this.#call(`${CLUSTERS}/read`), (sdk, context, options) =>
      sdk.getCluster(context, group, cluster, options),
    );
  }

  async scaleSet(): Promise<SetResource> {
    const known = this.#setId && (await readSet(this.#arm, this.#setId).catch(unless('missing')));
    if (known) return known;
    const { nodeResourceGroup } = await this.cluster();
    const set = await findScaleSet(this.#arm, this.id, nodeResourceGroup);
    this.#setId = set?.id;
    if (set) return set;
    throw new Failure('invalid', `The ${this.subject} has no scale set in ${nodeResourceGroup} that we can see.`, {
      wayOut:
        'Give this identity the role on that resource group too. Pools of type VirtualMachines are not supported.',
    });
  }

  async put(body: Resource, ifMatch: string | undefined, attempt: Attempt): Promise<void> {
    await this.#arm.aks(this.#subscription, this.#call(PUT, attempt), (sdk, context, options) =>
      sdk.putAgentPool(context, ...this.#names, body, { ...options, ifMatch }).submitted(),
    );
  }

  async upgradeImage(attempt: Attempt): Promise<void> {
    await this.#arm.aks(this.#subscription, this.#call(UPGRADE_IMAGE, attempt), (sdk, context, options) =>
      sdk.upgradeNodeImageVersion(context, ...this.#names, options).submitted(),
    );
  }

  async abort(attempt: Attempt): Promise<void> {
    await this.#arm.aks(this.#subscription, this.#call(ABORT, attempt), (sdk, context, options) =>
      sdk.abortLatestOperation(context, ...this.#names, options).submitted(),
    );
  }

  #call(action: string, attempt?: Attempt) {
    return { subject: this.subject, action, ...(attempt && { signal: attempt.signal }) };
  }
}
