import { Command } from 'commander';
import { COMMANDS } from '../../../src/cli/catalog.ts';
import { resumeFleet } from '../../../src/engine/fleet-pause.ts';
import { releasePool } from '../../../src/engine/release.ts';
import { recoverFor } from '../../../src/engine/store/recovery.ts';
import { requestFor, runLocally } from '../../../src/library/index.ts';
import { explain, Failure } from '../../../src/ports/failure.ts';

/** Reads a command line by the CLI's own grammar, and throws if that would not take it. */
function parsed([name, ...args]) {
  const spec = COMMANDS.find((one) => one.name === name);
  const command = new Command(name).exitOverride().allowExcessArguments(false);
  if (spec.operand) command.argument(spec.operand);
  for (const [flags] of spec.options) command.option(flags);
  command.parse(args, { from: 'user' });
  return { pool: command.args[0], flags: command.opts() };
}

/** A failure, as the person reads it. */
export function told(error) {
  if (!(error instanceof Failure)) throw error;
  return { outcome: 'refused', reason: explain(error) };
}

/** Runs a command line on a stage, or on the `neighbour` that it names: `{outcome, reason}`. */
export async function type(here, words) {
  const [name] = words;
  const { pool, flags } = parsed(words);
  const scene = pool === undefined || pool === here.site.name ? here : here.neighbour;
  const { site } = scene;
  // It only reads.
  if (name === 'doctor') return { outcome: 'done' };
  if (name === 'sweep') return scene.sweep();
  if (name === 'release') {
    const carryOut = (order) => runLocally(site, { request: requestFor(site, order) });
    return scene.run(releasePool(site, 'ada', carryOut)).then(() => ({ outcome: 'released' }), told);
  }
  const { kind } = await scene.run(recoverFor(site, { kind: name, ...flags }));
  if (!flags.all) return scene.order(kind, flags.to === 'REVISION' ? { to: scene.goodRevision } : flags).catch(told);
  await scene.run(resumeFleet([site], 'ada'));
  return (await scene.record()).rollout ? scene.start() : { outcome: 'done' };
}

/** From now on each call for which `failureOf(call)` gives a failure fails so. Gives the function that ends that. */
export function spoil(scene, failureOf) {
  let isSpoilt = true;
  const { pool, cluster } = scene.world.site({}, async (call, perform) => {
    const failure = isSpoilt && failureOf(call);
    if (failure) throw failure;
    return perform();
  });
  Object.assign(scene.site, { pool, cluster });
  return () => {
    isSpoilt = false;
  };
}

/** From now on reads of the pool show `change(view)`. Gives the function that ends that. */
export function showing({ world }, change) {
  world.read = () => change(world.view());
  return () => {
    world.read = () => world.view();
  };
}
