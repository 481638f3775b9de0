const [DONE, ROLLED_BACK, STOPPED] = [0, 3, 4];

/** The documented code of a command whose rollout came to this. */
function codeFor(kind, outcome) {
  if (outcome === 'succeeded') return kind === 'pause' || kind === 'abort' || kind === 'rollback' ? STOPPED : DONE;
  if (outcome === 'rolled-back') return kind === 'rollback' ? DONE : ROLLED_BACK;
  if (outcome === 'aborted') return kind === 'abort' ? DONE : STOPPED;
  return kind === 'pause' ? DONE : STOPPED;
}

/** A command that waits exits with what became of a rollout that ran meanwhile. `endings.ts` holds that to the world. */
export function exitCodeRules({ world, rollouts, on }, breach) {
  on('exited', ({ kind, at }, code, { outcome }) => {
    const wrong = (truth) => breach('exit', `${kind} exited with ${code} (${outcome}), though ${truth}`);
    if (outcome === 'refused') return code === STOPPED || wrong('it was refused');
    if (outcome === 'up-to-date') {
      const images = new Set(
        world.group
          .live()
          .flatMap(({ image, launchedAt }) => (launchedAt < at - world.traits.lagMs ? [image.name] : [])),
      );
      if (kind !== 'start') return wrong('only a start can find nothing to do');
      return images.size <= 1 || wrong(`the pool runs ${[...images]}`);
    }
    const fates = rollouts.all
      .filter(({ until }) => !(until < at))
      .flatMap((rollout) => [rollout.outcome, rollout.hasHalted && 'halted'].filter(Boolean));
    return (
      fates.some((fate) => codeFor(kind, fate) === code) ||
      wrong(`its rollout was ${fates.join(', ') || 'still running'}`)
    );
  });
}
