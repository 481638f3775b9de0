import type { ClusterNode } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { HealthPolicy } from '../model/policy.ts';
import type { PoolNode } from '../model/pool.ts';
import type { Rollout, Watch } from '../state/record.ts';
import { isOnTrial, presentNodes, type Role, rolesOf } from '../state/roles.ts';
import { failing, portReader, type Reading, readingOf, unknown } from './reading.ts';
import { workloadGate } from './workload-gate.ts';

export type Health = 'booting' | 'healthy' | 'suspect' | 'unhealthy' | 'unknown';

/** A node of the pool, with all that this step knows of it. */
export interface AssessedNode {
  readonly node: PoolNode;
  readonly kube: ClusterNode | undefined;
  readonly role: Role;
  /** Of a revision on trial, or failed in this leg: Ready is not enough for it to count. */
  readonly onTrial: boolean;
  readonly reading: Reading;
  readonly health: Health;
  readonly watch: Watch | undefined;
  /** Known to serve, so other nodes may be drained on the strength of it. */
  readonly serving: boolean;
  /** Known not to serve, so draining it costs nothing. A node can be neither. */
  readonly down: boolean;
}

type Look = Pick<AssessedNode, 'node' | 'kube' | 'role' | 'onTrial' | 'reading'> & {
  readonly before: Watch | undefined;
};

/** A fresh node is watched from its launch until `bootTimeout` has passed. An older one is past booting. */
export function watchBefore(rollout: Rollout, node: PoolNode, role: Role, now: number): Watch | undefined {
  const known = rollout.watch[node.id];
  if (known || role !== 'fresh') return known;
  const since = Math.min(node.launchedAt ?? now, now);
  const young = now - since <= rollout.policy.health.bootTimeoutMs || node.state === 'starting';
  return young ? { since, proven: false, streak: 0, countedAt: 0 } : undefined;
}

function looksAt(rollout: Rollout, observation: Observation): Look[] {
  const roleOf = rolesOf(rollout);
  const portOf = portReader(observation, rollout.policy.health);
  const looks = presentNodes(rollout, observation.pool).map((node): Look => {
    const role = roleOf(node);
    const onTrial = role === 'fresh' || isOnTrial(rollout, node);
    const reading = readingOf(node, portOf(node), observation, onTrial);
    const before = watchBefore(rollout, node, role, observation.at);
    return { node, kube: observation.cluster?.nodes.get(node.id), role, onTrial, reading, before };
  });
  const newNames = looks.flatMap(({ onTrial, kube }) => (onTrial && kube ? [kube.name] : []));
  const faultOn = workloadGate(rollout, observation, newNames);
  return looks.map((look) => {
    if (!look.onTrial || !look.kube || look.reading.kind !== 'pass') return look;
    const booting = look.before?.proven === false;
    if (booting && !observation.pods.has(look.kube.name)) return { ...look, reading: unknown('its pods are next') };
    const fault = faultOn(look.kube.name, booting);
    return fault ? { ...look, reading: failing(fault) } : look;
  });
}

function mostlyFail(looks: readonly Look[]): boolean {
  return looks.filter(({ reading }) => reading.kind === 'fail').length * 2 > looks.length;
}

