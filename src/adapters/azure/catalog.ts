import { fromLists } from '../coalesce.ts';
import { oncePerKey } from '../once.ts';
import { type Arm, all } from './arm.ts';
import { parseId } from './ids.ts';
import { Images } from './images.ts';
import { listSets, type SetResource } from './set-resource.ts';

/** What a cluster's own resource says of one of its pools. */
export interface PoolProfile {
  readonly orchestratorVersion?: string;
  readonly currentOrchestratorVersion?: string;
  readonly nodeImageVersion?: string;
}

const subscriptionOf = (id: string): string => parseId(id).subscription;

/** What pools share: images, and the lists of a subscription by which a sweep reads many at once. */
export class Catalog {
  readonly arm: Arm;
  readonly #images = oncePerKey<Images>();
  readonly #sets: (id: string) => Promise<SetResource | undefined>;
  readonly #agentPools: (id: string) => Promise<PoolProfile | undefined>;

  constructor(arm: Arm, now: () => number) {
    this.arm = arm;
    const sets = async (subscription: string) =>
      new Map((await listSets(arm, `/subscriptions/${subscription}`)).map((set) => [set.id.toLowerCase(), set]));
    this.#sets = fromLists(subscriptionOf, sets, now);
    this.#agentPools = fromLists(subscriptionOf, (subscription) => this.#listAgentPools(subscription), now);
  }

  images(subscription: string): Images {
    return this.#images(subscription, () => new Images(this.arm, subscription));
  }

  /** Without its user data, which no list has. Undefined unless many are asked for together. */
  listedSet(id: string): Promise<SetResource | undefined> {
    return this.#sets(id.toLowerCase());
  }

  listedAgentPool(id: string): Promise<PoolProfile | undefined> {
    return this.#agentPools(id.toLowerCase());
  }

  async #listAgentPools(subscription: string): Promise<Map<string, PoolProfile>> {
    const call = {
      subject: `/subscriptions/${subscription}`,
      action: 'Microsoft.ContainerService/managedClusters/read',
    };
    const clusters = await this.arm.aks(subscription, call, (sdk, context, options) =>
      all(sdk.listClusters(context, options)),
    );
    return new Map(
      clusters.flatMap(({ id, agentPoolProfiles = [] }) =>
        agentPoolProfiles.map((pool) => [`${id}/agentPools/${pool.name}`.toLowerCase(), pool] as const),
      ),
    );
  }
}
