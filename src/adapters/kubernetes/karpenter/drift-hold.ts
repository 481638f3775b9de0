import pMap from 'p-map';
import { HOUR_MS, MINUTE_MS } from '../../../rollout/model/policy.ts';
import type { ReleaseView } from '../../../rollout/model/pool.ts';
import { type Api, CONCURRENCY } from '../api.ts';
import { DO_NOT_DISRUPT } from '../do-not-disrupt.ts';
import { isReady, type NodeObject } from '../objects.ts';
import { type Budget, holds, type Member, NODE_CLAIMS, NODE_POOLS, type NodePoolObject, patchRead } from './objects.ts';

// How drift is held. Between rollouts a budget of ours allows none. A budget limits only how many nodes go at once, so
// before it is opened every Node but the released ones gets `do-not-disrupt`. If the runner dies, no further node goes.

/** On the NodePool, with the `nodes` of our budget. */
const OUR_BUDGET = 'noderoll.io/drift-budget';
/** On a Node whose `do-not-disrupt` is ours. */
const OUR_HOLD = 'noderoll.io/holds-drift';
const [SHUT, OPEN] = ['0', '100%'];

/** `absent`: it was never added. `undone`: someone has taken it out, and left our annotation. */
export type BudgetState = 'absent' | 'undone' | 'shut' | 'open';

function indexOfOurs({ metadata, spec }: NodePoolObject): number {
  return spec.disruption.budgets.findLastIndex(
    ({ nodes, reasons, schedule }) =>
      nodes === metadata.annotations[OUR_BUDGET] && reasons?.join() === 'Drifted' && schedule === undefined,
  );
}

export function budgetStateOf(pool: NodePoolObject): BudgetState {
  const ours = pool.metadata.annotations[OUR_BUDGET];
  if (ours === undefined) return 'absent';
  if (indexOfOurs(pool) < 0) return 'undone';
  return ours === SHUT ? 'shut' : 'open';
}

const ownersBudgets = (pool: NodePoolObject): Budget[] =>
  pool.spec.disruption.budgets.filter((_, index) => index !== indexOfOurs(pool));

/** With no `to`, our budget is taken out. */
export function setBudget(
  api: Api,
  pool: NodePoolObject,
  to: 'shut' | 'open' | undefined,
  signal: AbortSignal,
): Promise<void> {
  const nodes = to && (to === 'shut' ? SHUT : OPEN);
  const budgets = [...ownersBudgets(pool), ...(nodes ? [{ nodes, reasons: ['Drifted'] }] : [])];
  return patchRead(
    api,
    NODE_POOLS,
    pool,
    { annotations: { [OUR_BUDGET]: nodes ?? null }, spec: { disruption: { budgets } } },
    signal,
  );
}

/** The owner's budgets that allow no drift while they are active. */
export function closedBudgets(pool: NodePoolObject): Budget[] {
  return ownersBudgets(pool).filter(
    ({ nodes, reasons }) => Number.parseInt(nodes, 10) === 0 && (reasons?.includes('Drifted') ?? true),
  );
}

const isHeldByUs = (node: NodeObject): boolean => OUR_HOLD in node.metadata.annotations;
const isHeld = (node: NodeObject): boolean => node.metadata.annotations[DO_NOT_DISRUPT] === 'true';
export const isHeldByOwner = ({ node }: Member): boolean => node !== undefined && isHeld(node) && !isHeldByUs(node);
export const isGoing = ({ claim }: Member): boolean => claim.metadata.deletionTimestamp !== undefined;
/** Karpenter disrupts only a node that is Initialized, and counts one that is not Ready against the budget. */
const isSound = ({ claim, node }: Member): boolean =>
  holds(claim, 'Initialized') && node !== undefined && isReady(node.status.conditions);

const nodesOf = (members: readonly Member[]): NodeObject[] =>
  members.flatMap((member) => (isGoing(member) ? [] : (member.node ?? [])));

