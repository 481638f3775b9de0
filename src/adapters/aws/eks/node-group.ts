import type { Nodegroup, NodegroupUpdateConfig, Update } from '@aws-sdk/client-eks';
import type { PoolSpec } from '../../../ports/cloud.ts';
import { Failure } from '../../../ports/failure.ts';
import type { Attempt, Difference, ProviderUpgrade } from '../../../ports/pool.ts';
import { shareOf } from '../../../rollout/model/amount.ts';
import { asJson, type Json } from '../../../rollout/model/json.ts';
import type { Policy } from '../../../rollout/model/policy.ts';
import type { PoolHead, PoolNode, PoolView, Revision, UpgradeView } from '../../../rollout/model/pool.ts';
import type { Question } from '../../../rollout/model/question.ts';
import type { NodeGroupAddress } from '../addresses.ts';
import type { Catalog } from '../catalog.ts';
import { definitionOf } from '../definition.ts';
import { parseAs } from '../failures.ts';
import { GroupReader } from '../group-reader.ts';
import { type Birth, birthKey, unreadable } from '../lineage.ts';
import { lackedFor, NODE_GROUP_WRITES } from '../permissions.ts';
import { NodeGroupApi } from './api.ts';
import { buildSchema, obstacleTo, referencedBuild, revisionOfBuild } from './builds.ts';
import { buildOfNode, type History, historyOf } from './history.ts';

const WEAKER = [
  'EKS cannot cancel an update: a failed gate alerts at once, but a rollback begins only when the update has ended, perhaps with every node replaced.',
  'The only way back is an earlier version of your launch template. A new Kubernetes version or AMI release cannot be undone, and a failure then halts.',
  'EKS chooses its own surge, up to the larger of twice the zones and maxUnavailable, and gives each drain 15 minutes.',
];

function upgradeOf(update: Update | undefined): UpgradeView {
  const about = { cancels: false, weaker: WEAKER };
  if (!update || update.status === 'Successful') return { ...about, state: 'idle', detail: 'no update is running' };
  const errors = (update.errors ?? []).map(
    ({ errorCode, errorMessage = '' }) => `${errorCode}: ${errorMessage.replace(/\.$/, '')}`,
  );
  const detail = [`EKS update ${update.id} (${update.status})`, ...errors].join(', ');
  return { ...about, state: update.status === 'InProgress' ? 'running' : 'stopped', detail };
}

function describeConfig({ maxUnavailable, maxUnavailablePercentage, updateStrategy }: NodegroupUpdateConfig = {}) {
  return {
    maxUnavailable: maxUnavailablePercentage ? `${maxUnavailablePercentage}%` : String(maxUnavailable ?? 1),
    updateStrategy: updateStrategy ?? 'DEFAULT',
  };
}

