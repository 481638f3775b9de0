const PORT_DEFECTS = ['answers-503', 'refuses', 'hangs'];

/** Every machine that the pool has had, and what befell it when. */
export function watchMachines({ world, calls, rollouts, on, emit }) {
  const { group, cluster, timeline } = world;
  const histories = new Map();
  const historyOf = (machine) => {
    if (!histories.has(machine)) histories.set(machine, { changedAt: Number.NEGATIVE_INFINITY });
    return histories.get(machine);
  };
  /** Remembered here, so that a machine's pods count whether or not the cluster lists its Node. */
  const nodeOf = (machine) => (historyOf(machine).node ??= cluster?.nodes.get(machine.id));
  const byId = (id) => group.machines.get(id) ?? cluster?.nodes.get(id)?.machine;
  const first = new Set(group.machines.values());
  for (const machine of first) nodeOf(machine);

  group.listeners.push({
    changed(machine) {
      const isNew = !histories.has(machine);
      const history = historyOf(machine);
      if (isNew) emit('launched', machine, calls.landing());
      if (machine.mishap !== history.mishap || machine.defect !== history.defect) history.changedAt = timeline.now;
      if (machine.defect) history.defectAt ??= timeline.now;
      if (machine.mishap) history.mishapAt ??= timeline.now;
      if (machine.booted && !first.has(machine)) history.bootedAt ??= timeline.now;
      Object.assign(history, { mishap: machine.mishap, defect: machine.defect });
      nodeOf(machine);
    },
    leaving(machine, why) {
      const history = historyOf(machine);
      history.leftAt = timeline.now;
      history.removedByUs = why === 'deleted' && ['replace', 'retire'].includes(calls.landing()?.verb);
      if (!history.removedByUs) history.changedAt = timeline.now;
      emit('leaving', machine, why, calls.landing());
    },
  });

  on('sent', ({ verb, subjects = [], readAt }) => {
    for (const machine of ['cordon', 'replace', 'retire'].includes(verb) ? subjects.map(byId) : []) {
      if (machine && verb === 'cordon') historyOf(machine).drainSince ??= readAt;
      else if (machine) historyOf(machine).removalSent = true;
    }
  });
  on('landed', ({ verb, subjects }) => {
    const machine = (verb === 'mark' || verb === 'unmark') && byId(subjects[0]);
    if (machine) Object.assign(historyOf(machine), { lastDrain: drainOf(machine), drainSince: undefined });
  });
  function drainOf(machine) {
    const { drainSince, lastDrain } = historyOf(machine);
    return drainSince === undefined ? lastDrain : { since: drainSince, until: timeline.now };
  }

  const isOld = (machine) =>
    machine.image.name === rollouts.current()?.from || machine.launchedAt < rollouts.current()?.since;
  const answers = (machine) => !machine.mishap && !PORT_DEFECTS.includes(machine.defect);
  const isUp = (machine) =>
    machine.booted && machine.mishap !== 'dead' && (cluster ? nodeOf(machine)?.ready === true : answers(machine));
  const isSound = (machine) => isUp(machine) && !machine.mishap && !machine.defect;
  on('sent', ({ port }) => {
    const rollout = rollouts.current();
    if (rollout && port !== 'store') rollout.soundAtFirst ??= group.live().filter(isSound);
  });
  on('recorded', (before) => {
    const rollout = rollouts.current();
    if (rollout && before.id) rollout.soundAtStart ??= group.live().filter(isSound);
  });
  const isCordoned = (machine) => nodeOf(machine)?.marks.includes('cordon') === true;

  return {
    all: () => [...histories.keys()],
    historyOf,
    byId,
    nodeOf,
    isOld,
    /** It was there before any rollout. */
    isFirst: (machine) => first.has(machine),
    isUp,
    isSound,
    isCordoned,
    answers,
    /** `{since, until}` of our cordon on it, or of the last one. */
    drainOf,
    /** An old node that is Ready serves, whatever its port says. */
    serves: (machine) =>
      historyOf(machine).leftAt === undefined &&
      isUp(machine) &&
      !isCordoned(machine) &&
      (!PORT_DEFECTS.includes(machine.defect) || isOld(machine)),
    /** The pods that a drain must move, and that have not had their grace period. */
    podsOn: (machine) =>
      [...(nodeOf(machine)?.pods ?? [])].filter(
        ({ workload, goneBy, node }) =>
          workload.kind !== 'daemon' &&
          !workload.toleratesCordon &&
          (goneBy === undefined || (node.ready && goneBy > timeline.now)),
      ),
  };
}
