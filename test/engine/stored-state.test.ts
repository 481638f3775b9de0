import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { announceFormat, withinDeployedFormat } from '../../src/config/deployed-format.ts';
import { readPublished } from '../../src/config/published.ts';
import { turn } from '../../src/engine/index.ts';
import { PHASES } from '../../src/rollout/model/phase.ts';
import { memoryStore } from '../../src/simulator/memory-store.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { MINUTE, stage } from '../rigs/stage.ts';

// Each fixture is a store as format 1 wrote it, with the pool and cluster of that moment. They are never rewritten.

const folder = new URL('../fixtures/state-v1/', import.meta.url);
const read = (file) => readFileSync(new URL(file, folder), 'utf8');
const fixtures = readdirSync(folder)
  .filter((file) => file !== 'config.json')
  .map((file) => [file, JSON.parse(read(file))]);

function restore({ at, objects, pool, images, machines }) {
  const stored = Object.entries(objects).map(([key, value]) => [key, { body: JSON.stringify(value), version: 'old' }]);
  const scene = stage({
    size: 0,
    zones: ['a'],
    clock: new VirtualClock(at),
    store: memoryStore(new Map(stored)),
    refereed: false,
  });
  const { group, cluster } = scene;
  Object.assign(group, pool).versions.splice(0, 1, ...images);
  for (const { image, marks, ...fields } of machines) {
    const built = images.find(({ name }) => name === image);
    const machine = { ...fields, image: built, defect: built.defect, state: 'running', booted: true };
    group.machines.set(machine.id, machine);
    group.afflict(machine, undefined);
    cluster.nodes.get(machine.id).marks = marks;
  }
  cluster.deploy({ name: 'cart', replicas: 8, budgets: [6] });
  return scene;
}

describe('state of format 1', () => {
  it('has a fixture that is idle, and one in each phase', () => {
    const phases = fixtures.map(([, { objects }]) => objects['pools/workers.json'].rollout?.progress.phase ?? 'idle');
    expect([...new Set(phases)].sort()).toEqual([...PHASES, 'idle'].sort());
  });

  it.each(fixtures)('in %s opens whole, and an execution of that time drives it to its end', async (_file, fixture) => {
    const scene = restore(fixture);
    expect(await scene.record()).toMatchObject({ ...fixture.objects['pools/workers.json'], format: 2 });
    if (fixture.command) await scene.send(fixture.command);
    async function execution() {
      let answer = { payload: { format: 1, pool: 'workers', generation: 0, turns: 3 } };
      while (answer.next !== 'done') {
        answer = await turn(scene.site, answer.payload, { budgetMs: MINUTE });
        await scene.clock.sleep(answer.waitSeconds * 1000);
      }
    }
    await scene.run(execution());

    const [{ summary, entries }] = await scene.history();
    const { desired, maximum, rebalancing } = scene.group;
    expect([summary.outcome, entries[0].kind, scene.images()]).toEqual([
      fixture.outcome,
      'started',
      Array(4).fill(fixture.image),
    ]);
    expect([desired, maximum, rebalancing, scene.group.image().name]).toEqual([4, 4, true, fixture.image]);
    expect([...scene.cluster.nodes.values()].flatMap(({ marks }) => marks)).toEqual([]);
  });

  it('has a published config that opens whole', async () => {
    const store = memoryStore();
    await store.write('config.json', read('config.json'));
    expect(await readPublished(store)).toMatchObject(JSON.parse(read('config.json')).config);
  });
});

describe('a newer format', () => {
  it('is refused in a record and in a payload, and nothing is changed', async () => {
    const objects = new Map();
    const scene = stage({ store: memoryStore(objects) });
    const newer = { kind: 'corrupt', wayOut: expect.stringContaining('Upgrade noderoll') };
    await expect(turn(scene.site, { format: 99, pool: 'workers' }, { budgetMs: 0 })).rejects.toMatchObject(newer);
    objects.set('pools/workers.json', { body: '{"format":99}', version: 'new' });
    await expect(turn(scene.site, { pool: 'workers', generation: 0 }, { budgetMs: 0 })).rejects.toMatchObject(newer);
    expect([(await scene.world.store.read('pools/workers.json')).body, scene.group.launches]).toEqual([
      '{"format":99}',
      0,
    ]);
  });

  it('is not written by a CLI until the functions read it', async () => {
    const store = memoryStore();
    await store.write('deployed.json', '{"reads":0}');
    const cli = withinDeployedFormat(store);
    await expect(cli.write('config.json', '{}')).rejects.toMatchObject({
      wayOut: expect.stringContaining('Deploy this version first'),
    });
    await announceFormat(store);
    expect(await cli.write('config.json', '{}')).toBeDefined();
  });
});
