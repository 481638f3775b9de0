import { spawnSync } from 'node:child_process';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { BUNDLES, bundle } from '../scripts/bundle.ts';
import { median, type Row, upTo } from './row.ts';

const STARTS = 15;
const MOST_BYTES = 2e6;
const CLI = fileURLToPath(new URL('../dist/package/cli.js', import.meta.url));

/** A handler checks its settings as it loads. Nothing is called, so any will do. */
const SETTINGS = ['DEPLOYMENT', 'STATE', 'STATE_MACHINE', 'WORKFLOW', 'FUNCTION_APP'].map((key) => `NODEROLL_${key}`);
const env = Object.fromEntries([...SETTINGS, 'AZURE_CLIENT_ID'].map((key) => [key, 'unused']));

const AWS = ['sdk/s3.ts', 'sdk/autoscaling.ts', 'sdk/ec2.ts'];
const AZURE = ['azure/identity.ts', 'sdk/blob.ts', 'sdk/pipeline.ts', 'sdk/compute.ts'];
const GOOGLE = ['google-auth-library', 'node-fetch/src/index.js'];
const CLUSTER = ['kubernetes/index.ts', ':yaml'];

/**
 * With what each imports on demand in its first call: a trigger that starts a workflow, and a step on a pool whose
 * kubeconfig is a secret.
 */
const FUNCTIONS = [
  ['AWS trigger', 4, 'aws-trigger', [...AWS, 'sdk/states.ts']],
  ['AWS step', 5, 'aws-step', [...AWS, ...CLUSTER, 'cluster-access.ts', 'sdk/secretsmanager.ts']],
  ['Azure trigger', 4, 'azure', [...AZURE, 'durable-client.ts']],
  ['Azure step', 5, 'azure', [...AZURE, ...CLUSTER, 'cluster-access.ts']],
  ['Google Cloud trigger', 4, 'gcp-trigger', GOOGLE],
  ['Google Cloud step', 5, 'gcp-step', [...GOOGLE, ...CLUSTER]],
] as const;

type Bundle = Awaited<ReturnType<typeof bundle>>;

function importing(built: Bundle | undefined, lazy: readonly string[]): string[] {
  const files = lazy.map((name) => built?.chunks.find(({ source }) => source.endsWith(name))?.file);
  const imports = [built?.entry, ...files].map((file, index) => {
    if (!file) throw new Error(`The bundle ${built?.name} has no chunk for ${lazy[index - 1]}.`);
    return `await import('${pathToFileURL(file)}');`;
  });
  return ['--input-type=module', '--eval', imports.join('')];
}

function startMs(args: readonly string[]): number {
  const began = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
  if (status !== 0) throw new Error(`node ${args.join(' ')} failed: ${stderr}`);
  return performance.now() - began;
}

/** Each round starts every command once, so that a busy spell of the machine falls on all alike. */
function mediansMs(commands: readonly string[][]): Map<string[], number> {
  const rounds = upTo(STARTS).map(() => commands.map(startMs));
  return new Map(commands.map((args, index) => [args, median(rounds.flatMap((round) => round[index] ?? []))]));
}

/** The size of each bundle, and the wall time of a start as a multiple of a bare `node`'s. */
export async function* load(): AsyncGenerator<Row> {
  const bundles = new Map<string, Bundle>();
  for (const name of Object.keys(BUNDLES)) {
    const built = await bundle(name);
    bundles.set(name, built);
    const measured = `${(built.zippedBytes / 1e6).toFixed(2)} MB`;
    yield { what: `Bundle ${name}, zipped`, target: '< 2 MB', measured, met: built.zippedBytes < MOST_BYTES };
  }

  const bare = ['--eval', '0'];
  const help = [CLI, '--help'];
  const functions = FUNCTIONS.map(([what, most, name, lazy]) => {
    const built = bundles.get(name);
    return { what, most, handler: importing(built, []), firstCall: importing(built, lazy) };
  });
  const ms = mediansMs([bare, help, ...functions.flatMap(({ handler, firstCall }) => [handler, firstCall])]);
  const ratio = (args: string[]): number => (ms.get(args) ?? Number.NaN) / (ms.get(bare) ?? Number.NaN);
  const times = (args: string[]): string => `${ratio(args).toFixed(1)} ×`;

  yield {
    what: '`noderoll --help`',
    target: '≤ 3 × a bare `node`',
    measured: `${times(help)} (a bare \`node\` takes ${ms.get(bare)?.toFixed(0)} ms)`,
    met: ratio(help) <= 3,
  };
  for (const { what, most, handler, firstCall } of functions) {
    yield {
      what: `Load time, ${what}`,
      target: `≤ ${most} × a bare \`node\``,
      measured: `${times(firstCall)} with what its first call loads; ${times(handler)} for the handler alone`,
      met: ratio(firstCall) <= most,
    };
  }
}
