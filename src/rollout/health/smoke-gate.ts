import { type ById, filterValues, unlessEmpty } from '../model/by-id.ts';
import type { SmokeRun } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { SmokeTestSpec } from '../model/policy.ts';
import { lasting } from '../model/wording.ts';
import { type Effect, log, writeCluster } from '../state/effects.ts';
import { isHalted } from '../state/halts.ts';
import type { HealthState, SmokeTest } from '../state/health.ts';
import type { Rollout } from '../state/rollout.ts';
import type { AssessedNode } from './assess.ts';
import { settleMsOf } from './pod-trouble.ts';
import { OPEN, type Verdict } from './verdict.ts';

// Rule 11 for the smoke test. A node fails only if the test fails on it, passes on an old node, and fails on it again:
// a registry that was down for the first run and back for the second would otherwise blame a good revision.

const MOST_AT_ONCE = 50;

export interface SmokeJudged {
  readonly health: Pick<HealthState, 'smokeTests' | 'smokeRuns'>;
  /** The nodes that have passed in this step. */
  readonly passed: readonly string[];
  readonly verdict: Verdict;
  readonly effects: readonly Effect[];
}

/** The test holds only a rollout that goes forward: a rollback launches what is known to be good. */
export function smokeTestOf({ policy, lifecycle }: Rollout): SmokeTestSpec | undefined {
  return lifecycle.direction === 'forward' && lifecycle.stage !== 'close' ? policy.health.smokeTest : undefined;
}

/** An old node that works, in the same zone if there is one. A drained one serves too, as the test passes any cordon. */
function controlFor({ node }: AssessedNode, nodes: readonly AssessedNode[]): string | undefined {
  const old = nodes.filter(({ onTrial, kube, reading }) => !onTrial && kube?.ready && reading.kind === 'pass');
  const rank = (one: AssessedNode): number => 2 * Number(one.serving) + Number(one.node.zone === node.zone);
  return old.sort((a, b) => rank(b) - rank(a))[0]?.kube?.name;
}

function describe({ reason, output, state }: SmokeRun, { timeoutMs }: SmokeTestSpec): string {
  return `${state === 'running' ? `no end within ${lasting(timeoutMs)}: ` : ''}${reason}${output ? `; its last lines: ${output}` : ''}`;
}

type Turn =
  | { readonly next: Omit<SmokeTest, 'run'> }
  | { readonly stays: SmokeTest }
  | { readonly passed: true }
  | { readonly doubt: string };

function turnOf(
  one: AssessedNode,
  test: SmokeTest | undefined,
  run: SmokeRun | undefined,
  about: { spec: SmokeTestSpec; nodes: readonly AssessedNode[]; now: number },
): Turn {
  const { spec, nodes, now } = about;
  const own = one.kube?.name ?? '';
  if (!test) return { next: { turn: 'first', nodeName: own } };
  const hasLostControl =
    test.turn === 'control' && !nodes.some(({ kube }) => kube?.name === test.nodeName && kube.ready);
  if (hasLostControl) return { next: { turn: 'first', nodeName: own } };
  if (!run) return { stays: { ...test, seenAt: undefined } };
  const { seenAt = now, failure } = test;
  if (run.state === 'running' && now - seenAt <= spec.timeoutMs) return { stays: { ...test, seenAt } };
  if (run.state === 'passed')
    return test.turn === 'control' ? { next: { turn: 'second', nodeName: own, failure } } : { passed: true };

  const words = describe(run, spec);
  if (run.state === 'no-room') return { doubt: `the smoke test has no room on ${test.nodeName}: ${words}` };
  if (test.turn === 'second')
    return { stays: { ...test, turn: 'failed', failure: `its smoke test fails, unlike on an old node: ${words}` } };
  if (test.turn === 'control')
    return { doubt: `the smoke test fails on the old node ${test.nodeName} as on the new ${own}: ${words}` };
  const control = controlFor(one, nodes);
  if (control) return { next: { turn: 'control', nodeName: control, failure: words } };
  return { doubt: `the smoke test fails on ${own}, and no old node is left to compare with: ${words}` };
}

/** Starts the runs that these tests lack, and ends all others. A step that died leaves nothing that the next does not see. */
function writesFor(tests: ById<SmokeTest>, runs: ReadonlyMap<string, SmokeRun>, spec: SmokeTestSpec): Effect[] {
  const open = Object.values(tests).filter(({ turn }) => turn !== 'failed');
  return [
    ...open
      .filter(({ run }) => !runs.has(run))
      .map(({ run: name, nodeName }) => writeCluster({ kind: 'start-smoke-test', name, nodeName, spec })),
    ...[...runs.keys()]
      .filter((name) => !open.some(({ run }) => run === name))
      .map((name) => writeCluster({ kind: 'end-smoke-test', name, namespace: spec.namespace })),
  ];
}

/** `untested` are the new nodes that are healthy, and have yet to pass. Under a halt no test runs, and each begins anew after it. */
export function judgeSmokeTests(
  rollout: Rollout,
  nodes: readonly AssessedNode[],
  untested: readonly AssessedNode[],
  { smokeRuns: runs }: Observation,
  now: number,
): SmokeJudged {
  const { health, policy } = rollout;
  const before = health.smokeTests ?? {};
  const spec = policy.health.smokeTest;
  const isOn = smokeTestOf(rollout) !== undefined && !isHalted(rollout);
  const tests = {
    ...filterValues(before, ({ turn }, id) => turn === 'failed' && nodes.some(({ node }) => node.id === id)),
  };
  const idle = { health: { smokeTests: health.smokeTests, smokeRuns: health.smokeRuns }, passed: [], effects: [] };
  if (!spec || runs === undefined) return { ...idle, verdict: OPEN };
  if (typeof runs === 'string')
    return { ...idle, verdict: isOn ? { kind: 'blind', text: runs, patienceMs: settleMsOf(policy) } : OPEN };

  const begunFirst = (a: AssessedNode, b: AssessedNode): number =>
    Number(b.node.id in before) - Number(a.node.id in before);
  const due = isOn
    ? untested
        .filter(({ node }) => !(node.id in tests))
        .sort(begunFirst)
        .slice(0, MOST_AT_ONCE)
    : [];
  const passed: string[] = [];
  const doubts: string[] = [];
  let count = health.smokeRuns ?? 0;
  for (const one of due) {
    const { id } = one.node;
    const test = before[id];
    const turn = turnOf(one, test, test && runs.get(test.run), { spec, nodes, now });
    if ('passed' in turn) passed.push(id);
    else if ('doubt' in turn) doubts.push(turn.doubt);
    else if ('stays' in turn) tests[id] = turn.stays;
    else {
      count += 1;
      tests[id] = { ...turn.next, run: `${rollout.id}-${count}` };
    }
  }
  const [doubt] = doubts;
  return {
    health: { smokeTests: unlessEmpty(tests), smokeRuns: count },
    passed,
    verdict: doubt === undefined ? OPEN : { kind: 'blind', text: doubt, patienceMs: 0 },
    effects: [...passed.map((id) => log('note', 'has passed its smoke test', id)), ...writesFor(tests, runs, spec)],
  };
}
