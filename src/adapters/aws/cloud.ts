import type { Cloud, Follow, PoolSpec } from '../../ports/cloud.ts';
import type { Connection } from './account.ts';
import {
  deploymentSchema,
  eksClusterSchema,
  groupAddressSchema,
  imageSchema,
  nodeGroupAddressSchema,
  type Place,
  placeSchema,
  secretClusterSchema,
} from './addresses.ts';
import { checkAlarm } from './alarm-check.ts';
import { catalogsFor } from './catalog.ts';
import { consoleOf } from './console.ts';
import { discover } from './discover.ts';
import { nodeGroupFeed } from './eks/feed.ts';
import { NodeGroup } from './eks/node-group.ts';
import { isConcerned, readEvent } from './events.ts';
import { parseAs } from './failures.ts';
import { Group } from './group.ts';
import { AmiFeed } from './image-feed.ts';
import { locationOf } from './location.ts';
import { Refresher } from './refresher.ts';
import { S3Store } from './store.ts';
import { DEFAULT_STATE_MACHINE, StateMachine } from './workflow.ts';

export interface AwsOptions extends Connection {
  readonly now?: () => number;
  /** The ARN of the deployment's own state machine, for its functions. It goes before what the config says. */
  readonly stateMachine?: string | undefined;
}

function addressOf({ name, kind, address }: PoolSpec) {
  const what = `pools.${name}.${kind}`;
  return kind === 'eks' ? parseAs(nodeGroupAddressSchema, address, what) : parseAs(groupAddressSchema, address, what);
}

/** Unlike `addressOf`, it also takes a Karpenter NodePool, of which AWS knows only the machines. */
const placeOf = ({ name, kind, address }: PoolSpec): Place => parseAs(placeSchema, address, `pools.${name}.${kind}`);

const isOnAws = ({ kind }: PoolSpec): boolean => kind === 'aws' || kind === 'eks';

function followedBy(spec: PoolSpec, { image }: Follow) {
  return parseAs(imageSchema, image, `pools.${spec.name}.follow.image`);
}

/** Loads no SDK client until a call needs it. */
export function awsCloud({ now = Date.now, stateMachine, ...connection }: AwsOptions = {}): Cloud {
  const catalogAt = catalogsFor(connection, now);
  /** A check is told only its pool's name, and looks for its alarm where that pool is. */
  const places = new Map<string, Place>();

  return {
    async pool(spec) {
      const address = addressOf(spec);
      places.set(spec.name, address);
      const catalog = catalogAt(address);
      if ('nodeGroup' in address) return new NodeGroup(catalog, address, spec);
      return spec.mode === 'supervise'
        ? new Refresher(catalog, address.autoScalingGroup, spec)
        : new Group(catalog, address.autoScalingGroup, spec.policy);
    },

    locate: (spec) => locationOf(catalogAt(addressOf(spec)), addressOf(spec)),

    consoleOutput: (spec, providerId) => consoleOf(catalogAt(placeOf(spec)).account, providerId),

    async imageFeed(spec, follow) {
      const feed = new AmiFeed(catalogAt(addressOf(spec)), followedBy(spec, follow), follow.minAgeMs);
      return spec.kind === 'eks' ? nodeGroupFeed(feed) : feed;
    },

    async store(url) {
      return new S3Store(catalogAt({}).account, url);
    },

    async workflow(written) {
      const deployment = parseAs(deploymentSchema, written ?? {}, 'deployment.aws');
      const name = stateMachine ?? deployment.stateMachine ?? DEFAULT_STATE_MACHINE;
      const region = name.startsWith('arn:') ? name.split(':')[3] : deployment.region;
      return new StateMachine(catalogAt({ region }).account, name);
    },

    async clusterAccess(kind, written, pool) {
      const { eksAccess, secretAccess } = await import('./cluster-access.ts');
      const what = `pools.${pool.name}.kubernetes.${kind}`;
      if (kind === 'eks') {
        const cluster = parseAs(eksClusterSchema, written, what);
        const { name, ...place } = typeof cluster === 'string' ? { name: cluster } : cluster;
        const home = isOnAws(pool) || pool.kind === 'karpenter' ? placeOf(pool) : {};
        return eksAccess(catalogAt({ ...home, ...place }).account, name, now);
      }
      // A secret is looked for beside the deployment, not beside the pool.
      const given = parseAs(secretClusterSchema, written, what);
      const secret = typeof given === 'string' ? { id: given } : given;
      const region = secret.region ?? (secret.id.startsWith('arn:') ? secret.id.split(':')[3] : undefined);
      return secretAccess(catalogAt({ region, roleArn: secret.roleArn }).account, secret.id, secret.context);
    },

    async check(spec, subject) {
      if (spec.kind !== 'cloudwatch') return { verdict: 'unknown', detail: `AWS cannot measure a ${spec.kind} check` };
      const home = places.get(subject.pool);
      return checkAlarm(catalogAt({ region: spec.region ?? home?.region, roleArn: home?.roleArn }).account, spec.alarm);
    },

    async concerns(written, pools) {
      const event = readEvent(written);
      const concerned = await Promise.all(
        pools.filter(isOnAws).map(async (spec) => {
          const place = addressOf(spec);
          const listener = { place, followed: spec.follow && followedBy(spec, spec.follow), catalog: catalogAt(place) };
          return (await isConcerned(event, listener)) ? [spec.name] : [];
        }),
      );
      return concerned.flat();
    },

    async discover(region) {
      return discover(catalogAt(parseAs(placeSchema, { region }, `region "${region}"`)));
    },
  };
}
