import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe } from 'vitest';
import { clouds, connect, loadConfig, readRecord, systemClock } from '../../src/index.ts';
import { isLive } from '../../src/rollout/model/pool.ts';
import { attempt, nodePoolContract, question } from '../contracts/node-pool.ts';

// The NodePool contract on a real pool. docs/verification.md says how to run it.

const { env } = process;
const { NODEROLL_POOL: name, NODEROLL_OTHER_REVISION: otherName, NODEROLL_CONFIG: path = 'noderoll.yaml' } = env;
if (!name || !otherName || env.NODEROLL_CONFIRM !== `delete nodes of ${name}`) {
  throw new Error(
    'This launches machines and deletes them undrained, so use a pool made for it. Set NODEROLL_POOL, ' +
      `NODEROLL_OTHER_REVISION and NODEROLL_CONFIRM='delete nodes of ${name ?? 'POOL'}'.`,
  );
}

const config = await loadConfig(resolve(env.INIT_CWD ?? '.', path), env);
const site = connect(config, { clouds, clock: systemClock, env, log: console.log }).site(name);
const pool = await site.pool();
const original = await pool.observe(question());
const other = await pool.find(otherName);
const unfit = [
  [pool.kind !== 'nodes', 'its provider replaces its nodes'],
  [original.conflict, original.conflict],
  [(await readRecord(site)).rollout, 'it is rolling'],
  [original.desired !== 3 || original.minimum > 2 || original.maximum < 6, 'it needs 3 nodes, and room for 2 to 6'],
  [original.nodes.some(({ revision }) => revision !== original.target.id), 'it has outdated nodes'],
  [other.id === original.target.id, `it launches ${otherName} already`],
].find(([problem]) => problem);
if (unfit) throw new Error(`Nothing was changed on ${name}: ${unfit[1]}.`);

const pauseMs = Number(env.NODEROLL_POLL_SECONDS ?? 20) * 1000;
const settle = () => sleep(pauseMs);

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

describe(`the pool ${name}`, () => {
  afterEach(restore);
  nodePoolContract(async () => ({
    pool,
    settle,
    publish: () => pool.pin(other, attempt()).then(settle),
    republish: () => pool.point(original.definition, attempt()),
  }));
});
