import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../network.ts';
import { programs } from '../programs.ts';
import { adminClient } from './client.ts';

/** Gives the first truthy result. */
export async function until(what, condition, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${what}`);
    await sleep(100);
  }
}

/** Each token is its user's name. `roles.ts` says what each may do; `nobody` has no role. */
const TOKENS =
  'admin,admin,1,system:masters\nnoderoll,noderoll,2,noderoll\nnobody,nobody,3\nfirst-role,first-role,4\nno-volumes,no-volumes,5\n';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Request', users: ['noderoll', 'first-role', 'no-volumes'] }, { level: 'None' }],
};

/** etcd and the API server, and with `controllers` the controller manager and the scheduler. With `collects`, what has lost its owner or outlived its TTL is deleted. */
export async function startControlPlane({ controllers, collects }) {
  const program = programs('kubernetes');
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-kubernetes-'));
  const file = (name, text) => {
    if (text !== undefined) writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const children = [];
  const run = (name, flags) => {
    const log = openSync(file(`${name}.log`), 'w');
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    children.push(spawn(program(name), args, { stdio: ['ignore', log, log], env: { ...process.env, GOGC: '200' } }));
  };
  const kill = () => {
    for (const child of children) child.kill('SIGKILL');
  };
  process.once('exit', kill);
  const running = (child) => child.exitCode === null && child.signalCode === null;
  const stop = async () => {
    process.off('exit', kill);
    const exits = children.filter(running).map((child) => once(child, 'exit'));
    kill();
    await Promise.all(exits);
    rmSync(folder, { recursive: true, force: true });
  };

  const [etcd, peer, server] = [
    `http://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
    `https://127.0.0.1:${await freePort()}`,
  ];
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = file('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  run('etcd', {
    'data-dir': file('etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'unsafe-no-fsync': true,
  });
  run('kube-apiserver', {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': new URL(server).port,
    'cert-dir': folder,
    'endpoint-reconciler-type': 'none',
    'service-cluster-ip-range': '127.99.0.0/24',
    'authorization-mode': 'RBAC',
    'token-auth-file': file('tokens.csv', TOKENS),
    'service-account-issuer': 'https://localhost',
    'service-account-key-file': key,
    'service-account-signing-key-file': key,
    'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
    'audit-policy-file': file('audit.json', JSON.stringify(AUDIT_POLICY)),
    'audit-log-path': file('audit.log'),
  });

  try {
    const alive = () => {
      if (!children.every(running)) throw new Error(readFileSync(file('kube-apiserver.log'), 'utf8').slice(-2000));
      return true;
    };
    await until('a certificate', () => alive() && existsSync(file('apiserver.key')));
    const tls = { cert: readFileSync(file('apiserver.crt'), 'utf8'), key: readFileSync(file('apiserver.key'), 'utf8') };
    const api = adminClient(server, tls.cert);
    await until('the API server', () => alive() && api.get('/readyz').catch(() => false), 120_000);

    let written = 0;
    const kubeconfigFor = (user, url = server) => {
      const cluster = { server: url, 'certificate-authority-data': Buffer.from(tls.cert).toString('base64') };
      const config = {
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': 'rig',
        clusters: [{ name: 'rig', cluster }],
        users: [{ name: 'rig', user }],
        contexts: [{ name: 'rig', context: { cluster: 'rig', user: 'rig' } }],
      };
      return file(`kubeconfig-${written++}`, JSON.stringify(config));
    };
    const adminKubeconfig = kubeconfigFor({ token: 'admin' });
    if (controllers) {
      const flags = { kubeconfig: adminKubeconfig, 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 500 };
      run('kube-controller-manager', {
        ...flags,
        controllers: `deployment,replicaset,statefulset,daemonset,job,disruption,replicationcontroller,persistentvolume-binder,serviceaccount-token${collects ? ',garbagecollector,ttl-after-finished' : ''}`,
        'service-account-private-key-file': key,
        // A claim that the binder sees before its volume waits for the next of these.
        'pvclaimbinder-sync-period': '2s',
      });
      run('kube-scheduler', flags);
    }
    return { api, server, tls, file, kubeconfigFor, adminKubeconfig, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
