import { recordView } from '../../src/library/record-view.ts';

// The nine rules, checked against the simulated world itself. This file imports nothing, so it shares no logic with
// the engine. Of the engine's own words it reads when a rollout begins and ends, what it has quarantined, which drains
// timed out, and which calls may still be on their way.

/** The engine cannot know what happened within this time before its call lands. */
const BLIND_MS = 25_000;
const PORT_DEFECTS = ['answers-503', 'refuses', 'hangs'];

const share = (amount, size) => (typeof amount === 'number' ? amount : (Number.parseFloat(amount) * size) / 100);

export function referee(world) {
  const { group, cluster, policy, clock } = world;
  const breaches = [];
  const breach = (rule, text) => breaches.push({ rule, at: clock.now(), text });
  const recent = (at) => at !== undefined && world.timeline.now - at < BLIND_MS;
  const plain = !world.roller;
  const changedAt = new Map();
  const removedByUs = new Set();
  // Taken away by someone else while our own call to remove it was unanswered: nobody could tell who did it.
  const perhapsByUs = new Set();
  const everCondemned = new Set();
  const takenByOthers = new Set();
  const everAiled = new Set();
  const quarantined = new Set();
  let record = {};
  let rollout;
  let ourCall;
  let ownerMaximum = group.maximum;
  let [resizedAt, disturbedAt, outageAt] = [];
  // The owner's size lies between these. They part only where nobody could tell whose capacity it is.
  let [low, high, doubt] = [group.desired, group.desired, 0];
  let lowBefore = low;

  const surge = (size) =>
    Math.max(Math.ceil(share(policy.maxSurge, size)), policy.strategy === 'blue-green' ? size : 0);
  const unavailable = (size) =>
    Math.max(Math.floor(share(policy.maxUnavailable, size)), Math.ceil(share(policy.maxSurge, low)) === 0 ? 1 : 0);
  const nodeOf = (machine) => cluster?.nodes.get(machine.id);
  const isUp = (machine) =>
    machine.booted && machine.mishap !== 'dead' && (cluster ? nodeOf(machine)?.ready : !machine.mishap);
  const isOpen = (machine) => !nodeOf(machine)?.marks.includes('cordon');
  const answers = (machine) => !machine.mishap && !PORT_DEFECTS.includes(machine.defect);
  const isOld = (machine) => machine.launchedAt < (rollout?.since ?? 0);
  const serves = (machine) =>
    isUp(machine) && isOpen(machine) && (!PORT_DEFECTS.includes(machine.defect) || (cluster && isOld(machine)));
  const surelyServes = (machine) =>
    isUp(machine) &&
    isOpen(machine) &&
    answers(machine) &&
    !machine.defect &&
    !recent(changedAt.get(machine)) &&
    !recent(outageAt);
  const workPods = (machine) =>
    [...(nodeOf(machine)?.pods ?? [])].filter(
      ({ workload, goneBy }) => workload.kind !== 'daemon' && !workload.toleratesCordon && goneBy === undefined,
    );

  /** A machine that vanishes while we remove it: did our call lower the size, and someone raise it? That capacity stays. */
  function doubtRemovals() {
    for (const id of takenByOthers) {
      if (record.rollout?.ledger.removed[id]?.lowersSize && takenByOthers.delete(id)) high += 1;
    }
  }

  function checkFloor(what) {
    const live = group.live();
    const serving = live.filter(serves).length;
    const justLost = [...changedAt].filter(
      ([machine, at]) => recent(at) && !(live.includes(machine) && serves(machine)),
    ).length;
    const broken = live.filter(
      (machine) =>
        machine.booted && (!isUp(machine) || (!cluster && !answers(machine)) || recent(changedAt.get(machine))),
    ).length;
    const floor = (recent(resizedAt) ? Math.min(low, lowBefore) : low) - Math.max(unavailable(high), broken) - justLost;
    if (serving < floor) breach(1, `${what} left ${serving} nodes serving, below ${floor}`);
  }

  function onPoolWrite({ verb, subjects }) {
    const machines = subjects?.map((id) => group.machines.get(id)).filter(Boolean) ?? [];
    const removes = verb === 'replace' || verb === 'retire';
    const wasServing = removes && machines.some(surelyServes);
    const liveBefore = group.live().length;
    if (verb === 'resize' && recent(resizedAt)) [low, high] = [low - surge(high), high + surge(high)];
    // A scale-out that our deletion takes back at once looks just like an autoscaler refilling the pool.
    if (verb === 'retire' && recent(resizedAt)) low = Math.max(0, low - subjects.length);
    ourCall = verb;
    return () => {
      ourCall = undefined;
      const live = group.live().length;
      if (live > liveBefore && live > high + surge(high))
        breach(1, `${verb} left ${live} nodes running, above ${high} + ${surge(high)}`);
      if (wasServing) checkFloor(`removing ${subjects}`);
      if (verb === 'point' && quarantined.has(group.image().name))
        breach(6, `the pool was pointed at quarantined ${group.image().name}`);
    };
  }

  function onClusterWrite({ verb, subjects: [name] }) {
    const node = cluster.nodes.get(name);
    if (verb === 'cordon' && node && group.machines.has(name) && surelyServes(node.machine))
      return () => checkFloor(`cordoning ${name}`);
    if (
      verb === 'deleteNode' &&
      node &&
      !removedByUs.has(name) &&
      !perhapsByUs.has(name) &&
      !(node.machine.state === 'leaving' && everCondemned.has(name))
    )
      breach(9, `the Node ${name} was deleted, though we did not remove its machine`);
    const pod = verb === 'deletePod' && cluster.pods.get(name);
    if (
      pod &&
      pod.goneBy === undefined &&
      policy.drain.onTimeout !== 'force' &&
      pod.ready &&
      !recent(changedAt.get(pod.node.machine)) &&
      !recent(pod.node.joinedAt)
    ) {
      breach(2, `the Ready pod ${name} was deleted past its budget`);
    }
    return undefined;
  }

  /** An abort ends even where a drain times out, or too few nodes can be seen to serve for any to go. */
  function mayKeepExtra(outcome) {
    const timedOut = world.lines.some(({ kind, at }) => kind === 'skip' && at >= rollout.since);
    return outcome === 'aborted' && (timedOut || group.live().filter(surelyServes).length < high);
  }

  function onEnd(outcome) {
    const live = group.live();
    if (plain && (group.desired < low || (group.desired > high && !mayKeepExtra(outcome))))
      breach(4, `the size ended at ${group.desired}, outside ${low} to ${high}`);
    const marked = [...(cluster?.nodes.values() ?? [])].filter(
      ({ name, marks }) => marks.length > 0 || removedByUs.has(name),
    );
    if (marked.length > 0) breach(8, `left behind: ${marked.map(({ name, marks }) => `${name} [${marks}]`)}`);
    if (live.some((machine) => machine.protected)) breach(8, 'a protection was left behind');
    if (group.rebalancing !== world.traits.rebalances) breach(8, 'rebalancing was left off');
    if (group.maximum > Math.max(ownerMaximum, high, group.desired) || group.maximum < ownerMaximum)
      breach(8, `the maximum ended at ${group.maximum}`);
    ownerMaximum = group.maximum;
    const counts = [...group.countByZone().values()];
    if (
      world.traits.rebalances &&
      rollout.even &&
      disturbedAt === undefined &&
      outcome !== 'aborted' &&
      Math.max(...counts) - Math.min(...counts) > 1
    )
      breach(8, `the zones ended at ${counts}`);

    const target = group.versions.find(({ name }) => name === record.last.to.id);
    const replacedAll = outcome === 'succeeded' && record.last.cause === 'change' && !recent(disturbedAt);
    if (replacedAll && live.some(({ image, launchedAt }) => image !== target && launchedAt < rollout.since))
      breach(7, 'it succeeded with an old node left');
    const provenBad = (machine) =>
      machine.image === target &&
      PORT_DEFECTS.includes(target.defect) &&
      !target.afterMs &&
      !recent(machine.launchedAt);
    if (replacedAll && plain && live.some(provenBad))
      breach(5, `it succeeded with ${target.name}, which never answers`);
    if (outcome === 'rolled-back' && group.image() === target && !recent(rollout.repointedAt))
      breach(7, `it rolled back, and the pool still launches ${target.name}`);
    if (
      outcome === 'rolled-back' &&
      live.some(({ image, launchedAt }) => image === target && !(launchedAt >= rollout.repointedAt))
    )
      breach(7, `it rolled back with ${target.name} left`);
    [low, high, doubt, rollout] = [group.desired, group.desired, 0, undefined];
  }

  function onRecord(next) {
    const before = record;
    record = next;
    doubtRemovals();
    for (const id in next.rollout?.ledger.removed) everCondemned.add(id);
    // With no old node left to compare with, a network that answers 503 cannot be told from an image that does.
    if (
      rollout &&
      world.outage &&
      world.outage !== 'silent' &&
      !group.live().some((machine) => machine.id.startsWith('old') && !everCondemned.has(machine.id))
    )
      rollout.noWitness = true;
    if (before.rollout && next.rollout && before.rollout.id !== next.rollout.id)
      breach(3, 'a second rollout replaced the first');
    for (const { id, reason } of next.quarantined) {
      const image = group.versions.find(({ name }) => name === id);
      const hadCause =
        image.defect ||
        reason.includes('rolled it back') ||
        [...everAiled].some((machine) => machine.image === image) ||
        // A stale read still lists a machine that was just taken away, and it is silent.
        [...changedAt].some(([machine, at]) => machine.image === image && machine.state === 'leaving' && recent(at)) ||
        rollout?.noWitness;
      if (!quarantined.has(id) && !hadCause) breach(5, `${id} was quarantined, though it is good: ${reason}`);
      quarantined.add(id);
    }
    for (const id of quarantined) if (!next.quarantined.some((entry) => entry.id === id)) quarantined.delete(id);
    if (next.rollout && !before.rollout) {
      const counts = [...group.countByZone().values()];
      rollout = { since: clock.now(), even: Math.max(...counts) - Math.min(...counts) <= 1 };
      if (!recent(resizedAt)) [low, high] = [group.desired, group.desired];
      if (next.rollout.cause === 'change' && quarantined.has(next.rollout.to.id))
        breach(6, `quarantined ${next.rollout.to.id} was started again`);
    }
    // A resize of ours that was never sent cannot be told from the owner's to the same size.
    const resizing = !before.rollout?.ledger.resizing && next.rollout?.ledger.resizing;
    if (resizing && resizing.to === group.desired && recent(resizedAt)) low = Math.min(low, resizing.from);
    if (before.rollout && !next.rollout) onEnd(next.last.outcome);
  }

  world.observers.push((call) =>
    call.port === 'pool' ? onPoolWrite(call) : call.port === 'cluster' ? onClusterWrite(call) : undefined,
  );
  const write = world.store.write;
  world.store.write = async (key, body, expected) => {
    const version = await write(key, body, expected);
    if (version && key.startsWith('pools/')) onRecord(recordView(JSON.parse(body)));
    return version;
  };
  const states = new Map();
  group.listeners.push({
    changed(machine) {
      const state = `${machine.mishap} ${machine.defect}`;
      if (state !== (states.get(machine) ?? 'undefined undefined')) changedAt.set(machine, world.timeline.now);
      states.set(machine, state);
      if (machine.mishap) everAiled.add(machine);
    },
    leaving(machine, why) {
      const removal = record.rollout?.ledger.removed[machine.id];
      if (removal) perhapsByUs.add(machine.id);
      if (why !== 'deleted') takenByOthers.add(machine.id);
      doubtRemovals();
      const ours = ourCall === 'replace' || ourCall === 'retire';
      if (why === 'deleted' && ours) removedByUs.add(machine.id);
      else if (plain) {
        disturbedAt = world.timeline.now;
        changedAt.set(machine, disturbedAt);
      }
      const undrained = plain && workPods(machine).length > 0 && !recent(nodeOf(machine)?.joinedAt);
      if (!undrained) return;
      if (why === 'deleted') breach(2, `${machine.id} was removed with ${workPods(machine).length} pods on it`);
      const guards = world.traits.protection === 'available';
      // An abort gives up on what it cannot drain, and so lets through the owner's own scale-in.
      const ownersDoing = ourCall === 'unprotect' && record.rollout?.leg.kind === 'abort' && doubt > 0;
      if (why === 'scaled-in' && ourCall && !ownersDoing && !recent(resizedAt) && (guards || !recent(rollout?.quotaAt)))
        breach(8, `our ${ourCall} cost ${machine.id}, undrained`);
      if (why === 'scaled-in' && guards && rollout?.surgedAtReset && machine.id.startsWith('old'))
        breach(4, `a reset of the size cost ${machine.id}, undrained`);
    },
  });

  return {
    breaches,
    breach,
    record: () => record,
    disturbed() {
      disturbedAt = clock.now();
      if (rollout) rollout.quotaAt = clock.now();
    },
    /** A person aborts what two resumes did not mend. In calm weather, something in the world must be the cause. */
    givesUp({ reason, text }) {
      const unsound =
        recent(outageAt) || group.image().defect || group.live().some(({ image, mishap }) => image.defect || mishap);
      const strayPods = [...(cluster?.pods.values() ?? [])].some(
        ({ node, ready }) => node && !ready && !group.live().includes(node.machine),
      );
      const nowhereToGo = Math.min(low, group.desired) <= unavailable(high);
      if (!unsound && !(reason === 'drain' && (nowhereToGo || strayPods)))
        breach('end', `a sound pool stays halted: ${text}`);
    },
    outageBegins() {
      outageAt = clock.now() + 70_000;
    },
    repointed() {
      if (rollout) rollout.repointedAt = clock.now();
    },
    ownerResizes(to, change) {
      const by = to - group.desired;
      lowBefore = recent(resizedAt) ? Math.min(low, lowBefore) : low;
      if (rollout) rollout.surgedAtReset = group.desired > high;
      if (!rollout && !record.requests?.length) [low, high] = [to, to];
      else if (by > 0) [low, high] = [low + Math.max(0, by - doubt - Math.max(0, low - group.desired)), high + by];
      else [low, doubt] = [Math.max(0, low + by), doubt - by];
      if (record.rollout?.ledger.resizing || record.lease) [low, high] = [low - surge(high), high + surge(high)];
      // It hides whether an unanswered resize of ours had landed, so that capacity stays.
      const { resizing } = record.rollout?.ledger ?? {};
      if (resizing) high += Math.max(0, resizing.to - resizing.from - surge(high));
      [resizedAt, disturbedAt] = [clock.now(), clock.now()];
      change();
      if (rollout) rollout.surgedAtReset = false;
    },
  };
}
