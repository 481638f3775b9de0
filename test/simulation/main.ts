import { parseArgs } from 'node:util';
import { BUGS } from './bugs.ts';
import { loadSimulation, seedThatCatches } from './load.ts';

// npm run simulate -- --seed N                one run, as a transcript
// npm run simulate -- --seeds N [--from N]    many runs, and their figures
// npm run simulate -- --bugs                  how soon each deliberate bug is caught (--bug NAME plants one)

const text = { type: 'string' };
const { values } = parseArgs({
  options: { seed: text, seeds: text, from: text, bug: text, bugs: { type: 'boolean' } },
});

function whole(name, otherwise) {
  const value = Number(values[name] ?? otherwise);
  if (Number.isInteger(value) && value > 0) return value;
  console.error(`--${name} takes a whole number above 0.`);
  process.exit(2);
}

async function one(seed) {
  const { story, breaches } = await (await loadSimulation(values.bug))(seed);
  console.log(`${story()}\nseed ${seed}: ${breaches.length > 0 ? 'a rule was broken' : 'every rule held'}`);
  return breaches.length === 0;
}

async function many(from, count) {
  const simulate = await loadSimulation(values.bug);
  const tally = { kinds: {}, sizes: {}, situations: {}, outcomes: {}, faults: {} };
  const misjudged = { 'bad images that got through': [], 'good images that were quarantined': [] };
  const add = (counts, name, by = 1) => Object.assign(counts, { [name]: (counts[name] ?? 0) + by });
  let broken = 0;
  const began = process.cpuUsage();
  for (let seed = from; seed < from + count; seed += 1) {
    const run = await simulate(seed);
    add(tally.kinds, run.kind);
    add(tally.sizes, run.size === 0 ? 'empty' : run.size <= 12 ? '1 to 12' : '13 to 40');
    for (const name of run.situations) add(tally.situations, name);
    for (const { what, excuse } of run.misjudged) misjudged[what].push({ seed, excuse });
    for (const outcome of run.outcomes) add(tally.outcomes, outcome);
    for (const [name, times] of Object.entries(run.faults)) add(tally.faults, name, times);
    const [breach] = run.breaches;
    if (!breach) continue;
    if (broken === 0) console.log(run.story());
    console.log(`seed ${seed} broke rule ${breach.rule}: ${breach.text}`);
    broken += 1;
  }
  for (const [title, counts] of Object.entries(tally)) {
    const sorted = Object.entries(counts).sort((a, b) => b[1] - a[1]);
    console.log(`${title}: ${sorted.map(([name, times]) => `${name} ${times}`).join(', ')}`);
  }
  for (const [what, cases] of Object.entries(misjudged)) {
    console.log(`${what}: ${cases.filter(({ excuse }) => !excuse).length}`);
    for (const name of new Set(cases.flatMap(({ excuse }) => excuse ?? []))) {
      const seeds = cases.flatMap(({ seed, excuse }) => (excuse === name ? [seed] : []));
      console.log(`  apart, ${name}: ${seeds.length} (such as seed ${seeds.slice(0, 3).join(', ')})`);
    }
  }
  const each = (process.cpuUsage(began).user / 1000 / count).toFixed(0);
  console.log(`${count} seeds from ${from}, ${each} ms of CPU each: ${broken} broke a rule`);
  return broken === 0;
}

async function bugs(most) {
  let all = true;
  for (const [bug, { rule }] of Object.entries(BUGS)) {
    const seed = await seedThatCatches(bug, most);
    console.log(
      `rule ${String(rule).padEnd(4)}  ${bug.padEnd(32)} ${seed ? `caught at seed ${seed}` : `NOT CAUGHT in ${most} seeds`}`,
    );
    all &&= seed !== undefined;
  }
  return all;
}

const seeds = whole('seeds', 1000);
const held = values.bugs
  ? await bugs(seeds)
  : values.seed
    ? await one(whole('seed'))
    : await many(whole('from', 1), seeds);
process.exitCode = held ? 0 : 1;
