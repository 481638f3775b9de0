import * as z from 'zod';
import { awsCloud } from '../../src/adapters/aws/cloud.ts';
import { parseAs } from '../../src/adapters/aws/failures.ts';
import { awsManifest } from '../../src/adapters/aws/manifest.ts';
import { runtimeOf } from '../shared/runtime.ts';
import { cloudWatchLog } from './log.ts';

const settings = parseAs(
  z.object({
    NODEROLL_DEPLOYMENT: z.string(),
    NODEROLL_STATE: z.string(),
    NODEROLL_STATE_MACHINE: z.string(),
    NODEROLL_BUDGET_SECONDS: z.coerce.number().min(0).default(0),
  }),
  process.env,
  "the function's environment",
);
const cloud = awsCloud({ stateMachine: settings.NODEROLL_STATE_MACHINE });

export const runtime = runtimeOf({
  manifest: awsManifest,
  cloud,
  state: settings.NODEROLL_STATE,
  budgetSeconds: settings.NODEROLL_BUDGET_SECONDS,
  // Not through `console`, to which Lambda adds a prefix that would stop the line from being JSON.
  log: cloudWatchLog(settings.NODEROLL_DEPLOYMENT, (line) => process.stdout.write(line)),
});
