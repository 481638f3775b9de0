import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { announceFormat, withinDeployedFormat } from '../../src/config/deployed-format.ts';
import { readPublished } from '../../src/config/published.ts';
import { resumeFleet } from '../../src/engine/fleet-pause.ts';
import { turn } from '../../src/engine/index.ts';
import { readFleet } from '../../src/engine/store/fleet.ts';
import * as library from '../../src/library/index.ts';
import { PHASES } from '../../src/rollout/model/phase.ts';
import { memoryStore } from '../../src/simulator/memory-store.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { MINUTE, stage } from '../rigs/stage.ts';

// Each fixture is a store as format 1 wrote it, with the pool and cluster of that moment. They are never rewritten.
// What halted a rollout from outside (a quota, a budget, a denial, an outage) is not restored, so it counts as mended.

const RECORD = 'pools/workers.json';
const folder = new URL('../fixtures/state-v1/', import.meta.url);
const read = (name) => readFileSync(new URL(`${name}.json`, folder), 'utf8');
const fixtures = Object.fromEntries(
  readdirSync(folder)
    .map((file) => file.replace('.json', ''))
    .filter((name) => name !== 'config')
    .map((name) => [name, JSON.parse(read(name))]),
);
const rolloutIn = (name) => fixtures[name].objects[RECORD].rollout;
const names = Object.keys(fixtures);

/** The precise cause that each halt of format 1 is given. */
const CAUSES = {
  'await-approval': 'needs-approval',
  halted: 'gate-failed',
  'halt-approval': 'needs-approval',
  'halt-blind': 'blind',
  'halt-blind-check': 'blind',
  'halt-blind-cluster': 'blind',
  'halt-capacity': 'no-capacity',
  // Format 1 has no words that tell a conflict from a denial, or the fleet's pause from the pool's.
  'halt-conflict': 'write-denied',
  'halt-fleet-paused': 'paused',
  'halt-drain-timeout': 'drain-timeout',
  'halt-gate-failed': 'gate-failed',
  'halt-gate-failed-in-refresh': 'gate-failed',
  'halt-gate-failed-in-rollback': 'gate-failed',
  'halt-newer-revision': 'needs-start',
  'halt-no-way-back': 'no-way-back',
  'halt-nodes-left': 'nodes-left',
  'halt-paused': 'paused',
  'halt-paused-in-abort': 'paused',
  'halt-paused-in-rollback': 'paused',
  'halt-paused-then-fleet-paused': 'paused',
  'halt-provider-left-failing': 'provider-left-failing',
  'halt-provider-stopped': 'provider-stopped',
  'halt-step-failing': 'step-failing',
  'halt-write-denied': 'write-denied',
  'halt-write-denied-then-nodes-failed': 'write-denied',
  'halt-wrong-revision': 'wrong-revision',
};
const halted = names.filter((name) => rolloutIn(name)?.halt);

const liftFleetPause = (scene) => resumeFleet([scene.site], 'grace');

/** What a person does before the fixture's own `command`, where its halt asks for more than that. */
const WAYS_OUT = {
  'fleet-pause-queued': liftFleetPause,
  'halt-write-denied-then-nodes-failed': (scene) => scene.send('resume'),
  'halt-fleet-paused': liftFleetPause,
  'halt-paused-then-fleet-paused': liftFleetPause,
  'halt-no-way-back': (scene) => scene.publish(),
  'halt-provider-left-failing': ({ group }) => group.remove([group.machines.get('new-1')], 'reclaimed', false),
};

const passing = async () => ({ verdict: 'pass', detail: 'measured' });

function restore({ at, objects, policy, pool, provider, images, machines, size = 4 }, check = passing) {
  const stored = Object.entries(objects).map(([key, value]) => [key, { body: JSON.stringify(value), version: 'old' }]);
  const scene = stage({
    size: 0,
    zones: ['a'],
    policy,
    roller: provider,
    site: { check },
    clock: new VirtualClock(at),
    store: memoryStore(new Map(stored)),
    refereed: false,
  });
  const { group, cluster, world } = scene;
  Object.assign(group, pool).versions.splice(0, 1, ...images);
  for (const { image, marks, mishap, gone, ...fields } of machines) {
    const built = images.find(({ name }) => name === image);
    const machine = { ...fields, image: built, defect: built.defect, state: 'running', booted: true };
    group.machines.set(machine.id, machine);
    group.afflict(machine, undefined);
    cluster.nodes.get(machine.id).marks = marks;
    group.afflict(machine, gone ? 'dead' : mishap);
    if (gone) group.machines.delete(machine.id);
  }
  if (provider?.state === 'running' || provider?.state === 'soaking') world.roller.begin(group.definition);
  if (provider) Object.assign(world.roller, { surged: provider.surged, state: provider.state });
  cluster.deploy({ name: 'cart', replicas: 2 * size, budgets: [2 * size - 2] });
  return scene;
}

