import { NODE_CLAIMS } from './crds.ts';
import { create, taint } from './node-claims.ts';
import { holds, isDeleted, nameOf, PODS_A_NODE } from './objects.ts';

// What makes and takes a NodePool's nodes. The paths are in kubernetes-sigs/karpenter, under pkg/controllers.
// `commands` holds, by claim, the names of the claims that must be Initialized before it is deleted.

const CONSOLIDATE_AFTER_MS = 6000;

const isMarked = (commands, { claim }) => isDeleted(claim) || commands.has(nameOf(claim));

/** How many more nodes the pods need, if `going` goes too. provisioning/provisioner.go counts the pods of marked nodes as pending. */
function shortfall(commands, { members, pending }, going) {
  const pods = pending.length + members.reduce((sum, { pods }) => sum + pods.length, 0);
  const staying = members.filter((member) => member !== going && !isMarked(commands, member));
  return Math.max(0, Math.ceil(pods / PODS_A_NODE) - staying.length);
}

const launch = (api, pool, count) => Promise.all(Array.from({ length: count }, () => create(api, pool).then(nameOf)));

/** disruption/helpers.go: the strictest budget, less the nodes that are not Ready or going. Here a schedule is always active. */
function allowed(commands, { pool, members }, reason) {
  const counted = members.filter(({ claim }) => holds(claim, 'Initialized') && !holds(claim, 'InstanceTerminating'));
  const limits = pool.spec.disruption.budgets
    .filter(({ reasons }) => reasons?.includes(reason) ?? true)
    .map(({ nodes }) =>
      nodes.endsWith('%') ? Math.ceil((Number.parseInt(nodes, 10) * counted.length) / 100) : +nodes,
    );
  return (
    Math.min(...limits) - counted.filter((one) => isMarked(commands, one) || !holds(one.node ?? {}, 'Ready')).length
  );
}

/** disruption/controller.go tries emptiness.go, drift.go and singlenodeconsolidation.go in this order. types.go says what may go. */
function choose(commands, objects) {
  const candidates = objects.members.filter(
    (member) =>
      member.node &&
      holds(member.claim, 'Initialized') &&
      !isMarked(commands, member) &&
      member.node.metadata.annotations?.['karpenter.sh/do-not-disrupt'] !== 'true',
  );
  const consolidatable = candidates.filter(
    (member) =>
      objects.pool.spec.disruption.consolidateAfter !== 'Never' &&
      Date.now() - Date.parse(member.node.metadata.creationTimestamp) > CONSOLIDATE_AFTER_MS &&
      shortfall(commands, objects, member) === 0,
  );
  const isEmpty = ({ pods }) => pods.length === 0;
  const drifted = candidates.filter(({ claim }) => holds(claim, 'Drifted'));
  return [
    ['Empty', consolidatable.find(isEmpty)],
    ['Drifted', drifted.find(isEmpty) ?? drifted[0]],
    ['Underutilized', consolidatable[0]],
  ].find(([reason, member]) => member && allowed(commands, objects, reason) > 0);
}

/** disruption/queue.go: once begun, a command heeds no budget or annotation. It ends only if a replacement is lost. */
async function carryOn({ kube, commands }, { members }) {
  for (const { claim, node } of members.filter((member) => commands.has(nameOf(member.claim)))) {
    const replacements = commands
      .get(nameOf(claim))
      .map((name) => members.find((member) => nameOf(member.claim) === name && !isDeleted(member.claim))?.claim);
    if (isDeleted(claim)) commands.delete(nameOf(claim));
    else if (replacements.includes(undefined))
      await taint(kube, node, false).then(() => commands.delete(nameOf(claim)));
    else if (replacements.every((one) => holds(one, 'Initialized')))
      await kube.api.delete(`${NODE_CLAIMS}/${nameOf(claim)}`);
  }
}

export async function provisionAndDisrupt(rig, objects) {
  const { kube, commands, disrupted } = rig;
  await carryOn(rig, objects);
  if (!holds(objects.nodeClass, 'Ready')) return;
  const missing = shortfall(commands, objects);
  if (missing > 0) return launch(kube.api, objects.pool, missing);
  const [reason, member] = choose(commands, objects) ?? [];
  if (!member) return;
  const { claim, node } = member;
  await taint(kube, node, true);
  commands.set(nameOf(claim), await launch(kube.api, objects.pool, shortfall(commands, objects, member)));
  disrupted.push({ pool: nameOf(objects.pool), claim: nameOf(claim), image: claim.status.imageID, reason });
}
