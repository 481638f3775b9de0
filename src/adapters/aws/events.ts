import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import { APP_ID } from './account.ts';
import type { NodeGroupAddress, Place } from './addresses.ts';
import { type Catalog, SSM_PREFIX } from './catalog.ts';
import { definitionOf, variantsOf } from './definition.ts';
import { type Followed, parameterOf } from './image-feed.ts';
import { PIN_PREFIX } from './pin.ts';

/** What an event says may have changed. */
export type Hint =
  | { readonly kind: 'nothing' | 'anything' | 'image' }
  | { readonly kind: 'group' | 'template' | 'parameter'; readonly names: readonly string[] }
  | { readonly kind: 'node-group'; readonly cluster: string | undefined; readonly name: string };

const envelopeSchema = z.object({
  source: z.string(),
  'detail-type': z.string(),
  account: z.string().optional(),
  region: z.string().optional(),
  resources: z.array(z.string()).catch([]),
  detail: z.record(z.string(), z.unknown()),
});
type Envelope = z.infer<typeof envelopeSchema>;

export interface AwsEvent {
  readonly account: string | undefined;
  readonly region: string | undefined;
  readonly hint: Hint;
}

/** The values of these keys at any depth and in any letter case: CloudTrail wraps and spells each call its own way. */
function valuesOf(value: unknown, keys: readonly string[], depth = 6): unknown[] {
  if (typeof value !== 'object' || value === null || depth === 0) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    keys.includes(key.toLowerCase()) ? [item] : valuesOf(item, keys, depth - 1),
  );
}

function named(kind: 'group' | 'template' | 'parameter', values: unknown[]): Hint | undefined {
  const names = values.filter((value) => typeof value === 'string');
  return names.length > 0 ? { kind, names } : undefined;
}

function callHint(detail: Envelope['detail']): Hint | undefined {
  const { eventName, errorCode, userAgent, requestParameters, responseElements } = detail;
  const ours = typeof userAgent === 'string' && userAgent.split(' ').includes(`app/${APP_ID}`);
  if (errorCode || ours) return { kind: 'nothing' };
  switch (eventName) {
    case 'CreateLaunchTemplateVersion':
    case 'ModifyLaunchTemplate':
      return named(
        'template',
        valuesOf([requestParameters, responseElements], ['launchtemplateid', 'launchtemplatename']),
      );
    case 'UpdateAutoScalingGroup':
      return named('group', valuesOf(requestParameters, ['autoscalinggroupname']));
    case 'UpdateNodegroupVersion': {
      const text = (...keys: string[]) =>
        valuesOf(requestParameters, keys, 1).find((value) => typeof value === 'string');
      const name = text('nodegroupname');
      return name ? { kind: 'node-group', cluster: text('name', 'clustername'), name } : undefined;
    }
    default:
      return undefined;
  }
}

function hintOf({ source, 'detail-type': type, detail, resources }: Envelope): Hint | undefined {
  const imageIf = (ready: boolean): Hint => ({ kind: ready ? 'image' : 'nothing' });
  switch (`${source}: ${type}`) {
    case 'aws.ec2: AWS API Call via CloudTrail':
    case 'aws.autoscaling: AWS API Call via CloudTrail':
    case 'aws.eks: AWS API Call via CloudTrail':
      return callHint(detail);
    case 'aws.autoscaling: EC2 Auto Scaling Instance Refresh Started':
      return named('group', [detail.AutoScalingGroupName]);
    case 'aws.ssm: Parameter Store Change':
      if (detail.exception || detail.operation === 'Delete') return { kind: 'nothing' };
      return named('parameter', [detail.name, ...resources]);
    case 'aws.ec2: EC2 AMI State Change':
      return imageIf(detail.State === 'available');
    case 'aws.imagebuilder: EC2 Image Builder Image State Change':
      return imageIf(valuesOf(detail, ['status']).includes('AVAILABLE'));
    case 'aws.events: Scheduled Event':
      return { kind: 'anything' };
    default:
      return undefined;
  }
}

export function readEvent(event: unknown): AwsEvent {
  const envelope = envelopeSchema.safeParse(event).data;
  const hint = envelope && hintOf(envelope);
  if (envelope && hint) return { account: envelope.account, region: envelope.region, hint };
  const what = envelope ? `the ${envelope.source} event "${envelope['detail-type']}"`.slice(0, 200) : 'this event';
  throw new Failure('invalid', `${what} is malformed, or not one that noderoll listens to`, {
    wayOut: 'Give a whole EventBridge event of a kind that docs/aws.md lists.',
  });
}

export interface Listener {
  readonly place: (Place & { readonly autoScalingGroup: string }) | NodeGroupAddress;
  readonly followed: Followed | undefined;
  readonly catalog: Catalog;
}

/** A parameter as an event names it: without `:VERSION` or `:LABEL`. */
const withoutSelector = (name: string): string => name.replace(/:[^:/]*$/, '');

async function launchesFrom({ catalog, place }: Listener, names: readonly string[]): Promise<boolean> {
  // A node group names its template's version by number, so nothing in it floats.
  if ('nodeGroup' in place) return false;
  const definition = definitionOf(await catalog.outline(place.autoScalingGroup));
  if (definition.kind === 'configuration') return false;
  const uses = await Promise.all(
    variantsOf(definition).map(async ({ template, image }) => {
      const version = await catalog.templates.get(template);
      // A group that is pinned to our copy does not show which template or parameter its owner named, so any change
      // may concern it.
      if (version?.name.startsWith(PIN_PREFIX)) return true;
      const written = image ?? version?.data.ImageId ?? '';
      const parameter = written.startsWith(SSM_PREFIX) ? withoutSelector(written.slice(SSM_PREFIX.length)) : undefined;
      return [template.id, version?.name, parameter].some((name) => name && names.includes(name));
    }),
  );
  return uses.includes(true);
}

export async function isConcerned({ account, region, hint }: AwsEvent, listener: Listener): Promise<boolean> {
  if (hint.kind === 'anything') return true;
  const { place, followed } = listener;
  if (region && place.region && region !== place.region) return false;
  // An image or a parameter can be shared from another account.
  const foreign = account && place.roleArn && place.roleArn.split(':')[4] !== account;
  const parameter = followed && parameterOf(followed);
  switch (hint.kind) {
    case 'nothing':
      return false;
    case 'image':
      return followed !== undefined;
    case 'group':
      return !foreign && 'autoScalingGroup' in place && hint.names.includes(place.autoScalingGroup);
    case 'node-group':
      return (
        !foreign &&
        'nodeGroup' in place &&
        hint.name === place.nodeGroup &&
        (hint.cluster ?? place.cluster) === place.cluster
      );
    case 'template':
      if (foreign) return false;
      break;
    case 'parameter':
      if (parameter && hint.names.includes(withoutSelector(parameter))) return true;
      break;
  }
  // One pool that cannot be read must not keep the event from the others; the sweep reports it.
  return launchesFrom(listener, hint.names).catch((error: unknown) => {
    if (error instanceof Failure && ['missing', 'invalid'].includes(error.kind)) return false;
    if (error instanceof Failure && error.kind === 'denied' && place.roleArn) return false;
    throw error;
  });
}
