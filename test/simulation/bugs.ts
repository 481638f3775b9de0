/** One deliberate bug for each rule, as a change to the engine's source. The simulation must catch each as that rule. */
export const BUGS = {
  'drains-too-many': {
    rule: 1,
    file: 'src/rollout/planner/nodes/admission.ts',
    from: 'const floor = input.size - Math.max(window.unavailable, lost.length);',
    to: 'const floor = input.size - Math.max(window.unavailable, lost.length) - 1;',
  },
  'surges-too-far': {
    rule: 1,
    file: 'src/rollout/planner/nodes/capacity.ts',
    from: 'Math.min(input.size + window.surge,',
    to: 'Math.min(input.size + window.surge + 1,',
  },
  'removes-a-blocked-node': {
    rule: 2,
    file: 'src/rollout/planner/drain/drain.ts',
    from: 'return !wait;',
    to: 'return !wait || blocked;',
  },
  'acts-without-winning': {
    rule: 3,
    file: 'src/engine/store/records.ts',
    from: 'store.write(recordKey(name), body, over.version)',
    to: 'store.write(recordKey(name), body, (await store.read(recordKey(name)))?.version)',
  },
  'restores-a-remembered-size': {
    rule: 4,
    // It takes a rare mishap, so the test begins its search where it was last caught.
    searchFrom: 506,
    file: 'src/rollout/state/ledger.ts',
    from: 'if (change < 0 && ledger.held > 0) ledger.held = Math.max(0, ledger.held + change);',
    to: 'ledger.held += change;',
  },
  'blames-the-image-for-an-outage': {
    rule: 5,
    file: 'src/rollout/health/assess.ts',
    from: "const alibi = accused && node.state === 'running' ? alibiFor(node.zone) : undefined;",
    to: 'const alibi = undefined;',
  },
  'forgets-the-quarantine': {
    rule: 6,
    file: 'src/rollout/revisions/quarantine.ts',
    from: 'const entry = record.quarantined.find(({ id }) => id === revision.id);',
    to: 'const entry = undefined;',
  },
  'rolls-back-without-a-pin': {
    rule: 7,
    file: 'src/rollout/lifecycle/running.ts',
    from: "if (leg.kind === 'back' && wayBack.obstacle !== undefined) return true;",
    to: "if (leg.kind === 'back') return true;",
  },
  'leaves-its-protection': {
    rule: 8,
    file: 'src/rollout/planner/nodes/pool-settings.ts',
    from: 'if (ours.length > 0) {',
    to: 'if (ours.length > 1) {',
  },
  'deletes-a-detached-node': {
    rule: 9,
    file: 'src/rollout/planner/nodes/marks.ts',
    from: 'wanted.set(node.uid, { node, marks: [] });\n  if (rollout.leg.stage',
    to: "out.act({ kind: 'delete-node', node });\n  if (rollout.leg.stage",
  },
};
