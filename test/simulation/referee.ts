import { excusesOf } from './referee/excuses.ts';
import { watchCalls } from './referee/facts/calls.ts';
import { watchCommands } from './referee/facts/commands.ts';
import { watchGates } from './referee/facts/gates.ts';
import { watchHooks } from './referee/facts/hooks.ts';
import { watchMachines } from './referee/facts/machines.ts';
import { watchOwner } from './referee/facts/owner.ts';
import { watchPods } from './referee/facts/pods.ts';
import { watchRollouts } from './referee/facts/rollouts.ts';
import { applicationRules } from './referee/rules/application.ts';
import { blameRules } from './referee/rules/blame.ts';
import { capacityRules } from './referee/rules/capacity.ts';
import { drainRules } from './referee/rules/drains.ts';
import { endingRules } from './referee/rules/endings.ts';
import { evictionRules } from './referee/rules/evictions.ts';
import { exitCodeRules } from './referee/rules/exit-codes.ts';
import { holdRules } from './referee/rules/holds.ts';
import { proofRules } from './referee/rules/proof.ts';
import { wayBackRules } from './referee/rules/ways-back.ts';

// The referee holds the engine to the rules of docs/concepts.md. It imports nothing from the engine.
//
//   referee/facts/      keep track of what is true: machines, calls, commands, and what a user is shown
//   referee/rules/      turn those facts into breaches
//   referee/excuses.ts  what the rules let through, each with the race that causes it
//
// Facts and rules listen for these events, facts first:
//
//   sent(call), denied(call)     a runner attempts a write; it lacks the permission
//   landing(call), landed(call)  just before and after a write to the pool or the cluster takes effect
//   probed(machine, result), measured(check, result)
//   launched(machine), leaving(machine, why)
//   began(rollout), recorded(before, after), ended(rollout)  the pool's record was written
//   hookCalled(call), hookAnswered(call, answer)
//   exited(command, code, verdict)
//   calm(), released(), over(pointer)

export function referee(world) {
  const breaches = [];
  const breach = (rule, text) => {
    const goesByLedger = rule === 1 || rule === 4 || rule === 8;
    if (!(goesByLedger && facts.excuses.spareWasBehind())) breaches.push({ rule, at: world.clock.now(), text });
  };
  const misjudged = [];
  const count = (what, excuse) => void misjudged.push({ what, excuse });
  const listeners = {};
  const on = (event, listener) => {
    listeners[event] = [...(listeners[event] ?? []), listener];
  };
  const emit = (event, ...details) => {
    for (const listener of listeners[event] ?? []) listener(...details);
  };

  const facts = { world, on, emit };
  facts.calls = watchCalls(facts);
  facts.rollouts = watchRollouts(facts);
  facts.commands = watchCommands(facts);
  facts.machines = watchMachines(facts);
  facts.pods = watchPods(facts);
  facts.gates = watchGates(facts);
  facts.hooks = watchHooks(facts);
  facts.excuses = excusesOf(facts);
  facts.owner = watchOwner(facts);
  const ofNodes = [capacityRules, drainRules, evictionRules, applicationRules];
  for (const rules of [...ofNodes, proofRules, blameRules, holdRules, endingRules, wayBackRules, exitCodeRules])
    rules(facts, breach, count);

  return {
    breaches,
    breach,
    /** `{what, excuse}` for each bad image that got through and each good one that was quarantined. */
    misjudged,
    /** Gives `{returns, exits}`, to call when the command ends. */
    personTypes: facts.commands.typed,
    /** `change` is the owner's resize to `to`. */
    ownerResizes: facts.owner.resizes,
    /** `{low, high}` of the size that the owner wants. */
    ownersSize: facts.owner.size,
    /** The owner has just set the pool's definition, over any pin. */
    ownerRepoints: facts.owner.repoints,
    /** The storm is over, and runners are left alive. Called before each sweep. */
    calmGoesOn: () => emit('calm'),
    /** Whether the cloud's own doing has made these situations a reason to halt a good rollout. */
    mayHaltFor: facts.excuses.mayHaltFor,
    isHalted: () => facts.rollouts.current()?.isHalted === true,
    hookIsCalled: (call) => emit('hookCalled', call),
    hookAnswers: (call, answer) => emit('hookAnswered', call, answer),
    released: () => emit('released'),
    /** All is mended and at rest. `pointer` is the definition that the owner wants. */
    runEnds: (pointer) => emit('over', pointer),
  };
}
