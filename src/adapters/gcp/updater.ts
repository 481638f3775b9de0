import type { PoolSpec } from '../../ports/cloud.ts';
import { Failure } from '../../ports/failure.ts';
import type { Attempt, Difference, Operation, ProviderUpgrade } from '../../ports/pool.ts';
import type { Amount } from '../../rollout/model/amount.ts';
import type { Policy } from '../../rollout/model/policy.ts';
import type { PoolView, Revision, UpgradeView } from '../../rollout/model/pool.ts';
import type { Question } from '../../rollout/model/question.ts';
import { planHealing } from './autohealing.ts';
import type { Catalog } from './catalog.ts';
import { ownerConflict } from './conflicts.ts';
import { checkFirewall } from './firewall.ts';
import { GroupReader } from './group-reader.ts';
import { type Limit, type Manager, mainTemplate, patchManager, readManager, versionsOf, zonesOf } from './manager.ts';
import { briefly, finish, operationOf } from './operations.ts';
import { nameOf } from './paths.ts';
import { lackedForGroup } from './permissions.ts';
import { imageOf, isFamily } from './properties.ts';
import { resolveTemplate, templateFor } from './revisions.ts';

const LIMITS = ['maxSurge', 'maxUnavailable'] as const;
const FEWEST_FOR_PERCENT = 10;

const WEAKER = [
  "Google's updater drains nothing: it deletes nodes with their pods running.",
  'It does not wait for our gates, so it may replace more nodes before a failure stops it.',
  'It compares templates by name: if the old one was deleted or names an image family, a rollback replaces every node.',
];

/** A patch is merged, so the form that is not used must be cleared. */
function limitFor(amount: Amount) {
  return typeof amount === 'number'
    ? { fixed: amount, percent: null }
    : { fixed: null, percent: Number.parseFloat(amount) };
}

function amountOf(limit: Limit | undefined): Amount | undefined {
  return limit?.percent === undefined ? limit?.fixed : `${limit.percent}%`;
}

const isReached = ({ status }: Manager): boolean => status.versionTarget?.isReached === true;

function recreatesInPlace({ status, updatePolicy }: Manager): boolean {
  return status.stateful?.hasStatefulConfig === true || updatePolicy.replacementMethod === 'RECREATE';
}

/** PROACTIVE applies pending all-instances and per-instance configs as well as a version. */
function hasNothingPending(manager: Manager): boolean {
  const { allInstancesConfig, stateful } = manager.status;
  return (
    isReached(manager) &&
    allInstancesConfig?.effective !== false &&
    stateful?.perInstanceConfigs?.allEffective !== false
  );
}

/** Google has no cancel. Its own `stop-proactive-update` makes the policy OPPORTUNISTIC, and so do we. */
function upgradeOf(manager: Manager, launchErrors: readonly string[]): UpgradeView {
  const about = { cancels: true, weaker: WEAKER };
  if (isReached(manager)) return { ...about, state: 'idle', detail: 'every instance has its version' };
  if (manager.updatePolicy.type !== 'PROACTIVE')
    return { ...about, state: 'stopped', detail: 'its update policy is OPPORTUNISTIC' };
  return { ...about, state: 'running', detail: ["Google's updater", ...launchErrors].join(': ') };
}

/** A managed instance group whose own updater replaces the nodes. */
export class Updater extends GroupReader implements ProviderUpgrade {
  readonly kind = 'provider';
  readonly #spec: PoolSpec;

  constructor(catalog: Catalog, path: string, spec: PoolSpec) {
    super(catalog, path, spec.policy.health.port);
    this.#spec = spec;
  }

  async observe(question: Question): Promise<PoolView> {
    const { manager, view } = await this.look(question);
    const upgrade = upgradeOf(manager, view.launchErrors);
    return {
      ...view,
      // Google does not promise a recreated machine a new ID, and it must be new to our gates.
      nodes: recreatesInPlace(manager)
        ? view.nodes.map((node) => ({ ...node, id: `${node.id}.${node.revision.slice(-6)}` }))
        : view.nodes,
      conflict: view.conflict ?? this.#misfit(manager, this.#spec.policy),
      // Until our own patch is done, the group shows what came before it.
      upgrade: view.busy === undefined ? upgrade : { ...upgrade, state: 'stopping', detail: view.busy },
    };
  }

  async lacks(): Promise<string[] | undefined> {
    const healing = this.#spec.policy.repair ? ['compute.healthChecks.create', 'compute.healthChecks.use'] : [];
    return lackedForGroup(this.catalog, await readManager(this.api, this.path), healing);
  }

