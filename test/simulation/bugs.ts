/** One deliberate bug for each rule, as a change to the engine's source. The simulation must catch each as that rule. */
export const BUGS = {
  'drains-too-many': {
    rule: 1,
    file: 'src/rollout/planner/nodes/admission.ts',
    from: 'const floor = size - Math.max(unavailable, lost.length);',
    to: 'const floor = size - Math.max(unavailable, lost.length) - 1;',
  },
  'surges-too-far': {
    rule: 1,
    file: 'src/rollout/planner/nodes/capacity.ts',
    from: 'Math.min(size + surge,',
    to: 'Math.min(size + surge + 1,',
  },
  'removes-a-blocked-node': {
    rule: 2,
    file: 'src/rollout/planner/drain/drain.ts',
    from: 'if (step.wait) continue;',
    to: 'if (step.wait && !step.blocked) continue;',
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
    from: 'if (change < 0 && ledger.held > 0) return Math.max(0, ledger.held + change);',
    to: 'return ledger.held + change;',
  },
  'blames-the-image-for-an-outage': {
    rule: 5,
    file: 'src/rollout/health/assess.ts',
    from: "const shared = blamable && node.state === 'running' ? sharedFailureIn(node.zone) : undefined;",
    to: 'const shared = undefined;',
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
    from: "if (direction === 'back' && !canGoBack) return leave('in-place');",
    to: "if (direction === 'back') return leave('in-place');",
  },
  'leaves-its-protection': {
    rule: 8,
    file: 'src/rollout/planner/nodes/pool-settings.ts',
    from: 'if (ours.length > 0)',
    to: 'if (ours.length > 1)',
  },
  'deletes-a-detached-node': {
    rule: 9,
    file: 'src/rollout/planner/nodes/marks.ts',
    from: 'const marksOf = marker(input, cordonsAll);',
    to: `const marksOf = marker(input, cordonsAll);
      const [stray] = cluster.strays;
      if (stray && !(stray.name in removed)) return [writeCluster({ kind: 'delete-node', node: stray })];`,
  },
};
