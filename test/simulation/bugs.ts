/**
 * Deliberate bugs, at least one for each rule, as changes to the engine's source. The simulation must catch each as that
 * rule. Where it takes a rare mishap, the test begins its search at `searchFrom`, where it was last caught.
 */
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
    searchFrom: 68,
    file: 'src/engine/store/records.ts',
    from: 'store.write(recordKey(name), body, over.version)',
    to: 'store.write(recordKey(name), body, (await store.read(recordKey(name)))?.version)',
  },
  'restores-a-remembered-size': {
    rule: 4,
    searchFrom: 55,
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
  'overlooks-daemon-pods': {
    rule: 10,
    file: 'src/rollout/health/pod-gate.ts',
    from: "!(pod.kind === 'daemon' || workloads.has(workload))",
    to: "pod.kind === 'daemon' || !workloads.has(workload)",
  },
  'blames-without-a-control': {
    rule: 11,
    file: 'src/rollout/health/pod-gate.ts',
    from: 'if (noControl === undefined) {',
    to: 'if (true) {',
  },
  'counts-a-reclaimed-machine': {
    rule: 11,
    file: 'src/rollout/planner/reads.ts',
    from: 'doubted: [...failing, ',
    to: 'doubted: [',
  },
  'destroys-a-local-volume': {
    rule: 12,
    file: 'src/rollout/planner/drain/ties.ts',
    from: 'keepsData && pod.localVolumes?.length',
    to: 'false',
  },
  'counts-an-unschedulable-node': {
    rule: 12,
    file: 'src/rollout/health/fitness.ts',
    from: 'if (unschedulable) return failing(unschedulable);',
    to: '',
  },
  'forgets-an-operators-members': {
    rule: 12,
    file: 'src/rollout/planner/drain/first-sight.ts',
    from: 'if (workload.counted) had[key] =',
    to: 'if (false) had[key] =',
  },
  'forces-a-drain-early': {
    rule: 2,
    file: 'src/rollout/planner/drain/drain.ts',
    from: 'now - drain.timedFrom > policy.timeoutMs;',
    to: 'now - drain.timedFrom > policy.timeoutMs / 2;',
  },
  'fails-a-node-on-one-probe': {
    rule: 5,
    file: 'src/rollout/health/streaks.ts',
    from: 'failures + Number(counts) >= policy.unhealthyAfter ||',
    to: 'failures + Number(counts) >= 1 ||',
  },
  'has-no-gates-under-a-halt': {
    rule: 6,
    file: 'src/rollout/lifecycle/running.ts',
    from: "const isNews = nodeFailed || !isHaltedBy(rollout, 'gate-failed');",
    to: 'const isNews = !isHalted(rollout);',
  },
  'rolls-in-a-paused-fleet': {
    rule: 'hold',
    file: 'src/rollout/lifecycle/transition.ts',
    from: 'if (fleetPausedBy === undefined) return moved(rollout);',
    to: 'if (fleetPausedBy === undefined || isHalted(rollout)) return moved(rollout);',
  },
  'lifts-a-pause-with-the-fleets': {
    rule: 'hold',
    searchFrom: 185,
    file: 'src/rollout/lifecycle/transition.ts',
    from: "lift(rollout, ['fleet-paused'], now)",
    to: "lift(rollout, ['fleet-paused', 'paused'], now)",
  },
  'hears-only-its-last-check': {
    rule: 'hold',
    file: 'src/rollout/health/checks-gate.ts',
    from: 'gravest(judged.map(',
    to: 'gravest(judged.slice(-1).map(',
  },
  'ages-into-a-waiting-revision': {
    rule: 'hold',
    searchFrom: 99,
    file: 'src/rollout/lifecycle/repair.ts',
    from: 'if (good?.id === resting.id) return',
    to: "if (good?.id === resting.id || cause === 'age') return",
  },
  'cuts-the-soak-short': {
    rule: 'good',
    file: 'src/rollout/lifecycle/transition.ts',
    from: 'moved(set(rollout, { soak }),',
    to: 'moved(set(rollout, { soak: { ...soak, until: soak.since } }),',
  },
  'exits-0-after-a-rollback': {
    rule: 'exit',
    file: 'src/cli/outcome.ts',
    from: "'rolled-back': EXIT.rolledBack,",
    to: "'rolled-back': EXIT.done,",
  },
  'cannot-resume-after-a-denial': {
    rule: 'end',
    file: 'src/rollout/lifecycle/refusals.ts',
    from: "cause !== 'needs-approval' &&",
    to: "cause !== 'needs-approval' && cause !== 'write-denied' &&",
  },
  'aborts-half-way-on-a-denial': {
    rule: 'end',
    file: 'src/rollout/lifecycle/transition.ts',
    from: ' && !hasChangedPool(rollout);',
    to: ';',
  },
};
