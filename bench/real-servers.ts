import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { startEstate } from '../test/rigs/estate.ts';
import { BASELINE, type Build, baseline, current } from './baseline.ts';
import { median, type Row, upTo } from './row.ts';

// Whole rollouts by the built CLI, on moto and the real control plane.

type Estate = Awaited<ReturnType<typeof startEstate>>;

/** Gives the seconds that `start` takes. */
async function roll(
  estate: Estate,
  { cli }: Build,
  name: string,
  options: object,
  bootMs: number,
  env = {},
): Promise<number> {
  const pool = await estate.pool(name, options);
  await pool.tune({ bootMs });
  await pool.publish();
  const began = performance.now();
  await promisify(execFile)(process.execPath, [cli, 'start', 'workers'], {
    cwd: pool.cli.folder,
    env: { ...pool.cli.env, ...env, HOME: pool.cli.folder, AWS_EC2_METADATA_DISABLED: 'true' },
  });
  return (performance.now() - began) / 1000;
}

export async function* twelveNodes(): AsyncGenerator<Row> {
  const before = baseline();
  const estate = await startEstate({ stopDelayMs: 800 });
  const options = { size: 12, maximum: 24, replicas: 24, policy: { maxSurge: 12 } };
  const [then, now]: [number[], number[]] = [[], []];
  try {
    for (const round of upTo(3)) {
      then.push(await roll(estate, before, `then-${round}`, options, 1800));
      now.push(await roll(estate, current, `now-${round}`, options, 1800));
    }
  } finally {
    await estate.stop();
  }
  const ratio = median(now) / median(then);
  yield {
    what: '12 nodes at once, on moto and the real control plane',
    target: `≤ 0.7 × the time of ${BASELINE}`,
    measured: `${ratio.toFixed(2)} × (${median(now).toFixed(1)} s against ${median(then).toFixed(1)} s)`,
    met: ratio <= 0.7,
  };
}

/** All that the API server sends, before compression, in lists of all Nodes. */
export async function* clusterReads(): AsyncGenerator<Row> {
  const estate = await startEstate();
  try {
    const { kube } = estate;
    await pMap(upTo(996), (index) => kube.join({ name: `other-${index}`, providerId: `other-${index}`, zone: 'a' }), {
      concurrency: 8,
    });
    const front = await kube.front();
    front.intercept = (request: { headers: Record<string, string> }) => void delete request.headers['accept-encoding'];
    const lists: number[] = [];
    for (const [bootMs, poolSoak] of [
      [4000, '0s'],
      [16_000, '30s'],
    ] as const) {
      const before = front.bytes;
      await roll(estate, current, `boots-${bootMs}`, { size: 4, replicas: 8, policy: { poolSoak } }, bootMs, {
        KUBECONFIG: front.kubeconfig,
      });
      lists.push((front.bytes - before) / JSON.stringify(await kube.nodes()).length);
    }
    const [quick = 0, slow = 0] = lists;
    yield {
      what: 'Read from the API server, for 4 nodes among 1,000',
      target: "≤ 10 lists' worth; a longer boot or soak adds no list",
      measured: `${quick.toFixed(1)} with boots of 4 s; ${slow.toFixed(1)} with boots of 16 s and a soak of 30 s`,
      met: slow <= 10 && quick <= 10,
    };
  } finally {
    await estate.stop();
  }
}
