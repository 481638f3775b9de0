import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { line, type Row, type Settings } from './row.ts';

// npm run bench [-- PART…] [--seeds N] [--large-seeds N]. docs/performance.md has the method.

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const PARTS: Record<string, () => Promise<(settings: Settings) => AsyncIterable<Row>>> = {
  schedule: async () => (await import('./schedule.ts')).schedule,
  karpenter: async () => (await import('./karpenter.ts')).karpenter,
  drain: async () => (await import('./drain.ts')).drain,
  detection: async () => (await import('./detection.ts')).detection,
  verdict: async () => (await import('./verdict.ts')).verdict,
  reads: async () => (await import('./real-servers.ts')).clusterReads,
  twelve: async () => (await import('./real-servers.ts')).twelveNodes,
  compare: async () => (await import('./compare.ts')).compare,
  scale: async () => (await import('./scale.ts')).scale,
  sweep: async () => (await import('./scale.ts')).sweeping,
  load: async () => (await import('./load.ts')).load,
  install: async () => (await import('./install.ts')).install,
  import: async () => (await import('./import.ts')).importing,
  cost: async () => (await import('./cost.ts')).cost,
  estimate: async () => (await import('./estimate.ts')).estimate,
  chart: async () => (await import('./chart.ts')).chart,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seeds: { type: 'string', default: '101' }, 'large-seeds': { type: 'string', default: '5' } },
});
const settings = { seeds: Number(values.seeds), largeSeeds: Number(values['large-seeds']) };
if (positionals.some((name) => !(name in PARTS)) || !Object.values(settings).every((count) => count >= 1)) {
  console.error(`The parts are ${Object.keys(PARTS).join(', ')}, and seeds are counted from 1.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
console.log('| What | Target | Measured | |\n|---|---|---|---|');
for (const [name, open] of Object.entries(PARTS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  for await (const row of (await open())(settings)) console.log(line(row));
}
process.exit(0);
