/** How far two runners' clocks may differ. */
export const SKEW_MS = 3000;
/** A call may land this long after its step was recorded. */
const LANDS_WITHIN_MS = 14_000;

/**
 * The calls that the ports received: when each runner last read the world, and which writes are in doubt.
 *
 * A write is in doubt from the read that it was based on until its runner has stored the answer. If the runner dies
 * or gets no answer, the doubt lasts until another has stored what a read shows that is late enough to be trusted.
 */
export function watchCalls({ world, emit }) {
  const { clock, group } = world;
  const runners = new Map();
  const open = new Set();
  const closed = [];
  let landing;
  let failedAt = Number.NEGATIVE_INFINITY;
  const portFailedAt = { pool: 0, store: 0, cluster: 0 };
  let storedAt = Number.NEGATIVE_INFINITY;

  const isRecord = ({ port, subjects }) => port === 'store' && subjects[0] === `pools/${world.name}.json`;
  const readAt = (runner) => Math.min(runner.poolAsOf ?? clock.now(), runner.clusterAt ?? clock.now());
  function runnerOf(id) {
    if (!runners.has(id)) runners.set(id, { probes: new Map(), checks: new Map() });
    return runners.get(id);
  }

  function noteRead(runner, { port, verb }, result, at) {
    if (port === 'pool' && verb === 'observe')
      [runner.poolAt, runner.poolAsOf] = [at, world.viewTimes.get(result) ?? at];
    if (port === 'cluster' && verb === 'nodes') runner.clusterAt = at;
    if (port === 'cluster' && verb === 'pods') runner.pods = result;
  }

  function noteStored(runner) {
    storedAt = clock.now();
    const trustedAfterMs = LANDS_WITHIN_MS + world.traits.lagMs + 2 * SKEW_MS;
    for (const call of open) {
      if (call.runner === runner && call.answered) open.delete(call);
      else if (runner.poolAt > call.at + trustedAfterMs) {
        open.delete(call);
        closed.push(Object.assign(call, { until: clock.now() }));
      }
    }
  }

  /** Answers that could not be stored are lost, also to the runner that got them. */
  function loseAnswers(runner) {
    for (const call of open) if (call.runner === runner && call.port === 'pool') call.answered = false;
  }

  function read(runner, call) {
    const at = clock.now();
    return {
      answered: (result) => noteRead(runner, call, result, at),
      failed() {
        failedAt = clock.now();
        portFailedAt[call.port] = failedAt;
        if (isRecord(call)) loseAnswers(runner);
      },
    };
  }

  function write(runner, attempt) {
    const call = { ...attempt, runner, at: clock.now(), readAt: readAt(runner), until: Number.POSITIVE_INFINITY };
    open.add(call);
    emit('sent', call);
    return {
      lands() {
        landing = call;
        if (call.port !== 'store') emit('landing', call);
        return () => {
          call.landed = true;
          if (call.port !== 'store') emit('landed', call);
          landing = undefined;
        };
      },
      answered(result) {
        call.answered = true;
        if (call.port !== 'pool') open.delete(call);
        if (!isRecord(call)) return;
        if (result === undefined) failedAt = clock.now();
        else noteStored(runner);
      },
      failed(error) {
        if (landing === call) landing = undefined;
        failedAt = clock.now();
        portFailedAt[call.port] = failedAt;
        if (error.kind === 'denied') emit('denied', call);
        if (isRecord(call)) loseAnswers(runner);
        call.answered = error.kind !== 'unanswered';
        if (call.answered && call.port !== 'pool') open.delete(call);
      },
    };
  }

  world.recorder = {
    called: (id, call) => (call.writes ? write : read)(runnerOf(id), call),
    probed(id, address, result) {
      runnerOf(id).probes.set(address, result.kind);
      const machine = group.machines.get(address);
      if (machine) emit('probed', machine, result);
    },
    measured(id, check, result) {
      const key = JSON.stringify([check.url, check.query, check.alarm]);
      runnerOf(id).checks.set(key, result.verdict);
      emit('measured', key, result);
    },
  };

  return {
    /** The write that is taking effect just now, if any is. Its `readAt` is the time of the world that it was based on. */
    landing: () => landing,
    /** When a call to the pool or the store last failed. */
    cloudFailedAt: () => Math.max(portFailedAt.pool, portFailedAt.store),
    clusterFailedSince: (time) => portFailedAt.cluster >= time,
    /** The writes that were in doubt at that time. */
    inDoubtAt: (time) => [...closed, ...open].filter((call) => call.readAt <= time && time <= call.until),
    /** Whether the pool's record has been written since then. What a runner probed and did not store, it need not remember. */
    storedSince: (time) => storedAt >= time,
    /** Whether a step may have been lost since then, with what it saw: a call failed, or its runner died. */
    stepLostSince(time) {
      if (failedAt >= time || closed.at(-1)?.at >= time) return true;
      for (const call of open) if (call.at >= time && !call.answered) return true;
      return false;
    },
  };
}
