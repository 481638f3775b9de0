import { withWayOut } from '../../../rollout/model/wording.ts';
import { budgetStateOf, closedBudgets } from './drift-hold.ts';
import { isFoughtOver } from './image-pin.ts';
import { conditionOf, type NodeClassObject, type NodePoolObject } from './objects.ts';

// What a person must know of a NodePool: why we keep our hands off it, and what a rollout risks there.

function undone(what: string, group: string, kind: string, fields: readonly string[]): string {
  const argo = `ignoreDifferences: [{group: ${group}, kind: ${kind}, jsonPointers: [${fields.join(', ')}]}]`;
  return withWayOut(
    `Someone has undone ${what}, as Argo CD and Flux do with a field that Git holds.`,
    `For Argo CD, add the sync option RespectIgnoreDifferences=true and ${argo}. For Flux, annotate the object in Git with kustomize.toolkit.fluxcd.io/ssa: IfNotPresent. Then run: noderoll apply`,
  );
}

export function fightOverPin(nodeClass: NodeClassObject | undefined): string | undefined {
  if (!nodeClass || !isFoughtOver(nodeClass)) return undefined;
  return undone(`our pin of the EC2NodeClass ${nodeClass.metadata.name} twice`, 'karpenter.k8s.aws', 'EC2NodeClass', [
    '/spec/amiSelectorTerms',
    '/spec/amiFamily',
  ]);
}

export function conflictOf(pool: NodePoolObject, nodeClass: NodeClassObject | undefined): string | undefined {
  const title = `NodePool ${pool.metadata.name}`;
  if (budgetStateOf(pool) === 'undone')
    return undone(`our budget on the ${title}`, 'karpenter.sh', 'NodePool', ['/spec/disruption/budgets']);
  const closed = closedBudgets(pool).find(({ schedule }) => schedule === undefined);
  if (closed)
    return withWayOut(
      `The ${title} has a budget of its own that never allows drift: ${JSON.stringify(closed)}.`,
      'Take it out, or leave Drifted out of its reasons. Ours holds drift after noderoll apply',
    );
  const ready = nodeClass && conditionOf(nodeClass, 'Ready');
  if (nodeClass && ready?.status === 'False')
    return withWayOut(
      `The EC2NodeClass ${nodeClass.metadata.name} is not ready: ${ready.message || ready.reason}.`,
      'Mend that',
    );
  return fightOverPin(nodeClass);
}

/** `others` are the NodePools of the same NodeClass. */
export function caveatsOf(pool: NodePoolObject, others: readonly NodePoolObject[]): string[] {
  const { kind, name } = pool.spec.template.spec.nodeClassRef;
  const shared = others.map((other) => {
    const held =
      budgetStateOf(other) === 'absent'
        ? 'Its drift is not held, so it takes every new image with no gate, and'
        : 'Its drift is held too, and';
    return `NodePool ${other.metadata.name} shares the ${kind} ${name}. ${held} a pin changes what it launches as well.`;
  });
  const unheld =
    'Drift is not held, so Karpenter rolls out a new image before any gate has judged it. To hold it, run: noderoll apply';
  return [...(budgetStateOf(pool) === 'absent' ? [unheld] : []), ...shared];
}

export const WEAKER = [
  'Karpenter launches and drains. It takes a new node as good once that is Initialized, so the gates judge it only after its old node has begun to go.',
  'Expiry, interruption, consolidation and scale-outs go on, and bring the new image without waiting for a stage.',
];
