import { relative, resolve } from 'node:path';
import type { PoolConfig } from '../../config/config.ts';
import { readRecord } from '../../engine/store/records.ts';
import { addToConfig } from '../../infra/config-lines.ts';
import type { Deployment, Order } from '../../infra/deployment.ts';
import { openFolder, writeFolder } from '../../infra/folder.ts';
import { quoted } from '../../infra/shell.ts';
import { Failure } from '../../ports/failure.ts';
import { counted } from '../../rollout/index.ts';
import { type Estate, openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import { ourHoldOn } from '../hold.ts';
import type { Invocation } from '../invocation.ts';

const CLOUDS = new Map<string, () => Promise<(order: Order) => Promise<Deployment>>>([
  ['aws', async () => (await import('../../infra/aws/deployment.ts')).awsDeployment],
  ['azure', async () => (await import('../../infra/azure/deployment.ts')).azureDeployment],
  ['gcp', async () => (await import('../../infra/gcp/deployment.ts')).gcpDeployment],
]);

/** The pools to deploy for: those that have the cloud's runner already, or if none has, all that are in that cloud. */
function poolsFor({ config }: Estate, cloud: string): PoolConfig[] {
  const there = config.pools.filter((pool) => pool.cloud === cloud);
  const driven = there.filter(({ runner }) => runner === cloud);
  if (there.length > 0) return driven.length > 0 ? driven : there;
  throw new Failure('invalid', `The config has no pool in ${cloud}.`, {
    wayOut: `Find them with: noderoll init ${cloud}`,
  });
}

/** The functions keep their state in a store of their own, and would know nothing of a rollout or a pin in the present one. */
async function leftBehind(estate: Estate, pools: readonly PoolConfig[], state: string): Promise<string[]> {
  const notes: string[] = [];
  for (const { name, state: present } of pools.filter((pool) => pool.state !== state)) {
    const record = await readRecord(estate.site(name));
    const hold = ourHoldOn(record);
    if (hold !== undefined) {
      throw new Failure('refused', `${name}: its state would move to ${state}, and ${hold}.`, {
        wayOut: `Let it end with a good revision, or run: noderoll release ${name}`,
      });
    }
    if (record.rollouts > 0) notes.push(`The history and the quarantine of ${name} stay in ${present}.`);
  }
  return notes;
}

export async function infra(invocation: Invocation): Promise<number> {
  const { operand: cloud, options, cwd, configPath, env, terminal } = invocation;
  const load = CLOUDS.get(cloud);
  if (!load)
    throw new Failure('invalid', `There is no cloud ${cloud}.`, {
      wayOut: `Name one of: ${[...CLOUDS.keys()].join(', ')}.`,
    });
  const estate = await openEstate(invocation);
  const pools = poolsFor(estate, cloud);
  const folder = await openFolder(resolve(cwd, options.out ?? `noderoll-${cloud}`), cloud);
  const order = { config: estate.config, pools, env, previous: folder.parameters, overrides: folder.overrides };

  // Everything is read before anything is written, so that a refusal leaves the folder and the config as they are.
  const deployment = await (await load())(order);
  const notes = [...deployment.notes, ...(await leftBehind(estate, pools, deployment.state))];
  const changes = await writeFolder(folder, deployment);
  const config = await addToConfig(configPath, order, cloud, deployment);

  const out = relative(cwd, folder.path) || '.';
  const named = configPath === resolve(cwd, 'noderoll.yaml') ? '' : ` -c ${quoted(configPath)}`;
  const next = [
    quoted(`${out}/deploy.sh`),
    quoted(`${out}/cluster.sh`),
    `noderoll apply${named}`,
    `noderoll doctor${named}`,
  ];
  const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);
  terminal.result({ folder: folder.path, ...changes, parameters: deployment.parameters, config, notes, next }, [
    `${out}: wrote ${counted(changes.written.length, 'file')}, for ${counted(pools.length, 'pool')}.`,
    ...changes.kept.map((name) =>
      changes.toMerge.includes(name)
        ? `${name} was edited, and must change. Merge ${name}.new into it, and delete that.`
        : `${name} was edited, and stays as it is.`,
    ),
    ...(config.lines === ''
      ? []
      : [
          config.added
            ? `Added to ${configPath}:`
            : `${configPath} says otherwise, and was not changed. Its ${cloud} pools need:`,
          ...indented(config.lines.trim().split('\n')),
        ]),
    ...notes.map((note) => `Note: ${note}`),
    'Next, run:',
    ...indented(next),
  ]);
  return changes.toMerge.length > 0 || (config.lines !== '' && !config.added) ? EXIT.stopped : EXIT.done;
}
