import { share } from '../amounts.ts';

/** Rule 1: the floor of serving nodes and the ceiling of running ones. Rule 12: only a fit node counts. */
export function capacityRules({ world, rollouts, machines, pods, owner, excuses, on }, breach) {
  const { group, policy } = world;
  const surge = (size) =>
    Math.max(Math.ceil(share(policy.maxSurge, size)), policy.strategy === 'blue-green' ? size : 0);
  // A policy that rounds to no slot at all gets one.
  const unavailable = ({ low, high }) =>
    Math.max(Math.floor(share(policy.maxUnavailable, high)), Math.ceil(share(policy.maxSurge, low)) === 0 ? 1 : 0);

  const wasServing = (machine, call) =>
    machine !== undefined &&
    machines.serves(machine) &&
    !machine.mishap &&
    !machine.defect &&
    (machines.isFirst(machine) || (!pods.unfitness(machine) && pods.hasReadyDaemons(machine))) &&
    !excuses.changedUnseen(machine, call) &&
    !excuses.arrivedUnseen(machine, call) &&
    !excuses.balancedUnseen(machine, call) &&
    !excuses.setUpUnseen(machine, call) &&
    !excuses.probeLost(machine, call);

  function checkFloor(call) {
    if (excuses.isWithoutCluster(rollouts.current()?.since, 'abort', 'rollback')) return;
    const unseen = machines.all().filter((machine) => excuses.changedUnseen(machine, call));
    const live = group.live();
    const serving = live.filter(machines.serves).length;
    // A dead node is a loss, but not by our doing.
    const dead = live.filter((machine) => machine.booted && (!machines.isUp(machine) || unseen.includes(machine)));
    const size = owner.size();
    const low = excuses.resizedUnseen(call) ? Math.min(size.low, owner.size(call.readAt).low) : size.low;
    const lostUnseen = unseen.filter((machine) => !machines.serves(machine)).length;
    const floor = low - Math.max(unavailable(size), dead.length) - lostUnseen;
    if (serving < floor) breach(1, `${call.verb} ${call.subjects} left ${serving} nodes serving, below ${floor}`);
    const isUnfit = (machine) =>
      machine.image.name === rollouts.current()?.to &&
      !machines.isOld(machine) &&
      machines.serves(machine) &&
      !unseen.includes(machine) &&
      pods.unfitness(machine);
    const isAccepted = (machine) =>
      (pods.startingDaemonOn(machine) && excuses.podsWereAccepted(rollouts.current().since)) ||
      pods.lacksOnlyWhatWasBroken(machine) ||
      (pods.unfitness(machine) === 'out-of-balancer' && excuses.hasNoControl(machine));
    const unfit = live.filter((machine) => isUnfit(machine) && !isAccepted(machine));
    if (serving >= floor && serving - unfit.length < floor)
      breach(12, `${call.verb} ${call.subjects} counted on ${unfit[0].id} (${pods.unfitness(unfit[0])})`);
  }

  on('landing', (call) => {
    const takesOut = ['cordon', 'replace', 'retire'].includes(call.verb);
    call.tookServing = takesOut && call.subjects.some((id) => wasServing(group.machines.get(id), call));
    if (call.port === 'pool') call.runningBefore = group.live().length;
  });

  on('landed', (call) => {
    if (call.tookServing) checkFloor(call);
    const running = call.port === 'pool' && group.live().length;
    if (!(running > call.runningBefore)) return;
    const { high } = owner.size();
    if (running > high + surge(high))
      breach(1, `${call.verb} left ${running} nodes running, above ${high} + ${surge(high)}`);
  });
}
