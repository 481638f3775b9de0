// The product's side of the scale benchmark, alone in its process: node runner.mjs cold|warm|sweep CONFIG LIBRARY
const [mode, path, library] = process.argv.slice(2);
const { adoptPool, clouds, connect, loadConfig, requestFor, step, sweep, systemClock } = await import(library);
const config = await loadConfig(path, process.env);
const warnings = [];
const log = ({ level, text }) => level === 'warn' && warnings.push(text);
/** Nothing is kept from one to the next, as in a function that starts cold. */
const open = () => connect(config, { clouds, clock: systemClock, env: process.env, log });
const count = async () => (await fetch(`${process.env.AWS_ENDPOINT_URL}/counts`)).json();

async function measured(work) {
  await count();
  const [cpu, began] = [process.cpuUsage(), performance.now()];
  const result = await work();
  const { user, system } = process.cpuUsage(cpu);
  return {
    result,
    seconds: (performance.now() - began) / 1000,
    cpuSeconds: (user + system) / 1e6,
    calls: await count(),
  };
}

/** From the start of a rollout until every slot has a node whose pods have been evicted. */
async function steps() {
  const first = open().site('pool-0');
  await step(first, { sending: [] }, requestFor(first, { kind: 'start', by: 'the benchmark' }));
  const all = [];
  for (;;) {
    const { result, ...figures } = await measured(() =>
      step(mode === 'warm' ? first : open().site('pool-0'), { sending: [] }),
    );
    all.push(figures);
    const { drains = {}, halt } = result.record.rollout ?? { halt: result.record.answers.at(-1) };
    if (halt || all.length > 200) throw new Error(JSON.stringify([halt, warnings.slice(0, 3)]));
    const waits = Object.values(drains).map(({ waitingFor }) => waitingFor);
    if (waits.length > 0 && waits.every((text) => text?.endsWith('to end')) && !figures.calls.evictions) return all;
    await systemClock.sleep(Math.min(1000, result.next.waitMs));
  }
}

async function sweeps() {
  for (const site of open().sites()) await adoptPool(site);
  const { result, ...figures } = await measured(() => sweep(open().sites(), { budgetMs: 240_000 }));
  const busy = result.find(({ text }) => !text.startsWith('nothing new'));
  if (busy) throw new Error(busy.text);
  return [figures];
}

const runs = await (mode === 'sweep' ? sweeps() : steps());
process.stdout.write(JSON.stringify({ runs, megabytes: process.resourceUsage().maxRSS / 1024 }), () => process.exit(0));
