import * as z from 'zod';
import { explain, Failure } from '../../ports/failure.ts';
import type { NodeReport } from '../../rollout/model/evidence.ts';
import type { Api } from './api.ts';
import { conditionsSchema, isReady, listOf, metadataSchema, nodeSchema, optionalText, timeSchema } from './objects.ts';

const said = z.object({ reason: optionalText, message: optionalText, exitCode: z.int().optional() }).optional();
const state = z.object({ waiting: said, terminated: said }).optional();
const containers = listOf(z.object({ state, lastState: state }));
const podSchema = z.object({
  metadata: metadataSchema,
  status: z.object({
    phase: optionalText,
    reason: optionalText,
    message: optionalText,
    conditions: conditionsSchema,
    initContainerStatuses: containers,
    containerStatuses: containers,
  }),
});
const eventSchema = z.object({
  metadata: metadataSchema,
  reason: optionalText,
  message: optionalText,
  lastTimestamp: timeSchema,
  source: z.object({ component: optionalText }).optional(),
});

const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(', ');

/** A container's own last words are left out, since they are its log's and may hold secrets. */
function troubleOf({ metadata, status }: z.infer<typeof podSchema>): string[] {
  if (status.phase === 'Succeeded' || isReady(status.conditions)) return [];
  const reasons = [...status.initContainerStatuses, ...status.containerStatuses].map(({ state, lastState }) => {
    const death = state?.terminated ?? lastState?.terminated;
    return joined(
      state?.waiting?.reason,
      state?.waiting?.message,
      Boolean(death?.exitCode) && `${death?.reason} with exit code ${death?.exitCode}`,
    );
  });
  return [
    `${metadata.namespace}/${metadata.name}: ${joined(status.reason, status.message, ...reasons) || `${status.phase}, and not Ready`}`,
  ];
}

/** A part that may not be read is named among the gaps, and costs no other. */
export async function reportOn(api: Api, name: string): Promise<NodeReport | undefined> {
  const gaps: string[] = [];
  const without = (what: string) => (error: unknown) => {
    if (!(error instanceof Failure)) throw error;
    gaps.push(`${what}: ${explain(error)}`);
    return [];
  };
  const about = { fieldSelector: `involvedObject.kind=Node,involvedObject.name=${name}` };
  const [node, pods, events] = await Promise.all([
    api.get(`/api/v1/nodes/${name}`, nodeSchema),
    api.list('/api/v1/pods', podSchema, { fieldSelector: `spec.nodeName=${name}` }).catch(without('its pods')),
    api.list('/api/v1/namespaces/default/events', eventSchema, about).catch(without('its events')),
  ]);
  const timeOf = ({ lastTimestamp, metadata }: (typeof events)[number]): number =>
    lastTimestamp ?? metadata.creationTimestamp ?? 0;
  return (
    node && {
      conditions: node.status.conditions.map(({ type, status, reason, message }) =>
        [`${type}=${status}`, joined(reason, message)].filter(Boolean).join(': '),
      ),
      taints: node.spec.taints
        .filter(({ effect }) => effect !== 'PreferNoSchedule')
        .map(({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`),
      events: events
        .filter(({ source }) => source?.component !== 'noderoll')
        .sort((a, b) => timeOf(b) - timeOf(a))
        .map(({ reason, message }) => joined(reason, message)),
      pods: pods.flatMap(troubleOf),
      gaps,
    }
  );
}
