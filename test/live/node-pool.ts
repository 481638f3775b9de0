import { afterEach } from 'vitest';
import { isLive } from '../../src/rollout/model/pool.ts';
import { attempt, nodePoolContract, question } from '../contracts/node-pool.ts';

/** The NodePool contract, on a pool that is put back after each case. */
export function liveNodePool({ name, pool, original, other, settle }) {
  /** Brings the pool back to how it was found, one write at a time. */
  async function restore() {
    for (let round = 0; round < 100; round += 1) {
      await settle();
      const view = await pool.observe(question([original.target, other]));
      const live = view.nodes.filter(isLive);
      const stranger = live.find(({ revision }) => revision !== original.target.id);
      const guarded = live.filter((node) => node.protected && view.traits.protection === 'available');
      const setting = original.settings.find(({ key, value }) =>
        view.settings.some((one) => one.key === key && one.value !== value),
      );
      if (view.busy || view.nodes.some(({ state }) => state === 'starting' || state === 'leaving')) continue;
      if (JSON.stringify(view.definition) !== JSON.stringify(original.definition))
        await pool.point(original.definition, attempt());
      else if (view.maximum !== original.maximum) await pool.setMaximum(original.maximum, attempt());
      else if (setting) await pool.adjust(setting.key, setting.value, attempt());
      else if (guarded.length > 0) await pool.protect(guarded, false, attempt());
      else if (stranger || live.length > 3) await pool.retire([stranger ?? live[0]], attempt());
      else if (view.desired < 3) await pool.resize({ from: view.desired, to: 3 }, attempt());
      else if (live.length === 3) return;
    }
    throw new Error(`Could not put ${name} back as it was. Look at it by hand.`);
  }

  afterEach(restore);
  nodePoolContract(async () => ({
    pool,
    settle,
    publish: () => pool.pin(other, attempt()).then(settle),
    republish: () => pool.point(original.definition, attempt()),
  }));
}
