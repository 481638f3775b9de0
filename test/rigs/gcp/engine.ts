import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { gcpCloud } from '../../../src/adapters/gcp/cloud.ts';
import { gcpManifest } from '../../../src/adapters/gcp/manifest.ts';
import { loadConfig } from '../../../src/config/load.ts';
import { adoptPool, readRecord, requestFor, runLocally, trigger } from '../../../src/library/index.ts';
import { portOf } from '../../../src/simulator/machine.ts';
import { connect } from '../../../src/wiring/sites.ts';
import { startGcp } from './index.ts';

/** A project on a virtual clock, for one test. */
export async function virtualGcp(options = {}) {
  const gcp = await startGcp({ virtual: true, ...options });
  onTestFinished(() => gcp.stop());
  return gcp;
}

export async function configOf(file) {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-config-'));
  try {
    writeFileSync(join(folder, 'noderoll.yaml'), JSON.stringify(file));
    return await loadConfig(join(folder, 'noderoll.yaml'), {});
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The real config, wiring and engine on one pool, written as in `noderoll.yaml`. Only the probe is simulated. */
export async function engineOn(gcp, written, { who, adopt = true } = {}) {
  const config = await configOf({ state: gcp.addBucket(), pools: { web: written } });
  const lines = [];
  const probe = async ({ address }) => {
    const found = gcp.compute.machines().find(({ group, machine }) => group.addressOf(machine) === address);
    const kind = found ? portOf(found.machine) : 'silent';
    return { kind, detail: `port 10256: ${kind}` };
  };
  /** As a new process, which remembers nothing. */
  const open = () => {
    const clouds = [{ ...gcpManifest, open: async () => gcpCloud(gcp.options(who)) }];
    const connection = connect(config, { clouds, log: (line) => lines.push(line), clock: gcp.clock, env: {} });
    return { connection, site: { ...connection.site('web'), probe } };
  };
  const drive = async (site, request, onStep) => {
    const { record, answer } = await runLocally(site, { request, onStep });
    const { rollout, last } = record;
    const outcome = rollout
      ? 'halted'
      : answer && answer.outcome !== 'started' && answer.outcome !== 'done'
        ? answer.outcome
        : last?.outcome;
    return {
      outcome,
      reason: rollout?.halt?.text ?? (outcome === last?.outcome ? last?.reason : answer.reason),
      record,
    };
  };
  if (adopt) await adoptPool(open().site);
  return {
    lines,
    open,
    pool: () => open().site.pool(),
    record: () => readRecord(open().site),
    /** A command, driven until its rollout ends or halts. */
    run(kind = 'start', { onStep, ...order } = {}) {
      const { site } = open();
      return drive(site, requestFor(site, { kind, by: 'a test', ...order }), onStep);
    },
    /** What an event or a sweep does. */
    async look(onStep) {
      const { site } = open();
      const { result, text } = await trigger(site, 'an event');
      return result === 'ignored' ? { outcome: result, reason: text } : drive(site, undefined, onStep);
    },
  };
}
