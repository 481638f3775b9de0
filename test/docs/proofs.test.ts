import { expect, it } from 'vitest';
import { inFolder, read } from '../rigs/docs.ts';

/** The beginning of each sentence or table row, and parts of the names of the tests that show it. */
const PROOFS = {
  'A new node is **booting**': ['boots until it has passed healthyAfter'],
  'No old node is drained for it': ['takes no evictions until its taint is gone'],
  '| The port |': ['ends the same after kill -9', 'failed ones are replaced until'],
  '| Its Node |': ['a Node that is not Ready', 'kubelet that is too new', 'with a threshold of 0'],
  '| Scheduling |': ['someone’s cordon', 'a startup taint', 'accepts a new taint that pods tolerate'],
  '| Resources |': ['that offers no GPU', 'too little memory', 'too little CPU'],
  '| System pods |': ['whose DaemonSet pod crashes', 'no room for its DaemonSet pod', 'whose static pod crashes'],
  '| Balancers |': ['until the new one is healthy in the balancer'],
  'The balancers are left out': ['the balancers are left out', 'the balancers count where only some'],
  '`start --force` asks': ['with --force asks neither', '--force asks for no balancer'],
  'A node has `bootTimeout`': ['from a warm pool has its whole bootTimeout'],
  'A certain fault does not wait': ['fails long before bootTimeout', 'whose DaemonSet pod crashes', 'threshold of 0'],
  'From then on a node fails': ['fails after unhealthyAfter probes in a row'],
  'A failed node is replaced': ['failed ones are replaced until'],
  'The rollout fails when': ['failed ones are replaced until'],
  'With a threshold of 0': ['with a threshold of 0', 'enough in a checkpoint’s soak'],
  'A node that the cloud takes': ['a node that the cloud takes is no failure'],
  '`checks` add': ['a Prometheus query that turns bad', 'halts on an alarm', 'every check must pass'],
  'A check that fails before': ['a webhook that fails before any new node was healthy'],
  'The gates go on watching': ['a node that fails under the halt', 'fails in the clean-up'],
  'Above 1,000 nodes': ['of 1,010 Ready nodes'],
  'A pod is failing once': ['is failing after 4 ×', 'a pod that moves late'],
  'One that its kubelet rejects': ['its kubelet rejects is failing at once'],
  'It is compared with': ['is not blamed for a release that crashes in mid-rollout'],
  "A Job's pods": ['is not held up by Jobs'],
  '| As many were failing': ['a member that crashed before', 'a pod that flapped before'],
  '| The template is Ready on an old node': ['is rolled back, and they serve again'],
  '| The template is Ready on no old node': ['halts for a new app that crashes', 'a tag that has left the registry'],
  '| It cannot start': ['when pods stop starting on an image', 'cannot start under a halt'],
  'A node that fails by a pod': ['counts once the pod is Ready on an old one'],
  'The failure counts once': ['counts once the pod is Ready on an old one'],
  'If that fails on an old node too': ['a tag that has left the registry'],
  'One node is enough': ['one node is enough where a pod hangs there'],
  'These halts quarantine nothing': ['and `resume` accepts that'],
  'A node is cordoned and taken out': ['cordons and excludes, spares DaemonSets'],
  'The machine is deleted once': ['ends the machine once its volume is off', 'and its Node after it'],
  'That holds for any kind of owner': ['a slow member of an operator’s own kind'],
  '`drain.singleReplica: restart`': ['restarts a single replica, which is never down'],
  'Without `kubernetes`': ['and says that nothing is drained'],
  '**Pods that are waited for**': [
    'may not be evicted',
    'as old as do-not-disrupt says',
    'needs a label which new nodes lack',
    'waits for one that does not',
    'too large for every other node',
  ],
  'Only time in which': ['force counts only time spent trying'],
  '`onTimeout: force` deletes': ['force counts only time spent trying'],
  '**Nodes that are not drained at all**': ['scaled to zero', 'does not force a node that a pod names'],
  '`plan` lists them': ['leaves an operator’s pods on their local disks'],
  'Neither `force` nor a rollback': ['neither --force nor onTimeout: force', 'a rollback does not drain a new node'],
  'A pod then stays Pending': ['is Pending until its claim goes'],
  '**Nodes that go before their pods': ['gives up an empty node', 'once its workload is Ready again'],
  'That is so under a hard spread': ['a hard spread over hosts', 'gives up an empty node'],
  'No other good node is drained': ['after a node that went before its pod ran'],
  'If a drain times out because': ['uncordons a node whose pods found no room'],
  '**Zonal volumes**': ['of zonal volumes halts', 'lets a zonal volume wait'],
  'A surge node that lands': ['a surge node lands'],
};

const ON_A_REAL_API_SERVER = [
  ...inFolder('test/cli').filter((file) => /clusters-|rollout|steering/.test(file)),
  'test/adapters/kubernetes/rollouts.test.ts',
];

function sentencesOf(text) {
  const rowsOf = (table) => table.split('\n').slice(2);
  const prose = (paragraph) => paragraph.replaceAll('\n', ' ').split(/(?<=\.) (?=[A-Z`])/);
  const blocks = text.trim().split('\n\n');
  return blocks.flatMap((block) => (block.startsWith('#') ? [] : block.startsWith('|') ? rowsOf(block) : prose(block)));
}

it('has a test on a real API server for each sentence under Health and Drains', () => {
  const page = read('docs/concepts.md');
  const sentences = sentencesOf(page.slice(page.indexOf('## Health'), page.indexOf('## Between rollouts')));
  const beginnings = Object.keys(PROOFS);
  expect(sentences.map((one) => beginnings.find((words) => one.startsWith(words)) ?? one)).toEqual(beginnings);
  const tests = ON_A_REAL_API_SERVER.map(read).join('\n');
  expect(Object.values(PROOFS).flatMap((names) => names.filter((name) => !tests.includes(name)))).toEqual([]);
});
