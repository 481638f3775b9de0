/** Rules 3, 4, 7 and 8: one rollout at a time, and the pool as each must leave it. */
export function endingRules({ world, rollouts, commands, machines, owner, excuses, on }, breach) {
  const { group, cluster } = world;
  const spread = () => Math.max(...group.countByZone().values()) - Math.min(...group.countByZone().values());
  let ownersMaximum = group.maximum;

  on('began', (rollout) => {
    rollout.evenZones = world.traits.rebalances && spread() <= 1;
  });
  on('recorded', (before, after) => {
    if (before.id && after.id && before.id !== after.id) breach(3, 'a second rollout replaced the first');
  });
  on('denied', () => {
    const rollout = rollouts.current();
    if (rollout) rollout.deniedAtOnce ??= rollout.lastRemovalAt === undefined;
  });

  function checkSize(rollout) {
    const { low, high } = owner.size();
    const mayKeepSurge = () =>
      excuses.abortKeepsSurge(rollout, high) ||
      excuses.allWereSkipped() ||
      excuses.isWithoutCluster(rollout.since, 'release');
    if (!world.isSupervised && (group.desired < low || (group.desired > high && !mayKeepSurge())))
      breach(4, `the size ended at ${group.desired}, outside ${low} to ${high}`);
    if (group.maximum > Math.max(ownersMaximum, high, group.desired) || group.maximum < ownersMaximum)
      breach(8, `the maximum ended at ${group.maximum}`);
    ownersMaximum = group.maximum;
  }

  const wasRemovedIn = ({ since }, { removedByUs, leftAt }) => removedByUs && leftAt >= since;

  function checkNothingIsLeft(rollout) {
    const left = [...(cluster?.nodes.values() ?? [])].filter(
      ({ machine, marks }) =>
        marks.length > 0 || (wasRemovedIn(rollout, machines.historyOf(machine)) && !excuses.removalsWereLost(rollout)),
    );
    const isCutOff = excuses.isWithoutCluster(rollout.since, 'abort', 'rollback', 'release');
    if (left.length > 0 && !isCutOff) breach(8, `left behind: ${left.map(({ name, marks }) => `${name} [${marks}]`)}`);
    if (group.live().some((machine) => machine.protected)) breach(8, 'a protection was left behind');
    if (group.rebalancing !== world.traits.rebalances) breach(8, 'rebalancing was left off');
    if (rollout.evenZones && spread() > 1 && !excuses.zonesUpset(rollout))
      breach(8, `the zones ended at ${[...group.countByZone().values()]}`);
  }

  /** Another node goes only if it came during the rollout, or the owner resized the pool. */
  on('leaving', (machine) => {
    const rollout = rollouts.current();
    if (
      rollout?.cause !== 'nodes' ||
      !machines.historyOf(machine).removedByUs ||
      machine.launchedAt >= rollout.readAt - world.traits.lagMs
    )
      return;
    const isNamed = commands.since(rollout.readAt, 'start').some(({ nodes }) => nodes?.includes(machine.id));
    const isTakingBack = rollout.tookItselfBack || commands.since(rollout.since, 'abort', 'release').length > 0;
    if (!isNamed && !isTakingBack && !owner.resizedSince(rollout.readAt) && machines.isSound(machine))
      breach('end', `start --node removed ${machine.id}, which nobody named`);
  });

  function checkOutcome(rollout, call) {
    const { outcome, cause, to, since } = rollout;
    const live = group.live();
    if (outcome === 'succeeded' && cause === 'change') {
      const old = live.find(({ image, launchedAt }) => image.name !== to && launchedAt < since);
      if (old) breach(7, `it succeeded with ${old.id} left`);
    }
    if (outcome === 'rolled-back' && to !== rollout.from) {
      if (group.image().name === to && !excuses.repointedUnseen(call))
        breach(7, `it rolled back, and the pool still launches ${to}`);
      const bad = live.find((machine) => machine.image.name === to && !excuses.launchedPastOurPin(machine, rollout));
      if (bad) breach(7, `it rolled back with ${bad.id} of ${to} left`);
    }
    // Only a rollout that is denied a write before it has removed a node takes itself back.
    if (
      outcome === 'aborted' &&
      rollout.lastRemovalAt &&
      !rollout.deniedAtOnce &&
      commands.since(since, 'abort', 'release').length === 0
    )
      breach('end', 'it aborted half way, and nobody asked it to');
  }

  on('ended', (rollout, call) => {
    if (group.deleted) return;
    checkSize(rollout);
    checkNothingIsLeft(rollout);
    checkOutcome(rollout, call);
  });
}
