import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../../../src/adapters/local/clock.ts';
import { Timeline } from '../../../src/simulator/timeline.ts';
import { claimNetwork, SILENT_NETWORK } from '../network.ts';
import { Compute } from './compute.ts';
import { notFound, startFront } from './front.ts';
import { Cluster, gkeRoutes } from './gke.ts';
import { serveHealth } from './health-servers.ts';
import { storage } from './storage.ts';
import { workflows } from './workflows.ts';

export const PROJECT = 'acme';
export const REGION = 'us-central1';
const ZONES = ['a', 'b', 'c'].map((letter) => `${REGION}-${letter}`);

/** For one runner alone: its sleep moves the time on, and takes none. */
function skippingClock() {
  let now = Date.UTC(2026, 0, 5, 9);
  return {
    now: () => now,
    async sleep(ms) {
      now += Math.ceil(ms);
    },
    timeout: () => new AbortController().signal,
  };
}

/**
 * A project of Google Cloud on loopback: Compute, Storage, GKE, Workflows and Secret Manager.
 *
 * On the real clock, each machine serves port 10256 on an address of its own, and boots in `bootMs`. With `virtual`,
 * time passes only in `clock.sleep`, at Google's pace, and there are no such servers.
 *
 * `env()` points a child process at it. `stop()` fails if a request or a reply broke Google's API descriptions.
 */
export async function startGcp({ virtual = false, ...more } = {}) {
  const pace = virtual
    ? { bootMs: 45_000, operationMs: 2500, writeEveryMs: 1000 }
    : { bootMs: 300, operationMs: 100, writeEveryMs: 0 };
  const network = virtual ? SILENT_NETWORK : await claimNetwork();
  const options = { project: PROJECT, network, pageSize: 500, ...pace, ...more };
  const clock = virtual ? skippingClock() : systemClock;
  const timeline = new Timeline(clock.now());
  const catchUp = () => timeline.advanceTo(clock.now());
  const compute = new Compute(timeline, options);
  const [store, flows, clusters, secrets] = [storage(timeline, options), workflows(), new Map(), new Map()];
  const access = (_call, path) => {
    if (!secrets.has(path)) throw notFound(path);
    return { payload: { data: Buffer.from(secrets.get(path)).toString('base64') } };
  };
  const front = await startFront(
    {
      compute: compute.routes,
      storage: store.routes,
      container: gkeRoutes(clusters),
      workflowexecutions: flows.routes,
      secretmanager: [['GET', /^\/v1\/(.+)\/versions\/latest:access$/, 'secretmanager.versions.access', access]],
    },
    catchUp,
  );
  const health = virtual ? undefined : serveHealth(compute, catchUp);
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-gcp-'));

  /** Real credentials of workload identity federation, whose token service is ours. */
  function env(who = 'admin') {
    const [file, credentials] = [join(folder, who), join(folder, `${who}.json`)];
    writeFileSync(file, who);
    const account = {
      type: 'external_account',
      audience: '//iam.googleapis.com/projects/123456789/locations/global/workloadIdentityPools/test/providers/test',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${front.url}/token`,
      credential_source: { file },
    };
    writeFileSync(credentials, JSON.stringify(account));
    const roots = { compute: 'compute/v1/', storage: 'storage/v1/' };
    const services = [
      'compute',
      'storage',
      'container',
      'workflowexecutions',
      'cloudresourcemanager',
      'secretmanager',
      'iam',
    ];
    const overrides = services.map((name) => [
      `CLOUDSDK_API_ENDPOINT_OVERRIDES_${name.toUpperCase()}`,
      `${front.url}/${name}/${roots[name] ?? ''}`,
    ]);
    return {
      ...Object.fromEntries(overrides),
      GOOGLE_APPLICATION_CREDENTIALS: credentials,
      GOOGLE_CLOUD_PROJECT: PROJECT,
      METADATA_SERVER_DETECTION: 'none',
    };
  }

  return {
    clock,
    timeline,
    catchUp,
    compute,
    secrets,
    workflows: flows,
    /** Each has `service`, `method`, `path`, `query`, `body`, `who`, `permissions` and `status`. */
    calls: front.calls,
    env,
    /** For `gcpCloud`, in this process. */
    options(who) {
      const variables = env(who);
      return { env: variables, clock, auth: { keyFile: variables.GOOGLE_APPLICATION_CREDENTIALS, projectId: PROJECT } };
    },
    /** Whoever has no grant may do anything. */
    grant: (who, permissions) => front.grants.set(who, permissions),
    /**
     * Spoils the next calls whose method and path match: with `{status, reason, message}` as the reply, with
     * `{operation: {status, code, message}}` inside the operation, or with `{lost: true}` by losing the reply.
     */
    fail: (match, fault, times = 1) => front.faults.push({ match, times, ...fault }),

    /** Gives its URL. */
    addBucket(name = `state-${store.buckets.size}`) {
      store.buckets.set(name, new Map());
      return `gs://${name}`;
    },

    /**
     * A group on image `NAME-v1`; `address` is for the config. `publish(defect)` gives it a template with a new image,
     * and deletes the old template as Terraform does. With `floats`, its template names the image family instead.
     */
    addGroup({ name, size = 3, regional = false, floats = false, scope = 'global', properties, ...fields }) {
      catchUp();
      let serial = 1;
      const addImage = (about) => compute.addImage(`${name}-v${serial}`, { family: name, ...about });
      const addTemplate = (image) => compute.addTemplate(`${name}-${serial}`, image, { scope, ...properties });
      const first = addImage({ agoMs: 30 * 86_400_000 });
      let template = addTemplate(floats ? `projects/${PROJECT}/global/images/family/${name}` : first);
      const place = regional ? `regions/${REGION}` : `zones/${ZONES[1]}`;
      const path = `projects/${PROJECT}/${place}/instanceGroupManagers/${name}`;
      const zones = regional ? ZONES : [ZONES[1]];
      const group = compute.addGroup({ path, template, size, zones, bootMs: options.bootMs, ...fields });
      health?.sync();
      const switchTo = (image) => {
        const before = template;
        template = addTemplate(image);
        group.setTemplate(template);
        compute.templates.delete(before);
      };
      return Object.assign(group, {
        address: { instanceGroup: path },
        /** Adds an image to the group's family, and no more. */
        bake(about) {
          catchUp();
          serial += 1;
          return addImage(about);
        },
        publish(defect, afterMs) {
          const image = group.bake({ defect, afterMs });
          if (!floats) switchTo(image);
        },
        /** Another template with the same content. */
        republish() {
          serial += 1;
          switchTo(compute.templates.get(template).properties.disks[0].initializeParams.sourceImage);
        },
      });
    },

    addCluster({ name = 'shop', zones = ZONES.slice(0, 2), ...fields }) {
      const cluster = new Cluster(compute, { name, location: REGION, zones, bootMs: options.bootMs, ...fields });
      clusters.set(cluster.path, cluster);
      return cluster;
    },

    /** The machines of these groups that have booted, for the Kubernetes rig's `follow`. */
    nodesOf: (groups) =>
      groups.flatMap((group) =>
        group.sim
          .live()
          .filter(({ booted }) => booted)
          .map((machine) => ({
            name: group.nameOf(machine),
            providerId: `gce://${PROJECT}/${machine.zone}/${group.nameOf(machine)}`,
            address: group.addressOf(machine),
            zone: machine.zone,
          })),
      ),

    stop() {
      flows.stop();
      health?.stop();
      front.stop();
      rmSync(folder, { recursive: true, force: true });
      if (front.departures.size > 0) throw new Error([...front.departures].join('\n'));
    },
  };
}
