/** What the pool's owner has done to its size and its definition. */
export function watchOwner({ world, rollouts, machines, excuses, on }) {
  const { group, clock } = world;
  const resizes = [];
  const repoints = [];
  let underWay;
  let first = { size: group.desired, since: 0 };

  on('began', ({ readAt }) => {
    const unseen = resizes.find(({ at }) => at >= readAt);
    first = { size: unseen?.from ?? group.desired, since: readAt };
  });

  // A scale-out between our read and our lowering of the size looks just like one after it.
  on('landed', ({ verb, sizeChange, readAt }) => {
    for (const resize of verb === 'retire' ? resizes.filter(({ at }) => at >= readAt) : [])
      resize.retiredUnseen = (resize.retiredUnseen ?? 0) - sizeChange;
  });

  /**
   * The size that the owner wants lies between `low` and `high`. They part only where nobody can tell whose capacity it
   * is. At size 4 with a surge of 1, an owner who sets 4 may mean "one less" or "the 4 that I have always had": 3 to 4.
   */
  function size(before = Number.POSITIVE_INFINITY) {
    if (!rollouts.current()) return { low: group.desired, high: group.desired };
    let [low, high, lowered] = [first.size, first.size, 0];
    const hidden = new Set();
    for (const { at, from, to, retiredUnseen = 0 } of resizes.filter(({ at }) => at >= first.since && at < before)) {
      const by = to - from;
      if (by < 0) [low, lowered] = [Math.max(0, low + by), lowered - by];
      else
        [low, high] = [
          low + Math.max(0, by - lowered - excuses.scaleOutTakenForOurs(at, by, low - from + retiredUnseen)),
          high + by,
        ];
      for (const call of excuses.resizeHides(at)) hidden.add(call);
    }
    for (const { sizeChange } of hidden) {
      high += Math.abs(sizeChange);
      low = Math.max(0, low + Math.min(0, sizeChange));
    }
    high += machines.all().filter((machine) => excuses.vanishedAsWeRemovedIt(machine, first.since)).length;
    return { low, high };
  }

  return {
    size,
    /** The owner's resize that is taking effect just now, if any is. */
    resizing: () => underWay,
    resizedSince: (time) => resizes.at(-1)?.at >= time,
    shrankSince: (time) => resizes.some(({ at, from, to }) => at >= time && to < from),
    repointedSince: (time) => repoints.at(-1) >= time,
    repoints: () => void repoints.push(clock.now()),
    resizes(to, change) {
      underWay = { at: clock.now(), from: group.desired, to, hadSurge: group.desired > size().high };
      resizes.push(underWay);
      change();
      underWay = undefined;
    },
  };
}
