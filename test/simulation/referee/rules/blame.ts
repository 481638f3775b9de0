import { share } from '../amounts.ts';
import { SKEW_MS } from '../facts/calls.ts';

/** Rules 5, 6 and 11: a good image is not blamed, a failed one is quarantined, and none is called good before its soak. */
export function blameRules({ world, rollouts, commands, machines, pods, gates, excuses, on }, breach, count) {
  const { group, policy } = world;
  const imageNamed = (name) => group.versions.find((image) => image.name === name);
  const isOneEnough = share(policy.maxUnhealthyUpgraded, 1) === 0;

  function onQuarantined(name) {
    const rollout = rollouts.current();
    if (rollout) rollout.blamed = name;
    if (imageNamed(name)?.defect) return;
    const excuse =
      (commands.since(world.clock.now(), 'rollback').length > 0 && 'a person typed rollback') ||
      (rollout?.to === name && excuses.failedLikeABadImage(rollout) && 'its machines or a check really failed') ||
      (pods.neverPulled(name) && 'a pod that cannot be tried elsewhere was never pulled on it') ||
      (pods.outageEndedInRetry(name) && 'the registry came back while a pod was tried on an old node');
    count('good images that were quarantined', excuse || undefined);
    if (!excuse) breach(pods.haveOtherTrouble() ? 11 : 5, `${name} was quarantined, though it is good`);
  }

  /** The pool's soak cannot begin before the revision's first machine has booted. A person may end it early. */
  function soakEnds(rollout) {
    const boots = machines
      .all()
      .flatMap((one) => (one.image.name === rollout.to && machines.historyOf(one).bootedAt) || []);
    if (world.isSupervised || boots.length === 0 || commands.since(rollout.since, 'approve').length > 0) return 0;
    return Math.min(...boots) + policy.poolSoakMs;
  }

  function onCalledGood(name) {
    const rollout = rollouts.current();
    // Going back restores what was good before.
    if (rollout && (rollout.goingBack || excuses.adoptedAfresh(rollout))) return;
    // Where the cloud itself has brought a revision to every node, there is nothing left to soak it beside.
    const cameByItself = rollout?.from === name && group.live().every(({ image }) => image.name === name);
    if (rollout?.to === name && !cameByItself && soakEnds(rollout) > world.clock.now() + SKEW_MS)
      breach('good', `${name} became last known good before its soak was over`);
  }

  on('recorded', (before, after) => {
    for (const name of after.quarantined) if (!before.quarantined.includes(name)) onQuarantined(name);
    if (before.good && after.good && after.good !== before.good) onCalledGood(after.good);
  });

  const awaitsBlame = (rollout) =>
    rollout?.cause === 'change' &&
    rollout.to !== rollout.from &&
    rollout.blamed !== rollout.to &&
    !rollout.goingBack &&
    !rollout.tookItselfBack &&
    !rollouts.isQuarantined(rollout.to) &&
    commands.since(rollout.since, 'abort', 'release').length === 0;

  on('measured', (check) => {
    const rollout = rollouts.current();
    if (!awaitsBlame(rollout) || !gates.checkSurelyFailed(check)) return;
    rollout.blamed = rollout.to;
    breach(6, `a check keeps failing on ${rollout.to}, which is not quarantined`);
  });

  on('probed', (machine, { kind }) => {
    const rollout = rollouts.current();
    if (kind === 'ok' || !machine.defect || !awaitsBlame(rollout)) return;
    const failed = gates.surelyFailed(rollout).length;
    const soFar = machines.all().filter(({ image }) => image.name === rollout.to).length;
    if (failed < (isOneEnough ? 1 : 2) || failed <= share(policy.maxUnhealthyUpgraded, soFar)) return;
    rollout.blamed = rollout.to;
    breach(6, `${failed} of ${soFar} nodes of ${rollout.to} have failed, and it is not quarantined`);
  });

  on('began', ({ cause, to, since, isRecovered }) => {
    if (isRecovered) return;
    const isForced = commands.since(since, 'start').some(({ force }) => force);
    if (cause === 'change' && rollouts.isQuarantined(to) && !isForced) breach(6, `quarantined ${to} was started again`);
  });

  on('landed', ({ verb, readAt }) => {
    const rollout = rollouts.current();
    const { name } = group.image();
    const isAsked = commands
      .since(rollout?.since ?? readAt, 'start', 'release')
      .some(({ force, kind }) => force || kind === 'release');
    // The halt for a failed revision offers `resume` as "try again".
    const isTriedAgain =
      rollout?.to === name &&
      commands.since(rollout.failedHalt?.storedAt ?? Number.POSITIVE_INFINITY, 'resume').length > 0;
    if (verb === 'point' && rollouts.isQuarantined(name) && !isAsked && !isTriedAgain)
      breach(6, `the pool was pointed at quarantined ${name}`);
  });
}
