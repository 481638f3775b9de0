import { execFile, fork } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { awsManifest } from '../../../src/adapters/aws/manifest.ts';
import { systemClock } from '../../../src/adapters/local/clock.ts';
import { loadConfig } from '../../../src/config/load.ts';
import { publish } from '../../../src/config/published.ts';
import { adoptPool, listHistory, readRecord } from '../../../src/engine/index.ts';
import { connect } from '../../../src/wiring/sites.ts';
import { rolesIn, shippedRoles } from '../../rigs/aws/role.ts';
import { BIN } from '../../rigs/cli.ts';
import { until } from '../../rigs/kubernetes/index.ts';
import { ACCOUNT, REGION } from '../../rigs/moto/events.ts';
import { guard } from '../../rigs/moto/guard.ts';
import { deployStateMachine } from '../../rigs/moto/state-machine.ts';
import { FUNCTIONS, packageInto, root } from './package.ts';

export const BUCKET = `noderoll-${ACCOUNT}-${REGION}`;
const NAMES = { StateBucket: BUCKET, 'AWS::Partition': 'aws', 'AWS::Region': REGION, 'AWS::AccountId': ACCOUNT };

function environmentOf({ Properties }) {
  const resolve = (value) => value['Fn::Sub']?.replace(/\$\{(.+?)\}/g, (_, name) => NAMES[name]) ?? value;
  return Object.fromEntries(
    Object.entries(Properties.Environment.Variables).map(([key, value]) => [key, resolve(value)]),
  );
}

export async function host(entry, env, lines) {
  const child = fork(new URL('host.mjs', import.meta.url), [pathToFileURL(entry).href], {
    env,
    execArgv: [],
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  createInterface({ input: child.stdout }).on('line', (line) => lines.push(JSON.parse(line)));
  const waiting = new Map();
  const answerTo = (id) => new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  child.on('message', ({ id, result, error }) =>
    error ? waiting.get(id).reject(Object.assign(new Error(), error)) : waiting.get(id).resolve(result),
  );
  child.on('exit', () => waiting.get('ready').reject(new Error(`${entry} did not load`)));
  await answerTo('ready');
  const invoke = (event = {}) => {
    const id = waiting.size;
    child.send({ id, event }, (error) => error && waiting.get(id).reject(error));
    return answerTo(id);
  };
  return Object.assign(invoke, { stop: () => child.kill() });
}

/**
 * The packaged functions with the environment that the packaged template gives them, and the shipped state machine.
 * Each function signs with its own name as the key, so the proxy's record shows who made a call.
 */
export async function deploy(aws) {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-aws-'));
  const packaged = await packageInto(folder, aws.env);
  const state = await aws.bucket(BUCKET);
  const roles = { ...shippedRoles(), ...rolesIn(packaged.template) };
  const denied = guard(aws, () => roles);
  const lines = [];
  const functions = {};
  for (const [name, logical] of Object.entries(FUNCTIONS)) {
    const env = {
      ...aws.env,
      ...environmentOf(packaged.template.Resources[`${logical}LambdaFunction`]),
      // Short turns, so that these short rollouts go round the state machine's loop too.
      ...(name === 'step' && { NODEROLL_BUDGET_SECONDS: '2' }),
      AWS_ACCESS_KEY_ID: name,
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    };
    functions[name] = await host(join(folder, name, 'index.mjs'), env, lines);
  }
  const machine = await deployStateMachine(aws, 'noderoll', (task) => deployment.step(task));
  const configPath = join(folder, 'noderoll.yaml');
  let connection;

  const deployment = {
    ...packaged,
    ...functions,
    machine,
    roles /** The calls that IAM would have refused. */,
    denied,
    /** What the functions have logged. */
    lines,
    write(pools) {
      const health = { interval: '200ms', timeout: '2s', healthyAfter: 1, unhealthyAfter: 2, bootTimeout: '5s' };
      const defaults = { maxSurge: 2, debounce: '500ms', health };
      writeFileSync(configPath, JSON.stringify({ state, runner: 'aws', defaults, pools }));
    },
    /** What `noderoll apply` does. */
    async apply(pools) {
      deployment.write(pools);
      const config = await loadConfig(configPath, {});
      const clouds = [{ ...awsManifest, open: async () => awsCloud(aws.direct) }];
      connection = connect(config, { clouds, clock: systemClock, env: {}, log: () => {} });
      await publish(config, connection.store(state));
      for (const site of connection.sites()) await adoptPool(site);
    },
    cli(...args) {
      const command = [BIN, '-c', configPath, ...args];
      return new Promise((resolve) =>
        execFile(process.execPath, command, { cwd: root, env: aws.env }, (error, stdout, stderr) =>
          resolve({ code: error?.code ?? 0, stdout, stderr }),
        ),
      );
    },
    record: (pool) => readRecord(connection.site(pool)),
    outcomes: async (pool) => (await listHistory(connection.site(pool), 10)).map(({ summary }) => summary.outcome),
    executions: async (pool) => (await machine.executions()).filter(({ name }) => name.startsWith(`${pool}-`)),
    /** Until no execution runs. */
    async quiet() {
      const running = async () => (await machine.executions()).some(({ status }) => status === 'RUNNING');
      await until('the executions to end', async () => !(await running()), 100_000).catch((error) => {
        throw new Error(
          `${error.message}\n${lines
            .slice(-15)
            .map(({ pool, message }) => `${pool}: ${message}`)
            .join('\n')}`,
        );
      });
    },
    stop() {
      for (const invoke of Object.values(functions)) invoke.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return deployment;
}