/** An execution that began under format 1 calls this build, for two hours at most. */
async function execute({ site, clock }) {
  const deadline = clock.now() + 120 * MINUTE;
  let answer = { payload: { format: 1, pool: 'workers', generation: 0, turns: 3 } };
  while (answer.next !== 'done' && clock.now() < deadline) {
    answer = await turn(site, answer.payload, { budgetMs: MINUTE });
    await clock.sleep(answer.waitSeconds * 1000);
  }
}

describe('state of format 1', () => {
  it('has a fixture that is idle, and one in each phase, in each stage and for each reason to halt', () => {
    const all = (of) => [...new Set(names.map(rolloutIn).map(of))].filter(Boolean).sort();
    expect(all((rollout) => rollout?.progress.phase ?? 'idle')).toEqual([...PHASES, 'idle'].sort());
    expect(all((rollout) => rollout && `${rollout.leg.kind} ${rollout.leg.stage}`)).toEqual([
      ...['close', 'delete', 'replace'].map((stage) => `abort ${stage}`),
      ...['close', 'delete', 'replace'].map((stage) => `back ${stage}`),
      ...['close', 'delete', 'green', 'replace', 'soak'].map((stage) => `forward ${stage}`),
    ]);
    expect(all((rollout) => rollout?.halt?.reason).join(' ')).toBe('approval blind capacity drain failed paused');
    expect(all((rollout) => rollout?.cause).join(' ')).toBe('age change refresh repair rollback');
  });

  it.each(names)('in %s opens whole, with its history and its fleet, and reading changes nothing', async (name) => {
    const { objects } = fixtures[name];
    const { site } = restore(fixtures[name]);
    const record = { ...objects[RECORD], format: 2 };
    // The one value that changes: drift that `maxNodeAge` rolled out untried is put on trial.
    if (record.rollout?.cause === 'age') record.rollout = { ...record.rollout, tried: ['v2'] };
    expect(await library.readRecord(site)).toMatchObject(record);
    expect(await readFleet(site.store)).toMatchObject({ ...objects['fleet.json'], format: expect.any(Number) });
    for (const [key, { summary, entries }] of Object.entries(objects).filter(([key]) => key.startsWith('history/'))) {
      const history = await library.readHistory(site, summary.id);
      expect(history.entries.slice(0, entries.length), key).toEqual(entries);
      expect(history.summary, key).toMatchObject(summary.outcome ? summary : { id: summary.id, to: expect.anything() });
    }
    for (const [key, value] of Object.entries(objects))
      expect((await site.store.read(key)).body).toBe(JSON.stringify(value));
  });

  it.each(names)('in %s is driven to its end by an execution of that time', async (name) => {
    const fixture = fixtures[name];
    const { size = 4, outcome, image, command } = fixture;
    const scene = restore(fixture);
    await WAYS_OUT[name]?.(scene);
    if (command) await scene.send(command);
    await scene.run(execute(scene));

    const [{ summary, entries }] = await scene.history();
    const { desired, maximum, rebalancing, machines } = scene.group;
    expect([summary.outcome, entries[0].kind, scene.images()], scene.story()).toEqual([
      outcome,
      'started',
      Array(size).fill(image),
    ]);
    expect(summary.id).toBe(rolloutIn(name)?.id ?? summary.id);
    const ownMaximum = rolloutIn(name)?.undo.maximum?.was ?? size;
    expect([desired, maximum, rebalancing, scene.group.image().name]).toEqual([size, ownMaximum, true, image]);
    expect([...machines.values()].filter((machine) => machine.protected)).toEqual([]);
    const nodes = [...scene.cluster.nodes.values()];
    expect(nodes.flatMap(({ marks }) => marks)).toEqual([]);
    // A provider deletes the Nodes of the machines that it replaces; the simulated one does not.
    if (!fixture.provider) expect(nodes.map((node) => node.name)).toEqual(scene.ids());
  });

  it.each(halted)('in %s is halted as it was, with a precise cause', async (name) => {
    const { halt } = rolloutIn(name);
    const { rollout } = await library.readRecord(restore(fixtures[name]).site);
    expect([rollout.halt, rollout.halts]).toEqual([halt, [{ ...halt, cause: CAUSES[name] }]]);
  });

  it.each(halted.filter((name) => !name.endsWith('nodes-failed')))('in %s waits for a person', async (name) => {
    const scene = restore(fixtures[name]);
    const { reason, text } = rolloutIn(name).halt;
    const ids = scene.ids();
    expect([await scene.start(), scene.ids()]).toEqual([{ outcome: `halted: ${reason}`, reason: text }, ids]);
  });

  it('acts on the failures that a denied write hid, and keeps the good revision', async () => {
    const scene = restore(fixtures['halt-write-denied-then-nodes-failed']);
    await scene.start();
    expect(await scene.record()).toMatchObject({ good: { id: 'v1' }, quarantined: [{ id: 'v2' }] });
  });

  it('leaves halted, when the fleet resumes, a pool that someone else had paused', async () => {
    const scene = restore(fixtures['halt-paused-then-fleet-paused']);
    await liftFleetPause(scene);
    expect(await scene.start()).toEqual({ outcome: 'halted: paused', reason: expect.stringContaining('by ada') });
  });

  it.each(['/errors', '/latency'])('counts each of two checks of one name, such as %s', async (path) => {
    const check = async ({ url }) => ({ verdict: url.endsWith(path) ? 'fail' : 'pass', detail: url });
    const scene = restore(fixtures['checks-of-one-name'], check);
    expect(await scene.start()).toEqual({ outcome: 'rolled-back', reason: expect.stringContaining(path) });
  });

  it("goes on counting a check's failures", async () => {
    const began = fixtures['check-failing'].at;
    const check = async () => ({ verdict: scene.clock.now() - began < 8000 ? 'fail' : 'pass', detail: 'measured' });
    const scene = restore(fixtures['check-failing'], check);
    expect((await scene.start()).outcome).toBe('rolled-back');
  });

  it('is written as format 2 by the first step that changes it', async () => {
    const scene = restore(fixtures['forward-replace']);
    await scene.run(turn(scene.site, { format: 1, pool: 'workers', generation: 0 }, { budgetMs: MINUTE }));
    expect(JSON.parse((await scene.site.store.read(RECORD)).body).format).toBe(2);
  });

  it('has a published config that opens whole', async () => {
    const store = memoryStore();
    await store.write('config.json', read('config'));
    expect(await readPublished(store)).toMatchObject(JSON.parse(read('config')).config);
  });
});

