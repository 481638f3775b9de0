import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { transition } from '../../src/rollout/lifecycle/transition.ts';
import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { HALT_CAUSES, REASON_OF } from '../../src/rollout/state/halts.ts';
import { DIRECTIONS, STAGES } from '../../src/rollout/state/lifecycle.ts';
import { emptyRecord } from '../../src/rollout/state/record.ts';
import { revisionOf } from '../../src/simulator/group-view.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World } from '../../src/simulator/world.ts';
import { tableIn } from '../rigs/docs.ts';

// The tables of docs/architecture.md, worked out by putting every event to `transition` in every state.

const root = new URL('../../', import.meta.url);
const read = (file) => readFileSync(new URL(file, root), 'utf8');
const page = read('docs/architecture.md');

const tableUnder = (heading) => tableIn(page, heading);

const world = new World(new VirtualClock(), { size: 4 });
world.group.publish({ name: 'v2' });
world.group.publish({ name: 'v3' });
const [v1, v2, v3] = world.group.versions.map((image) => revisionOf(world.group, image));
const moment = { now: world.clock.now(), pool: world.view() };

function startOf({ cause = 'change', ...policy } = {}) {
  const observation = { pool: moment.pool, policy: { ...defaultPolicy, ...policy }, fleet: {}, at: moment.now };
  return { kind: 'start', start: { cause, by: 'ada', from: v1, to: v2 }, owner: v2, observation };
}

const EVENTS = Object.fromEntries(
  [
    startOf(),
    ...['pause', 'resume', 'approve', 'abort', 'rollback', 'fleet-paused'].map((kind) => ({ kind, by: 'ada' })),
    { kind: 'fleet-resumed' },
    ...['skip', 'force'].map((kind) => ({ kind, by: 'ada', node: 'old-1' })),
    ...['owner-changed', 'take-over'].map((kind) => ({ kind, revision: v3, readAt: moment.now })),
    { kind: 'way-back-checked', obstacle: 'its image is gone' },
    ...['node-failed', 'pod-failed', 'first-node-served'].map((kind) => ({ kind })),
    { kind: 'gate-failed', text: 'two nodes failed' },
    { kind: 'obstacle', cause: 'no-capacity', text: 'no room' },
    { kind: 'soak-began', soak: { kind: 'batch', upTo: 1, since: 0, until: 1 } },
    { kind: 'soak-passed', nodes: 1, checkpoint: false },
    { kind: 'stage-done', undrainable: 0 },
    ...['node-left-over', 'old-nodes-needed', 'provider-soaks', 'provider-soak-ended'].map((kind) => ({ kind })),
    { kind: 'write-denied', words: 'not allowed' },
    { kind: 'finished' },
  ].map((event) => [event.kind, event]),
);