  async differences(): Promise<Difference[]> {
    const { manager, healing } = await this.#survey();
    const { updatePolicy: present } = manager;
    const wanted = this.#restingPolicy(manager);
    const limits = this.#writtenLimits().map((key) => ({
      setting: `updatePolicy.${key}`,
      is: String(amountOf(present[key]) ?? 'none'),
      shouldBe: String(this.#spec.policy[key]),
    }));
    const others = (['type', 'minimalAction', 'mostDisruptiveAllowedAction'] as const).map((key) => {
      const is = present[key] ?? (key === 'type' ? 'OPPORTUNISTIC' : 'REPLACE');
      return { setting: `updatePolicy.${key}`, is, shouldBe: wanted[key] };
    });
    return [...others, ...limits, ...(healing?.differences ?? [])].filter(({ is, shouldBe }) => is !== shouldBe);
  }

  async configure(attempt: Attempt): Promise<Operation> {
    const { manager, healing } = await this.#survey();
    const patch = { updatePolicy: this.#restingPolicy(manager), autoHealingPolicies: await healing?.prepare(attempt) };
    await finish(this.api, await patchManager(this.api, manager, patch, attempt), attempt);
    return undefined;
  }

  async begin(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation> {
    const manager = await readManager(this.api, this.path, attempt.signal);
    const [present] = versionsOf(manager);
    const template = mainTemplate(versionsOf(manager));
    const keeps = (await resolveTemplate(this.catalog, template)).id === to.id;
    const floats = keeps && isFamily(imageOf((await this.catalog.readTemplate(template)).properties, template));
    const instanceTemplate = keeps ? template : await templateFor(this.catalog, to, attempt);
    // The updater does not notice a new image in a family. A new name for the version makes it replace the nodes.
    const versions = [{ name: floats ? `noderoll-${to.id}` : present?.name, instanceTemplate }];
    return this.#patch(manager, { versions, updatePolicy: this.#updatePolicy(manager, policy) }, attempt);
  }

  revert(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation> {
    return this.begin(to, policy, attempt);
  }

  async cancel(attempt: Attempt): Promise<Operation> {
    const manager = await readManager(this.api, this.path, attempt.signal);
    return this.#patch(manager, { updatePolicy: { type: 'OPPORTUNISTIC' } }, attempt);
  }

  async complete(): Promise<Operation> {
    throw new Error("an instance group's updater has no soak to end");
  }

  async #patch(manager: Manager, patch: object, attempt: Attempt): Promise<Operation> {
    return operationOf(await briefly(this.api, await patchManager(this.api, manager, patch, attempt), attempt));
  }

  #writtenLimits(): (typeof LIMITS)[number][] {
    return LIMITS.filter((key) => this.#spec.written.includes(key));
  }

  /** With less than REPLACE, a changed node would keep its boot disk, and not be new to our gates. */
  #updatePolicy({ status }: Manager, policy: Policy) {
    return {
      type: 'PROACTIVE',
      minimalAction: 'REPLACE',
      mostDisruptiveAllowedAction: 'REPLACE',
      ...(status.stateful?.hasStatefulConfig && { replacementMethod: 'RECREATE' }),
      ...Object.fromEntries(this.#writtenLimits().map((key) => [key, limitFor(policy[key])])),
    };
  }

  /** `apply` starts nothing, so a group with outdated nodes keeps its type until a rollout begins. */
  #restingPolicy(manager: Manager) {
    const wanted = this.#updatePolicy(manager, this.#spec.policy);
    if (hasNothingPending(manager)) return wanted;
    const {
      type = 'OPPORTUNISTIC',
      minimalAction = 'REPLACE',
      mostDisruptiveAllowedAction = 'REPLACE',
    } = manager.updatePolicy;
    // A PROACTIVE updater that may only refresh or restart leaves the replacements undone. Allowed to REPLACE, it would
    // begin them at once.
    return type === 'PROACTIVE' ? { ...wanted, minimalAction, mostDisruptiveAllowedAction } : { ...wanted, type };
  }

  /** Why this group's updater cannot take the policy, where only the group tells. */
  #misfit(manager: Manager, policy: Policy): string | undefined {
    const subject = `Instance group ${nameOf(this.path)}`;
    const zones = zonesOf(manager).length;
    for (const key of this.#writtenLimits()) {
      const amount = policy[key];
      if (typeof amount === 'string' && manager.targetSize < FEWEST_FOR_PERCENT)
        return `${subject} has ${manager.targetSize} nodes, and Google takes a percentage only from ${FEWEST_FOR_PERCENT}. Write ${key} as a count.`;
      if (typeof amount === 'number' && amount > 0 && amount < zones)
        return `${subject} has ${zones} zones, so Google takes 0 or at least ${zones}. Change ${key}.`;
    }
    const surge = this.#spec.written.includes('maxSurge') ? policy.maxSurge : amountOf(manager.updatePolicy.maxSurge);
    if (!recreatesInPlace(manager) || Number.parseFloat(String(surge ?? 0)) === 0) return undefined;
    return `${subject} recreates its nodes in place, which allows no surge. Write maxSurge: 0, and a maxUnavailable.`;
  }

  /** What `apply` needs. It fails for a group that cannot take the policy. */
  async #survey() {
    const { policy, name } = this.#spec;
    const manager = await readManager(this.api, this.path);
    const { properties } = await this.catalog.readTemplate(mainTemplate(versionsOf(manager)));
    const reason = ownerConflict(manager, properties) ?? this.#misfit(manager, policy);
    if (reason) throw new Failure('invalid', `${name}: ${reason}`, { wayOut: 'Then run: noderoll apply' });
    const healing = policy.repair && (await planHealing(this.api, manager, policy.health));
    if (healing?.differences.length) await checkFirewall(this.api, this.path, properties, policy.health.port);
    return { manager, healing };
  }
}
