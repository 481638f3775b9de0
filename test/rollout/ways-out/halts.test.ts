import { describe, expect, it } from 'vitest';
import { pauseWholeFleet } from '../../../src/engine/fleet-pause.ts';
import { Failure } from '../../../src/ports/failure.ts';
import { REASON_OF } from '../../../src/rollout/state/halts.ts';
import { commandsIn } from '../../rigs/cli.ts';
import { read, tableIn } from '../../rigs/docs.ts';
import { MINUTE, SECOND, stage } from '../../rigs/stage.ts';
import { showing, spoil, type } from './typing.ts';

const NOTHING = () => undefined;
const setting = (object, values) => () => Object.assign(object, values);
const SUPERVISED = { roller: { cancels: true } };

/** Begins a rollout in which `happen` comes after two minutes. Gives what that gave: the way to mend it. */
async function midway(scene, happen) {
  let mend;
  scene.after(2 * MINUTE, async () => {
    mend = await happen();
  });
  await scene.roll();
  return typeof mend === 'function' ? mend : NOTHING;
}

/** For each cause: the options of a stage, and how it comes to that halt. That gives the way to mend what the message names. */
const HALTS = {
  paused: [{}, (scene) => midway(scene, () => scene.send('pause'))],
  'fleet-paused': [{}, (scene) => midway(scene, () => pauseWholeFleet([scene.site], 'grace'))],
  'needs-start': [{ policy: { automatic: false } }, (scene) => midway(scene, () => scene.publish())],
  'needs-approval': [
    { policy: { checkpoints: [{ at: 1, soakMs: 0, approve: true }] } },
    (scene) => scene.roll().then(() => NOTHING),
  ],
  'gate-failed': [
    { policy: { onFailure: 'pause' } },
    async (scene) => {
      await scene.roll({ defect: 'answers-503' });
      return setting(scene.group.versions[1], { defect: undefined });
    },
  ],
  'no-way-back': [
    {},
    async (scene) => {
      scene.after(MINUTE, setting(scene.group.versions[0], { deleted: true }));
      await scene.roll({ defect: 'answers-503' });
      return () => scene.publish();
    },
  ],
  'drain-timeout': [
    {},
    async (scene) => {
      const ledger = scene.cluster.deploy({ name: 'ledger', replicas: 1, budgets: [1] });
      await scene.roll();
      return setting(ledger, { budgets: [0] });
    },
  ],
  'nodes-left': [
    { policy: { drain: { onTimeout: 'skip' } } },
    async (scene) => {
      const ledger = scene.cluster.deploy({ name: 'ledger', replicas: 1, budgets: [1] });
      await scene.roll();
      return setting(ledger, { budgets: [0] });
    },
  ],
  'no-capacity': [
    {},
    async (scene) => {
      scene.group.quota = 4;
      await scene.roll();
      return setting(scene.group, { quota: 10 });
    },
  ],
  blind: [
    {},
    (scene) =>
      midway(scene, () => {
        scene.world.outage = 'silent';
        return setting(scene.world, { outage: undefined });
      }),
  ],
  'step-failing': [
    {},
    (scene) =>
      midway(scene, () => spoil(scene, ({ port }) => port === 'pool' && new Failure('unanswered', 'No answer.'))),
  ],
  'write-denied': [
    {},
    (scene) => midway(scene, () => spoil(scene, ({ verb }) => verb === 'replace' && new Failure('denied', 'No.'))),
  ],
  'write-failing': [
    {},
    (scene) =>
      midway(scene, () => spoil(scene, ({ verb }) => verb === 'replace' && new Failure('unanswered', 'HTTP 500.'))),
  ],
  conflict: [
    {},
    (scene) => midway(scene, () => showing(scene, (view) => ({ ...view, conflict: 'An instance refresh has begun.' }))),
  ],
  'hook-failed': [
    { policy: { hooks: { beforeDrain: [{ kind: 'webhook', url: 'http://ops/hand-over', timeoutMs: MINUTE }] } } },
    async (scene) => {
      scene.site.hook = async () => ({ kind: 'no', words: 'HTTP 409' });
      await scene.roll();
      return setting(scene.site, { hook: async () => ({ kind: 'done', words: '' }) });
    },
  ],
  'wrong-revision': [
    {},
    async (scene) => {
      const { group } = scene;
      const mend = showing(scene, (view) => ({
        ...view,
        nodes: view.nodes.map((node) => ({ ...node, revision: 'v1' })),
      }));
      await scene.roll();
      return () => [mend(), group.reconcile()];
    },
  ],
  'provider-stopped': [SUPERVISED, (scene) => midway(scene, () => scene.world.roller.cancel())],
  'provider-left-failing': [
    { ...SUPERVISED, policy: { maxUnhealthyUpgraded: '50%' } },
    async (scene) => {
      const afflict = (mishap) => () => scene.group.afflict(scene.group.machines.get('new-1'), mishap);
      scene.after(110 * SECOND, afflict('answers-503'));
      await scene.roll();
      return afflict(undefined);
    },
  ],
};

async function halted(cause) {
  const [options, reach] = HALTS[cause];
  const scene = stage({ refereed: false, ...options });
  const mend = await reach(scene);
  const { halts = [] } = (await scene.record()).rollout ?? {};
  expect(
    halts.map((halt) => halt.cause),
    scene.story(),
  ).toEqual([cause]);
  return { scene, mend, commands: commandsIn(halts[0].text) };
}

const ENDS_AS = { abort: 'aborted', rollback: 'rolled-back' };
const runbook = tableIn(read('docs/runbook.md'), '## It halted');

describe('the way out of a halt', () => {
  it('is tried for every cause, and the runbook has the same ones', () => {
    expect(Object.keys(HALTS)).toEqual(Object.keys(REASON_OF));
    expect(runbook.map((row) => row.slice(0, 2))).toEqual(Object.entries(REASON_OF));
  });

  it.each(Object.keys(HALTS))('by %s is each command of its message, and the runbook names those', async (cause) => {
    const { commands } = await halted(cause);
    expect(commands).not.toEqual([]);
    for (const words of commands) {
      const { scene, mend } = await halted(cause);
      mend();
      const { outcome, reason } = await type(scene, words);
      expect([outcome, scene.ids().length], `${words.join(' ')}: ${reason}\n${scene.story()}`).toEqual([
        ENDS_AS[words[0]] ?? 'succeeded',
        4,
      ]);
      expect(runbook.find(([name]) => name === cause)[3]).toContain(words.filter((one) => one !== 'workers').join(' '));
    }
  });
});
