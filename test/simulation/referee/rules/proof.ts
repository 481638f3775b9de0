/** Rule 10, and the check `good`: an image whose defect could be seen does not become last known good. */
export function proofRules({ world, rollouts, pods, excuses, on }, breach, count) {
  const { group } = world;

  /** Why nobody could hold this machine's defect against its image, if that is so. */
  function excuseFor(machine, call) {
    const { defect } = machine;
    if (!defect || excuses.defectUnseen(machine, call)) return 'showed only after the end';
    if (!pods.showsInCluster(defect)) return undefined;
    const harmed = pods.harmedOn(machine).filter(({ placedAt }) => placedAt < call.readAt);
    const isIdle = defect === 'no-gpu' ? pods.unfitness(machine) !== defect : harmed.length === 0;
    if (pods.needsPods(defect) && isIdle) return 'no pod there could show it';
    if (harmed.length > 0 && excuses.podsWereAccepted(rollouts.current()?.since)) return 'a person accepted its pods';
    return excuses.hasNoControl(machine) ? 'no sound node was left to compare with' : undefined;
  }

  function onCalledGood(name, call) {
    // Going back restores what was good before.
    if (rollouts.current()?.goingBack || !group.versions.find((image) => image.name === name)?.defect) return;
    const own = group.live().filter(({ image }) => image.name === name);
    const sick = own.find((machine) => !excuseFor(machine, call));
    const excuse = own.map((machine) => excuseFor(machine, call)).sort()[0] ?? 'no machine ran it';
    count('bad images that got through', sick ? undefined : excuse);
    if (!sick) return;
    const rule = pods.showsInCluster(sick.defect) ? 10 : 'good';
    breach(rule, `${name} became last known good, though ${sick.id} showed its defect (${sick.defect})`);
  }

  on('recorded', (before, after, call) => {
    if (before.good && after.good && after.good !== before.good) onCalledGood(after.good, call);
  });
}
