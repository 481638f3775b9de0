import { azureCloud } from '../../../src/adapters/azure/cloud.ts';
import { adoptPool, readRecord, requestFor, runLocally, sweep } from '../../../src/library/index.ts';
import { defaultPolicy } from '../../../src/rollout/model/policy.ts';
import { anyTime } from '../../../src/rollout/model/schedule.ts';
import { memoryStore } from '../../../src/simulator/memory-store.ts';

/** For a scale set or an agent pool of the rig. The keys of `policy` count as written. */
export function specOf(resource, { policy = {}, ...more } = {}) {
  const managed = 'clusterId' in resource;
  return {
    name: 'workers',
    kind: managed ? 'aks' : 'azure',
    address: managed ? { agentPool: resource.id } : { scaleSet: resource.id.toLowerCase() },
    mode: managed ? 'supervise' : 'replace',
    policy: { ...defaultPolicy, ...policy },
    written: Object.keys(policy).map((key) => key.replace(/Ms$/, '')),
    ...more,
  };
}

/** The real engine and adapter on the rig's clock, with the state in memory and no sockets for probes. */
export async function siteOn(azure, spec, more = {}) {
  const cloud = azureCloud(azure.options);
  const pool = await cloud.pool(spec);
  const store = memoryStore();
  const lines = [];
  const site = {
    name: spec.name,
    policy: spec.policy,
    schedule: anyTime,
    store,
    fleet: { store, maxPerCluster: 1 },
    pool: async () => pool,
    images: spec.follow && (() => cloud.imageFeed(spec, spec.follow)),
    probe: async ({ address }) => ({ kind: azure.portAt(address), detail: `port 10256: ${azure.portAt(address)}` }),
    notifiers: [],
    log: (line) => lines.push(line),
    clock: azure.clock,
    ...more,
  };
  await adoptPool(site);
  const ending = ({ record, answer }) => {
    const { halt } = record.rollout ?? {};
    if (halt) return { outcome: `halted (${halt.reason})`, reason: halt.text };
    return answer && answer.outcome !== 'started' && answer.outcome !== 'done' ? answer : record.last;
  };
  return {
    site,
    pool,
    lines,
    record: () => readRecord(site),
    /** A person's command, run to its end: `{outcome, reason}`. */
    async run(kind, fields, onStep) {
      await azure.clock.sleep(1000);
      return ending(await runLocally(site, { request: requestFor(site, { kind, by: 'ada', ...fields }), onStep }));
    },
    /** A sweep and whatever it starts. Undefined if it starts nothing. */
    async sweep() {
      const before = (await readRecord(site)).rollouts;
      const [{ result, text }] = await sweep([site], { budgetMs: 60_000 });
      if (result === 'failed') throw new Error(text);
      if (result === 'ignored') return undefined;
      const end = await runLocally(site);
      return end.record.rollouts > before ? ending(end) : undefined;
    },
  };
}
