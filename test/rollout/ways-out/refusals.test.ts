import { describe, expect, it } from 'vitest';
import { pauseWholeFleet } from '../../../src/engine/fleet-pause.ts';
import { command, requestFor, runLocally } from '../../../src/library/index.ts';
import { Failure, PoolGone } from '../../../src/ports/failure.ts';
import { anyTime } from '../../../src/rollout/model/schedule.ts';
import { VirtualClock } from '../../../src/simulator/virtual-clock.ts';
import { commandsIn } from '../../rigs/cli.ts';
import { read, tableIn } from '../../rigs/docs.ts';
import { DAY, HOUR, MINUTE, stage } from '../../rigs/stage.ts';
import { showing, spoil, told, type } from './typing.ts';

const APPROVAL = { checkpoints: [{ at: 1, soakMs: 0, approve: true }] };
const setting = (object, values) => () => Object.assign(object, values);
const unwatched = (options) => stage({ refereed: false, ...options });

/** A new image is there, and `start` meets what `spoilIt(scene)` does. That gives the way to mend it. */
const atStart = (spoilIt, options) => async () => {
  const scene = unwatched(options);
  scene.publish();
  const mend = await spoilIt(scene);
  return { scene, mend, typed: 'start workers' };
};

const withPorts = (outage) =>
  atStart(({ world }) => {
    world.outage = outage;
    return setting(world, { outage: undefined });
  });

/** A rollout waits for approval, and `typed` meets what `spoilIt(scene)` does. */
const inRollout =
  (typed, spoilIt = () => undefined, options = {}) =>
  async () => {
    const scene = unwatched({ policy: APPROVAL, ...options });
    await scene.roll();
    return { scene, mend: await spoilIt(scene), typed };
  };

/** Shows the cluster as another one, which has none of the pool's Nodes. */
function anotherCluster({ site, clock }) {
  const { cluster } = site;
  const other = stage({ clock, size: 0 }).site;
  site.cluster = async () => {
    const api = await other.cluster();
    const renamed = (view) => ({ ...view, name: 'staging', server: 'staging' });
    return { ...api, nodes: (machines) => api.nodes(machines).then(renamed) };
  };
  return setting(site, { cluster });
}

async function removeState({ world: { store } }, prefix) {
  for (const key of await store.list(prefix)) await store.remove(key);
}

/**
 * By the words that the runbook quotes: a stage, the command that it refuses, and the way to mend what the message names.
 * Each command of the message leads out by itself, unless they are to be run `inOrder`.
 */
