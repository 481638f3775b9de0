import { afterAll, beforeAll, describe, it } from 'vitest';
import { realServers, startEstate } from './estate.ts';
import { until } from './kubernetes/index.ts';

/** Where a time-out must run out. All others keep their defaults, which no load can reach. */
export const SHORT_BOOT = { health: { bootTimeout: '15s' } };
export const SHORT_DRAIN = { drain: { timeout: '24s' } };

const CODES = { succeeded: 0, 'rolled-back': 3, halted: 4, refused: 4 };

/**
 * Situations on one estate, side by side. `define(situation)` calls `situation(name, story)` for each, and a story gets
 * `{pool(options), estate, expect, onTestFinished}`. Its pool has three nodes unless it says otherwise.
 */
export function situations(title, define, clusterOptions) {
  describe.skipIf(!realServers).concurrent(title, { timeout: 400_000 }, () => {
    let estate;
    let count = 0;
    beforeAll(async () => {
      estate = await startEstate(clusterOptions);
    });
    afterAll(() => estate?.stop());

    async function open(expect, options) {
      const pool = await estate.pool(`pool-${++count}`, options);
      const originals = await pool.ids();

      /** Runs a command to this outcome, and gives its reason and all that it logged. */
      async function endsAs(outcome, command = 'start', ...flags) {
        const { code, json, stderr } = await pool.cli(command, 'workers', '--json', ...flags);
        expect([json?.outcome, code], `${json?.reason}\n${stderr}`).toEqual([outcome, CODES[outcome]]);
        return { reason: json.reason, log: stderr };
      }

      return {
        ...pool,
        originals,
        endsAs,
        /** How many of its first machines it still has. */
        kept: async () => (await pool.ids()).filter((id) => originals.includes(id)).length,
        nodeNames: () =>
          pool
            .nodes()
            .map(({ metadata }) => metadata.name)
            .sort(),
        shows: (words) =>
          until(`${words} in the status`, async () =>
            words.test((await pool.cli('status', 'workers', '--json')).stdout),
          ),
        relaxBudget: (name) =>
          estate.kube.api.patch(`/apis/policy/v1/namespaces/${pool.name}/poddisruptionbudgets/${name}`, {
            spec: { minAvailable: 0 },
          }),
        async quarantined() {
          const { json } = await pool.cli('status', 'workers', '--json');
          return json.pools.workers.quarantined;
        },
        async succeeds(...command) {
          const result = await endsAs('succeeded', ...command);
          expect([(await pool.ids()).length, await this.kept()], result.log).toEqual([originals.length, 0]);
          return result;
        },
        async rollsBack(...command) {
          const result = await endsAs('rolled-back', ...command);
          expect([(await pool.ids()).length, await pool.images()], result.log).toEqual([
            originals.length,
            [pool.image],
          ]);
          return result;
        },
      };
    }

    define((name, story) =>
      it(name, ({ expect, onTestFinished }) =>
        story({ estate, expect, onTestFinished, pool: (options) => open(expect, options) }),
      ));
  });
}
