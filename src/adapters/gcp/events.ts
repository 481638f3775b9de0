import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { jsonIn } from '../parsing.ts';
import { parseAs } from './failures.ts';
import { pathOf } from './paths.ts';

/** What an event says that could concern a pool. */
export type News =
  | { readonly kind: 'group'; readonly path: string }
  /** Only the opening entry of a new image names its family. */
  | { readonly kind: 'image'; readonly path: string; readonly family: string | undefined }
  | { readonly kind: 'node-pool'; readonly path: string }
  | { readonly kind: 'pool'; readonly name: string }
  | { readonly kind: 'nothing' };

const NOTHING: News = { kind: 'nothing' };

const entrySchema = z.object({
  protoPayload: z.object({
    methodName: z.string(),
    resourceName: z.string(),
    status: z.object({ code: z.int().optional() }).optional(),
    request: z.object({ family: z.string().optional() }).nullish(),
  }),
});

const messageSchema = z.object({
  message: z.object({ data: z.string().default(''), attributes: z.record(z.string(), z.string()).default({}) }),
});
type Message = z.infer<typeof messageSchema>['message'];

function fromAuditLog({ protoPayload }: z.infer<typeof entrySchema>): News {
  const { methodName, resourceName, status, request } = protoPayload;
  const path = pathOf(resourceName);
  if (status?.code) return NOTHING;
  if (/nstanceGroupManagers\.(patch|update|setInstanceTemplate)$/.test(methodName)) return { kind: 'group', path };
  if (/\.images\.(insert|deprecate)$/.test(methodName)) return { kind: 'image', path, family: request?.family };
  // A new template changes nothing until a group is given it.
  return /\.UpdateNodePool$/.test(methodName) ? { kind: 'node-pool', path } : NOTHING;
}

/** GKE puts the facts in the attributes; its `data` is prose. */
function fromGke({ attributes }: Message): News {
  const upgrade = z.object({ resourceType: z.literal('NODE_POOL'), resource: z.string() });
  const payload = upgrade.safeParse(jsonIn(attributes.payload)).data;
  const isUpgrade = /\.Upgrade(Info)?Event$/.test(attributes.type_url ?? '');
  return payload && isUpgrade ? { kind: 'node-pool', path: pathOf(payload.resource) } : NOTHING;
}

function fromMessage(message: Message): News {
  if (message.attributes.type_url?.includes('google.container.')) return fromGke(message);
  const content = jsonIn(Buffer.from(message.data, 'base64').toString());
  const entry = entrySchema.safeParse(content).data;
  if (entry) return fromAuditLog(entry);
  const named = z.object({ pool: z.string() }).safeParse(content).data;
  if (named) return { kind: 'pool', name: named.pool };
  throw new Failure('invalid', 'The Pub/Sub message is no GKE notification, audit log entry or pool name.', {
    wayOut: 'To have a pool looked at, publish {"pool": "NAME"}.',
  });
}

export function readEvent(event: unknown): News {
  const { type, data } = parseAs(z.object({ type: z.string(), data: z.unknown() }), event, 'The CloudEvent');
  if (type === 'google.cloud.audit.log.v1.written') return fromAuditLog(parseAs(entrySchema, data, 'The log entry'));
  if (type === 'google.cloud.pubsub.topic.v1.messagePublished')
    return fromMessage(parseAs(messageSchema, data, 'The Pub/Sub message').message);
  throw new Failure('invalid', `noderoll does not know events of type ${type.slice(0, 100)}.`, {
    wayOut: 'docs/gcp.md lists those that it knows.',
  });
}