const REFUSALS = {
  'timed out on all': withPorts('silent'),
  'refuses connections on all': withPorts('refused'),
  'fails on all': withPorts('failing'),
  'before any change': atStart(
    ({ site }) => {
      site.check = async () => ({ verdict: 'fail', detail: 'errors' });
      return setting(site, { check: async () => ({ verdict: 'pass', detail: 'none' }) });
    },
    { policy: { checks: [{ kind: 'webhook', name: 'errors', url: 'http://127.0.0.1/' }] } },
  ),
  'is a Node of': atStart(anotherCluster),
  'An instance refresh': atStart((scene) =>
    showing(scene, (view) => ({ ...view, conflict: 'An instance refresh runs.' })),
  ),
  'that the cloud allows': atStart((scene) =>
    showing(scene, (view) => ({ ...view, traits: { ...view.traits, nodeLimit: 4 } })),
  ),
  'and the limit is': atStart((scene) => showing(scene, (view) => ({ ...view, desired: 50_000 }))),
  'Not now': atStart(({ site, clock, pass }) => {
    site.schedule = { ...anyTime, freezes: [{ from: clock.now(), to: clock.now() + DAY, reason: 'the sale' }] };
    return () => pass(DAY);
  }),
  'paused the fleet': async () => ({
    ...(await atStart((scene) => scene.run(pauseWholeFleet([scene.site], 'grace')).then(() => undefined))()),
    inOrder: true,
  }),
  'allows no rollout beside': async () => {
    const clock = new VirtualClock();
    const neighbour = unwatched({ clock, name: 'other', policy: APPROVAL });
    const scene = Object.assign(unwatched({ clock, store: neighbour.world.store }), { neighbour });
    for (const { site } of [scene, neighbour]) site.fleet = { ...site.fleet, maxRollouts: 1 };
    await neighbour.roll();
    scene.publish();
    return { scene, typed: 'start workers', inOrder: true };
  },
  'is quarantined': async () => {
    const scene = unwatched();
    await scene.roll({ defect: 'answers-503' });
    return { scene, typed: 'start workers', mend: setting(scene.group.versions[1], { defect: undefined }) };
  },
  'only for a change': async () => {
    const scene = unwatched({ roller: { cancels: true } });
    return { scene, typed: 'start workers --refresh', mend: () => scene.publish() };
  },
  'No earlier good revision': async () => {
    const scene = Object.assign(unwatched(), { goodRevision: '1' });
    await scene.adopt();
    return { scene, typed: 'rollback workers' };
  },
  'There is no way back': async () => {
    const scene = unwatched();
    await scene.roll();
    await scene.roll();
    scene.group.versions[1].deleted = true;
    return { scene: Object.assign(scene, { goodRevision: '1' }), typed: 'rollback workers' };
  },
  'No rollout is under way': async () => {
    const scene = unwatched();
    await scene.roll();
    return { scene, typed: 'resume workers' };
  },
  'It is going forward': inRollout('resume workers'),
  'is under way': inRollout('start workers --to 1'),
  'waited too long': async () => {
    const scene = unwatched();
    scene.publish();
    const request = requestFor(scene.site, { kind: 'start', by: 'ada' });
    await scene.pass(HOUR);
    return { scene, refusal: (await scene.run(runLocally(scene.site, { request }))).answer };
  },
  'commands are waiting': async () => {
    const scene = unwatched();
    const file = () => scene.run(command(scene.site, { kind: 'start', by: 'ada' }));
    for (let count = 0; count < 20; count += 1) await file();
    return { scene, refusal: await file().catch(told), inOrder: true };
  },
  'When that is mended': async () => {
    const scene = unwatched();
    await scene.roll({ defect: 'answers-503' });
    const mend = spoil(
      scene,
      ({ port, writes }) => port === 'pool' && writes && new Failure('unanswered', 'HTTP 500.'),
    );
    return { scene, typed: 'release workers', mend };
  },
  'runs in the cluster': async () => {
    const { mend, ...refused } = await inRollout('approve workers', anotherCluster)();
    return { ...refused, mend: (words) => words.includes('--force') || mend() };
  },
  'runs on': inRollout(
    'approve workers',
    ({ site }) => {
      const { locate } = site;
      site.locate = async () => 'account 2';
      return setting(site, { locate });
    },
    { site: { locate: async () => 'account 1' } },
  ),
  'If it was deleted': inRollout('approve workers', (scene) => {
    spoil(scene, ({ port }) => port === 'pool' && new PoolGone('There is no such group.'));
  }),
  'Restore it from a backup': inRollout('approve workers', (scene) => removeState(scene, 'pools/')),
  'Our marks are on': async () => {
    const scene = unwatched({ policy: { strategy: 'blue-green', poolSoakMs: HOUR } });
    scene.after(10 * MINUTE, () => scene.send('pause'));
    await scene.roll();
    await removeState(scene, '');
    return { scene, typed: 'start workers' };
  },
};

async function refused(quote) {
  const { scene, typed, refusal, mend, inOrder } = await REFUSALS[quote]();
  const { outcome, reason } = refusal ?? (await type(scene, typed.split(' ')));
  expect([outcome, reason]).toEqual(['refused', expect.stringContaining(quote)]);
  const commands = commandsIn(reason);
  return { scene, mend, ways: inOrder ? [commands] : commands.map((words) => [words]) };
}

const runbook = tableIn(read('docs/runbook.md'), '## It refused');

describe('a record that is lost in mid-rollback', () => {
  it('has that rollback finished by the rollback that its message names', async () => {
    const scene = unwatched();
    await scene.roll();
    scene.after(MINUTE, () => removeState(scene, 'pools/'));
    const { reason } = await type(scene, ['rollback', 'workers']);
    const named = commandsIn(reason).find(([name]) => name === 'rollback');
    expect([(await type(scene, named)).outcome, scene.images()]).toEqual(['rolled-back', Array(4).fill('v1')]);
  });
});

describe('the way out of a refusal', () => {
  it('is tried for each that the runbook quotes', () => {
    expect(runbook.map(([says]) => /"(.*)"/.exec(says)[1])).toEqual(Object.keys(REFUSALS));
  });

  it.each(Object.keys(REFUSALS))('that says "%s" is in its message, and in the runbook', async (quote) => {
    const { ways } = await refused(quote);
    expect(ways.flat()).not.toEqual([]);
    for (const way of ways) {
      const { scene, mend } = await refused(quote);
      await mend?.(way[0]);
      for (const words of way) {
        const { outcome, reason } = await type(scene, words);
        expect(outcome, `${words.join(' ')}: ${reason}`).not.toBe('refused');
        expect(runbook.find(([says]) => says.includes(`"${quote}"`))[1]).toContain(words[0]);
      }
      // A command that attaches, or pauses, leaves a halt whose own message leads on.
      for (let halts = 0, { rollout } = await scene.record(); rollout; { rollout } = await scene.record()) {
        expect(++halts, rollout.halt?.text).toBeLessThan(3);
        await type(scene, commandsIn(rollout.halt.text)[0]);
      }
      expect((await scene.record()).requests).toEqual([]);
    }
  });
});