describe('a newer format', () => {
  const fixture = fixtures['forward-replace'];
  const HISTORY = Object.keys(fixture.objects).find((key) => key.startsWith('history/'));
  const refusal = {
    kind: 'corrupt',
    message: expect.stringContaining('format 3'),
    wayOut: expect.stringContaining('Upgrade noderoll'),
  };
  const newerIn = (key) =>
    restore({ ...fixture, objects: { ...fixture.objects, [key]: { ...fixture.objects[key], format: 3 } } });
  const bodies = ({ site: { store } }) =>
    store.list('').then((keys) => Promise.all(keys.map(async (key) => (await store.read(key)).body)));
  const stepping = (format) => (scene) => turn(scene.site, { format, pool: 'workers', generation: 0 }, { budgetMs: 0 });

  it.each([
    ['a payload', 'a step', undefined, stepping(3)],
    ['a record', 'a step', RECORD, stepping(2)],
    ['a record', 'a command', RECORD, (scene) => scene.send('pause')],
    ['a record', 'the library', RECORD, (scene) => library.readRecord(scene.site)],
    ['the fleet', 'a step', 'fleet.json', stepping(2)],
    ['the fleet', 'resume --all', 'fleet.json', liftFleetPause],
    ['a history', 'its reader', HISTORY, (scene) => scene.history()],
  ])('is refused in %s by %s, and nothing is changed', async (_what, _by, key, attempt) => {
    const scene = key ? newerIn(key) : restore(fixture);
    const [before, writes] = [await bodies(scene), scene.writes()];
    await expect(scene.run(attempt(scene))).rejects.toMatchObject(refusal);
    expect([await bodies(scene), writes]).toEqual([before, []]);
  });

  it('is not written over in a history when its rollout ends', async () => {
    const scene = newerIn(HISTORY);
    const before = await scene.site.store.read(HISTORY);
    expect((await scene.start()).outcome).toBe('succeeded');
    expect(await scene.site.store.read(HISTORY)).toEqual(before);
  });

  it('is not written by a CLI until the functions read it', async () => {
    const store = memoryStore();
    await store.write('deployed.json', '{"reads":1}');
    const cli = withinDeployedFormat(store);
    await expect(cli.write('config.json', '{}')).rejects.toMatchObject({
      wayOut: expect.stringContaining('Deploy this version first'),
    });
    await announceFormat(store);
    expect(await cli.write('config.json', '{}')).toBeDefined();
  });
});
