import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { clearWorkspaces, workspace } from '../test/rigs/cli.ts';
import { idleFleet } from '../test/rigs/idle-fleets.ts';
import { BASELINE, type Build, baseline, current } from './baseline.ts';
import { answerQuery, type Group, launch } from './large/aws.ts';
import { apiServer } from './large/kubernetes.ts';
import { median, type Row } from './row.ts';

interface Run {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly calls: Record<string, number>;
}

/** Runs the built product in a process of its own, against `pools` groups of `nodes` machines at `version`. */
async function measure(
  mode: string,
  pools: number,
  nodes: number,
  version: number,
  { library }: Build = current,
): Promise<{ runs: Run[]; megabytes: number }> {
  const groups = new Map<string, Group>();
  for (let index = 0; index < pools; index += 1) {
    const group = { name: `pool-${index}`, firstId: index * nodes, instances: [], maximum: nodes, suspended: false };
    launch(group, nodes, version, Date.now() - 86_400_000);
    groups.set(group.name, group);
  }
  const kubernetes = apiServer(groups.get('pool-0')?.instances ?? []);
  let counts: Run['calls'] = {};
  const server = createServer(async (request, response) => {
    const [url, body] = [new URL(request.url ?? '', 'http://127.0.0.1'), await text(request)];
    const params = new URLSearchParams(body);
    const count = (kind: string): void => void Object.assign(counts, { [kind]: (counts[kind] ?? 0) + 1 });
    if (url.pathname === '/counts') {
      response.end(JSON.stringify(counts));
      counts = {};
    } else if (url.pathname === '/healthz') response.end('{}');
    else if (url.pathname === '/') {
      count(params.get('Action')?.startsWith('Describe') ? 'cloudReads' : 'cloudWrites');
      response.end(`<Response>${answerQuery(groups, params)}</Response>`);
    } else {
      count(url.pathname.endsWith('eviction') ? 'evictions' : 'cluster');
      response.end(JSON.stringify(kubernetes(request.method ?? '', url, body)));
    }
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const endpoint = `http://127.0.0.1:${port}`;

  const defaults = { maxSurge: '2%', health: { port, timeout: '10s' }, kubernetes: { kubeconfig: 'kubeconfig' } };
  const entries = [...groups.keys()].map((name) => [name, { aws: { autoScalingGroup: name } }]);
  const { write, path } = workspace({ defaults, pools: Object.fromEntries(entries) });
  write('kubeconfig', {
    'current-context': 'large',
    clusters: [{ name: 'large', cluster: { server: endpoint, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'large', user: { token: 'large' } }],
    contexts: [{ name: 'large', context: { cluster: 'large', user: 'large' } }],
  });
  const keys = { AWS_ACCESS_KEY_ID: 'testing', AWS_SECRET_ACCESS_KEY: 'testing', AWS_EC2_METADATA_DISABLED: 'true' };
  const env = { ...keys, AWS_ENDPOINT_URL: endpoint, AWS_REGION: 'eu-west-1' };
  // A function of 512 MB gives Node about this much heap.
  const args = [
    '--max-old-space-size=400',
    fileURLToPath(new URL('large/runner.mjs', import.meta.url)),
    mode,
    path('noderoll.yaml'),
    library,
  ];
  try {
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout);
  } finally {
    server.close().closeAllConnections();
    clearWorkspaces();
  }
}

const most = (runs: readonly Run[], of: (run: Run) => number | undefined): number =>
  Math.max(...runs.map((run) => of(run) ?? 0));

/** A function that stays warm remembers what EC2 said of each instance. A cold one asks again. */
export async function* scale(): AsyncGenerator<Row> {
  for (const mode of ['warm', 'cold']) {
    const [small, large] = [await measure(mode, 1, 500, 1), await measure(mode, 1, 5000, 1)];
    const [cpuSmall = 0, cpu = 0] = [small, large].map(({ runs }) => most(runs, (run) => run.cpuSeconds));
    const [readsSmall = 0, reads = 0] = [small, large].map(({ runs }) => most(runs, ({ calls }) => calls.cloudReads));
    const typical = median(large.runs.map(({ cpuSeconds }) => cpuSeconds));
    yield {
      what: `The dearest ${mode} step at 5,000 nodes and 150,000 pods`,
      target: '< 512 MB and 5 s of CPU; ≤ 12 × a step at 500; cloud reads grow with pages',
      measured: `${large.megabytes.toFixed(0)} MB and ${cpu.toFixed(1)} s (median ${typical.toFixed(1)} s); ${(cpu / cpuSmall).toFixed(1)} ×; ${reads} reads against ${readsSmall}`,
      met: large.megabytes < 512 && cpu < 5 && cpu / cpuSmall <= 12 && reads < 50,
    };
    const before = most((await measure(mode, 1, 5000, 1, baseline())).runs, (run) => run.cpuSeconds);
    yield {
      what: `That ${mode} step, against ${BASELINE}`,
      target: '≤ 0.5 × the CPU; < 256 MB',
      measured: `${(cpu / before).toFixed(2)} × (${cpu.toFixed(1)} s against ${before.toFixed(1)} s); ${large.megabytes.toFixed(0)} MB`,
      met: cpu <= before / 2 && large.megabytes < 256,
    };
  }
}

export async function* sweeping(): AsyncGenerator<Row> {
  const [sweep] = (await measure('sweep', 1000, 3, 2)).runs;
  const calls = sweep?.calls.cloudReads ?? 0;
  yield {
    what: 'A sweep over 1,000 idle pools on AWS',
    target: 'calls grow with pages; fits one run',
    measured: `${calls} cloud calls and a store read for each pool, in ${sweep?.seconds.toFixed(1)} s`,
    met: calls < 100 && (sweep?.seconds ?? 0) < 240,
  };
  yield* sweepingFakes();
}

async function* sweepingFakes(): AsyncGenerator<Row> {
  const names = { azure: 'scale sets', aks: 'AKS pools', gcp: 'instance groups', gke: 'GKE pools' };
  for (const [kind, name] of Object.entries(names)) {
    const { rig, sweep } = await idleFleet(kind, 1000);
    const { calls, results } = await sweep();
    await rig.stop();
    const idle = results.filter(({ result }: { result: string }) => result === 'ignored').length;
    yield {
      what: `A sweep over 1,000 idle ${name}`,
      target: 'calls grow with pages',
      measured: `${calls} calls`,
      met: idle === 1000 && calls < 100,
    };
  }
}
