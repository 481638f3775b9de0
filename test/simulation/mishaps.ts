import { command, requestFor } from '../../src/engine/command.ts';
import { runLocally } from '../../src/engine/runners/local-runner.ts';
import { trigger } from '../../src/engine/trigger.ts';
import { randomImage } from './scenario.ts';

/** What the world and its people may do to a rollout. Each gives its words for the transcript, or nothing. */
export function mishapsOf({ world, random, referee, workflow, newProcess, background }) {
  const { group, cluster, timeline } = world;
  const someMachine = () => random.oneOf(group.live().filter(({ booted }) => booted));
  const event = () => background(newProcess().run((site) => trigger(site, 'an event')));
  const resize = (to, change = () => group.resize(to)) => {
    if (to === group.desired || to < group.minimum || to > group.maximum || world.roller) return undefined;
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
  const order = (kind, more) => () => {
    background(newProcess().run((site) => command(site, { kind, by: 'a person', ...more })));
    return `a person types ${kind}${more ? ' --refresh' : ''}`;
  };
  const initialSize = group.desired;

  return {
    spot: () => takeAway('reclaimed'),
    detach: () => !world.roller && takeAway('detached'),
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
      referee.outageBegins();
      timeline.after(random.int(5, 70) * 1000, () => {
        world.outage = undefined;
      });
      return `every probe is ${world.outage}`;
    },
    stockOut() {
      group.quota = group.live().length + random.int(-1, 1);
      referee.disturbed();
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
      group.definition = 'latest';
      referee.repointed();
      event();
      return 'the pool is pointed at its latest version';
    },
    newerImage() {
      const image = randomImage(random, `v${group.versions.length + 1}`, 0.3, cluster !== undefined);
      group.publish(image);
      event();
      return `image ${image.name} is published (${image.defect ?? 'good'})`;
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
    laptop() {
      background(
        newProcess().run((site) => runLocally(site, { request: requestFor(site, { kind: 'start', by: 'a laptop' }) })),
      );
      return 'a second runner starts';
    },
    pause: order('pause'),
    resume: order('resume'),
    approve: order('approve'),
    abort: order('abort'),
    rollback: order('rollback'),
    refresh: order('start', { refresh: true }),
  };
}
