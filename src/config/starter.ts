import { stringify } from 'yaml';
import type { FoundPool } from '../ports/cloud.ts';
import type { Json } from '../rollout/model/json.ts';
import { counted } from '../rollout/model/wording.ts';

const HEAD = `# Written by noderoll init. Every key is described in docs/config.md; noderoll.schema.json serves editors.

# By default state lies in .noderoll beside this file, and rollouts run in your terminal. For rollouts that
# start by themselves, noderoll infra writes a deployment, and sets state, runner and deployment.

# Any pool may override these. The values in comments are the defaults.
defaults:
  health:
    bootTimeout: auto      # from the pool's own past boots; 10m until it has some
  # maxSurge: 1            # extra nodes at a time: a count, or a share such as 20%
  # maxUnavailable: 0
  # batchSoak: 0s          # how long each batch must stay healthy
  # onFailure: rollback    # or pause
  # checkpoints: []        # for a canary: [{at: 1, soak: 10m}]

pools:
`;

const NO_CLUSTER = `    # No cluster was found for it, so nothing is drained. If it has one:
    # kubernetes: {context: NAME}
`;

const inline = (value: Json): string => stringify(value, { collectionStyle: 'flow', lineWidth: 0 }).trim();

export interface StarterPool extends FoundPool {
  /** More keys of the pool, as they are written. */
  readonly keys?: Readonly<Record<string, Json>>;
  /** Comments, of one line each. */
  readonly notes?: readonly string[];
}

/** A first config, with comments, for these pools. */
export function starterConfig(pools: readonly StarterPool[]): string {
  const entries = pools.map(({ name, kind, address, size, kubernetes, keys = {}, notes = [] }) => {
    const more = [
      ...notes.map((note) => `# ${note}`),
      ...Object.entries(keys).map(([key, value]) => `${key}: ${inline(value)}`),
    ];
    const cluster = kubernetes === undefined ? NO_CLUSTER : `    kubernetes: ${inline(kubernetes)}\n`;
    return `  ${inline(name)}: # ${counted(size, 'node')}\n    ${kind}: ${inline(address)}\n${cluster}${more.map((line) => `    ${line}\n`).join('')}`;
  });
  return HEAD + entries.join('');
}
