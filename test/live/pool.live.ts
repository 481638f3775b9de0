import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { clouds, connect, loadConfig, readRecord, systemClock } from '../../src/index.ts';
import { question } from '../contracts/node-pool.ts';
import { holdsAndReleases } from '../contracts/releases.ts';
import { liveNodePool } from './node-pool.ts';

// A real pool under the contract of its kind. docs/verification.md says how to run it.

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
  [pool.kind !== 'nodes' && !pool.release, 'its provider replaces its nodes'],
  [original.conflict, original.conflict],
  [(await readRecord(site)).rollout, 'it is rolling'],
  [original.desired !== 3 || original.minimum > 2 || original.maximum < 6, 'it needs 3 nodes, and room for 2 to 6'],
  [original.nodes.some(({ revision }) => revision !== original.target.id), 'it has outdated nodes'],
  [other.id === original.target.id, `it launches ${otherName} already`],
].find(([problem]) => problem);
if (unfit) throw new Error(`Nothing was changed on ${name}: ${unfit[1]}.`);

const pauseMs = Number(env.NODEROLL_POLL_SECONDS ?? 20) * 1000;
const settle = () => sleep(pauseMs);

describe(`the pool ${name}`, () => {
  if (pool.release)
    it('replaces the released node, and no other', () => holdsAndReleases({ pool, other, settle, expect }));
  else liveNodePool({ name, pool, original, other, settle });
});
