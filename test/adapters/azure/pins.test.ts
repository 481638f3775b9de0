import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { azureCloud } from '../../../src/adapters/azure/cloud.ts';
import { defaultPolicy } from '../../../src/rollout/index.ts';
import { pinContract } from '../../contracts/pins.ts';
import { startAzure } from '../../rigs/azure/index.ts';
import { siteOn, specOf } from '../../rigs/azure/site.ts';

const policy = { debounceMs: 0, maxUnhealthyUpgraded: 0, health: { ...defaultPolicy.health, bootTimeoutMs: 60_000 } };

let azure;
let serial = 0;
beforeAll(async () => {
  azure = await startAzure();
});
afterAll(() => azure?.stop());

async function open(options) {
  const set = azure.scaleSet(`set${++serial}`, { size: 1, bootMs: 30_000, deleteMs: 5000, ...options });
  const spec = specOf(set, { policy });
  const engine = await siteOn(azure, spec);
  const name = (version) =>
    set.change({
      storageProfile: { imageReference: { id: `${set.image.id}${version ? `/versions/${version}` : ''}` } },
    });
  return { ...engine, set, name, afresh: () => ({ ...engine.site, pool: () => azureCloud(azure.options).pool(spec) }) };
}

describe.each(['Uniform', 'Flexible'])("a %s set that names a gallery's latest:", (mode) => {
  pinContract(async () => {
    const { set, name, afresh } = await open({ mode });
    return {
      site: afresh,
      hidesChanges: true,
      readEveryMs: 10_000,
      publish: (isBad) => set.image.publish(isBad ? '1.1.0' : '1.2.0', isBad ? { defect: 'answers-503' } : {}),
      reapply: () => name(),
      revert: () => Object.assign(set.image.launch('1.1.0'), { excluded: true }),
    };
  });
});

describe('a set that names a version', () => {
  async function rolledBack() {
    const pool = await open({ fixed: true });
    pool.set.image.publish('1.1.0', { defect: 'answers-503' });
    pool.name('1.1.0');
    expect(await pool.sweep()).toMatchObject({ outcome: 'rolled-back' });
    return pool;
  }

  it('is pinned again after an unrelated apply, and follows its owner to a fixed version', async () => {
    const { set, name, sweep, record, lines } = await rolledBack();
    name('1.1.0');
    await sweep();
    expect([set.group.image().name, lines.filter(({ kind }) => kind === 'pinned').length]).toEqual(['1.0.0', 2]);
    set.image.publish('1.2.0');
    name('1.2.0');
    expect([(await sweep()).outcome, (await record()).pin]).toEqual(['succeeded', undefined]);
  });

  it('stays on the good one after a revert that looks just like our pin, and a release', async () => {
    const { set, name, run } = await rolledBack();
    name('1.0.0');
    await run('release');
    expect(set.group.image().name).toBe('1.0.0');
  });
});
