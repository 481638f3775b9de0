import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { EC2 } from '@aws-sdk/client-ec2';
import { S3 } from '@aws-sdk/client-s3';
import { SSM } from '@aws-sdk/client-ssm';
import { programs } from '../programs.ts';
import { ACCOUNT, REGION } from './events.ts';
import { makeGroup } from './group.ts';
import { healthServers } from './health-servers.ts';
import { startLambda } from './lambda.ts';
import { startProxy } from './proxy.ts';

/** For `describe.skipIf(!moto)`. */
export const moto = programs('moto');

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

/**
 * AWS on loopback. The proxy and the nodes' health servers run in this process, so never block it with `spawnSync`.
 * The product goes through the proxy (`env`, `options`); the test's own clients (`ec2`, `autoscaling`, …) go past it.
 */
export async function startMoto() {
  const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
  const keys = { AWS_ACCESS_KEY_ID: 'testing', AWS_SECRET_ACCESS_KEY: 'testing', AWS_EC2_METADATA_DISABLED: 'true' };
  const lambda = await startLambda();
  const server = spawn(moto('python'), ['-B', fileURLToPath(new URL('server.py', import.meta.url)), lambda.url], {
    env: { PATH: process.env.PATH, ...keys },
  });
  let complaints = '';
  server.stderr.on('data', (chunk) => {
    complaints = (complaints + chunk).slice(-8000);
  });
  const port = await new Promise((resolve, reject) => {
    server.stdout.once('data', (line) => resolve(Number(line)));
    server.once('exit', () => reject(new Error(`moto did not start:\n${complaints}`)));
  });
  const direct = { region: REGION, credentials, endpoint: `http://127.0.0.1:${port}` };

  const behaviours = new Map();
  const health = healthServers(({ id, image }) => behaviours.get(id) ?? behaviours.get(image) ?? 'ok');
  const watchers = new Set();
  let syncing = Promise.resolve();
  let stopped = false;

  async function control(name, body = {}) {
    const answer = await fetch(`${direct.endpoint}/_rig/${name}`, { method: 'POST', body: JSON.stringify(body) });
    if (!answer.ok) throw new Error(`the rig's ${name} failed:\n${complaints}`);
    return answer.json();
  }

  function sync() {
    syncing = syncing
      .catch(() => undefined)
      .then(async () => {
        const groups = stopped ? {} : await control('look');
        await health.sync(Object.values(groups).flatMap(({ instances }) => instances));
        for (const watcher of stopped ? [] : watchers) await watcher(groups);
        return groups;
      });
    return syncing;
  }

  const proxy = await startProxy(port, sync);
  const ticker = setInterval(() => sync().catch(() => undefined), 500);
  const aws = {
    direct,
    ec2: new EC2(direct),
    autoscaling: new AutoScaling(direct),
    ssm: new SSM(direct),
    s3: new S3(direct),
    /** For `awsCloud(options)`. */
    options: { ...direct, endpoint: proxy.url },
    /** For a process of the product. */
    env: {
      ...keys,
      AWS_ENDPOINT_URL: proxy.url,
      AWS_REGION: REGION,
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    },
    calls: proxy.calls,
    fault: proxy.fault,
    intercept: proxy.intercept,
    lambda,
    control,
    sync,
    complaints: () => complaints,
    group: (options) => makeGroup(aws, options),
    /**
     * Calls `watcher({NAME: look})` twice a second, and after each write to a group, before the product has its answer.
     * It must not call `look`, `instances` or `sync` itself. Gives a function that ends it.
     */
    watch(watcher) {
      watchers.add(watcher);
      return () => watchers.delete(watcher);
    },
    /** A new AMI, whose nodes answer on port 10256 as `behaviour` says. */
    async image(
      behaviour = 'ok',
      { name = 'node', createdAt = Date.now(), owner, architecture = 'x86_64', tags } = {},
    ) {
      const fields = { name, creation_date: new Date(createdAt).toISOString(), owner_id: owner, architecture, tags };
      const id = await control('image', { account: ACCOUNT, region: REGION, ...fields });
      behaviours.set(id, String(behaviour));
      return id;
    },
    /** Changes how one instance, or all of one image, answer from now on. */
    async behave(id, behaviour) {
      behaviours.set(id, String(behaviour));
      await sync();
    },
    behaviourOf: ({ id, image }) => behaviours.get(id) ?? behaviours.get(image) ?? 'ok',
    /** Makes a CloudWatch alarm, or changes its state. */
    async alarm(AlarmName, StateValue) {
      const cloudwatch = new CloudWatch(direct);
      const metric = { Namespace: 'shop', MetricName: 'errors', Statistic: 'Sum', Period: 60, EvaluationPeriods: 1 };
      await cloudwatch.putMetricAlarm({
        AlarmName,
        ...metric,
        Threshold: 1,
        ComparisonOperator: 'GreaterThanThreshold',
      });
      await cloudwatch.setAlarmState({ AlarmName, StateValue, StateReason: 'set by a test' });
    },
    async bucket(Bucket) {
      await aws.s3.createBucket({ Bucket, CreateBucketConfiguration: { LocationConstraint: REGION } });
      return `s3://${Bucket}`;
    },
    async stop() {
      stopped = true;
      clearInterval(ticker);
      await sync();
      proxy.stop();
      lambda.stop();
      server.stdin.end();
      if (server.exitCode === null) await once(server, 'exit');
    },
  };
  return aws;
}
