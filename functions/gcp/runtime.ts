import * as z from 'zod';
import { gcpCloud } from '../../src/adapters/gcp/cloud.ts';
import { parseAs } from '../../src/adapters/gcp/failures.ts';
import { gcpManifest } from '../../src/adapters/gcp/manifest.ts';
import { directProbe } from '../../src/adapters/http/probe.ts';
import { systemClock } from '../../src/adapters/local/clock.ts';
import { runtimeOf } from '../shared/runtime.ts';
import { afterColdStart } from './cold-start.ts';
import { cloudLog } from './log.ts';

const settings = parseAs(
  z.object({
    NODEROLL_STATE: z.string(),
    NODEROLL_WORKFLOW: z.string(),
    NODEROLL_BUDGET_SECONDS: z.coerce.number().min(0).default(0),
  }),
  process.env,
  "the function's environment",
);

export const runtime = runtimeOf({
  manifest: gcpManifest,
  directProbe: afterColdStart(directProbe, systemClock),
  cloud: gcpCloud({ workflow: settings.NODEROLL_WORKFLOW, env: process.env, clock: systemClock }),
  state: settings.NODEROLL_STATE,
  budgetSeconds: settings.NODEROLL_BUDGET_SECONDS,
  log: cloudLog((line) => process.stdout.write(line)),
});
