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

export function readHealthCheck(api: Api, path: string): Promise<HealthCheck | undefined> {
  return api
    .read({ service: 'compute', path, doing: `read health check ${path}` }, healthCheckSchema)
    .catch(unless('missing'));
}
