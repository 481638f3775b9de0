import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Api } from './api.ts';

const healthCheckSchema = z.object({
  type: z.string().optional(),
  checkIntervalSec: z.int().optional(),
  timeoutSec: z.int().optional(),
  healthyThreshold: z.int().optional(),
  unhealthyThreshold: z.int().optional(),
  httpHealthCheck: z.object({ port: z.int().optional(), requestPath: z.string().optional() }).optional(),
});
export type HealthCheck = z.infer<typeof healthCheckSchema>;

/** A legacy HTTP check has no type, and names its port and path at the top. */
const legacySchema = healthCheckSchema
  .extend({ port: z.int().optional(), requestPath: z.string().optional() })
  .transform(
    ({ port, requestPath, ...rest }): HealthCheck => ({
      ...rest,
      type: 'HTTP',
      httpHealthCheck: { port, requestPath },
    }),
  );

/** The start of the names of a check's permissions, such as `compute.regionHealthChecks`. */
export function checkKind(path: string): string {
  return path.includes('/regions/') ? 'compute.regionHealthChecks' : `compute.${path.split('/').at(-2)}`;
}

export function readHealthCheck(api: Api, path: string): Promise<HealthCheck | undefined> {
  return api
    .read(
      { service: 'compute', path, doing: `read health check ${path}` },
      path.includes('/httpHealthChecks/') ? legacySchema : healthCheckSchema,
    )
    .catch(unless('missing'));
}
