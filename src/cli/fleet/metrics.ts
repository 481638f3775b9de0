import type { Site } from '../../ports/site.ts';
import { haltsOf } from '../../rollout/index.ts';
import { EXIT } from '../exit-codes.ts';
import type { Terminal } from '../terminal.ts';
import { STATES, type SurveyedPool, survey } from './survey.ts';

/** A value with its labels beside `pool`. No label is free text, so none needs escaping. */
type Sample = readonly [value: number | undefined, labels?: Readonly<Record<string, string>>];

const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : Math.floor(ms / 1000));

const GAUGES: readonly (readonly [name: string, help: string, of: (pool: SurveyedPool) => Sample[]])[] = [
  [
    'pool_state',
    '1 for the state that the pool is in.',
    ({ state }) => STATES.map((one) => [Number(one === state), { state: one }]),
  ],
  ['pool_needs_attention', '1 if status --attention lists the pool.', ({ needs }) => [[Number(needs.length > 0)]]],
  ['pool_quarantined_revisions', 'Revisions in quarantine.', ({ record }) => [[record?.quarantined.length]]],
  ['pool_unsent_notifications', 'Notifications that some receiver has yet to take.', ({ unsent }) => [[unsent]]],
  [
    'rollout_start_timestamp_seconds',
    'When the present rollout began.',
    ({ record }) => [[seconds(record?.rollout?.startedAt)]],
  ],
  [
    'rollout_nodes',
    'Nodes that the present rollout is to replace.',
    ({ record }) => [[record?.rollout?.progress.total]],
  ],
  ['rollout_replaced_nodes', 'Nodes that it has replaced.', ({ record }) => [[record?.rollout?.progress.done]]],
  [
    'rollout_halt_timestamp_seconds',
    'When each of its halts began.',
    ({ record }) => (record?.rollout ? haltsOf(record.rollout).map(({ cause, at }) => [seconds(at), { cause }]) : []),
  ],
  [
    'last_rollout_end_timestamp_seconds',
    'When the last rollout ended, and how.',
    ({ record }) => [[seconds(record?.last?.endedAt), { outcome: record?.last?.outcome ?? '' }]],
  ],
];

/** `status --prometheus`. */
export async function printMetrics(sites: readonly Site[], terminal: Terminal): Promise<number> {
  const { pools, pausedBy } = await survey(sites, terminal);
  const ofPools = GAUGES.map(([name, help, of]) => ({
    name: `noderoll_${name}`,
    help,
    samples: pools.flatMap((pool) =>
      of(pool).flatMap(([value, labels]) =>
        value === undefined ? [] : [{ labels: { pool: pool.site.name, ...labels }, value }],
      ),
    ),
  }));
  const paused = {
    name: 'noderoll_fleet_paused',
    help: '1 while the fleet is paused.',
    samples: [{ labels: {}, value: Number(pausedBy !== undefined) }],
  };
  const metrics = [paused, ...ofPools];
  const labelled = (labels: object): string =>
    Object.entries(labels)
      .map(([key, value]) => `${key}="${value}"`)
      .join(',')
      .replace(/.+/, '{$&}');
  terminal.result(
    metrics,
    metrics.flatMap(({ name, help, samples }) => [
      `# HELP ${name} ${help}`,
      `# TYPE ${name} gauge`,
      ...samples.map(({ labels, value }) => `${name}${labelled(labels)} ${value}`),
    ]),
  );
  return EXIT.done;
}
