import * as z from 'zod';
import type { PoolSpec } from '../../../ports/cloud.ts';
import { Failure } from '../../../ports/failure.ts';
import type { Attempt, Difference, Operation, ProviderUpgrade } from '../../../ports/pool.ts';
import type { Json } from '../../../rollout/model/json.ts';
import { MAX_NODES, type Policy } from '../../../rollout/model/policy.ts';
import { isLive, type PoolHead, type PoolView, type Revision, type UpgradeView } from '../../../rollout/model/pool.ts';
import { clusterOf, type GkeAddress } from '../addresses.ts';
import type { Api, Call } from '../api.ts';
import type { Catalog } from '../catalog.ts';
import { parseAs } from '../failures.ts';
import { GROUP_TRAITS } from '../group-reader.ts';
import { zonesOf } from '../manager.ts';
import { parentOf, partOf } from '../paths.ts';
import { GKE_WRITES, lackedOn } from '../permissions.ts';
import { type Build, buildSchema, compareVersions, revisionOf } from './builds.ts';
import { GkeConfigurer } from './configurer.ts';
import {
  type GkeOperation,
  isOver,
  lastUpgrade,
  listOperations,
  nodePoolOf,
  operationSchema,
  upgradeOf,
} from './operations.ts';
import { GkeReader, hasLeftBehind, type Part } from './reader.ts';
import { isAutoscaled } from './settings.ts';

const TRAITS = { ...GROUP_TRAITS, repairs: true, nodeLimit: MAX_NODES, readEveryMs: 5000, lagMs: 5000 };
/** Of several node pools, the one whose state comes first speaks for all. */
const URGENCY: readonly UpgradeView['state'][] = ['stopping', 'running', 'soaking', 'stopped', 'idle'];

const WEAKER = [
  'GKE honours disruption budgets for an hour, and then forces. Deleting a blue pool ignores them and cannot be stopped.',
  'maxSurge and maxUnavailable count for each zone.',
  'GKE does not wait for our gates, so it may replace more nodes before a failure stops it.',
  'Auto-upgrade may begin a reverted upgrade again; only a maintenance exclusion holds it off.',
];

const buildOf = ({ source }: Revision): Build => parseAs(buildSchema, source, 'The saved GKE revision');

