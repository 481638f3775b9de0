import type { PoolSpec } from '../../../ports/cloud.ts';
import { Failure } from '../../../ports/failure.ts';
import type { Difference } from '../../../ports/pool.ts';
import { clusterOf, type GkeAddress } from '../addresses.ts';
import type { Api, Call } from '../api.ts';
import type { Cluster, UpgradeSettings } from './cluster.ts';
import { finish, operationSchema } from './operations.ts';
import type { GkeReader, Survey } from './reader.ts';
import { differencesOf, overlongSoak, settingsFor } from './settings.ts';

/** The write that gives a node pool, or the defaults of auto-provisioning, the policy's upgrade settings. */
interface Change {
  readonly differences: readonly Difference[];
  readonly write: Pick<Call, 'path' | 'body'>;
}

/** Compares a pool's upgrade settings at GKE with its policy, and writes them for `apply`. */
export class GkeConfigurer {
  readonly #api: Api;
  readonly #reader: GkeReader;
  readonly #cluster: string;
  readonly #provisioned: boolean;
  readonly #spec: PoolSpec;

  constructor(api: Api, reader: GkeReader, address: GkeAddress, spec: PoolSpec) {
    this.#api = api;
    this.#reader = reader;
    this.#cluster = clusterOf(address);
    this.#provisioned = 'autoProvisioning' in address;
    this.#spec = spec;
  }

  wanted(present: UpgradeSettings | undefined, policy = this.#spec.policy): UpgradeSettings | undefined {
    return settingsFor(policy, this.#spec.written, present);
  }

  /** Why GKE cannot take the policy, where only the cluster tells. */
  misfit({ cluster, parts }: Survey): string | undefined {
    if (cluster.autopilot?.enabled)
      return `${cluster.name} is an Autopilot cluster, whose nodes GKE alone upgrades. Remove the pool from the config.`;
    if (this.#provisioned && !cluster.autoscaling?.enableNodeAutoprovisioning)
      return `${cluster.name} has node auto-provisioning turned off. Turn it on, or name each pool: gke: {nodePool: PATH}`;
    const reasons = parts.map(({ pool, size }) => overlongSoak(pool.name, this.wanted(pool.upgradeSettings), size));
    return reasons.find((reason) => reason !== undefined);
  }

  async differences(): Promise<Difference[]> {
    return (await this.#changes()).flatMap(({ differences }) => differences);
  }

  /** GKE takes one change at a time, and each may alter the etags of the rest. */
  async write(signal: AbortSignal): Promise<void> {
    const doing = `write the upgrade settings of ${this.#spec.name}`;
    let changes = await this.#changes();
    for (let left = changes.length; left > 0 && changes[0]; left -= 1) {
      const call: Call = { ...changes[0].write, service: 'container', method: 'PUT', doing, signal };
      await finish(this.#api, this.#cluster, await this.#api.write(call, operationSchema), signal);
      if (left > 1) changes = await this.#changes();
    }
  }

  async #changes(): Promise<Change[]> {
    const survey = await this.#reader.survey();
    const reason = this.misfit(survey);
    if (reason) throw new Failure('invalid', `${this.#spec.name}: ${reason}`, { wayOut: 'Then run: noderoll apply' });
    const pools = survey.parts.flatMap(({ pool }): Change[] => {
      const { name, etag, upgradeSettings: present } = pool;
      const upgradeSettings = this.wanted(present);
      // With no version named, the write replaces no node.
      const write = { path: `v1/${this.#cluster}/nodePools/${name}`, body: { upgradeSettings, etag } };
      return upgradeSettings ? [{ differences: differencesOf(name, present, upgradeSettings), write }] : [];
    });
    return [...this.#changeOfDefaults(survey.cluster), ...pools].filter(({ differences }) => differences.length > 0);
  }

  #changeOfDefaults({ autoscaling, etag }: Cluster): Change[] {
    const defaults = autoscaling?.autoprovisioningNodePoolDefaults;
    const upgradeSettings = this.#provisioned ? this.wanted(defaults?.upgradeSettings) : undefined;
    if (!upgradeSettings) return [];
    const desiredClusterAutoscaling = {
      ...autoscaling,
      autoprovisioningNodePoolDefaults: { ...defaults, upgradeSettings },
    };
    const differences = differencesOf('auto-provisioning', defaults?.upgradeSettings, upgradeSettings);
    return [
      { differences, write: { path: `v1/${this.#cluster}`, body: { update: { desiredClusterAutoscaling, etag } } } },
    ];
  }
}
