import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { awsManifest } from '../../../src/adapters/aws/manifest.ts';
import { loadConfig } from '../../../src/config/load.ts';
import { adoptPool, readRecord, requestFor, runLocally, trigger } from '../../../src/library/index.ts';
import { portOf } from '../../../src/simulator/machine.ts';
import { memoryStore } from '../../../src/simulator/memory-store.ts';
import { connect } from '../../../src/wiring/sites.ts';

export async function configOf(file) {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-config-'));
  try {
    writeFileSync(join(folder, 'noderoll.yaml'), typeof file === 'string' ? file : JSON.stringify(file));
    return await loadConfig(join(folder, 'noderoll.yaml'), {});
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The real config, wiring and engine on one pool, as the deployment's roles. The probe and the store are simulated. */
export async function engineOn(aws, written) {
  const config = await configOf({ state: 's3://state', pools: { web: written } });
  const [lines, store] = [[], memoryStore()];
  const probe = async ({ address }) => {
    const [machine] = [...aws.groups.values()].flatMap((group) =>
      group.sim.live().filter((one) => group.idOf(one) === address),
    );
    const kind = machine ? portOf(machine) : 'silent';
    return { kind, detail: `port 10256: ${kind}` };
  };
  /** As a new process, which remembers nothing. */
  const open = (who) => {
    const clouds = [
      { ...awsManifest, open: async () => ({ ...awsCloud(aws.options(who)), store: async () => store }) },
    ];
    return {
      ...connect(config, { clouds, log: (line) => lines.push(line), clock: aws.clock, env: {} }).site('web'),
      probe,
    };
  };
  const drive = async (site, request, onStep) => {
    const before = (await readRecord(site)).last?.id;
    const { record, answer } = await runLocally(site, { request, onStep });
    if (record.rollout) return { outcome: 'halted', reason: record.rollout.halt?.text };
    const { outcome, reason } = (record.last?.id === before ? answer : record.last) ?? {};
    return { outcome, reason };
  };
  await adoptPool(open());
  return {
    lines,
    /** As the person who runs `apply`. */
    pool: () => open().pool(),
    record: () => readRecord(open()),
    /** A command, driven until its rollout ends or halts. */
    async run(kind = 'start', { onStep, ...order } = {}) {
      await aws.clock.sleep(1000);
      const site = open('Step');
      return drive(site, requestFor(site, { kind, by: 'a test', ...order }), onStep);
    },
    /** What an event or a sweep does. */
    async look(onStep) {
      const { result, text } = await trigger(open('Trigger'), 'an event');
      return result === 'ignored' ? { outcome: result, reason: text } : drive(open('Step'), undefined, onStep);
    },
  };
}
