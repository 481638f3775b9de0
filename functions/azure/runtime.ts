import * as z from 'zod';
import { azureCloud } from '../../src/adapters/azure/cloud.ts';
import { parseAs } from '../../src/adapters/azure/failures.ts';
import { azureManifest } from '../../src/adapters/azure/manifest.ts';
import { runtimeOf } from '../shared/runtime.ts';
import { durableWorkflow } from './durable.ts';
import { log } from './invocation.ts';

const settings = parseAs(
  z.object({
    AZURE_CLIENT_ID: z.string(),
    NODEROLL_STATE: z.string(),
    NODEROLL_FUNCTION_APP: z.string(),
    NODEROLL_STEP_SECONDS: z.coerce.number().min(0).default(0),
  }),
  process.env,
  "The function app's settings",
);

export const workflow = durableWorkflow(settings.NODEROLL_FUNCTION_APP);

const cloud = azureCloud({
  env: process.env,
  workflow,
  credential: async () =>
    new (await import('./identity.ts')).ManagedIdentityCredential({ clientId: settings.AZURE_CLIENT_ID }),
});

export const runtime = runtimeOf({
  manifest: azureManifest,
  cloud,
  state: settings.NODEROLL_STATE,
  budgetSeconds: settings.NODEROLL_STEP_SECONDS,
  log,
});
