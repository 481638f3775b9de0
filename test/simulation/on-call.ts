import { explain } from '../../src/ports/failure.ts';
import { share } from './referee/amounts.ts';

/** A way out that has not worked this often, in a mended world, does not work. */
const MOST_TRIES = 2;
/** Nobody tries a bad image again and again for longer. */
const WEARY_AFTER_MS = 30 * 60_000;

/** The orders that the `noderoll …` commands in a text stand for. */
function ordersIn(text) {
  const named = text.matchAll(
    /noderoll (start|resume|approve|abort|rollback|release)\b(?: \w[\w-]*)?(?: --(all|force|reconfigure))?/g,
  );
  return [...named].map(([, kind, flag]) => ({ kind, ...(flag && { [flag]: true }) }));
}

/** The person on call once the storm is over. They mend the world, and do only what a halt's own text tells them. */
export function onCallOf({ world, weather, random, referee, terminal, terraform, event, background }) {
  const { group, cluster, policy } = world;
  const tries = new Map();
  let lastReason;
  const say = (text) => weather.note('on call', text);

  /** All that can be wrong but an image and a dead machine. */
  function mend() {
    world.catchUp();
    weather.brokenWrites.clear();
    weather.hookTrouble = undefined;
    if (cluster) cluster.smokeTestIsBroken = false;
    group.quota = Number.POSITIVE_INFINITY;
    group.reconcile();
    if (cluster?.registryDown) cluster.registryDown = false;
    for (const workload of cluster?.workloads.values() ?? []) {
      workload.budgets &&= workload.budgets.map((required) => Math.min(required, workload.replicas - 1));
    }
  }

  /** What is looked at only when a halt points to it: dead machines, bad releases, and pods that have nowhere to run. */
  function mendMachinesAndPods() {
    for (const machine of group.live()) if (machine.mishap) group.afflict(machine, undefined);
    for (const workload of cluster?.workloads.values() ?? []) {
      cluster.cure(workload);
      const lacksNodes = workload.onePer === 'host' && workload.replicas > referee.ownersSize().low;
      const lacksRoom = referee.ownersSize().low <= 1 || lacksNodes || cluster.readyPods(workload) < workload.replicas;
      if (workload.kind !== 'daemon' && lacksRoom) cluster.undeploy(workload);
    }
  }

  /** Changes the config as the halt advises. */
  function reconfigure({ text }) {
    if (/drain\.localVolumes/.test(text)) policy.drain.localVolumes = 'evict';
    const [, surge] = /maxSurge: (\d+)/.exec(text) ?? [];
    if (surge) policy.maxSurge = Math.max(Number(surge), Math.ceil(share(policy.maxSurge, group.desired)));
  }

  /** Moves the data that a halt names off its machines. */
  function moveData({ text }) {
    for (const workload of cluster?.workloads.values() ?? []) {
      const hasData = workload.volumes || workload.detachMs !== undefined;
      if (hasData && new RegExp(`shop/(data-)?${workload.name}\\b|pv-${workload.name}-`).test(text))
        cluster.undeploy(workload);
    }
  }

  function publishGoodImage() {
    say(terraform.publish({ name: `v${group.versions.length + 1}` }));
    event();
  }

  function run(order, halt) {
    if (order.reconfigure) reconfigure(halt);
    else if (order.kind === 'resume' && /volume|claim/i.test(halt.text)) moveData(halt);
    say(`types ${Object.keys(order).join(' --').replace('kind', order.kind)}`);
    const judge = (result) => {
      // The gates act under a halt, and may have ended it meanwhile.
      if ((result?.kind === 'refused' || result?.outcome === 'refused') && referee.isHalted())
        referee.breach(
          'end',
          `the way out was refused: ${result.message ?? result.reason}\nThe halt was: ${halt.text}`,
        );
    };
    background(terminal.type(order).then(judge));
  }

  /** The cluster is gone for good. A halt for something else is resumed, and the next must then name `--force`. */
  function withoutCluster(commands, { id, halt }) {
    tries.set(id, (tries.get(id) ?? 0) + 1);
    if (tries.get(id) > 4 * MOST_TRIES) return referee.breach(14, `no way leads out without the cluster: ${halt.text}`);
    mend();
    if (tries.get(id) > 2) mendMachinesAndPods();
    const givingUp =
      tries.get(id) > 3 ? commands.find(({ kind }) => kind === 'abort' || kind === 'rollback') : undefined;
    return run(commands.find(({ force }) => force) ?? givingUp ?? commands[0], halt);
  }

  /** For a pool or a record that is gone. With a lost record, people may first go back. */
  async function release(text) {
    const commands = ordersIn(text);
    const back = !group.deleted && random.chance(0.5) && commands.find(({ kind }) => kind === 'rollback');
    const order = back || commands.find(({ kind }) => kind === 'release');
    if (!order) return referee.breach(14, `no message names release: ${text}`);
    mend();
    mendMachinesAndPods();
    say(`types ${order.kind}`);
    const result = await terminal.type(order);
    if (result instanceof Error) say(`is told: ${result.message}`);
    else if (!back) referee.released();
  }

  /** They try to go on, and are told that the group is gone. */
  async function findGroupGone() {
    const told = await terminal.type({ kind: 'start' }, true);
    if (told.kind === 'missing') await release(explain(told));
  }

  function answer({ id, to, halt }) {
    const commands = ordersIn(halt.text);
    if (commands.length === 0) return referee.breach('end', `a halt names no command: ${halt.text}`);

    const outages = [...weather.outages.values()].filter(({ until }) => until > world.clock.now());
    if (outages.some(({ until }) => Number.isFinite(until))) return undefined;
    if (outages.length > 0) return withoutCluster(commands, { id, halt });
    const goingOn = commands.filter(({ kind }) => kind === 'resume' || kind === 'approve');
    // People do try again before they have mended anything.
    if (weather.brokenWrites.size > 0 && goingOn.length > 0 && random.chance(0.3)) return run(goingOn[0], halt);

    const key = `${id} ${to.id} ${halt.text.replace(/\d+/g, '').slice(0, 24)}`;
    // A checkpoint is reached anew each time that its nodes have failed, and were replaced.
    const isAnew = halt.reason === 'approval' && lastReason !== 'approval';
    lastReason = halt.reason;
    tries.set(key, isAnew ? 1 : (tries.get(key) ?? 0) + 1);
    mend();
    if (tries.get(key) > 1 || random.chance(0.5)) mendMachinesAndPods();
    if (/Publish/.test(halt.text) && random.chance(0.5)) return publishGoodImage();
    // Nobody can mend an image. Where one is bad, the halt must offer a way to give up.
    const hasBadImage = group.image().defect || group.live().some(({ image }) => image.defect);
    const givingUp = commands.find(({ kind }) => kind === 'abort' || kind === 'rollback');
    const isWeary = world.clock.now() - weather.until > WEARY_AFTER_MS && hasBadImage && givingUp;
    if (tries.get(key) <= MOST_TRIES + 1 && !isWeary)
      return run(random.chance(0.7) ? commands[0] : random.pick(commands), halt);

    if (hasBadImage && givingUp && tries.get(key) <= 2 * MOST_TRIES + 1) return run(givingUp, halt);
    return referee.breach('end', `the way out does not lead out${hasBadImage ? '' : ' of a sound pool'}: ${halt.text}`);
  }

  return { mend, answer, release, findGroupGone };
}
