/**
 * What a user is shown of the pool and the fleet: which rollout runs, from what to what, the kinds of its notices,
 * how it ended, the last known good revision and the quarantine. These are the claims that the rules test.
 *
 * Each rollout is one object, on which the other facts and rules also note what happened during it.
 */
export function watchRollouts({ world, calls, on, emit }) {
  const { clock, store } = world;
  const all = [];
  let shown = { quarantined: [], requests: [] };
  let current;
  let lastSeq = 0;
  let fleetPausedAt;
  let holdsSlot = false;
  let recordIsLost = false;
  let lostAt;
  let spareWasBehind = false;
  let spareAt;

  function onRecord({ rollout, last, good, quarantined = [], requests = [], journal = [] }, call) {
    // The first record after a loss may hold a new rollout already, if no spare knew of the last.
    const isAfresh = current && recordIsLost && rollout && rollout.id !== current.id && !(spareAt >= current.since);
    if (isAfresh) onRecord({}, call);
    const before = shown;
    if (current && recordIsLost && !rollout) current.isForgotten = true;
    recordIsLost = false;
    shown = { id: rollout?.id, good: good?.id, quarantined: quarantined.map(({ id }) => id), requests };
    const isNew = rollout && !current;
    if (isNew) {
      current = { id: rollout.id, since: clock.now(), readAt: call.readAt, goingBack: rollout.cause === 'rollback' };
      current.isRecovered = all.some(({ id }) => id === rollout.id);
      all.push(current);
    }
    if (rollout) {
      if (current.to !== rollout.to.id) current.toSince = clock.now();
      if (!isNew && current.to !== rollout.to.id) [current.goingBack, current.awaitsApprovalSince] = [false];
      const blind = rollout.lifecycle.halts.find(({ cause }) => cause === 'blind');
      if (blind) current.blindAt = [...new Set([...(current.blindAt ?? []), blind.at])];
      const failed = rollout.lifecycle.halts.find(({ cause }) => cause === 'gate-failed');
      if (failed && failed.at !== current.failedHalt?.at) current.failedHalt = { at: failed.at, storedAt: clock.now() };
      current.isHalted = rollout.lifecycle.halts.length > 0;
      current.tookItselfBack = current.deniedAtOnce && rollout.lifecycle.direction === 'abort';
      Object.assign(current, { cause: rollout.cause, from: rollout.from?.id, to: rollout.to.id });
    }
    for (const { seq, kind } of journal) {
      if (seq <= lastSeq) continue;
      lastSeq = seq;
      if (!current) continue;
      if (kind === 'rolling-back') [current.goingBack, current.rolledBackAt] = [true, clock.now()];
      if (kind === 'rolling-back' || kind === 'retarget') current.turnedAt = clock.now();
      if (kind === 'retarget') [current.goingBack, current.awaitsApprovalSince] = [false];
      if (kind === 'needs-approval') current.awaitsApprovalSince = clock.now();
      if (kind === 'halted') current.haltedAt = clock.now();
      if (kind === 'needs-approval' || kind === 'halted') current.hasHalted = true;
    }
    if (isNew) emit('began', current, call);
    emit('recorded', before, shown, call);
    if (current && !rollout) {
      emit('ended', Object.assign(current, { outcome: last?.outcome, until: clock.now() }), call);
      current = undefined;
    }
  }

  on('landed', ({ port, verb, readAt }) => {
    // The step that was under way when the record went has yet to write its spare, and may fail to.
    if (port === 'pool' && recordIsLost) spareWasBehind ||= calls.stepLostSince(spareAt ?? 0) && spareAt < readAt;
    if (current && (verb === 'replace' || verb === 'retire')) current.lastRemovalAt = readAt;

    if (current && port === 'pool' && world.group.launchError) current.lackedRoom = true;
  });

  const write = store.write;
  store.write = async (key, body, expected) => {
    const call = calls.landing() ?? { readAt: clock.now() };
    const version = await write(key, body, expected);
    if (version && key === `pools/${world.name}.json`) onRecord(JSON.parse(body), call);
    if (version && key === 'fleet.json')
      fleetPausedAt = JSON.parse(body).pausedBy === undefined ? undefined : (fleetPausedAt ?? clock.now());
    if (version && key.startsWith('spare/')) spareAt = clock.now();
    if (version && key === 'fleet.json') holdsSlot = JSON.parse(body).pools[world.name]?.slot !== undefined;
    return version;
  };

  const remove = store.remove;
  store.remove = (key) => {
    if (key === `pools/${world.name}.json`) {
      // Only `release` deletes it on purpose, and then the pool is as good as never seen.
      if (calls.landing()) [shown, current, lastSeq] = [{ quarantined: [], requests: [] }, undefined, 0];
      else
        [recordIsLost, lostAt, spareWasBehind] = [
          true,
          clock.now(),
          spareWasBehind || calls.stepLostSince(spareAt ?? 0),
        ];
    }
    return remove(key);
  };

  return {
    all,
    holdsSlot: () => holdsSlot,
    spareWasBehind: () => spareWasBehind,
    recordIsLost: () => recordIsLost,
    /** Whether someone has deleted the pool's record since then. */
    recordLostSince: (time) => lostAt >= time,
    current: () => current,
    good: () => shown.good,
    isQuarantined: (name) => shown.quarantined.includes(name),
    fleetPausedAt: () => fleetPausedAt,
  };
}