/** A GKE node pool, or all of a cluster's auto-provisioned ones. Those are upgraded one after another. */
export class GkePool implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #api: Api;
  readonly #reader: GkeReader;
  readonly #cluster: string;
  readonly #provisioned: boolean;
  readonly #configurer: GkeConfigurer;

  constructor(catalog: Catalog, address: GkeAddress, spec: PoolSpec) {
    this.#api = catalog.api;
    this.#reader = new GkeReader(catalog, address);
    this.#cluster = clusterOf(address);
    this.#provisioned = 'autoProvisioning' in address;
    this.#configurer = new GkeConfigurer(catalog.api, this.#reader, address, spec);
  }

  async head(): Promise<PoolHead> {
    const target = revisionOf((await this.#reader.surveyAmongMany()).target);
    return { target, definition: target.source };
  }

  async observe(): Promise<PoolView> {
    // Operations first: if an upgrade shows as over, all that is read after it shows its result.
    const operations = await listOperations(this.#api, this.#cluster);
    const survey = await this.#reader.survey();
    const { nodes, revisions, launchErrors } = await this.#reader.readNodes(survey);
    const { parts } = survey;
    const [upgrade = { state: 'idle', detail: 'there is no node pool', cancels: true } as const] = parts
      .map((part) => upgradeOf(operations, part.pool, hasLeftBehind(part, { nodes })))
      .sort((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state));
    const active = upgrade.state !== 'idle' && upgrade.state !== 'stopped';
    // An operation on the whole cluster names no node pool.
    const names = ['', ...parts.map(({ pool }) => pool.name)];
    const other = operations.find((operation) => !isOver(operation) && names.includes(nodePoolOf(operation)));
    const target = revisionOf(survey.target);
    return {
      target,
      definition: target.source,
      desired: parts.reduce((sum, { size }) => sum + size, 0),
      minimum: 0,
      zones: [...new Set(parts.flatMap(({ managers }) => managers.flatMap(zonesOf)))],
      nodes: [...nodes.values()].flat(),
      revisions,
      traits: TRAITS,
      settings: [],
      conflict: this.#configurer.misfit(survey),
      busy: other && !active ? `GKE's ${other.operationType} (${other.name})` : undefined,
      launchErrors,
      operations: [],
      upgrade: { ...upgrade, weaker: WEAKER },
    };
  }

  async resolve(definition: Json): Promise<Revision> {
    return revisionOf(parseAs(buildSchema, definition, "The node pool's saved definition"));
  }

  /** `VERSION`, `IMAGE_TYPE` or `VERSION/IMAGE_TYPE`, where `-` is the control plane's version. */
  async find(reference: string): Promise<Revision> {
    const [, version, imageType] = /^(?:v?(-|\d+\.\d+\.\d+-gke\.\d+))?\/?([a-z]\w+)?$/i.exec(reference) ?? [];
    if ((!version && !imageType?.includes('_')) || (imageType && this.#provisioned)) {
      const images = this.#provisioned ? '' : ', an image type such as UBUNTU_CONTAINERD, or VERSION/TYPE';
      throw new Failure('invalid', `"${reference}" names nothing that this pool can be upgraded to.`, {
        wayOut: `Give a whole version such as 1.33.5-gke.1080000, - for the control plane's${images}.`,
      });
    }
    const { cluster, target } = await this.#reader.survey();
    return revisionOf({
      ...target,
      version: version === '-' ? cluster.currentMasterVersion : (version ?? target.version),
      imageType: imageType?.toUpperCase() ?? target.imageType,
    });
  }

  /** An upgrade that was stopped can be rolled back even to a version that GKE no longer offers. */
  async obstacle({ source }: Revision): Promise<string | undefined> {
    if (source === null) return 'GKE has deleted the template that told its version';
    const { parts } = await this.#reader.survey();
    const autoscaled = parts.find(({ pool }) =>
      isAutoscaled(this.#configurer.wanted(pool.upgradeSettings) ?? pool.upgradeSettings),
    );
    return autoscaled && `GKE cannot roll back the autoscaled blue-green upgrade of ${autoscaled.pool.name}`;
  }

  lacks(): Promise<string[] | undefined> {
    return lackedOn(this.#api, partOf(this.#cluster, 'projects'), GKE_WRITES);
  }

  differences(): Promise<Difference[]> {
    return this.#configurer.differences();
  }

  async configure({ signal }: Attempt): Promise<Operation> {
    await this.#configurer.write(signal);
    return undefined;
  }

  async begin(to: Revision, policy: Policy, { signal }: Attempt): Promise<Operation> {
    const [part] = await this.#behind(to, signal);
    return part && this.#upgrade(part, to, policy, signal);
  }

  async revert(to: Revision, policy: Policy, { signal }: Attempt): Promise<Operation> {
    const operations = await listOperations(this.#api, this.#cluster, signal);
    const nodes = await this.#reader.readNodes(await this.#reader.survey(signal), signal);
    const isStopped = (part: Part): boolean =>
      upgradeOf(operations, part.pool, hasLeftBehind(part, nodes)).state === 'stopped';
    // Auto-provisioned pools that were older than `to` all along are no part of the failure.
    const behind = (await this.#behind(to, signal)).filter(
      (part) => !this.#provisioned || isStopped(part) || compareVersions(part.build, buildOf(to)) >= 0,
    );
    const stopped = behind.find(isStopped);
    // GKE's rollback does nothing after an upgrade that ran to its end, so the way back is then a downgrade.
    if (!stopped) return behind[0] && this.#upgrade(behind[0], to, policy, signal);
    const [path, doing] = [`${this.#pathOf(stopped)}:rollback`, `roll back node pool ${stopped.pool.name}`];
    await this.#send({ method: 'POST', path, body: { respectPdb: true }, doing }, operationSchema, signal);
    return undefined;
  }

  async cancel({ signal }: Attempt): Promise<Operation> {
    for (const { operation } of await this.#running(signal)) {
      const path = `v1/${parentOf(this.#cluster)}/operations/${operation.name}:cancel`;
      await this.#send({ method: 'POST', path, body: {}, doing: `cancel ${operation.name}` }, z.unknown(), signal);
    }
    return undefined;
  }

  async complete({ signal }: Attempt): Promise<Operation> {
    for (const { part } of await this.#running(signal)) {
      if (part.pool.updateInfo?.blueGreenInfo?.phase !== 'NODE_POOL_SOAKING') continue;
      const [path, doing] = [`${this.#pathOf(part)}:completeUpgrade`, `end the soak of node pool ${part.pool.name}`];
      await this.#send({ method: 'POST', path, body: {}, doing }, z.unknown(), signal);
    }
    return undefined;
  }

  #pathOf({ pool }: Part): string {
    return `v1/${this.#cluster}/nodePools/${pool.name}`;
  }

  #send<T>(call: Omit<Call, 'service'>, reply: z.ZodType<T>, signal: AbortSignal): Promise<T> {
    return this.#api.write({ ...call, service: 'container', signal }, reply);
  }

  async #running(signal: AbortSignal): Promise<{ part: Part; operation: GkeOperation }[]> {
    const operations = await listOperations(this.#api, this.#cluster, signal);
    return (await this.#reader.survey(signal)).parts.flatMap((part) => {
      const operation = lastUpgrade(operations, part.pool);
      return operation && !isOver(operation) && operation.status !== 'ABORTING' ? [{ part, operation }] : [];
    });
  }

  /** The node pools that are not wholly at a revision, those with the most nodes to go first. */
  async #behind(to: Revision, signal: AbortSignal): Promise<Part[]> {
    const survey = await this.#reader.survey(signal);
    const { nodes } = await this.#reader.readNodes(survey, signal);
    const left = ({ pool }: Part): number =>
      nodes.get(pool.name)?.filter((node) => isLive(node) && node.revision !== to.id).length ?? 0;
    return survey.parts
      .filter((one) => left(one) > 0 || revisionOf(one.build).id !== to.id)
      .sort((a, b) => left(b) - left(a));
  }

  async #upgrade(part: Part, to: Revision, policy: Policy, signal: AbortSignal): Promise<undefined> {
    const { name, config, etag, upgradeSettings } = part.pool;
    const { version, imageType = config.imageType, machineType } = buildOf(to);
    const body = {
      nodeVersion: version,
      imageType,
      machineType: machineType === part.build.machineType ? undefined : machineType,
      upgradeSettings: this.#configurer.wanted(upgradeSettings, policy),
      etag,
    };
    const doing = `bring node pool ${name} to ${to.label}`;
    await this.#send({ method: 'PUT', path: this.#pathOf(part), body, doing }, operationSchema, signal);
    return undefined;
  }
}
