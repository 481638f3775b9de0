import * as z from 'zod';
import { resourcesSchema } from './resources.ts';

/** The server leaves out what is empty. */
export const listOf = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
export const labelsSchema = z.record(z.string(), z.string()).default({});
export const optionalText = z.string().optional();
/** For a member of which only the presence matters. */
export const present = z.object({}).optional();
export const count = z.number().default(0);
export const timeSchema = z
  .string()
  .nullish()
  .transform((text) => (text ? Date.parse(text) : undefined));

export const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string().default(''),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: count,
  creationTimestamp: timeSchema,
  deletionTimestamp: timeSchema,
  labels: labelsSchema,
  annotations: labelsSchema,
  ownerReferences: listOf(
    z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), controller: z.boolean().optional() }),
  ),
});
export type Metadata = z.infer<typeof metadataSchema>;

export const conditionsSchema = listOf(
  z.object({
    type: z.string(),
    status: z.string(),
    reason: optionalText,
    message: optionalText,
    lastHeartbeatTime: timeSchema,
    lastTransitionTime: timeSchema,
  }),
);

export function isReady(conditions: z.infer<typeof conditionsSchema>): boolean {
  return conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
}

export const nodeSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    providerID: optionalText,
    unschedulable: z.boolean().default(false),
    // Loose, since a patch must send every taint back whole.
    taints: listOf(z.looseObject({ key: z.string(), value: optionalText, effect: z.string() })),
  }),
  status: z.object({
    conditions: conditionsSchema,
    allocatable: resourcesSchema,
    addresses: listOf(z.object({ type: z.string(), address: z.string() })),
    nodeInfo: z.object({ kubeletVersion: optionalText }).optional(),
  }),
});
export type NodeObject = z.infer<typeof nodeSchema>;

/** Below this many objects, compiling a schema costs more than it saves. */
const WORTH_COMPILING = 1000;

/** Gives the schema with which to parse about so many objects. A compiled one is several times as fast. */
export function byCount<T>(schema: z.ZodType<T>): (objects: number) => z.ZodType<T> {
  let compiled: z.ZodType<T> | undefined;
  return (objects) => {
    if (objects < WORTH_COMPILING) return schema;
    compiled ??= z.compile(schema);
    return compiled;
  };
}
