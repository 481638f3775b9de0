import { awsCloud } from '../../src/adapters/aws/cloud.ts';
import { SCALING_TRAITS } from '../../src/adapters/aws/group-reader.ts';
import { SET_TRAITS } from '../../src/adapters/azure/set-reader.ts';
import { MAX_TURNS as AZURE_TURNS } from '../../src/adapters/azure/workflow.ts';
import { GROUP_TRAITS } from '../../src/adapters/gcp/group-reader.ts';
import { MAX_TURNS as GOOGLE_TURNS } from '../../src/adapters/gcp/workflow.ts';
import type { Runner, Usage } from './usage.ts';

// US list prices with no free tier, for functions of 512 MB as they are deployed.

export interface Tariff extends Runner {
  readonly name: string;
  /** For one of each thing that is counted. */
  readonly dollars: Readonly<Usage>;
  /** A month of what the deployment is billed for while nothing runs. */
  readonly standingDollars: number;
}

const GIGABYTES = 0.5;

const TRANSITION = 25e-6;
export const AWS: Tariff = {
  name: 'AWS',
  traits: SCALING_TRAITS,
  maxTurns: (await awsCloud().workflow(undefined)).maxTurns,
  continuesAsNew: false,
  leastSeconds: 0,
  dollars: {
    // A turn passes through a Task, a Choice and a Wait.
    turns: 3 * TRANSITION,
    executions: 2 * TRANSITION,
    invocations: 0.2e-6,
    seconds: GIGABYTES * 13.3334e-6,
    reads: 0.4e-6,
    writes: 5e-6,
  },
  // Five alarm metrics.
  standingDollars: 5 * 0.1,
};

const FLEX_SECOND = GIGABYTES * 26e-6;
/** Six queue and table requests are assumed behind each invocation. */
const FLEX_INVOCATION = 0.4e-6 + 6 * 0.4e-6;
/** The orchestrator is a function too, and is billed its least second each time that it wakes. */
const REPLAY = FLEX_INVOCATION + FLEX_SECOND;
export const AZURE: Tariff = {
  name: 'Azure',
  traits: SET_TRAITS,
  maxTurns: AZURE_TURNS,
  continuesAsNew: true,
  leastSeconds: 1,
  dollars: {
    turns: 2 * REPLAY,
    executions: 0,
    invocations: FLEX_INVOCATION,
    seconds: FLEX_SECOND,
    reads: 0.5e-6,
    writes: 6.5e-6,
  },
  // A log alert every 15 minutes, and a metric alert.
  standingDollars: 0.5 + 0.1,
};

const WORKFLOW_STEP = 10e-6;
export const GOOGLE: Tariff = {
  name: 'Google Cloud',
  traits: GROUP_TRAITS,
  maxTurns: GOOGLE_TURNS,
  continuesAsNew: false,
  leastSeconds: 0.1,
  dollars: {
    turns: 7 * WORKFLOW_STEP,
    executions: 4 * WORKFLOW_STEP,
    invocations: 0.4e-6,
    // 512 MiB comes with a third of a vCPU.
    seconds: 24e-6 / 3 + GIGABYTES * 2.5e-6,
    reads: 0.4e-6,
    writes: 5e-6,
  },
  // The scheduler's job, and four alert conditions.
  standingDollars: 0.1 + 4 * 0.1,
};

export function dollarsOf(usage: Usage, { dollars }: Tariff): number {
  const counted = ['executions', 'turns', 'invocations', 'seconds', 'reads', 'writes'] as const;
  return counted.reduce((sum, key) => sum + usage[key] * dollars[key], 0);
}
