import { randomImage } from './scenario.ts';

const POOL_WRITES = ['resize', 'replace', 'retire', 'protect', 'unprotect', 'setMaximum', 'adjust', 'pin', 'point'];
const PROVIDER_WRITES = ['begin', 'revert', 'cancel'];
const STAGED_WRITES = ['release', 'shut', 'pin', 'point'];
const CLUSTER_WRITES = ['cordon', 'mark', 'unmark', 'evict', 'deletePod', 'deleteNode'];

/** What the world and its people may do to a rollout. Each gives its words for the transcript, or nothing. */
export function mishapsOf({ world, weather, random, referee, workflow, terminal, terraform, event }) {
  const { group, cluster, timeline } = world;
  const someMachine = () => random.oneOf(group.live().filter(({ booted }) => booted));
  const resize = (to, change = () => group.resize(to)) => {
    if (group.deleted || to === group.desired || to < group.minimum || to > group.maximum || world.isSupervised)
      return undefined;
    referee.ownerResizes(to, change);
    return `the size is set to ${to}`;
  };
  const afflict = (machines, mishap, lastsMs) => {
    for (const machine of machines) {
      group.afflict(machine, mishap);
      if (lastsMs) timeline.after(lastsMs, () => machine.state !== 'leaving' && group.afflict(machine, undefined));
    }
    return (
      machines.length > 0 && `${machines.map(({ id }) => id)} ${mishap}${lastsMs ? ` for ${lastsMs / 1000}s` : ''}`
    );
  };
  const takeAway = (why) => {
    const machine = someMachine();
    if (machine) group.remove([machine], why, false);
    return machine && `${machine.id} is ${why}`;
  };
  const order = (kind, flags) => () => {
    terminal.typeAndLeave({ kind, ...flags });
    return `a person types ${kind}${flags ? ' --refresh' : ''}`;
  };
  const breakWrites = (kind) => () => {
    const verbs = [
      ...(world.staged ? STAGED_WRITES : world.roller ? PROVIDER_WRITES : POOL_WRITES),
      ...(cluster ? CLUSTER_WRITES : []),
    ];
    const broken = random.pick([[random.pick(verbs)], [random.pick(verbs)], ['replace', 'retire'], verbs]);
    const failure = kind ?? random.pick(['unanswered', 'conflict', 'throttled']);
    for (const verb of broken) weather.brokenWrites.set(verb, failure);
    weather.noticedOnlyByHalt ||= !kind && random.chance(0.3);
    return `${broken} fail as ${failure}, until a person mends that`;
  };
  const cutOff = (ports, seconds) => {
    const kind = random.pick(['unanswered', 'unanswered', 'throttled', 'credentials', 'denied']);
    const outage = {
      kind,
      silentMs: kind === 'unanswered' ? random.pick([0, 10_000]) : 0,
      until: timeline.now + seconds * 1000,
    };
    for (const port of ports) weather.outages.set(port, outage);
    return `every call to the ${ports.join(' and ')} fails as ${kind}, for ${Number.isFinite(seconds) ? `${seconds}s` : 'good'}`;
  };
  const initialSize = group.desired;

  return {
    spot: () => takeAway('reclaimed'),
    spotUnnoticed() {
      // It is Auto Scaling that learns of a reclaim only by its next health check.
      if (!world.traits.replaces) return takeAway('reclaimed');
      const taken = group
        .live()
        .filter(({ booted, reclaimed }) => booted && !reclaimed)
        .slice(-2);
      for (const machine of taken) group.reclaim(machine);
      return taken.length > 0 && `Spot takes ${taken.map(({ id }) => id)}, and the group lists them for a minute`;
    },
    registryOutage() {
      if (!cluster) return undefined;
      cluster.registryDown = true;
      const lastsMs = random.pick([10, 40, 1000]) * 1000;
      timeline.after(lastsMs, () => {
        cluster.registryDown = false;
      });
      return `no node can pull for ${lastsMs / 1000}s, or until a person mends that`;
    },
    release() {
      const workload = cluster?.workloads.get(random.pick(['web', 'web', 'web', 'agent']));
      if (!workload) return undefined;
      const ailment = random.pick([undefined, 'crashes', 'crashes', 'never-ready', 'no-such-image']);
      cluster.release(workload, ailment);
      return `${workload.name} gets a release (${ailment ?? 'good'})`;
    },
    detach: () => !world.isSupervised && takeAway('detached'),
    death: () => afflict([someMachine()].filter(Boolean), 'dead'),
    flap: () => afflict([someMachine()].filter(Boolean), 'answers-503', random.int(2, 20) * 1000),
    zoneLoss() {
      const zone = random.pick(group.zones);
      return afflict(
        group.live().filter((machine) => machine.zone === zone),
        'dead',
        40_000,
      );
    },
    outage() {
      world.outage = random.pick(['silent', 'failing', 'refused']);
      timeline.after(random.int(5, 70) * 1000, () => {
        world.outage = undefined;
      });
      return `every probe is ${world.outage}`;
    },
    stockOut() {
      group.quota = group.live().length + random.int(-1, 1);
      return `the quota is ${group.quota}`;
    },
    scaleOut: () => resize(group.desired + random.int(1, 2)),
    scaleIn() {
      const machine = someMachine();
      return machine && resize(group.desired - 1, () => group.remove([machine], 'reclaimed', true));
    },
    terraformResets: () => resize(initialSize),
    scaleToZero: () => resize(0),
    terraformRepoints() {
      terraform.apply();
      event();
      return 'the pool is pointed at its latest version';
    },
    newerImage() {
      const words = terraform.publish(randomImage(world, random, 0.3));
      event();
      return words;
    },
    revert() {
      const words = terraform.revert();
      if (random.chance(0.7)) event();
      return words;
    },
    clusterOutage: () => cluster && cutOff(['cluster'], random.pick([20, 200, 200, Number.POSITIVE_INFINITY])),
    cloudOutage: () => cutOff(random.pick([['pool'], ['pool', 'store']]), random.pick([20, 60, 200])),
    groupDeleted() {
      if (world.isSupervised || group.deleted) return undefined;
      referee.ownerResizes(0, () => group.delete());
      return 'the group is deleted';
    },
    async recordDeleted() {
      const key = `pools/${world.name}.json`;
      const { rollout, pin } = JSON.parse((await world.store.read(key))?.body ?? '{}');
      if (!rollout && !pin) return undefined;
      weather.recordWasLost = true;
      await world.store.remove(key);
      return "the pool's record is deleted";
    },
    budgetTightens() {
      const web = cluster?.workloads.get('web');
      if (web) web.budgets = [web.replicas];
      return web && "web's budget allows nothing";
    },
    duplicateEvents() {
      for (let count = 0; count < 3; count += 1) event();
      return 'three events arrive';
    },
    executionStopped() {
      workflow.running.clear();
      return 'the execution is stopped';
    },
    denial: breakWrites('denied'),
    failingWrites: breakWrites(),
    checkGoesDark() {
      const check = random.oneOf(world.policy.checks);
      if (!check) return undefined;
      const lastsMs = random.int(5, 70) * 1000;
      weather.unmeasurable.add(check.url);
      timeline.after(lastsMs, () => weather.unmeasurable.delete(check.url));
      return `${check.url} cannot be measured for ${lastsMs / 1000}s`;
    },
    laptop() {
      terminal.typeAndLeave({ kind: 'start' }, true);
      return 'a second runner starts';
    },
    fleetPause() {
      terminal.typeAndLeave({ kind: 'pause', all: true });
      return 'a person types pause --all';
    },
    fleetResume() {
      terminal.typeAndLeave({ kind: 'resume', all: true });
      return 'a person types resume --all';
    },
    pause: order('pause'),
    resume: order('resume'),
    approve: order('approve'),
    abort: order('abort'),
    rollback: order('rollback'),
    refresh: order('start', { refresh: true }),
  };
}

const STEERING = [
  'fleetPause',
  'fleetPause',
  'fleetResume',
  'pause',
  'resume',
  'resume',
  'approve',
  'newerImage',
  'denial',
  'revert',
];

/** The names of a run's mishaps, in order. Some runs keep to a theme, since its mishaps matter most together. */
export function randomMishaps({ policy }, random, names) {
  const draw = (count, among) => Array.from({ length: count }, () => random.pick(among));
  if (random.chance(0.15)) return draw(random.int(2, 6), STEERING);
  const first = [
    ...(policy.repair && random.chance(0.5) ? ['death'] : []),
    ...(policy.checks.length > 0 && random.chance(0.2) ? ['checkGoesDark'] : []),
    ...(random.chance(0.15) ? [random.pick(['release', 'registryOutage', 'spotUnnoticed'])] : []),
    ...(random.chance(0.08) ? ['denial'] : []),
    ...(random.chance(0.08) ? ['clusterOutage', random.pick(['rollback', 'pause', 'revert', 'duplicateEvents'])] : []),
    ...(random.chance(0.02) ? ['scaleToZero', 'abort'] : []),
  ];
  return [...first, ...draw(random.pick([0, 1, 1, 2, 2, 3, 5]), names)];
}
