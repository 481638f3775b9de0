import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { bundle } from '../../../scripts/bundle.ts';
import { freePort } from '../network.ts';
import { PROJECT, REGION } from './index.ts';
import { ROLES } from './roles.ts';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const NAMES = ['trigger', 'step', 'sweep'];

/** In the repository, where the packages find the framework as they would after Google's build. */
export async function packageFunctions() {
  mkdirSync(join(root, 'build'), { recursive: true });
  const folder = mkdtempSync(join(root, 'build', 'test-'));
  const built = await Promise.all(NAMES.map(async (name) => [name, await bundle(`gcp-${name}`, folder)]));
  return { ...Object.fromEntries(built), remove: () => rmSync(folder, { recursive: true, force: true }) };
}

/** The framework has no option for its address, and would listen on every one. */
const LOOPBACK = `data:text/javascript,import{Server}from'node:net';const{listen}=Server.prototype;Server.prototype.listen=function(port,then){return listen.call(this,port,'127.0.0.1',then)}`;

/** The real Functions Framework, serving one package. */
async function serve(name, { entry }, env, logs) {
  const port = await freePort();
  const main = join(root, 'node_modules/.bin/functions-framework');
  const args = ['--import', LOOPBACK, main, `--source=${join(entry, '..')}`, `--target=${name}`, `--port=${port}`];
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  createInterface(child.stderr).on('line', (message) => logs.push({ name, kind: 'stderr', message }));
  await new Promise((resolve, reject) => {
    child.on('exit', () => reject(new Error(`${name} ended: ${JSON.stringify(logs)}`)));
    createInterface(child.stdout).on('line', (line) => {
      if (line.startsWith('{')) logs.push({ name, ...JSON.parse(line) });
      else if (line.startsWith('URL:')) resolve();
    });
  });
  return { child, url: `http://127.0.0.1:${port}/` };
}

async function post(url, body, headers = {}) {
  const options = { method: 'POST', headers: { 'content-type': 'application/json', ...headers } };
  const response = await fetch(url, { ...options, body: JSON.stringify(body) });
  return { code: response.status, body: await response.json().catch(() => undefined) };
}

/** What infra/gcp deploys, each function under its own role. `config` is the head of `noderoll.yaml`. */
export async function deploy(gcp, packages) {
  const state = gcp.addBucket();
  const workflow = `projects/${PROJECT}/locations/${REGION}/workflows/noderoll`;
  const logs = [];
  for (const [who, permissions] of Object.entries(ROLES)) gcp.grant(who, permissions);
  const settings = { NODEROLL_STATE: state, NODEROLL_WORKFLOW: workflow, NODEROLL_BUDGET_SECONDS: '10' };
  const [trigger, step, sweep] = await Promise.all(
    NAMES.map((name) =>
      serve(name, packages[name], { ...gcp.env(name === 'trigger' ? name : 'step'), ...settings }, logs),
    ),
  );
  gcp.workflows.deploy(workflow, { env: { STEP_URL: step.url }, post: ({ url, body }) => post(url, body) });
  return {
    config: { state, runner: 'gcp', deployment: { gcp: { workflow } } },
    logs,
    /** As Eventarc delivers it: the attributes as headers, and `data` as the body. */
    send({ data, datacontenttype: _type, ...attributes }) {
      const headers = Object.entries(attributes).map(([key, value]) => [`ce-${key}`, value]);
      return post(trigger.url, data, Object.fromEntries(headers));
    },
    step: (body) => post(step.url, body),
    sweep: () => post(sweep.url, {}),
    stop() {
      for (const { child } of [trigger, step, sweep]) child.kill('SIGKILL');
    },
  };
}

export function sampleEvent(name) {
  return JSON.parse(readFileSync(join(root, 'test/fixtures/gcp-events', `${name}.json`), 'utf8'));
}

/** The closing audit log entry of a change to a group. */
export function groupChanged({ path, regional }) {
  const event = sampleEvent('gcp-group-set-template');
  const methodName = `v1.compute.${regional ? 'regionInstanceGroupManagers' : 'instanceGroupManagers'}.patch`;
  Object.assign(event.data.protoPayload, { methodName, resourceName: path });
  return { ...event, methodname: methodName, resourcename: path, time: new Date().toISOString() };
}

export function published(message) {
  const type = 'google.cloud.pubsub.topic.v1.messagePublished';
  const data = Buffer.from(typeof message.data === 'string' ? message.data : JSON.stringify(message.data)).toString(
    'base64',
  );
  const source = `//pubsub.googleapis.com/projects/${PROJECT}/topics/noderoll-events`;
  return {
    specversion: '1.0',
    id: '1',
    source,
    type,
    time: new Date().toISOString(),
    data: { message: { ...message, data } },
  };
}