/** An EKS managed node group. We read its Auto Scaling group, and write only to EKS. */
export class NodeGroup implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #catalog: Catalog;
  readonly #api: NodeGroupApi;
  readonly #spec: PoolSpec;
  #members: { name: string; reader: GroupReader } | undefined;

  constructor(catalog: Catalog, address: NodeGroupAddress, spec: PoolSpec) {
    this.#catalog = catalog;
    this.#api = new NodeGroupApi(catalog.account, address);
    this.#spec = spec;
  }

  async head(): Promise<PoolHead> {
    return this.#headOf((await this.#read()).history);
  }

  async observe(question: Question): Promise<PoolView> {
    const { nodegroup, history, running } = await this.#read();
    const { name, reader } = this.#membersOf(nodegroup);
    const [head, group] = await Promise.all([this.#headOf(history), this.#catalog.group(name)]);
    const { view, births } = await reader.look(group, definitionOf(group), { ...question, revisions: [] });
    const upgrade = upgradeOf(history.last);

    const revisions = new Map<string, Revision>();
    const nodes: PoolNode[] = [];
    for (const node of view.nodes) {
      const birth = births.get(node.id);
      // With no update under way or left half done, what the group launches is what the node group runs.
      const current = !birth || (node.revision === view.target.id && (upgrade.state === 'idle' || !birth.origin));
      const key = current ? 'current' : birthKey(birth);
      const revision = revisions.get(key) ?? (current ? head.target : await this.#revisionAt(birth, history));
      revisions.set(key, revision);
      nodes.push({ ...node, revision: revision.id });
    }
    const { status = '', health } = nodegroup;
    const usable = ['ACTIVE', 'UPDATING', 'DEGRADED'].includes(status);
    const issues = (health?.issues ?? []).map(({ code, message }) => `${code}: ${message}`);
    return {
      ...view,
      ...head,
      maximum: undefined,
      nodes,
      revisions: [...new Map([...revisions.values()].map((revision) => [revision.id, revision])).values()],
      traits: { ...view.traits, readEveryMs: 2000, lagMs: 5000 },
      settings: [],
      conflict: usable
        ? view.conflict
        : `${this.#api.subject} is ${status}. Wait until it is active, or take it out of the config.`,
      busy: running && running.type !== 'VersionUpdate' ? `EKS update ${running.id} (${running.type})` : undefined,
      launchErrors: [...view.launchErrors, ...issues],
      upgrade,
    };
  }

  resolve(definition: Json): Promise<Revision> {
    return revisionOfBuild(
      this.#catalog,
      parseAs(buildSchema, definition, `the saved definition of ${this.#api.subject}`),
    );
  }

  async find(reference: string): Promise<Revision> {
    const { nodegroup, history } = await this.#read();
    // What a failed update asked for is no base for the next one.
    const present = history.eras.filter(({ failed }) => !failed).at(-1)?.build ?? history.wanted;
    return revisionOfBuild(
      this.#catalog,
      await referencedBuild(this.#catalog, present, nodegroup.amiType ?? '', reference),
    );
  }

  async obstacle({ source, label }: Revision): Promise<string | undefined> {
    const earlier = buildSchema.safeParse(source).data;
    if (!earlier) return `EKS no longer tells what ${label} was made from`;
    return obstacleTo(this.#catalog, earlier, (await this.#read()).history.wanted);
  }

  async lacks(): Promise<string[] | undefined> {
    const { nodegroupArn: arn = '', tags = {} } = await this.#api.describe();
    return lackedFor(this.#catalog.account, { subject: this.#api.subject, arn, tags }, NODE_GROUP_WRITES);
  }

  async differences(): Promise<Difference[]> {
    return this.#settings(await this.#api.describe(), this.#spec.policy).differences;
  }

  async configure(attempt: Attempt): Promise<undefined> {
    await this.#api.configure(this.#settings(await this.#idle(), this.#spec.policy).config, attempt);
  }

  async begin(to: Revision, policy: Policy, attempt: Attempt): Promise<undefined> {
    const { config, differences } = this.#settings(await this.#idle(), policy);
    if (differences.length === 0) return this.#update(to, policy, attempt);
    // An update takes its limits from the node group, and EKS runs one update at a time.
    await this.#api.configure(config, attempt);
    throw new Failure('conflict', `${this.#api.subject} is taking the policy's limits first`, {
      wayOut: 'Its update begins when that is done.',
    });
  }

  async revert(to: Revision, policy: Policy, attempt: Attempt): Promise<undefined> {
    await this.#idle();
    return this.#update(to, policy, attempt);
  }

  async cancel(): Promise<undefined> {
    throw new Error('an EKS node group update cannot be cancelled');
  }

  async complete(): Promise<undefined> {
    throw new Error('an EKS node group update has no soak to end');
  }

  /** Left without both versions, EKS would also move to the cluster's version and the newest AMI. */
  async #update({ source, label }: Revision, { drain }: Policy, attempt: Attempt): Promise<undefined> {
    const { template, ami } = parseAs(buildSchema, source, `revision ${label}`);
    const force = drain.onTimeout === 'force';
    await this.#api.update(
      { launchTemplate: template, version: ami?.kubernetes, releaseVersion: ami?.release, force },
      attempt,
    );
  }

  async #read() {
    const [nodegroup, updates] = await Promise.all([this.#api.describe(), this.#api.updates()]);
    const running = updates.find(({ status }) => status === 'InProgress');
    return { nodegroup, running, history: historyOf(nodegroup, updates) };
  }

  async #idle(): Promise<Nodegroup> {
    const { nodegroup, running } = await this.#read();
    if (!running) return nodegroup;
    throw new Failure('conflict', `${this.#api.subject} has an update running (${running.id}, ${running.type})`, {
      wayOut: 'EKS runs one at a time, and none can be cancelled. Try again when it has ended.',
    });
  }

  async #headOf({ wanted }: History): Promise<PoolHead> {
    return { target: await revisionOfBuild(this.#catalog, wanted), definition: asJson(wanted) };
  }

  async #revisionAt(birth: Birth, history: History): Promise<Revision> {
    const build = await buildOfNode(this.#catalog, history, birth);
    return build ? revisionOfBuild(this.#catalog, build) : unreadable(birth);
  }

  #membersOf({ resources, status }: Nodegroup) {
    const [{ name } = {}, second] = resources?.autoScalingGroups ?? [];
    if (!name || second) {
      throw new Failure(
        name ? 'invalid' : 'conflict',
        `${this.#api.subject} (${status}) does not have exactly one Auto Scaling group`,
        {
          wayOut: 'Wait until it is active, or take it out of the config.',
        },
      );
    }
    if (this.#members?.name !== name)
      this.#members = { name, reader: new GroupReader(this.#catalog, name, this.#spec.policy.health) };
    return this.#members;
  }

  /** A key that the config does not write keeps the value that the node group has. */
  #settings({ updateConfig: present = {} }: Nodegroup, { maxUnavailable }: Policy) {
    const { written } = this.#spec;
    const limit =
      typeof maxUnavailable === 'number'
        ? { maxUnavailable }
        : { maxUnavailablePercentage: shareOf(maxUnavailable, 100) };
    const config: NodegroupUpdateConfig = {
      ...(written.includes('maxUnavailable') ? limit : present),
      updateStrategy: written.includes('maxSurge') ? 'MINIMAL' : present.updateStrategy,
    };
    const [is, shouldBe] = [describeConfig(present), describeConfig(config)];
    const differences = (['maxUnavailable', 'updateStrategy'] as const)
      .filter((key) => is[key] !== shouldBe[key])
      .map((key) => ({ setting: `updateConfig.${key}`, is: is[key], shouldBe: shouldBe[key] }));
    return { config, differences };
  }
}