async function setHold(api: Api, nodes: readonly NodeObject[], on: boolean, signal: AbortSignal): Promise<void> {
  const value = on ? 'true' : null;
  const body = { metadata: { annotations: { [DO_NOT_DISRUPT]: value, [OUR_HOLD]: value } } };
  const patch = ({ metadata }: NodeObject) =>
    api.write({ method: 'PATCH', path: `/api/v1/nodes/${metadata.name}`, body, signal }, [404]);
  await pMap(nodes, patch, { concurrency: CONCURRENCY });
}

export const liftHolds = (api: Api, members: readonly Member[], signal: AbortSignal): Promise<void> =>
  setHold(api, nodesOf(members).filter(isHeldByUs), false, signal);

function delayOf(pool: NodePoolObject): ReleaseView['delay'] {
  const scheduled = closedBudgets(pool);
  const msOf = ({ duration = '' }: Budget): number =>
    Number(/(\d+)h/.exec(duration)?.[1] ?? 0) * HOUR_MS + Number(/(\d+)m/.exec(duration)?.[1] ?? 0) * MINUTE_MS;
  const named = scheduled.map(
    ({ schedule, duration }) => ` The NodePool's own budget allows no drift for ${duration} from "${schedule}".`,
  );
  return {
    text: `Karpenter says why in the events of the NodeClaim, such as a PodDisruptionBudget or a pod that is not to be disrupted.${named.join('')}`,
    ms: Math.max(0, ...scheduled.map(msOf)),
  };
}

export function releaseViewOf(pool: NodePoolObject, members: readonly Member[], hasStalePin: boolean): ReleaseView {
  const state = budgetStateOf(pool);
  const nodes = nodesOf(members);
  // A Node that is not sound yet shows as released until it is held, since it may become so at any moment.
  const free = members.filter((member) => !isGoing(member) && member.node && !isHeld(member.node));
  const holdsAreRight = state === 'undone' ? nodes.every(isHeld) : state !== 'open' && !nodes.some(isHeldByUs);
  return {
    released: state === 'shut' ? undefined : free.map(({ claim }) => claim.metadata.name),
    going: members.flatMap((member) =>
      isGoing(member) && !holds(member.claim, 'InstanceTerminating') ? [member.claim.metadata.name] : [],
    ),
    atRest: holdsAreRight && !hasStalePin,
    delay: delayOf(pool),
  };
}

/**
 * Karpenter hears of Nodes and of NodePools by separate watches, so the budget is opened only by a call that finds every
 * other Node held already. A released node that it would never disrupt is deleted, which it answers with a drain.
 */
export async function release(
  api: Api,
  pool: NodePoolObject,
  members: readonly Member[],
  names: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const state = budgetStateOf(pool);
  if (state === 'absent') await setBudget(api, pool, 'shut', signal);
  const chosen = members.filter(({ claim }) => names.includes(claim.metadata.name));
  const unheld = nodesOf(members.filter((member) => !chosen.includes(member))).filter((node) => !isHeld(node));
  await setHold(api, unheld, true, signal);
  await liftHolds(api, chosen, signal);
  for (const { claim } of chosen.filter((member) => !isGoing(member) && !isSound(member))) {
    const { name, uid } = claim.metadata;
    await api.write(
      { method: 'DELETE', path: `${NODE_CLAIMS}/${name}`, body: { preconditions: { uid } }, signal },
      [404, 409],
    );
  }
  if (state === 'shut' && unheld.length === 0) await setBudget(api, pool, 'open', signal);
}

/**
 * As in `release`, this takes two calls: one shuts the budget, and a later one that finds it shut lifts the Nodes'
 * holds. If someone has removed our budget, only those holds can stop drift, so every Node gets one.
 */
export function shut(api: Api, pool: NodePoolObject, members: readonly Member[], signal: AbortSignal): Promise<void> {
  const state = budgetStateOf(pool);
  if (state === 'open') return setBudget(api, pool, 'shut', signal);
  if (state !== 'undone') return liftHolds(api, members, signal);
  return setHold(
    api,
    nodesOf(members).filter((node) => !isHeld(node)),
    true,
    signal,
  );
}
