import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { HEAVY, rootModule } from '../test/import/heavy.ts';
import type { Row } from './row.ts';

const ESTATE = new URL('../dist/src/import/estate.js', import.meta.url).href;
const PROGRAM = `const { importEstate } = await import('${ESTATE}');
const outcome = await importEstate(process.argv[1]).then(({ pools }) => pools.length + ' pools', (error) => /too much work/.test(error.message) ? 'refused' : error.message);
const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
console.log(JSON.stringify({ outcome, seconds: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024 }));`;

/** In a process of its own, so that its memory is its own. */
function costOf(files: Record<string, unknown>): { outcome: string; seconds: number; megabytes: number } {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-bench-'));
  for (const [name, body] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof body === 'string' ? body : JSON.stringify(body));
  }
  const { stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', PROGRAM, folder], {
    encoding: 'utf8',
    timeout: 60_000,
  });
  rmSync(folder, { recursive: true });
  return JSON.parse(stdout || '{"outcome": "killed", "seconds": 60, "megabytes": 0}');
}
export async function* importing(): AsyncIterable<Row> {
  const costs = Object.values(HEAVY).map(costOf);
  const [seconds, megabytes] = [
    Math.max(...costs.map((one) => one.seconds)),
    Math.max(...costs.map((one) => one.megabytes)),
  ];
  const refused = costs.filter(({ outcome }) => outcome === 'refused').length;
  yield {
    what: `Import of ${costs.length} small files that ask for endless work, at worst`,
    target: 'Refused within 10 s of CPU and 512 MB',
    measured: `${refused} refused; ${seconds.toFixed(1)} s, ${megabytes.toFixed(0)} MB`,
    met: refused === costs.length && seconds <= 10 && megabytes <= 512,
  };
  const [usual, tenfold] = [costOf(rootModule(100)), costOf(rootModule(1000))];
  yield {
    what: 'Import of a root module with 1,000 calls, against 100',
    target: '10 × the CPU',
    measured: `${(tenfold.seconds / usual.seconds).toFixed(1)} × (${tenfold.outcome} in ${tenfold.seconds.toFixed(1)} s)`,
    met: tenfold.outcome === '1000 pools' && tenfold.seconds <= 10 * usual.seconds,
  };
}
