import { describe, expect, it } from 'vitest';
import { simulate } from './run.ts';

// Runs that once broke a rule, by a meeting of mishaps that is hard to stage by hand. The pattern shows that the seed
// still draws that meeting. If a change to the draws breaks it, stage the story in test/rollout instead.
const KEPT = [
  ["follows the owner's fix after a lost record", 801338, /v3 is published.*record is deleted.*spare copy/s],
  ['does not take pods that only ever ran on a bad image for broken before', 802742, /crashes-pods.*size is set to 3/s],
  ['does not boot a reclaimed node again on a stale read', 806329, /healthy +new-2.*Spot takes new-1,new-2/s],
  ['does not take a zone for down once a node has come up there', 806936, /hangs after 32s.*new-4 in a/s],
  ['launches once more when pods wait for an emptied zone', 812420, /old-2 in a: within.*new-1 in b/s],
  ['takes a dead node of another revision along with the aged ones', 846620, /old-1 is detached.*past maxNodeAge/s],
  ['does not call a revision good whose nodes stay cordoned', 856630, /\(cordoned\).*Spot takes old-1,old-2/s],
  ['does not take a node for down by a DaemonSet that is Ready nowhere', 863047, /old-4 dead.*v1 takes over/s],
  ['does not blame a node that --refresh found booting', 893981, /--refresh.*old-2 is reclaimed/s],
  ['blames a check on a new node that serves while it is due to go', 913010, /fails-check.*new-1 is replaced again/s],
  ['drives on when a halt is lifted while its calls are out', 960762, /types resume.*halted.*resume by a person/s],
  [
    'learns the balancers of an old node that had only just been launched',
    992110,
    /new-1 is reclaimed.*v3 is published/s,
  ],
  ['does not let bad nodes that an abort left excuse the next image', 1017933, /aborted.*to image v3/s],
  ['keeps a pause through a lost record', 1060043, /Paused by a person.*record is deleted.*spare copy/s],
  ['looks again at old nodes that were all dead at first', 1082444, /old-12 dead for 40s.*grow/s],
  ['gives back its surge in an abort, once a mended node has recovered', 1108502, /ImagePullBackOff.*types abort/s],
];

const KEPT_WITH_EXTRAS = [
  [
    'remembers that a pod failed on an old node too, once those are gone',
    1765233,
    /not counted as failed.*old-1 drained/s,
  ],
  ['blames nothing for the drain of a node that its retry cleared', 1761038, /not counted as failed.*cannot drain/s],
  ['finds the only pod among 27 new nodes before it calls them good', 1721638, /new-28.*halted +pod shop\/batch/s],
  ['runs the smoke test on a failed node that recovered in place', 1723673, /unhealthy new-1.*types resume.*halted/s],
  [
    'does not count on a node of a revision that came and went unseen',
    1535900,
    /v3 is published \(hangs.*v4 takes over/s,
  ],
  ['gives up a missing member at resume, also on a failed node', 1691714, /new-1 failed.*shop\/quorum/s],
  ['waits for a pod that came to a node while a halt had uncordoned it', 1669476, /cannot drain old-16.*types resume/s],
  ['breaks no budget for a pod that crashes on last known good', 1648530, /types rollback.*unhealthy new-3 pod/s],
  ['takes up a skipped node again that fills the only surge slot', 1620461, /skip new-1.*takes up a place/s],
  ['frees a green set of outdated nodes with no smoke test', 1531123, /v3 takes over.*it never served/s],
  ['lifts a quarantine while a rollout cleans up', 1500046, /start --node.*--lift v2.*to image v2/s],
  ['starts a workflow when the last command died before it could', 1437622, /resume --all.*crash +after store.write/s],
  ['replaces the dead nodes that an abort left, though they exceed maxUnhealthy', 1369484, /aborted.*past maxNodeAge/s],
  [
    'takes an outage for over once a port answers, whatever the pods do',
    1365130,
    /every probe is refused.*rolling-back/s,
  ],
  ['replaces outdated nodes with no smoke test within maxUnavailable', 1354232, /it never served/s],
  ['keeps a lifted quarantine lifted through a lost record', 1345712, /--lift v2.*spare copy/s],
  ['does not take a node that was booting at the start for a dead one', 1318732, /Spot takes.*start --node new-1/s],
  ['keeps the pin where a lifted revision fails again at once', 1291190, /--lift v2.*halted/s],
  ['frees a surge that is full of outdated nodes with no smoke test', 1283006, /it never served/s],
  ['draws another zone while blue-green keeps a drained node on trial', 1276234, /new-3 is replaced again/s],
  ['calls a hook whose time a dead runner would have used up', 1271472, /old-1 afterRemove is done/s],
  ['waits for a pod on a failed node that the provider left in place', 1272853, /halted +pod shop\/db-16/s],
  ['goes on past a skipped node that missed its smoke test', 1265760, /v1 takes over.*skip new-11/s],
  ['evens out the zones after `start --node` with its own nodes alone', 1258106, /start --node old-1,old-5/s],
  ['does not count on a tainted node that came while nobody looked', 1258160, /startup-taint.*types rollback/s],
  ['keeps a node while its pod starts elsewhere, though another has no room', 1261302, /only that can make room/s],
  ["does not time out nodes that queue behind the provider's budget", 1251237, /38 nodes.*released/s],
  ['halts for marks that keep failing, though others come off', 1248645, /mark fail as throttled.*skip/s],
  ['rolls out a revision whose quarantine was lifted during a refresh', 1228859, /afresh.*--lift v2/s],
  ['shuts a provider that it had released just before an abort', 1229411, /released to the provider.*aborted/s],
  ['waits for displaced pods across a newer revision', 1231084, /only that can make room.*v3 takes over/s],
  ['does not count on a failed node that a person skipped', 1240371, /cordoned.*skip new-1/s],
  ['hears the last old node while it is drained', 1242171, /hangs.*old-2 is reclaimed/s],
  [
    'does not go back and forth between stages for a skipped green node',
    1209496,
    /v3 takes over.*new-1: a person skipped it/s,
  ],
  ['does not succeed while the provider still drains an outdated node', 1204485, /budget allows nothing.*released/s],
  [
    'gives back its own surge, not the last node of a zone with volumes',
    1171407,
    /start --node new-2.*3 of 3 surge slots/s,
  ],
];

describe.each([
  [false, KEPT],
  [true, KEPT_WITH_EXTRAS],
])('the engine, with hooks and commands for nodes drawn: %s', (withExtras, kept) => {
  it.each(kept)('%s', async (_what, seed, meeting) => {
    const { breaches, story } = await simulate(seed, { withExtras });
    expect(story()).toMatch(meeting);
    expect(breaches, story()).toEqual([]);
  });
});
