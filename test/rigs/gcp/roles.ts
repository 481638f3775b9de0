import { readFileSync } from 'node:fs';

export const PERMISSIONS = JSON.parse(readFileSync(new URL('../../../infra/gcp/permissions.json', import.meta.url)));
const { look, roll, lookAtGke, rollGke, dispatch, state } = PERMISSIONS;
const trigger = [...look, ...lookAtGke, ...dispatch, ...state, 'iam.serviceAccounts.actAs'];

/** What infra/gcp/iam.tf gives each service account. The sweep runs as the step. */
export const ROLES = {
  trigger,
  step: [...new Set([...trigger, ...roll, ...rollGke, 'secretmanager.versions.access'])],
};
