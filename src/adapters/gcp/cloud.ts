import { setTimeout as sleep } from 'node:timers/promises';
import type { Cloud, Follow, PoolSpec } from '../../ports/cloud.ts';
import { Failure } from '../../ports/failure.ts';
import {
  deploymentSchema,
  familySchema,
  gkeAddressSchema,
  gkeClusterOf,
  gkeClusterSchema,
  groupAddressSchema,
  projectSchema,
  secretClusterSchema,
} from './addresses.ts';
import { Api, type Connection } from './api.ts';
import { Catalog } from './catalog.ts';
import { gkeAccess, secretAccess } from './cluster-access.ts';
import { concernsGke, concernsGroup } from './concerns.ts';
import { discover } from './discover.ts';
import { readEvent } from './events.ts';
import { parseAs } from './failures.ts';
import { GkePool } from './gke/pool.ts';
import { Group } from './group.ts';
import { FamilyFeed, familyPath } from './image-feed.ts';
import { consoleOf } from './instances.ts';
import { GcsStore } from './store.ts';
import { Updater } from './updater.ts';
import { CloudWorkflow, DEPLOY } from './workflow.ts';

export interface GcpOptions extends Partial<Connection> {
  /** The path of the deployment's own workflow, for its functions. It goes before what the config says. */
  readonly workflow?: string | undefined;
}

const groupOf = ({ name, address }: PoolSpec) => parseAs(groupAddressSchema, address, `pools.${name}.gcp`);
const gkeOf = ({ name, address }: PoolSpec) => parseAs(gkeAddressSchema, address, `pools.${name}.gke`);

function followedBy(spec: PoolSpec, { image }: Follow): string {
  return familyPath(parseAs(familySchema, image, `pools.${spec.name}.follow.image`), groupOf(spec).instanceGroup);
}

/** Loads Google's library, and signs in, at its first call. */
export function gcpCloud({ auth, env = {}, clock = { now: Date.now, sleep }, workflow }: GcpOptions = {}): Cloud {
  const api = new Api({ auth, env, clock });
  const catalog = new Catalog(api);

  return {
    async pool(spec) {
      if (spec.kind === 'gke') return new GkePool(catalog, gkeOf(spec), spec);
      return spec.mode === 'supervise'
        ? new Updater(catalog, groupOf(spec).instanceGroup, spec)
        : new Group(catalog, groupOf(spec), spec.policy.health.port, spec.policy.keepFailedMs !== undefined);
    },

    async locate(spec) {
      if (spec.kind !== 'gke') return groupOf(spec).instanceGroup;
      const address = gkeOf(spec);
      return 'nodePool' in address ? address.nodePool : address.autoProvisioning;
    },

    consoleOutput: (_spec, providerId) => consoleOf(api, providerId),

    async imageFeed(spec, follow) {
      return new FamilyFeed(catalog, followedBy(spec, follow), follow.minAgeMs);
    },

    async store(url) {
      return new GcsStore(api, url);
    },

    async workflow(written) {
      const path = workflow ?? parseAs(deploymentSchema, written ?? {}, 'deployment.gcp').workflow;
      if (path) return new CloudWorkflow(api, path);
      throw new Failure('invalid', 'runner: gcp needs a workflow, and the config names none.', { wayOut: DEPLOY });
    },

    async clusterAccess(kind, written, pool) {
      const what = `pools.${pool.name}.kubernetes.${kind}`;
      if (kind === 'secretManager') {
        const given = parseAs(secretClusterSchema, written, what);
        const { secret, context } = typeof given === 'string' ? { secret: given, context: undefined } : given;
        return secretAccess(api, secret, context);
      }
      const given = parseAs(gkeClusterSchema, written, what);
      const path = gkeClusterOf(given, pool);
      if (path) return gkeAccess(api, path, (typeof given === 'object' && given.endpoint) || 'default');
      throw new Failure('invalid', `${what} names no cluster, and the pool is no GKE node pool.`, {
        wayOut: 'Write it as gke: projects/PROJECT/locations/LOCATION/clusters/NAME.',
      });
    },

    async concerns(event, pools) {
      const news = readEvent(event);
      const isConcerned = async (spec: PoolSpec): Promise<boolean> => {
        if (news.kind === 'pool') return news.name === spec.name;
        if (spec.kind === 'gke') return concernsGke(news, gkeOf(spec));
        return concernsGroup(catalog, news, groupOf(spec).instanceGroup, spec.follow && followedBy(spec, spec.follow));
      };
      const answers = await Promise.all(pools.map(isConcerned));
      return pools.filter((_pool, index) => answers[index]).map(({ name }) => name);
    },

    async discover(project) {
      return discover(catalog, parseAs(projectSchema, project ?? (await api.project()), `project "${project}"`));
    },
  };
}