/** Says why a new node's failure is not its revision's doing: the old nodes fail too, or one whole zone does. */
function alibis(looks: readonly Look[], { forced, outage }: Rollout): (zone: string) => string | undefined {
  const settled = looks.filter(({ node, before }) => node.state === 'running' && before?.proven !== false);
  const witnesses = forced ? [] : settled.filter(({ onTrial, reading }) => !onTrial && reading.kind !== 'unknown');
  // The last old node may go in the middle of an outage. That does not make the outage the revision's doing.
  const stillBlind = !forced && outage && witnesses.length === 0;
  const nonePass = looks.every(({ reading }) => reading.kind !== 'pass');
  const alibiOf = (zone: string): string | undefined => {
    if (stillBlind && nonePass) return 'no node has passed since the old ones failed alike';
    if (mostlyFail(witnesses)) return 'the old nodes fail alike';
    if (mostlyFail(witnesses.filter(({ node }) => node.zone === zone))) return `the old nodes in ${zone} fail alike`;
    const here = settled.filter(({ node }) => node.zone === zone);
    const elsewhere = settled.filter(({ node, role }) => node.zone !== zone && role === 'fresh');
    const isDown = here.length > 1 && here.every(({ reading }) => reading.kind === 'fail');
    const isAlone = elsewhere.length > 0 && elsewhere.every(({ reading }) => reading.kind === 'pass');
    return isDown && isAlone ? `every node in ${zone} fails, and no new node elsewhere` : undefined;
  };
  const known = new Map<string, string | undefined>();
  return (zone) => {
    if (!known.has(zone)) known.set(zone, alibiOf(zone));
    return known.get(zone);
  };
}

function booting(before: Watch, reading: Reading, health: HealthPolicy, at: number): [Health, Watch] {
  const overdue = at - before.since > health.bootTimeoutMs;
  if (reading.kind === 'pass') {
    if (before.streak > 0 && at - before.countedAt < health.intervalMs) return ['booting', before];
    const streak = before.streak + 1;
    const proven = streak >= health.healthyAfter;
    return [proven ? 'healthy' : 'booting', { since: before.since, proven, streak, countedAt: at }];
  }
  const watch = { ...before, streak: 0, detail: reading.detail };
  if (reading.kind === 'unknown') return [overdue ? 'unknown' : 'booting', watch];
  return [overdue || reading.decisive ? 'unhealthy' : 'booting', watch];
}

function judged({ node, before, reading }: Look, health: HealthPolicy, at: number): [Health, Watch | undefined] {
  if (before && !before.proven) return booting(before, reading, health, at);
  const since = before?.since ?? node.launchedAt ?? at;
  if (reading.kind !== 'fail') {
    // Forgotten too early, it would be taken for a booting node again.
    const remembered = before && (node.launchedAt === undefined || at - since <= 2 * health.bootTimeoutMs);
    const calm = before && before.streak < 0 ? { since, proven: true, streak: 0, countedAt: at } : before;
    return [reading.kind === 'pass' ? 'healthy' : 'unknown', remembered ? calm : undefined];
  }
  const failures = Math.max(0, -(before?.streak ?? 0));
  const counts =
    failures === 0 || (failures < health.unhealthyAfter && at - (before?.countedAt ?? 0) >= health.intervalMs);
  const watch = counts ? { since, proven: true, streak: -failures - 1, countedAt: at, detail: reading.detail } : before;
  return [failures + Number(counts) >= health.unhealthyAfter || reading.decisive ? 'unhealthy' : 'suspect', watch];
}

/** The health of every present node. Each member's `watch` is what the record should keep of it. */
export function assess(rollout: Rollout, observation: Observation): AssessedNode[] {
  const looks = looksAt(rollout, observation);
  const alibiFor = alibis(looks, rollout);
  return looks.map((look) => {
    const { node, kube, role, onTrial } = look;
    const accused = role === 'fresh' && look.reading.kind === 'fail' && !look.reading.decisive;
    const alibi = accused && node.state === 'running' ? alibiFor(node.zone) : undefined;
    const reading = alibi ? unknown(`${look.reading.detail}; ${alibi}`) : look.reading;
    const [health, watch] = judged({ ...look, reading }, rollout.policy.health, observation.at);

    const isReadyOld = !onTrial && kube !== undefined && kube.ready && !kube.departing;
    const works = isReadyOld || (role === 'fresh' ? health === 'healthy' : reading.kind === 'pass');
    const withdrawn = node.id in rollout.drains || kube?.marks.includes('cordon') === true;
    const neverServed = node.state === 'starting' || (onTrial && watch?.proven === false);
    const down = !isReadyOld && reading.kind === 'fail' && (health === 'unhealthy' || neverServed);
    return { node, kube, role, onTrial, reading, health, watch, serving: works && !withdrawn, down };
  });
}
