import { readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { commandsIn, said } from '../rigs/cli.ts';
import { answerStatus } from '../rigs/kubernetes/front.ts';
import { startKubernetes, until } from '../rigs/kubernetes/index.ts';
import { situations } from '../rigs/situations.ts';

// Outages, and things that vanish: the CLI on moto and a real API server, with a proxy before each.

const ONE = { size: 1, zones: 1 };
const SOAKING = { batchSoak: '1h' };
const FOR_EVER = Number.POSITIVE_INFINITY;

/** Runs the command of this name that a message gives, as it stands there. */
function follow({ cli }, text, name) {
  const command = commandsIn(text).findLast(([first]) => first === name);
  if (!command) throw new Error(`no ${name} is named in: ${text}`);
  return cli(...command, '--json');
}

/** Starts a rollout, and gives its process once it has logged these words. */
async function startUntil(workers, words) {
  const start = workers.cli.launch('start', 'workers', '--json');
  await said(start, words);
  return start;
}

async function interrupt(start) {
  start.kill('SIGINT');
  await start.ended;
}

/** From now on the CLI's calls pass a proxy. `cutOff(status)` has it answer so, or with none, hang up. */
async function behindProxy(workers, { kube }) {
  const front = await kube.front();
  workers.cli.env.KUBECONFIG = front.kubeconfig;
  return {
    cutOff(status) {
      front.intercept = (request, response) =>
        (status ? answerStatus(response, status, 'injected') : request.socket.destroy()) ?? true;
    },
    mend: () => Object.assign(front, { intercept: undefined }),
  };
}

/** A fault for the calls of this pool's CLI alone, which gets a key of its own. */
function spoil(workers, { aws }, fault) {
  workers.cli.env.AWS_ACCESS_KEY_ID = workers.name;
  return aws.fault({ times: FOR_EVER, ...fault, when: ({ key }) => key === workers.name && (fault.when?.() ?? true) });
}

const versionOf = async (workers) => (await workers.describe()).LaunchTemplate.Version;

situations('a rollout', (situation) => {
  for (const [call, fault, image] of [
    ['TerminateInstanceInAutoScalingGroup', { status: 500, code: 'InternalFailure' }, 'ok'],
    ['SetDesiredCapacity', { status: 500, code: 'InternalFailure' }, 'ok'],
    ['UpdateAutoScalingGroup', { status: 500, code: 'InternalFailure' }, '503'],
    ['UpdateAutoScalingGroup', { drop: 'effect' }, '503'],
  ]) {
    situation(
      `halts and names ${call} if that ${fault.drop ? 'is accepted and never shows' : 'always gets a 500'}`,
      async ({ pool, estate, expect }) => {
        const workers = await pool({
          ...ONE,
          maximum: 2,
          policy: { maxUnhealthyUpgraded: 0, health: { bootTimeout: image === 'ok' ? '90s' : '5s' } },
        });
        const standing = await workers.standing();
        await workers.publish(image);
        const mend = spoil(workers, estate, { action: call, ...fault });
        const { reason } = await workers.endsAs('halted');
        expect(reason).toMatch(
          fault.drop
            ? /call to pin the pool .* It is accepted/
            : new RegExp(`${call}.*InternalFailure|InternalFailure.*${call}`),
        );
        mend();
        const { json } = await follow(workers, reason, 'resume');
        expect([json.outcome, await workers.standing()]).toEqual([
          image === 'ok' ? 'succeeded' : 'rolled-back',
          standing,
        ]);
      },
    );
  }

  situation(
    'is refused in another cluster and in another region, by name, and goes on in its own',
    async ({ pool, expect }) => {
      const [workers, other] = await Promise.all([
        pool({ size: 2, zones: 1 }),
        startKubernetes({ controllers: false }),
      ]);
      try {
        const held = await workers.run('deploy', { name: 'web', replicas: 2, budget: { minAvailable: 2 } });
        await workers.publish();
        await interrupt(await startUntil(workers, /blocked/));
        const [before, own] = [await workers.ids(), { ...workers.cli.env }];

        workers.cli.env.KUBECONFIG = other.kubeconfig;
        const { reason } = await workers.endsAs('refused');
        expect(reason).toMatch(
          new RegExp(`runs in the cluster rig \\(127.*, and this is rig \\(${new URL(other.server).host}`),
        );
        expect(await workers.cli('release', 'workers')).toMatchObject({
          code: 4,
          stderr: expect.stringContaining('runs in the cluster'),
        });
        Object.assign(workers.cli.env, own, { AWS_REGION: 'us-west-2' });
        for (const command of ['start', 'release'])
          expect(await workers.cli(command, 'workers')).toMatchObject({
            code: 4,
            stderr: expect.stringMatching(/runs on .* eu-west-1, and this is .* us-west-2/),
          });
        Object.assign(workers.cli.env, own);
        expect([await workers.ids(), held.leastReady, await workers.quarantined()]).toEqual([before, 2, []]);

        await workers.relaxBudget('web');
        await follow(workers, reason, 'start');
        await workers.cli('resume', 'workers');
        expect(await workers.kept()).toBe(0);
      } finally {
        await other.stop();
      }
    },
  );

  for (const status of [429, 401, 403, 500]) {
    situation(
      `pins and quarantines a bad image while the API server answers ${status}`,
      async ({ pool, estate, expect }) => {
        const workers = await pool({ ...ONE, policy: { maxUnhealthyUpgraded: 0, health: { bootTimeout: '10s' } } });
        const [proxy, standing] = [await behindProxy(workers, estate), await workers.standing()];
        await workers.publish('503');
        const start = await startUntil(workers, /grow/);
        proxy.cutOff(status);
        const { json, stderr } = await start.ended;
        expect([json?.outcome, await versionOf(workers), (await workers.quarantined()).length], stderr).toEqual([
          'halted',
          '1',
          1,
        ]);
        proxy.mend();
        expect([(await follow(workers, json.reason, 'resume')).json.outcome, await workers.standing()]).toEqual([
          'rolled-back',
          standing,
        ]);
      },
    );
  }

  situation(
    'is paused and rolled back with no cluster, which takes --force, and its marks go when that is back',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 2, zones: 1, policy: SOAKING });
      const proxy = await behindProxy(workers, estate);
      await workers.publish();
      await interrupt(await startUntil(workers, /soak/));
      proxy.cutOff();
      expect((await workers.cli('pause', 'workers')).code).toBe(0);
      const { reason } = await workers.endsAs('halted', 'rollback');
      expect([await versionOf(workers), (await workers.images()).length]).toEqual(['1', 2]);
      const forced = await follow(workers, reason, 'rollback');
      expect([forced.code, forced.json.outcome, await workers.images()], forced.stderr).toEqual([
        0,
        'rolled-back',
        [workers.image],
      ]);
      expect(await workers.standing()).toMatchObject({ desired: 2, maximum: 2, guarded: 0, suspended: [] });
      proxy.mend();
      await workers.cli('sweep');
      expect((await workers.standing()).marks).toEqual([]);
    },
  );

  situation('is released with no cluster, and loses no machine', async ({ pool, estate, expect }) => {
    const workers = await pool({ ...ONE, policy: { strategy: 'blue-green', poolSoak: '1h' } });
    const proxy = await behindProxy(workers, estate);
    await workers.publish();
    await interrupt(await startUntil(workers, /soak/));
    proxy.cutOff();
    const { code, stdout } = await workers.cli('release', 'workers');
    expect([code, stdout, (await workers.ids()).length]).toEqual([
      0,
      expect.stringMatching(/keeps 1 extra node.*may still have our marks/s),
      2,
    ]);
    proxy.mend();
    await follow(workers, stdout, 'release');
    expect((await workers.standing()).marks).toEqual([]);
  });

  for (const isDropped of [false, true]) {
    situation(
      `of a deleted group is ended by release${isDropped ? ', out of the config too' : ''}, which frees its slot`,
      async ({ pool, estate, expect }) => {
        const [workers, other] = await Promise.all([pool({ size: 2, zones: 1, policy: SOAKING }), pool(ONE)]);
        const pools = {
          other: { aws: { autoScalingGroup: other.name }, kubernetes: {}, health: { interval: '1s', healthyAfter: 1 } },
        };
        await Promise.all([workers.publish(), other.publish()]);
        await interrupt(await startUntil(workers, /soak/));
        await estate.aws.autoscaling.deleteAutoScalingGroup({ AutoScalingGroupName: workers.name, ForceDelete: true });
        let { stderr: message } = await workers.cli('abort', 'workers');
        workers.cli.write('noderoll.yaml', {
          pools: {
            ...pools,
            ...(!isDropped && { workers: { aws: { autoScalingGroup: workers.name }, kubernetes: {} } }),
          },
        });
        if (isDropped) message = (await workers.cli('start', 'other', '--json')).json.reason;
        const released = await follow(workers, message, 'release');
        expect(released.code, released.stderr).toBe(0);
        const isMarked = () =>
          workers.nodes().some(({ metadata }) => JSON.stringify(metadata.annotations ?? {}).includes('noderoll'));
        if (isDropped) expect(released.json.notes).toEqual([expect.stringContaining('marks on its Nodes')]);
        else await until('the marks to go', () => !isMarked());
        expect((await workers.cli('start', 'other', '--json')).json.outcome).toBe('succeeded');
      },
    );
  }

  for (const [what, damage, wayOut] of [
    // All at once: a step that ran between two deletions would find the spare still there, and not write it again.
    ['whole state is deleted', ({ cli }) => renameSync(cli.path('.noderoll'), cli.path('deleted')), 'release'],
    ['record is emptied', ({ cli }) => cli.write('.noderoll/pools/workers.json', ''), 'rollback'],
  ]) {
    situation(`fails if its ${what}, says what is left, and ${wayOut} cleans up`, async ({ pool, expect }) => {
      const workers = await pool({ ...ONE, policy: { strategy: 'blue-green', poolSoak: '1h' } });
      const standing = await workers.standing();
      await workers.publish();
      const start = await startUntil(workers, /soak/);
      await sleep(1000);
      damage(workers);
      const [ended, next] = [await start.ended, await workers.cli('status')];
      const saysWhatIsLeft = { code: 2, stderr: expect.stringMatching(/1 extra node; scale-in protection/) };
      expect([ended, next]).toMatchObject([saysWhatIsLeft, saysWhatIsLeft]);
      const { code, stderr } = await follow(workers, ended.stderr, wayOut);
      expect([code, await workers.standing()], stderr).toEqual([0, standing]);
    });
  }

  situation(
    'whose state is deleted while nothing runs is known by its marks, and release takes them off',
    async ({ pool, expect }) => {
      const workers = await pool({ size: 2, zones: 1, policy: SOAKING });
      await workers.publish();
      await interrupt(await startUntil(workers, /soak/));
      rmSync(workers.cli.path('.noderoll'), { recursive: true });
      const { code, stderr } = await workers.cli('start', 'workers');
      expect([code, stderr]).toEqual([2, expect.stringContaining('Our marks are on')]);
      const { json } = await follow(workers, stderr, 'release');
      expect([json.notes.join(), await workers.standing()]).toMatchObject([
        expect.stringMatching(/check them: its size of 2 and maximum of 3/),
        { marks: [], guarded: 0 },
      ]);
    },
  );

  situation('says that a pause is recorded before a slow cloud has answered once', async ({ pool, estate, expect }) => {
    const workers = await pool({ size: 2, zones: 1, policy: SOAKING });
    await workers.publish();
    await interrupt(await startUntil(workers, /soak/));
    const mend = spoil(workers, estate, { delayMs: 19_000 });
    const pause = workers.cli.launch('pause', 'workers', '--json');
    await said(pause, /pause is recorded.*It waits for/);
    expect(estate.aws.calls.filter(({ key, status }) => key === workers.name && status)).toEqual([]);
    await interrupt(pause);
    mend();
    expect((await workers.endsAs('halted')).reason).toContain('Paused by ada');
  });

  situation('ends, and is rolled back, though its history was emptied', async ({ pool, expect }) => {
    const workers = await pool({ ...ONE, policy: { poolSoak: '1h' } });
    await workers.publish();
    await interrupt(await startUntil(workers, /soak/));
    const folder = workers.cli.path('.noderoll/history/workers');
    const empty = () =>
      readdirSync(folder)
        .filter((file) => file.endsWith('.json'))
        .map((file) => writeFileSync(`${folder}/${file}`, ''));
    expect(empty()).toHaveLength(1);
    await workers.succeeds('approve');
    empty();
    const { code, stderr } = await workers.cli('rollback', 'workers');
    expect([code, await workers.images()], stderr).toEqual([0, [workers.image]]);
  });

  situation(
    'waits at most 10 s between tries while AWS is away, and then goes on',
    async ({ pool, estate, expect }) => {
      const workers = await pool(ONE);
      let isAway = false;
      spoil(workers, estate, { drop: 'request', when: () => isAway });
      await workers.publish();
      const start = await startUntil(workers, /launched|healthy/);
      isAway = true;
      await said(start, /(Trying again.*){7}/s);
      isAway = false;
      const { json, stderr } = await start.ended;
      const waits = [...stderr.matchAll(/Trying again in (\d+)s\./g)].map(([, seconds]) => Number(seconds));
      expect([json.outcome, stderr.includes('Trying again in 1m'), Math.max(...waits) <= 10], stderr).toEqual([
        'succeeded',
        false,
        true,
      ]);
    },
  );

  situation(
    'goes back to a launch configuration that its instances no longer name',
    async ({ pool, estate, expect }) => {
      const ImageId = await estate.aws.image();
      await estate.aws.autoscaling.createLaunchConfiguration({
        LaunchConfigurationName: ImageId,
        ImageId,
        InstanceType: 'm6i.large',
      });
      const policy = { maxUnhealthyUpgraded: 0, health: { bootTimeout: '5s' } };
      const workers = await pool({
        ...ONE,
        image: ImageId,
        source: () => ({ LaunchConfigurationName: ImageId }),
        policy,
      });
      await workers.cli('apply');
      await workers.point((await workers.publish('503')).version);
      expect((await workers.describe()).Instances.map((one) => one.LaunchConfigurationName)).toEqual([undefined]);
      await workers.rollsBack();
      expect([(await workers.describe()).LaunchConfigurationName, await workers.kept()]).toEqual([ImageId, 1]);
    },
  );

  situation(
    'is pinned again by status, which shows what the group launches; doctor advises on max_size only if it must',
    async ({ pool, expect }) => {
      const policy = { maxUnhealthyUpgraded: 0, health: { bootTimeout: '5s' } };
      const workers = await pool({ ...ONE, version: '1', policy });
      await workers.cli('apply');
      await workers.point((await workers.publish('503')).version);
      await workers.rollsBack();
      await workers.point(2);
      const { json, stderr } = await workers.cli('status', '--json');
      expect([json.pools.workers, stderr, await versionOf(workers)]).toMatchObject([
        { launches: expect.stringContaining('v1'), wanted: expect.stringContaining('v2') },
        expect.stringContaining('pinned to'),
        '1',
      ]);
      const advice = async () => (await workers.cli('doctor', '--json')).json.pools[0].terraform.join('\n');
      expect(await advice()).toMatch(/raise max_size to 2.*no longer apply your own changes/);
      await workers.update({ MaxSize: 2 });
      expect(await advice()).not.toContain('max_size');
    },
  );
});
