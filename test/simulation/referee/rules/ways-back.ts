/** Three sweeps, a lease, and a step that waits for a silent cluster. */
const STOPS_WITHIN_MS = 90_000;
const HALTS_WITHIN_MS = 15 * 60_000;

/** Rules 13 and 14, and the pool as rules 7 and 8 want it once all is over. */
export function wayBackRules({ world, calls, rollouts, commands, owner, excuses, on }, breach) {
  const { group, cluster, clock } = world;
  let calmSince;
  let launchesBadSince;
  const launchesBad = () => {
    const { name } = group.image();
    // Under `onFailure: pause`, and after `start --force`, a person decides.
    const isChosen = rollouts.current()?.to === name && !rollouts.current().goingBack;
    return (
      !world.roller &&
      !group.deleted &&
      rollouts.good() &&
      rollouts.good() !== name &&
      rollouts.isQuarantined(name) &&
      !isChosen
    );
  };

  on('calm', () => {
    calmSince ??= clock.now();
    launchesBadSince = launchesBad() ? (launchesBadSince ?? clock.now()) : undefined;
    const isOverdue = (since) => clock.now() - Math.max(since, calmSince, calls.cloudFailedAt()) > STOPS_WITHIN_MS;
    if (rollouts.recordIsLost()) return;
    if (launchesBadSince !== undefined && isOverdue(launchesBadSince))
      breach(13, `the cloud answers, and the pool still launches quarantined ${group.image().name}`);
    const waiting = commands.since(clock.now(), 'pause', 'rollback').find(({ queued, at }) => queued && isOverdue(at));
    if (waiting) breach(13, `the cloud answers, and no step has taken the ${waiting.kind}`);
  });

  const failingSince = new Map();
  on('landed', ({ verb }) => failingSince.delete(verb));
  on('sent', ({ port, verb }) => {
    const rollout = rollouts.current();
    if (!rollout || port === 'store') return;
    const { first = clock.now(), last } = failingSince.get(verb) ?? {};
    // A rollback and a newer revision get their own tries, as does a `resume`.
    const triesFrom = Math.max(rollout.since, rollout.haltedAt ?? 0, rollout.turnedAt ?? 0);
    const since = Math.max(clock.now() - last > 120_000 ? clock.now() : first, triesFrom);
    failingSince.set(verb, { first: since, last: clock.now() });
    if (!rollout.isHalted && clock.now() - since > HALTS_WITHIN_MS)
      breach(14, `${verb} has failed for a quarter of an hour, with no halt`);
  });

  const marked = () =>
    [...(cluster?.nodes.values() ?? [])].filter(({ marks }) => marks.length > 0).map(({ name }) => name);
  let releasedAt;
  on('released', () => {
    releasedAt = clock.now();
    if (rollouts.holdsSlot()) breach(14, "release left the fleet's slot taken");
    if (marked().length > 0 && !calls.clusterFailedSince(commands.since(0, 'release').at(-1).at))
      breach(8, `release left marks on ${marked()}`);
  });

  let overwrittenAt;
  on('landed', (call) => {
    if ((call.verb === 'pin' || call.verb === 'point') && excuses.repointedUnseen(call)) overwrittenAt = clock.now();
  });

  on('over', (pointer) => {
    if (launchesBad()) breach(7, `the pool was left launching quarantined ${group.image().name}`);
    if (releasedAt !== undefined || group.deleted) return;
    if (world.staged?.isOpen) breach(8, 'drift was left open');
    if (marked().length > 0) breach(8, `the cluster is back, and ${marked()} keep our marks`);
    const isOwnersToHave = !world.roller && !rollouts.isQuarantined(group.image(pointer).name);
    const isLost = overwrittenAt !== undefined && !owner.repointedSince(overwrittenAt + 1);
    if (isOwnersToHave && !isLost && group.definition !== pointer)
      breach(7, `the owner points at ${pointer}, and the pool was left on version ${group.definition}`);
  });
}
