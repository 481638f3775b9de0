import { expect, it } from 'vitest';
import { inFolder, read } from '../rigs/docs.ts';

// The beginning of each sentence or table row, and parts of the names of the tests that show what it says.

const HEALTH = {
  'A new node is **booting**': ['boots until it has passed healthyAfter'],
  'No old node is drained for it': ['takes no evictions until its taint is gone'],
  '| The port |': ['ends the same after kill -9', 'failed ones are replaced until'],
  '| Its Node |': ['a Node that is not Ready', 'kubelet that is too new', 'with a threshold of 0'],
  '| Cordon |': ['someone’s cordon'],
  '| Taints |': ['a startup taint', 'accepts a new taint that pods tolerate'],
  '| Devices |': ['that offers no GPU'],
  '| Size |': ['too little memory', 'too little CPU'],
  '| System pods |': ['whose DaemonSet pod crashes', 'no room for its DaemonSet pod', 'whose static pod crashes'],
  '| Balancers |': ['until the new one is healthy in the balancer'],
  'The balancers are left out': ['the balancers are left out'],
  'Their health check may be': ['the balancers count where only some'],
  'Use `start --force`': ['with --force asks neither'],
  'It skips the gates': ['with --force asks neither', '--force asks for no balancer'],
  '| Has never been healthy |': ['from a warm pool has its whole bootTimeout'],
  '| Has a fault that waiting': ['fails long before bootTimeout'],
  '| Was healthy': ['fails after unhealthyAfter probes in a row'],
  'Waiting cannot mend': ['fails long before bootTimeout', 'whose DaemonSet pod crashes', 'threshold of 0'],
  'A node that the cloud takes': ['a node that the cloud takes is no failure'],
  'The rollout waits up to': ['a node that the cloud takes is no failure'],
  'A failed node is replaced': ['failed ones are replaced until'],
  'The rollout fails when': ['failed ones are replaced until'],
  'With a threshold of 0': ['with a threshold of 0', 'enough in a checkpoint’s soak'],
  '`checks` add': ['a Prometheus query that turns bad', 'halts on an alarm', 'every check must pass'],
  'A check that fails before': ['a webhook that fails before any new node was healthy'],
  'The gates go on watching': ['a node that fails under the halt', 'fails in the clean-up'],
  'A failure at that time': ['a node that fails under the halt', 'fails in the clean-up'],
  'It has crashed': ['is failing after 4 ×'],
  'It has not become Ready': ['a pod that moves late'],
  'A drain runs past': ['a pod that moves late'],
  'Its kubelet rejects it': ['its kubelet rejects is failing at once'],
  "A Job's pods": ['is not held up by Jobs'],
  'Any other failing pod': ['is not blamed for a release that crashes in mid-rollout'],
  '| As many were failing': ['a member that crashed before', 'a pod that flapped before'],
  '| One is Ready on an old node': ['is rolled back, and they serve again'],
  '| None is Ready': ['halts for a new app that crashes', 'a tag that has left the registry'],
  '| This one cannot start': ['when pods stop starting on an image', 'cannot start under a halt'],
  'A node that fails because of a pod': ['counts once the pod is Ready on an old one'],
  'The failure counts only': ['counts once the pod is Ready on an old one'],
  'If the successor fails': ['a tag that has left the registry'],
  'One node is enough': ['one node is enough where a pod hangs there'],
  'A `blind` halt quarantines nothing': ['and `resume` accepts that'],
  '`resume` accepts': ['and `resume` accepts that'],
  'Above 1,000 nodes': ['of 1,010 Ready nodes'],
  'It probes every node': ['of 1,010 Ready nodes'],
  'The rest are probed': ['of 1,010 Ready nodes'],
};

const DRAINS = {
  'The node is cordoned': ['cordons and excludes, spares DaemonSets'],
  'Its pods are evicted': ['cordons and excludes, spares DaemonSets'],
  'noderoll waits until its volumes': ['ends the machine once its volume is off'],
  'The machine is deleted': ['and its Node after it'],
  'The third step holds': ['a slow member of an operator’s own kind'],
  'Without `kubernetes`': ['and says that nothing is drained'],
  '`init`, `doctor`': ['and says that nothing is drained'],
  'Besides a pod that its budget': ['may not be evicted'],
  'A pod that is marked': ['may not be evicted', 'as old as do-not-disrupt says'],
  'A pod that no other node': [
    'needs a label which new nodes lack',
    'waits for one that does not',
    'too large for every other node',
  ],
  'A budget that demands': ['restarts a single replica, which is never down'],
  'With `drain.singleReplica: restart`': ['restarts a single replica, which is never down'],
  'Like `kubectl rollout restart`': ['restarts a single replica, which is never down'],
  'Only time in which': ['force counts only time spent trying'],
  'By default the rollout then halts': ['may not be evicted'],
  '`onTimeout: force` deletes': ['force counts only time spent trying'],
  'Each deletion is written': ['force counts only time spent trying'],
  'If the pods had no room': ['uncordons a node whose pods found no room'],
  'It has a PersistentVolume': ['scaled to zero'],
  'It has a volume that noderoll may not read': ['nor one whose volume it may not read'],
  'A pod names the node': ['does not force a node that a pod names'],
  '`plan` lists such nodes': ['leaves an operator’s pods on their local disks'],
  'Neither `force` nor a rollback': ['neither --force nor onTimeout: force', 'a rollback does not drain a new node'],
  '`drain.localVolumes: evict`': ['is Pending until its claim goes'],
  'The pod then stays Pending': ['is Pending until its claim goes'],
  'So an emptied node may go early': ['gives up an empty node', 'once its workload is Ready again'],
  'That happens with `maxUnavailable`': ['a hard spread over hosts', 'gives up an empty node'],
  'No other good node is drained': ['after a node that went before its pod ran'],
  'A node with such a volume': ['of zonal volumes halts', 'lets a zonal volume wait'],
  'A surge node that lands': ['a surge node lands'],
};

const ON_A_REAL_API_SERVER = [
  ...inFolder('test/cli').filter((file) => /clusters-|rollout|steering/.test(file)),
  'test/adapters/kubernetes/rollouts.test.ts',
];

/** Headings, examples, and a bare lead-in such as "A drain has four steps:", state nothing of their own. */
const STATES_NOTHING = /^[#>]|^noderoll drains an old node only|^A [^.,]* (three cases|four steps):$/;

function sentencesOf(text) {
  const rowsOf = (table) => table.split('\n').slice(2);
  const prose = (block) =>
    block
      .split(/^(?:-|\d\.) /m)
      .filter(Boolean)
      .flatMap((item) =>
        item
          .trim()
          .replaceAll('\n', ' ')
          .split(/(?<=\.) (?=[A-Z`])/),
      );
  const blocks = text
    .trim()
    .split('\n\n')
    .filter((block) => !STATES_NOTHING.test(block));
  return blocks.flatMap((block) => (block.startsWith('|') ? rowsOf(block) : prose(block)));
}

it.each([
  ['docs/health.md', HEALTH],
  ['docs/drains.md', DRAINS],
])('has a test on a real API server for each rule of %s', (page, proofs) => {
  const beginnings = Object.keys(proofs);
  const sentences = sentencesOf(read(page));
  expect(sentences.map((one) => beginnings.find((words) => one.startsWith(words)) ?? one)).toEqual(beginnings);
  const tests = ON_A_REAL_API_SERVER.map(read).join('\n');
  expect(Object.values(proofs).flatMap((names) => names.filter((name) => !tests.includes(name)))).toEqual([]);
});
