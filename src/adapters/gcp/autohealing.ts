import type { Attempt, Difference } from '../../ports/pool.ts';
import { canonical } from '../../rollout/model/json.ts';
import { type HealthPolicy, SECOND_MS } from '../../rollout/model/policy.ts';
import { digest } from '../digest.ts';
import type { Api } from './api.ts';
import { type HealthCheck, readHealthCheck } from './health-checks.ts';
import type { Manager } from './manager.ts';
import { finish, start } from './operations.ts';
import { partOf } from './paths.ts';

function checkFor(health: HealthPolicy): HealthCheck {
  return {
    type: 'HTTP',
    checkIntervalSec: health.intervalMs / SECOND_MS,
    timeoutSec: health.timeoutMs / SECOND_MS,
    healthyThreshold: health.healthyAfter,
    unhealthyThreshold: health.unhealthyAfter,
    httpHealthCheck: { port: health.port, requestPath: health.path },
  };
}

function describe(check: HealthCheck | undefined): string {
  if (!check?.httpHealthCheck) return check?.type ?? 'none';
  const { httpHealthCheck: http, checkIntervalSec, timeoutSec, healthyThreshold, unhealthyThreshold } = check;
  return `:${http.port}${http.requestPath} every ${checkIntervalSec}s within ${timeoutSec}s, healthy after ${healthyThreshold}, unhealthy after ${unhealthyThreshold}`;
}

export interface Healing {
  readonly differences: readonly Difference[];
  /** Makes the health check, if that is needed, and gives the group's `autoHealingPolicies`. */
  prepare(attempt: Attempt): Promise<Manager['autoHealingPolicies']>;
}

/** A check that others may share is never edited: the group gets one that is named for its content. */
export async function planHealing(api: Api, manager: Manager, health: HealthPolicy): Promise<Healing> {
  const [present] = manager.autoHealingPolicies;
  const found = present?.healthCheck === undefined ? undefined : await readHealthCheck(api, present.healthCheck);
  const wanted = checkFor(health);
  const initialDelaySec = health.bootTimeoutMs / SECOND_MS;
  const differences = [
    { setting: 'autohealing check', is: describe(found), shouldBe: describe(wanted) },
    { setting: 'initialDelaySec', is: String(present?.initialDelaySec ?? 'none'), shouldBe: String(initialDelaySec) },
  ].filter(({ is, shouldBe }) => is !== shouldBe);
  return {
    differences,
    async prepare(attempt) {
      if (canonical(found) === canonical(wanted)) return [{ healthCheck: present?.healthCheck, initialDelaySec }];
      const name = `noderoll-${digest(wanted)}`;
      const path = `projects/${partOf(manager.selfLink, 'projects')}/global/healthChecks`;
      if (!(await readHealthCheck(api, `${path}/${name}`))) {
        const call = { method: 'POST', path, body: { name, ...wanted }, doing: `create health check ${name}` } as const;
        await finish(api, await start(api, call, attempt), attempt);
      }
      return [{ healthCheck: `${path}/${name}`, initialDelaySec }];
    },
  };
}