function frozen(value) {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** Frozen, so that a transition which changed its argument would throw. */
function state({ direction = 'forward', stage, causes = [], policy }) {
  const { record } = transition(emptyRecord('workers'), startOf(policy), moment);
  const { lifecycle } = record.rollout;
  const halts = causes.map((cause) => ({ cause, text: cause, at: 0 }));
  const changed = { ...lifecycle, direction, stage: stage ?? lifecycle.stage, halts };
  return frozen({ ...record, rollout: { ...record.rollout, lifecycle: changed } });
}

const causesIn = ({ rollout }) => rollout.lifecycle.halts.map(({ cause }) => cause);
const after = (record, kind) => transition(record, EVENTS[kind], moment).record ?? record;

function statesIn(direction) {
  const policies = [{}, { strategy: 'blue-green', onFailure: 'pause', automatic: false }];
  const halts = [[], ...HALT_CAUSES.map((cause) => [cause])];
  return STAGES.flatMap((stage) =>
    halts.flatMap((causes) => policies.map((policy) => state({ direction, stage, causes, policy }))),
  );
}

function whatItDoes(before, event) {
  const { kind, record } = transition(before, event, moment);
  if (kind === 'refused') return [];
  if (!record.rollout) return ['end'];
  const [was, is] = [before, record].map(({ rollout }) => rollout.lifecycle);
  if (is.direction !== was.direction) return [`to ${is.direction}`];
  return [
    'noted',
    causesIn(record).some((cause) => !causesIn(before).includes(cause)) && 'halt',
    causesIn(before).some((cause) => !causesIn(record).includes(cause)) && 'lift',
    is.stage !== was.stage && 'stage',
  ];
}

describe('docs/architecture.md', () => {
  it('has the stages of each kind of rollout', () => {
    const walk = (record) => {
      const { stage } = record.rollout.lifecycle;
      return stage === 'close' ? stage : `${stage}, ${walk(after(record, 'stage-done'))}`;
    };
    const blueGreen = state({ policy: { strategy: 'blue-green' } });
    expect(tableUnder('### Stages')).toEqual([
      ['surge', walk(state({}))],
      ['blue-green', walk(blueGreen)],
      ['blue-green with batchSize: 0', walk(state({ policy: { strategy: 'blue-green', batchSize: 0 } }))],
      ['repair', walk(state({ policy: { strategy: 'blue-green', cause: 'repair' } }))],
      ['rollback', walk(after(blueGreen, 'rollback'))],
      ['abort', walk(after(blueGreen, 'abort'))],
    ]);
  });

  it('has what every event does in every direction', () => {
    const handled = [...read('src/rollout/lifecycle/refusals.ts').matchAll(/case '([\w-]+)':/g)].map(
      ([, kind]) => kind,
    );
    expect(new Set(Object.keys(EVENTS))).toEqual(new Set(handled));

    const states = DIRECTIONS.map(statesIn);
    const cell = (records, event) => {
      const seen = new Set(records.flatMap((record) => whatItDoes(record, event)));
      const changes = [...DIRECTIONS.map((to) => `to ${to}`), 'halt', 'lift', 'stage', 'end'].filter((one) =>
        seen.has(one),
      );
      return changes.join(', ') || (seen.has('noted') ? 'noted' : 'refused');
    };
    expect(tableUnder('### Events').map(([event, _when, ...cells]) => [event, ...cells])).toEqual(
      Object.values(EVENTS).map((event) => [event.kind, ...states.map((records) => cell(records, event))]),
    );
  });

  it('has every halt, and what lifts it', () => {
    const liftedBy = (cause) => {
      const alone = state({ causes: [cause], policy: { automatic: cause !== 'needs-start' } });
      const waitsItsTurn = causesIn(after(state({ causes: [cause, 'blind'] }), 'resume')).includes(cause);
      return ['resume', 'approve', 'skip', 'force', 'fleet-resumed', 'take-over']
        .filter((kind) => !causesIn(after(alone, kind)).includes(cause))
        .map((kind) => (kind === 'resume' && waitsItsTurn ? 'resume, once no other is left for it' : kind))
        .join('; ');
    };
    expect(tableUnder('### Halts')).toEqual(HALT_CAUSES.map((cause) => [cause, REASON_OF[cause], liftedBy(cause)]));
  });

  it('names only files that exist', () => {
    const named = [...page.matchAll(/`((?:src|functions|test)\/[\w./-]+)`/g)].map(([, path]) => path);
    expect([named.length > 20, named.filter((path) => !existsSync(new URL(path, root)))]).toEqual([true, []]);
  });
});

describe('an event that a state cannot take', () => {
  it('is refused on an idle pool, unless it is start', () => {
    const taken = Object.values(EVENTS).filter(
      (event) => transition(emptyRecord('workers'), event, moment).kind === 'taken',
    );
    expect(taken).toEqual([EVENTS.start]);
  });

  it('is refused with the state, and the commands that apply', () => {
    expect(transition(state({ causes: ['needs-approval', 'fleet-paused'] }), EVENTS.resume, moment)).toEqual({
      kind: 'refused',
      reason: `The fleet is paused. It is going forward, in stage replace, and is halted: needs-approval, fleet-paused.
  Run: noderoll resume --all, or noderoll approve workers, or noderoll pause workers, or noderoll rollback workers, or noderoll abort workers`,
    });
  });

  it('names exactly the commands that the state takes', () => {
    const commands = ['abort', 'approve', 'pause', 'resume', 'rollback'];
    for (const record of DIRECTIONS.flatMap(statesIn)) {
      const { reason } = transition(record, EVENTS.start, moment);
      expect(commands.filter((kind) => reason.includes(`noderoll ${kind} workers`))).toEqual(
        commands.filter((kind) => transition(record, EVENTS[kind], moment).kind === 'taken'),
      );
    }
  });
});
